"""The LaTeX renderer: a file to `\\input` in a paper, which needs only the booktabs package."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from howsure.core.errors import printable
from howsure.report import columns, paper
from howsure.report.document import Document
from howsure.report.parts import SIGNED, Part, Quote, Text, TextTable
from howsure.report.result import Result

_MOST_ROWS, _ROOM, _PROSE = 40, 76, 45
"""What fits a page, in rows and characters; a column with longer cells than the last wraps."""
_SMALL_ROOM, _CELL = 86, 15
_SPELLED = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
    "[": "{[}",
    "*": "{*}",
    "…": r"\dots{}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "▲": r"$\bigtriangleup$",
    "▼": r"$\bigtriangledown$",
    "↓": r"$\downarrow$",
    "α": r"$\alpha$",
    "–": "--",
    "—": "---",
    "’": "'",
}
_NOT_IN_OT1 = "ÐðÞþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲųſ"


def escaped(text: str) -> str:
    text = "".join(map(_letter, unicodedata.normalize("NFC", printable(text))))
    minus = r"(?:(?<![\w}$-])|(?<=\{\[\}))-(?=\d)"
    return re.sub(minus, "$-$", re.sub(r"(?<![^\s(])''", "``", text))


def _letter(sign: str) -> str:
    if sign in _SPELLED:
        return _SPELLED[sign]
    if sign.isascii() or ("À" <= sign <= "ž" and sign.isalpha() and sign not in _NOT_IN_OT1):
        return sign
    # pdfLaTeX stops at a letter that it has no font for; XeLaTeX and LuaLaTeX take any.
    return f"\\ifdefined\\Umathchar {sign}\\else{{[U+{ord(sign):04X}]}}\\fi{{}}"


def _words(text: str) -> str:
    """Two hyphens of a user's stay two."""
    return "-{}-".join(map(escaped, text.split("--")))


def _float(
    spec: str,
    head: Sequence[Sequence[str]],
    rows: Sequence[Sequence[str]],
    caption: str,
    size: str = "small",
) -> Iterator[str]:
    for start in range(0, len(rows), _MOST_ROWS):
        title = "Continued." if start else _words(caption)
        lines = [
            r"\begin{table}[htbp]",
            f"\\centering\\{size}",
            *([f"\\caption{{{title}}}", r"\smallskip"] if caption else []),
            f"\\begin{{tabular}}{{{spec}}}",
            r"\toprule",
            *(" & ".join(row) + r" \\" for row in head),
            *([r"\midrule"] if head else []),
            *(" & ".join(row) + r" \\" for row in rows[start : start + _MOST_ROWS]),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
        yield "\n".join(lines)


def _cell(cell: paper.Cell | None) -> str:
    if cell is None:
        return "--"
    value = _words(cell.value)
    value = f"\\textbf{{{value}}}" if cell.bold else value
    value += f"\\textsuperscript{{{_words(cell.mark)}}}" if cell.mark else ""
    return f"{value} {{\\scriptsize {_words(cell.spread)}}}" if cell.spread else value


def _paper(table: paper.Paper) -> Iterator[str]:
    widths = [
        max(
            *map(len, c.head),
            *(len(cell.value) + len(cell.spread) * 3 // 4 for cell in c.cells.values()),
        )
        for c in table.columns
    ]
    starts = columns.starts_of(widths, _ROOM - max(map(len, table.systems)), gap=3)
    if len(starts) > 1 and len(table.systems) < len(table.columns):
        yield from _tasks_by_systems(table)
        return
    for start, end in zip(starts, [*starts[1:], len(widths)], strict=True):
        shown = table.columns[start:end]
        head = [
            [name, *(_words(c.head[line]) for c in shown)]
            for line, name in enumerate(("", "System"))
        ]
        rows = [[_words(s), *(_cell(c.cells.get(s)) for c in shown)] for s in table.systems]
        caption = "Continued." if start else table.caption
        yield from _float("l" + "r" * len(shown), [row for row in head if any(row)], rows, caption)


def _tasks_by_systems(table: paper.Paper) -> Iterator[str]:
    """For more tasks than fit across a page. The type is smaller, and long names take two lines."""
    names = [
        (c.head[0], c.head[1].removesuffix(paper.LOWER), c.head[1].endswith(paper.LOWER))
        for c in table.columns
    ]
    room = _SMALL_ROOM - max(len(task) for task, *_ in names) - max(len(name[1]) for name in names)
    widths = [max(_CELL, *map(len, system.split("/"))) for system in table.systems]
    starts = columns.starts_of(widths, room, gap=2)
    has_arrows = any(lower for *_, lower in names)
    legend = " ↓ marks a score that is better when lower." if has_arrows else ""
    for start, end in zip(starts, [*starts[1:], len(widths)], strict=True):
        systems = table.systems[start:end]
        stacks = ("/\\\\".join(map(_words, system.split("/"))) for system in systems)
        head = ["Task", "Metric", *(f"\\shortstack[r]{{{stack}}}" for stack in stacks)]
        rows = [
            [
                _words(task),
                _words(f"{metric} ↓" if lower else metric),
                *(_cell(c.cells.get(s)) for s in systems),
            ]
            for (task, metric, lower), c in zip(names, table.columns, strict=True)
        ]
        caption = "Continued." if start else table.caption + legend
        yield from _float("ll" + "r" * len(systems), [head], rows, caption, "footnotesize")


def _table(table: TextTable, caption: str) -> Iterator[str]:
    for part in columns.divided(table, _ROOM) if table.divisible else [table]:
        widths = [max(map(len, cells)) for cells in zip(*part.rows, strict=True)]
        long = [
            width > _PROSE and side == "<" for width, side in zip(widths, part.align, strict=True)
        ]
        left = 0.95 - sum(w + 3 for w, wraps in zip(widths, long, strict=True) if not wraps) / _ROOM
        spec = "".join(
            f"p{{{max(0.2, left / sum(long)):.2f}\\linewidth}}"
            if wraps
            else {"<": "l", ">": "r"}[side]
            for wraps, side in zip(long, part.align, strict=True)
        )
        head, *rows = (list(map(_words, row)) for row in (part.head, *part.rows))
        yield from _float(spec, [head] if head else [], rows, caption)


def _parts(parts: Sequence[Part]) -> Iterator[str]:
    """A table floats, so the heading or the words that lead to it become its caption."""
    heading = lead = ""
    for part, after in pairwise([*parts, None]):
        match part:
            case Text(text, "heading"):
                heading = text
                if not isinstance(after, TextTable):
                    yield f"\\medskip\\noindent\\textbf{{{_words(text)}}}"
            case Text(text) if text.endswith(":") and isinstance(after, TextTable):
                lead = text.removesuffix(":")
            case Text(text, "bullet"):
                yield f"\\noindent\\textbullet{{}} {_words(text)}"
            case Text(text):
                yield _words(text)
            case Quote(name, text):
                yield f"\\textbf{{{_words(name)}:}} \\texttt{{{_words(' '.join(text.split()))}}}"
            case TextTable():
                yield from _table(
                    part, " ".join(f"{phrase}." for phrase in (heading, lead) if phrase)
                )
                lead = ""


def _is_new(part: Part) -> bool:
    """The paragraph of results has each verdict."""
    return not (isinstance(part, Text) and part.headline)


def render(result: Result) -> str:
    document = Document.of(replace(result, gate=None))  # a gate is for CI, not for a paper
    table = result.lead.paper(result, document.page)
    paragraphs = {
        "Results": " ".join(document.results),
        "Methods": document.methods,
        "Notes": " ".join(note.message for note in document.notes),
    }
    pieces = [
        f"% {SIGNED} It needs \\usepackage{{booktabs}}.",
        *([f"% {printable(result.call.text)}".replace("^^", "^ ^")] if result.call else []),
        *(_paper(table) if table else ()),
        *(f"\\paragraph{{{title}.}} {_words(text)}" for title, text in paragraphs.items() if text),
        *(() if table else _parts([p for block in document.body for p in block if _is_new(p)])),
    ]
    return "\n\n".join(pieces) + "\n"
