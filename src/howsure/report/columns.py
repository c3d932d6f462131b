"""Laying text out in 80 columns."""

import textwrap
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

WIDTH = 80
_LONGEST_HEAD = 20


def printable(text: str) -> str:
    """Text that cannot move the cursor or change colours: control characters are spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def paragraph(text: str, indent: str = "") -> list[str]:
    # An interval stays on one line.
    joined = printable(text).replace(" [", "\0[")
    lines = textwrap.wrap(joined, WIDTH, subsequent_indent=indent, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def shortened(text: str, most: int) -> str:
    """Cut in the middle, as names differ at either end."""
    keep = most - 1
    whole = text
    while width(text) > most and keep > 1:
        text = whole[: keep // 2] + "…" + whole[len(whole) - (keep - keep // 2) :]
        keep -= 1
    return text


def table(rows: Sequence[Sequence[str]], align: str, room: int = WIDTH) -> list[str]:
    """Rows in columns, each aligned `<` or `>`. The first column gives way if they do not fit."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(width(row[at]) for row in cells) for at in range(len(align))]
    widths[0] = min(widths[0], max(10, room - sum(w + 2 for w in widths[1:]) - 2))
    lines = []
    for row in cells:
        parts = []
        for cell, size, side in zip(row, widths, align, strict=True):
            text = shortened(cell, size)
            gap = " " * (size - width(text))
            parts.append(text + gap if side == "<" else gap + text)
        lines.append("  " + "  ".join(parts))
    return lines


def grid(
    rows: Sequence[str], names: Sequence[str], cells: Mapping[tuple[str, str], str]
) -> Iterator[list[str]]:
    """A table with named rows and columns, in as many parts as it takes to fit."""
    room = WIDTH - 2 - min(32, max(map(width, rows), default=0))
    part: list[list[str]] = []
    for name in names if rows else ():
        column = [shortened(name, _LONGEST_HEAD), *(cells.get((row, name), "") for row in rows)]
        if part and sum(max(map(width, own)) + 2 for own in (*part, column)) > room:
            yield table(list(zip(["", *rows], *part, strict=True)), "<" + ">" * len(part))
            part = []
        part.append(column)
    if part:
        yield table(list(zip(["", *rows], *part, strict=True)), "<" + ">" * len(part))
