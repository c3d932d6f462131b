"""The building blocks of a report: texts, tables and quotes, which each renderer lays out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from howsure.core.findings import Interval

SIGNED = "Written by howsure, which may replace it."
"""It stands at the start of every report."""
Role = Literal[
    "plain", "heading", "verdict", "point", "bullet", "method", "literal", "log", "chart"
]


@dataclass(frozen=True)
class Text:
    """A report puts each `verdict` first, has more to say than a `method`, and leaves out a `log`.

    A `point` is set off by a hanging indent, and a `literal` is never broken, so that it can be
    copied. A `chart` is a line of a drawing, which only a terminal shows.
    """

    text: str
    role: Role = "plain"
    brief: str | None = None
    """What a terminal says in its place without `-v`, if that is less; perhaps nothing."""
    headline: str = ""
    """Of a verdict: the same with no statistics, which is what a report then puts first."""


@dataclass(frozen=True)
class TextTable:
    rows: Sequence[Sequence[str]]
    align: str
    """`<` or `>` for each column."""
    head: Sequence[str] = ()
    roomy_head: Sequence[str] = ()
    """For reports, which name every column, where a terminal does with less."""
    names: int = 1
    """How many of the first columns hold names, which a terminal may shorten."""
    drawn: Sequence[Interval] = ()
    """Each row's interval, for a terminal to draw beside it."""
    room: int | None = None
    """The width in a terminal, if that is not the usual one."""
    divisible: bool = False
    """Whether each column after the first can stand without the others."""
    brief: Sequence[int] | None = None
    """The rows that a terminal shows without `-v`, if that is fewer; perhaps none."""
    as_lines: bool = False
    """Whether a terminal gives each row as a sentence, since its last cell is long."""
    open_rows: int | None = None
    """How many rows Markdown shows before it folds the rest, if it does."""

    def in_parts(self, starts: Sequence[int]) -> list["TextTable"]:
        """A table from each of these columns on, with the first column in all."""
        spans = zip(starts, [*starts[1:], len(self.align)], strict=True)
        return [
            TextTable(
                [[row[0], *row[start:end]] for row in self.rows],
                self.align[0] + self.align[start:end],
                [*self.head[:1], *self.head[start:end]],
            )
            for start, end in spans
        ]


@dataclass(frozen=True)
class Quote:
    """A user's or a model's text, with its line breaks."""

    name: str
    text: str
    private: bool = False
    """Whether only a terminal may show it."""
    brief: str | None = None
    """What a terminal shows of it without `-v`, if that is less."""


@dataclass(frozen=True)
class LeftOut:
    """What a page has no room for, and why. The page says so."""

    what: str


Part = Text | TextTable | Quote
Block = list[Part]
"""Parts that belong together."""


def say(text: str, role: Role = "plain", *, brief: str | None = None, headline: str = "") -> Block:
    return [Text(text, role, brief, headline)] if text else []


def detail(block: Block) -> Block:
    """The same texts and tables, for reports and `-v` alone."""
    return [
        replace(part, brief="") if isinstance(part, Text) else replace(part, brief=())
        for part in block
        if not isinstance(part, Quote)
    ]


def in_brief(block: Block) -> Block:
    """The parts as a terminal shows them without `-v`."""
    parts: Block = []
    for part in block:
        if part.brief is None:
            parts.append(part)
        elif isinstance(part, Quote):
            parts.append(replace(part, text=part.brief))
        elif isinstance(part, Text):
            parts += say(part.brief, part.role)
        elif part.brief:
            parts.append(replace(part, rows=[part.rows[row] for row in part.brief]))
    return parts


def quote(name: str, text: str, brief: str | None = None) -> Block:
    return [Quote(name, text, brief=brief)]


def unpublished(block: Block) -> Block:
    """The same parts, with their quotes kept out of reports."""
    return [replace(part, private=True) if isinstance(part, Quote) else part for part in block]


def named_rows(corner: str, rows: Sequence[Sequence[str]], align: str, *head: str) -> TextTable:
    """A table whose first column has its head, the `corner`, only in reports."""
    return TextTable(rows, align, ["", *head], [corner, *head])


def facts_table(facts: Mapping[str, str]) -> Block:
    """Of those that have a value."""
    rows = [[name, value] for name, value in facts.items() if value]
    return [TextTable(rows, "<<", roomy_head=["about", "value"])]


def grid(
    corner: str, rows: Sequence[str], names: Sequence[str], cells: Mapping[tuple[str, str], str]
) -> Block:
    """A table with named rows and columns."""
    body = [[row, *(cells.get((row, name), "") for name in names)] for row in rows]
    table = named_rows(corner, body, "<" + ">" * len(names), *names)
    return [replace(table, divisible=True)] if body else []
