"""The terminal renderer: a result as plain text in 80 columns, with interval bars."""

import textwrap
from collections.abc import Iterator, Sequence

from howsure.core.errors import printable
from howsure.core.findings import Interval
from howsure.report import columns, outline
from howsure.report.parts import Block, Part, Quote, Text, TextTable, in_brief
from howsure.report.result import Result

_PLOT = 20


def render(result: Result, *, verbose: bool = False) -> str:
    """The answer first; then how to read it and where it was kept, the notes, and any gate."""
    blocks = [block if verbose else in_brief(block) for block in outline.body(result)]
    footer: Block = []
    while blocks and all(isinstance(p, Text) and p.role in ("method", "log") for p in blocks[-1]):
        footer = blocks.pop() + footer
    notes = result.notes
    if verbose:
        notes = tuple(part for note in notes for part in note.parts or (note,))
    blocks += [
        footer,
        [Text(f"Note ({note.code}): {note.message}", "point") for note in notes],
        outline.gate(result),
    ]
    return "\n\n".join(
        "\n".join(line.rstrip() for part in block for line in _lines(part))
        for block in blocks
        if block
    )


def _lines(part: Part) -> list[str]:
    match part:
        case Text(text, "literal" | "chart"):
            return [f"  {printable(text)}"]
        case Text(text, "bullet"):
            return columns.paragraph(f"- {text}", "  ")
        case Text(text, role):
            return columns.paragraph(text, "  " if role in ("heading", "point") else "")
        case Quote():
            return _quote(part)
        case TextTable(as_lines=True):
            points = (f"- {', '.join(row[:-1])}: {row[-1]}" for row in part.rows)
            return [line for point in points for line in columns.paragraph(point, "  ")]
        case TextTable(divisible=True):
            return [line for table in columns.divided(part) for line in ("", *_table(table))][1:]
        case _:
            return _table(part)


def _quote(quote: Quote) -> list[str]:
    """A bar marks each line, so that a model's text cannot pass for the tool's."""
    lines = [f"  {printable(quote.name)}:"]
    for line in map(printable, quote.text.split("\n")):
        indent = line[: min(40, len(line) - len(line.lstrip()))]
        wrapped = textwrap.wrap(line, columns.WIDTH - 6, subsequent_indent=indent)
        lines += [f"    │ {piece}" for piece in wrapped or [""]]
    return lines


def _table(table: TextTable) -> list[str]:
    ends = [x for interval in table.drawn for x in _low_value_high(interval)]
    pictured = len(table.drawn) > 1 and len(set(ends)) > 1
    room = table.room or (columns.WIDTH - _PLOT - 2 if pictured else columns.WIDTH)
    rows = [table.head, *table.rows] if table.head else table.rows
    lines = columns.table(rows, table.align, room, table.names)
    if not pictured:
        return lines
    size = min(2 * _PLOT, columns.WIDTH - columns.width(lines[0]) - 2)
    bars = ([""] if table.head else []) + list(_bars(table.drawn, min(ends), max(ends), size))
    return [f"{line}  {bar}" for line, bar in zip(lines, bars, strict=True)]


def _low_value_high(interval: Interval) -> list[float]:
    points = [x for x in (interval.low, interval.value, interval.high) if x is not None]
    return points if len(points) == 3 else []


def _bars(intervals: Sequence[Interval], start: float, end: float, size: int) -> Iterator[str]:
    for points in map(_low_value_high, intervals):
        cells = []
        if points and size >= 8:
            low, value, high = (round((x - start) / (end - start) * (size - 1)) for x in points)
            cells = [" "] * low + ["─"] * (max(high, value) - low + 1)
            cells[low], cells[high], cells[value] = "├", "┤", "●"
        yield "".join(cells)
