"""Table reader for every format: CSV, JSON, Parquet, spreadsheets and data in memory."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, TypeGuard

from howsure.core.errors import HowsureError, cause, listing
from howsure.core.values import as_text
from howsure.io import headers
from howsure.io.csv_reader import read_delimited
from howsure.io.files import File
from howsure.io.json_reader import holds_lines, read_json, read_json_lines
from howsure.io.records import from_columns, from_records, from_value
from howsure.io.table import Table

JSON = (".json", ".jsonl", ".ndjson")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".tsv", ".parquet", ".csv", *JSON, *_SPREADSHEETS)
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*[{\[]")
"""After any byte-order mark. A pipe has no extension to go by."""


def is_path(source: Any) -> TypeGuard[str]:
    return isinstance(source, str | os.PathLike)


def is_folder(source: Any) -> bool:
    return is_path(source) and os.path.isdir(os.path.expanduser(source))  # noqa: PTH111


def read_table(
    source: Any,
    expect: Collection[str] = (),
    *,
    name: str = "the data",
    fallback: Sequence[str] = (),
    quoting: bool = True,
    verbatim: bool = False,
    indents: bool = False,
) -> Table:
    """Read a file, or take data that is in memory and call it `name` in messages.

    `expect` holds column names that mark the header row. `fallback` names the columns of a file
    in which no row has one of them. A `verbatim` file is trusted to be as a program wrote it.
    With `indents`, a CSV's texts may be code, whose first line keeps its indent.
    """
    if isinstance(source, Table):
        return source
    if is_path(source):
        source = File.at(source)
    if not isinstance(source, File):
        return from_value(name, source, expect)
    if source.suffix == ".parquet":
        return _read_parquet(source)
    if source.suffix in _SPREADSHEETS:
        return _read_spreadsheet(source, expect, fallback)
    if source.suffix not in JSON and not _JSON_START.match(source.content or b""):
        return read_delimited(
            source, expect, fallback, quoting=quoting, verbatim=verbatim, indents=indents
        )
    if holds_lines(source):
        return from_records(source.name, read_json_lines(source), numbered=True)
    return from_value(source.name, read_json(source), expect)


def _read_parquet(file: File) -> Table:
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={**offline}) as database:
        # A plain copy, because DuckDB reads [ and * in a name as a pattern, and unpacks nothing.
        path = Path(folder, "table.parquet")
        with file.open() as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        try:
            columns = database.read_parquet(str(path)).fetchnumpy()
        except duckdb.Error as error:
            reason = cause(error).replace(str(path), file.name)
            raise HowsureError(f"cannot read {file.name} as Parquet: {reason}") from None
    return from_columns(file.name, columns)


def _read_spreadsheet(file: File, expect: Collection[str], fallback: Sequence[str]) -> Table:
    """The one sheet that holds a table with an expected column."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.bytes()))
        loaded = {t: book.get_sheet_by_name(t, load_merged_cells=False) for t in book.sheet_names}
        sheets = {title: sheet.to_python(skip_empty_area=False) for title, sheet in loaded.items()}
    except CalamineError as error:
        raise HowsureError(f"cannot read {file.name} as a spreadsheet: {cause(error)}") from None
    cells = {title: [[as_text(c) for c in row] for row in rows] for title, rows in sheets.items()}
    filled = {title: [row for row in rows if any(row)] for title, rows in cells.items()}
    tables = [title for title, rows in filled.items() if len(rows) > 1] or list(cells)[:1]
    headed = [t for t in tables if filled[t] and headers.find_header(filled[t], expect)[1]]
    chosen = headed or tables
    if len(chosen) > 1:
        raise HowsureError(
            f"{file.name} has tables on several sheets ({listing(chosen)}); "
            "save the one you mean as its own file"
        )
    return headers.build(file.name, enumerate(cells[chosen[0]], 1), expect, fallback)
