"""The one way into any table, whatever its format."""

import os
import re
from collections.abc import Collection, Sequence
from typing import Any, TypeGuard

from howsure.readers.binary import read_parquet, read_spreadsheet
from howsure.readers.delimited import read_delimited
from howsure.readers.files import File
from howsure.readers.json_text import holds_lines, read_json, read_json_lines
from howsure.readers.records import from_records, from_value
from howsure.readers.table import Table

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
) -> Table:
    """Read a file, or take data that is in memory and call it `name` in messages.

    `expect` holds column names that mark the header row. `fallback` names the columns of a file
    in which no row has one of them. A `verbatim` file is trusted to be as a program wrote it.
    """
    if isinstance(source, Table):
        return source
    if is_path(source):
        source = File.at(source)
    if not isinstance(source, File):
        return from_value(name, source, expect)
    if source.suffix == ".parquet":
        return read_parquet(source)
    if source.suffix in _SPREADSHEETS:
        return read_spreadsheet(source, expect, fallback)
    if source.suffix not in JSON and not _JSON_START.match(source.content or b""):
        return read_delimited(source, expect, fallback, quoting=quoting, verbatim=verbatim)
    if holds_lines(source):
        return from_records(source.name, read_json_lines(source), numbered=True)
    return from_value(source.name, read_json(source), expect)
