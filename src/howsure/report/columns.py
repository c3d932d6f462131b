"""Plain-text layout in 80 columns: wrapped paragraphs and aligned tables."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from howsure.core.errors import printable
from howsure.core.grouping import grouped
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


def shortened(text: str, most: int, at: float = 0.5) -> str:
    """Cut in the middle, as names differ at either end. The `lm-eval:` of a task goes first."""
    keep = most - 1
    whole = text = text if width(text) <= most else text.removeprefix(PREFIX)
    while width(text) > most and keep > 1:
        start = int(keep * at)
        text = whole[:start] + "…" + whole[len(whole) - (keep - start) :]
        keep -= 1
    return text


def shortened_apart(names: Sequence[str], most: int) -> list[str]:
    """Cut where that leaves them all distinct, or else not at all."""
    cut = {name: shortened(name, most) for name in names}
    for text, alike in grouped(cut, cut.__getitem__).items():
        if len(alike) > 1:
            others = set(cut.values()) - {text}
            tries = ([shortened(name, most, at) for name in alike] for at in (0.75, 0.25, 1, 0))
            apart = (own for own in tries if len(set(own) - others) == len(own))
            cut.update(zip(alike, next(apart, alike), strict=True))
    return [cut[name] for name in names]


def starts_of(widths: Sequence[int], room: int, gap: int = 2) -> list[int]:
    """Where columns must begin a new table, for each to fit."""
    starts, used = [0], 0
    for index, size in enumerate(widths):
        if used and used + size + gap > room:
            starts.append(index)
            used = 0
        used += size + gap
    return starts


def divided(whole: TextTable, room: int = WIDTH, *, cuts_names: bool = True) -> list[TextTable]:
    """Where names are not cut, a long one is taken to wrap."""
    head = shortened_apart(whole.head, _LONGEST_HEAD)
    whole = replace(whole, head=head) if cuts_names else whole
    first, *widths = (max(map(width, cells)) for cells in zip(head, *whole.rows, strict=True))
    starts = starts_of(widths, room - 2 - min(_LONGEST_ROW_NAME, first))
    return whole.in_parts([start + 1 for start in starts])


def table(
    rows: Sequence[Sequence[str]], align: str, room: int = WIDTH, names: int = 1
) -> list[str]:
    """Rows in columns, each aligned `<` or `>`. The first `names` give way if they do not fit."""
    cells = [list(map(printable, column)) for column in zip(*rows, strict=True)]
    widths = [max(map(width, column)) for column in cells]
    left = room - sum(size + 2 for size in widths[names:])
    for turn, index in enumerate(sorted(range(names), key=widths.__getitem__)):
        most = max(10, left // (names - turn) - 2)
        cells[index] = shortened_apart(cells[index], most)
        widths[index] = max(min(widths[index], most), *map(width, cells[index]))
        left -= widths[index] + 2
    lines = []
    for row in zip(*cells, strict=True):
        parts = []
        for text, size, side in zip(row, widths, align, strict=True):
            gap = " " * (size - width(text))
            parts.append(text + gap if side == "<" else gap + text)
        lines.append("  " + "  ".join(parts))
    return lines
