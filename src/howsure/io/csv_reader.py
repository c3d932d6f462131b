"""Reader of CSV and TSV files.

The standard library's reader is used because it knows each row's line and refuses what it cannot
parse. DuckDB's sniffer reads a file with one ragged row as a single column, in silence.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

from howsure.core.errors import HowsureError
from howsure.io import headers
from howsure.io.files import LONGEST_LINE, File
from howsure.io.table import Table

_KEPT_SPACE = "\ufdd0"
"""A noncharacter, which Unicode sets aside for a program's own use."""


class _QuoteError(HowsureError):
    """Quotes that are not CSV's. In a TSV that means they are plain text."""


def read_delimited(
    file: File,
    expect: Collection[str],
    fallback: Sequence[str] = (),
    *,
    quoting: bool = True,
    verbatim: bool = False,
    indents: bool = False,
) -> Table:
    """A CSV or TSV file as a table. `quoting=False` is for TSVs with no quotes, such as GLUE's.

    A header in quotes shows that such a file was saved again by a program that does quote.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    with closing(file.lines("")) as lines:
        head = list(islice(lines, 200))
    separator = _separator(head, file.suffix, expect)
    if verbatim and fallback and file.suffix == ".csv":  # with no header, there is little to go by
        separator = ","
    is_spaced = f"{separator} " in "".join(head[:1])

    def read(quoted: bool) -> Table:
        with closing(file.lines("")) as lines:
            if quoted and indents and not is_spaced:
                rows = _rows_with_indents(file.name, lines, separator, verbatim)
            elif quoted:
                rows = _quoted_rows(file.name, lines, separator, verbatim)
            else:
                rows = _plain_rows(lines)
            return headers.build(file.name, rows, expect, fallback)

    if separator != "\t":
        return replace(read(True), decimal_comma=separator == ";")
    try:
        return read(quoting or "".join(head[:1]).startswith('"'))
    except _QuoteError:
        return read(False)


def _separator(head: list[str], suffix: str, expect: Collection[str]) -> str:
    """The separator that gives an expected header, or else the most rows of one width."""
    if head and (declared := re.match(r'"?sep=([\t,;|])', head[0])):
        return declared[1]

    def merit(separator: str) -> tuple[bool, bool, int]:
        rows = [row for row in csv.reader(head, delimiter=separator) if "".join(row).strip()]
        if not rows:
            return False, False, 0
        header_row, expected = headers.find_header(rows, expect)
        width = len(rows[header_row])
        # Commas in the cells of a lone column are not separators if the header has none.
        splits = width > 1 and (expected or len(rows[header_row:]) * 2 > len(rows))
        return expected, splits, Counter(map(len, rows))[width] if splits else 0

    candidates = "\t;,|" if suffix == ".tsv" else ";\t,|"
    return max(candidates, key=lambda s: (merit(s), s == "\t"))


def _plain_rows(lines: Iterable[str]) -> Iterator[headers.Row]:
    for number, line in enumerate(lines, 1):
        yield number, line.rstrip("\r\n").split("\t")


def _quoted_rows(
    name: str, lines: Iterable[str], separator: str, verbatim: bool
) -> Iterator[headers.Row]:
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=not verbatim)
    start, suspect, has_long_cells = 1, None, verbatim
    try:
        for cells in reader:
            if reader.line_num > start and not has_long_cells:
                # One cell that plainly holds line breaks shows that the writer quotes properly.
                has_long_cells = not _swallowed(cells, separator)
                suspect = suspect or (start, reader.line_num)
            if start > 1 or not "".join(cells).startswith("sep="):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise _QuoteError(
            f'{name} line {start}: a quote (") is not closed where its cell ends ({error}); '
            "put the whole cell in quotes, and double each quote inside it"
        ) from None
    if suspect and not has_long_cells:
        raise HowsureError(
            f'{name} line {suspect[0]}: a quote (") opens here and closes on line {suspect[1]}, '
            "which would join rows into one cell; remove the stray quote, or save as JSON Lines"
        )


def _rows_with_indents(
    name: str, lines: Iterable[str], separator: str, verbatim: bool
) -> Iterator[headers.Row]:
    """Writers do not quote a cell for its spaces, so two or more before a text are kept."""
    indent = re.compile(rf'(^|{re.escape(separator)}) (?= +[^\s"{re.escape(separator)}])')
    guarded = (indent.sub(rf"\1{_KEPT_SPACE}", line) if "  " in line else line for line in lines)
    for number, cells in _quoted_rows(name, guarded, separator, verbatim):
        if _KEPT_SPACE in "".join(cells):  # few rows have one
            cells = [cell.replace(_KEPT_SPACE, " ") for cell in cells]
        yield number, cells


def _swallowed(cells: list[str], separator: str) -> bool:
    """Whether the lines of one record would each be a whole row, if quotes were plain text."""
    if len(cells) < 2:
        return False
    # In prose a space follows a comma, so those are not counted.
    mark = re.compile("\t" if separator == "\t" else re.escape(separator) + "(?! )")
    joined = separator.join(cell.lstrip(" ") for cell in cells)
    lines = [line for line in re.split(r"[\r\n]+", joined) if line]
    return len(lines) > 1 and all(len(mark.findall(line)) == len(cells) - 1 for line in lines)
