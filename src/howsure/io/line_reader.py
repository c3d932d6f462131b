"""Reader of line-aligned text, which has a line for each item."""

from collections.abc import Sequence

import numpy as np

from howsure.core.errors import HowsureError
from howsure.io.files import File
from howsure.io.records import VALUE
from howsure.io.table import Table, objects


def read_lines(file: File) -> Table:
    """A table of one column. Lines end only at a newline, and an empty line is an item."""
    lines = [line.removesuffix("\n").removesuffix("\r") for line in file.lines()]
    if not lines:
        raise HowsureError(f"{file.name} is empty")
    if len(lines) == 1 and "\r" in lines[0]:
        raise HowsureError(f"{file.name} ends its lines with CR alone; save it with LF or CRLF")
    return Table(file.name, {VALUE: objects(lines)}, np.arange(1, len(lines) + 1), is_text=True)


def _filled_length(table: Table) -> int:
    """The rows of a table; of line-aligned text, up to its last line that is not blank."""
    size = len(table)
    while table.is_text and size and not table.columns[VALUE][size - 1].strip():
        size -= 1
    return size


def without_spare_lines(tables: Sequence[Table], least: int = 0) -> list[Table]:
    """Drop blank lines at the ends of files, as far as no other file has anything there."""
    size = max(least, 1, *map(_filled_length, tables))
    return [table.take(np.arange(size)) if len(table) > size else table for table in tables]
