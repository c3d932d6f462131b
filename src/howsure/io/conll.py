"""Reader of CoNLL files: a word and its tags on each line, and a blank line after a sentence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from howsure.core.errors import HowsureError, count, quoted
from howsure.core.tags import TAG, TAG_FORM
from howsure.io.files import File
from howsure.io.table import Table, objects

WORDS, DOCUMENT = "tokens", "document"
CONLL_SUFFIXES = (".conll", ".iob", ".iob2", ".bio")
_BLANKS = " \t\r\n"
"""Other white space may be a word, as a no-break space is in tweets."""
_GAP = re.compile("[ \t]+")
_NEW_DOCUMENT = "-DOCSTART-"


@dataclass
class _Sentence:
    line: int
    document: int
    rows: list[list[str]] = field(default_factory=list)


def read_conll(file: File, roles: tuple[str, ...]) -> Table:
    """A row for each sentence. The last columns of the file take these roles, as lists of tags.

    A file with only tags, a sentence's on each line, is read so.
    """
    sentences = list(_sentences(file))
    if not sentences:
        raise HowsureError(f"{file.name} is empty")
    if len(roles) == len(sentences) == 1 and _has_a_sentence_a_line(rows := sentences[0].rows):
        lines = sentences[0].line + np.arange(len(rows))
        return Table(file.name, {roles[0]: objects(rows)}, lines)
    columns = {}
    for place, role in enumerate(reversed(roles), 1):
        columns[role] = objects(_tags(file, sentences, place))
    if any(len(row) > len(roles) for row in sentences[0].rows):
        columns[WORDS] = objects([[row[0] for row in sentence.rows] for sentence in sentences])
    if sentences[-1].document:
        columns[DOCUMENT] = np.array([sentence.document for sentence in sentences])
    return Table(file.name, columns, np.array([sentence.line for sentence in sentences]))


def _sentences(file: File) -> Iterator[_Sentence]:
    sentence, document = None, 0
    for number, line in enumerate(file.lines(""), 1):
        cells = _GAP.split(line.strip(_BLANKS))
        if cells[0] in ("", _NEW_DOCUMENT):
            yield from [sentence] if sentence else ()
            sentence, document = None, document + bool(cells[0])
        elif sentence:
            sentence.rows.append(cells)
        elif not (cells[0] == "#" and (len(cells) < 2 or not TAG.fullmatch(cells[-1]))):
            sentence = _Sentence(number, document, [cells])  # and not a comment before one
    yield from [sentence] if sentence else ()


def _has_a_sentence_a_line(rows: list[list[str]]) -> bool:
    return max(map(len, rows)) > 1 and all(TAG.fullmatch(cell) for row in rows for cell in row)


def _tags(file: File, sentences: list[_Sentence], place: int) -> list[list[str]]:
    """The column at this place from the end."""
    known: dict[str, str] = {}

    def checked(row: list[str], line: int) -> str:
        tag = row[-place] if len(row) >= place else ""
        if TAG.fullmatch(tag):
            return known.setdefault(tag, tag)
        problem = f"{quoted(tag)} is an unknown tag; write {TAG_FORM}"
        if place > 1 and not known:
            problem = "there is no gold tag before the last; pass the gold file as --references"
        elif len(row) < len(sentences[0].rows[0]):
            problem = f"it has {count(len(row), 'column')}, and so lacks its tag"
        raise HowsureError(f"{file.name} line {line}: {problem}")

    if place > 1 and any(
        len(row) == place and not TAG.fullmatch(row[0]) for row in sentences[0].rows
    ):
        checked([], sentences[0].line)
    return [
        [
            (len(row) >= place and known.get(row[-place])) or checked(row, line)
            for line, row in enumerate(sentence.rows, sentence.line)
        ]
        for sentence in sentences
    ]
