"""Plain-text layout in 80 columns: wrapped paragraphs and aligned tables."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from howsure.core.errors import printable
from howsure.core.harness import PREFIX
from howsure.report.parts import TextTable

WIDTH = 80
_LONGEST_HEAD, _LONGEST_ROW_NAME = 20, 32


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
    """Cut in the middle, as names differ at either end. The `lm-eval:` of a task goes first."""
    keep = most - 1
    whole = text = text if width(text) <= most else text.removeprefix(PREFIX)
    while width(text) > most and keep > 1:
        text = whole[: keep // 2] + "…" + whole[len(whole) - (keep - keep // 2) :]
        keep -= 1
    return text


def starts_of(widths: Sequence[int], room: int, gap: int = 2) -> list[int]:
    """Where columns must begin a new table, for each to fit."""
    starts, used = [0], 0
    for index, size in enumerate(widths):
        if used and used + size + gap > room:
            starts.append(index)
            used = 0
        used += size + gap
    return starts


def divided(whole: TextTable, room: int = WIDTH) -> list[TextTable]:
    whole = replace(whole, head=[shortened(name, _LONGEST_HEAD) for name in whole.head])
    first, *widths = (max(map(width, cells)) for cells in zip(whole.head, *whole.rows, strict=True))
    starts = starts_of(widths, room - 2 - min(_LONGEST_ROW_NAME, first))
    return whole.in_parts([start + 1 for start in starts])


def table(rows: Sequence[Sequence[str]], align: str, room: int = WIDTH) -> list[str]:
    """Rows in columns, each aligned `<` or `>`. The first column gives way if they do not fit."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(width(row[index]) for row in cells) for index in range(len(align))]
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
