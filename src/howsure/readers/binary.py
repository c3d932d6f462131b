"""Parquet files and spreadsheets."""

import io
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from howsure.core.errors import HowsureError, cause, listing
from howsure.readers import grid
from howsure.readers.files import File
from howsure.readers.records import from_columns
from howsure.readers.table import Table, as_text


def read_parquet(file: File) -> Table:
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


def read_spreadsheet(file: File, expect: Collection[str], fallback: Sequence[str] = ()) -> Table:
    """The one sheet that holds a table with an expected column."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.bytes()))
        sheets = {
            title: book.get_sheet_by_name(title).to_python(skip_empty_area=False)
            for title in book.sheet_names
        }
    except CalamineError as error:
        raise HowsureError(f"cannot read {file.name} as a spreadsheet: {cause(error)}") from None
    cells = {title: [[as_text(c) for c in row] for row in rows] for title, rows in sheets.items()}
    filled = {title: [row for row in rows if any(row)] for title, rows in cells.items()}
    tables = [title for title, rows in filled.items() if len(rows) > 1] or list(cells)[:1]
    fitting = [
        t for t in tables if filled[t] and grid.find_header(filled[t][: grid.HEAD], expect)[1]
    ]
    chosen = fitting or tables
    if len(chosen) > 1:
        raise HowsureError(
            f"{file.name} has tables on several sheets ({listing(chosen)}); "
            "save the one you mean as its own file"
        )
    return grid.build(file.name, enumerate(cells[chosen[0]], 1), expect, fallback)
