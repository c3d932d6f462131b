"""The Markdown renderer, in GitHub's dialect, for a pull request."""

import re
from dataclasses import replace

from howsure.core.errors import count, printable
from howsure.report.document import Document
from howsure.report.parts import SIGNED, Part, Quote, Text, TextTable
from howsure.report.result import Result

_ACTIVE = re.compile(
    r"""\[[-+\d., ]+\](?![(\[:])(?P<interval>)  # passed over, so that the source reads well too
    | [\\`*\[\]|~$] | (?<![^\W_])_ | _(?![^\W_]) | <(?![ =]) | &(?=\#?\w+;) | \#+$
    | ^[-+>\#=] | (?<=^\d)[.)] | (?<=^\d\d)[.)]""",
    re.VERBOSE,
)
_LONG_NUMBER = re.compile(r"^(\d{3,9})([.)])(?= |$)")
_LINKED = re.compile(
    r"(?<=@)(?=\w)|(?<=\#)(?=\d)|(?<=:)(?=//|[a-z_]+:)|(?<=www)(?=\.)", re.IGNORECASE
)
"""GitHub makes links, mentions and emoji from these, whatever is escaped. A joiner stops that."""


def escaped(text: str) -> str:
    def inert(match: re.Match[str]) -> str:
        is_number = match[0] in ".)" and text[match.end() : match.end() + 1] not in ("", " ")
        if match["interval"] is not None or is_number or (match[0] in "+-" and text[1:2].isdigit()):
            return match[0]
        return "\\" + match[0]

    text = printable(text).strip()
    return _LINKED.sub("&#8288;", _LONG_NUMBER.sub(r"\1\\\2", _ACTIVE.sub(inert, text)))


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return "\n".join([fence, *map(printable, text.split("\n")), fence])


def _folded(summary: str, *pieces: str) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *pieces, "</details>"])


def _part(part: Part) -> str:
    match part:
        case Text(text, "heading"):
            return f"### {escaped(text)}"
        case Text(text, "literal"):
            return _fenced(text)
        case Text(text, "bullet"):
            return f"- {escaped(text)}"
        case Text(text):
            return escaped(text)
        case Quote(name, text):
            return f"{escaped(name)}:\n\n{_fenced(text)}"
        case TextTable(rows=cells, open_rows=int(shown)) if len(cells) > shown:
            first, rest = (
                _part(replace(part, rows=some, open_rows=None)) if some else ""
                for some in (cells[:shown], cells[shown:])
            )
            summary = count(len(cells) - shown, "more row" if shown else "row")
            return f"{first}\n\n{_folded(summary, rest)}".lstrip()
        case TextTable():
            rule = ["--:" if side == ">" else ":--" for side in part.align]
            head, *rows = (
                list(map(escaped, row)) for row in (part.head or [""] * len(rule), *part.rows)
            )
            return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))


def render(result: Result) -> str:
    document = Document.of(result)
    notes = "\n".join(f"- {escaped(note.message)} (`{note.code}`)" for note in document.notes)
    pieces = [
        f"<!-- {SIGNED} -->",
        f"## {escaped(document.title)}",
        *(f"> {escaped(verdict)}" for verdict in document.headlines),
        *(_part(part) for block in document.body for part in block),
        f"### Notes\n\n{notes}" if notes else "",
        f"### Methods\n\n{escaped(document.methods)}" if document.methods else "",
    ]
    if document.repeat:
        pieces.append(_folded("To repeat this", *map(_part, document.repeat)))
    return "\n\n".join(filter(None, pieces)) + "\n"
