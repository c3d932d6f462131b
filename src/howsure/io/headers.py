"""Conversion of rows of cells to a table: finding the header, and checking each row's width."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from howsure.core.arrays import TEXT, Texts
from howsure.core.errors import HowsureError, count
from howsure.core.names import fold
from howsure.io.table import UNNAMED, Table

Row = tuple[int, list[str]]
"""A line's number and its cells."""

_HEAD = 60
"""The header must be among this many rows that are not empty."""


def build(
    name: str, rows: Iterable[Row], expect: Collection[str], fallback: Sequence[str] = ()
) -> Table:
    """A table from the first row that looks like a header, preferring one with an `expect`ed name.

    If no row has such a name and there are `fallback` names, the file has no header.
    """
    filled = (row for row in rows if "".join(row[1]).strip())
    head = list(islice(filled, _HEAD))
    if not head:
        raise HowsureError(f"{name} is empty")
    header_row, has_expected = find_header([cells for _, cells in head], expect)
    if fallback and (header_row or not has_expected):
        header, header_row = list(fallback), -1
    else:
        header = head[header_row][1]
    lines, cells = [], []
    body = _regular(name, chain(head[header_row + 1 :], filled), header)
    while block := list(islice(body, 4096)):
        lines.append(np.array([line for line, _ in block]))
        cells.append([np.array(c, dtype=TEXT) for c in zip(*(r for _, r in block), strict=True)])
    if not cells:
        raise HowsureError(f"{name} has a header but no rows")
    columns: dict[str, Texts] = {}
    for place, (title, parts) in enumerate(zip(header, zip(*cells, strict=True), strict=True)):
        column, title = np.concatenate(parts), title.strip()
        if not title and (np.strings.strip(column) == "").all():
            continue
        title = title or (f"column {place + 1}" if columns else UNNAMED)
        while title in columns:  # kept apart, so that using either one is refused
            title += " "
        columns[title] = column
    return Table(name, columns, np.concatenate(lines))


def find_header(rows: list[list[str]], expect: Collection[str]) -> tuple[int, bool]:
    """The header's place among the first rows, and whether it holds an expected name."""
    head, wanted = rows[:_HEAD], {fold(name) for name in expect}
    usual = Counter(_extent(cells) for cells in reversed(head)).most_common(1)[0][0]
    wide = [index for index, cells in enumerate(head) if _extent(cells) >= usual]
    candidates = [index for index in wide if not head[index][0].startswith("# ")]
    for index in candidates:
        # A header holds words. A row further down that also holds a number is data.
        plausible = index == candidates[0] or not any(map(_is_number, head[index]))
        if plausible and any(len(cell) < 100 and fold(cell) in wanted for cell in head[index]):
            return index, True
    return candidates[0] if candidates else 0, False


def _extent(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def _is_number(cell: str) -> bool:
    return cell.strip().replace(".", "").replace(",", "").lstrip("-").isdigit()


def _regular(name: str, rows: Iterable[Row], header: list[str]) -> Iterator[Row]:
    """Rows as wide as the header. The header again, as in joined files, is passed over."""
    width, named = len(header), _extent(header)
    # Mechanical Turk's batch files leave these two for the requester, and write no cells for them.
    least = named - 2 if list(map(fold, header[:named][-2:])) == ["approve", "reject"] else named
    for line, cells in rows:
        if len(cells) != width:
            if len(cells) < least or _extent(cells) > width:
                raise HowsureError(
                    f"{name} line {line} has {count(len(cells), 'cell')} where the header has "
                    f"{named}; mend the row, and put quotes around text that holds the separator"
                )
            cells = (cells + [""] * width)[:width]
        if cells != header or width == 1:
            yield line, cells
