"""Reader of TREC's run and qrels files, and of tables with a row for each topic and document."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.core.arrays import texts
from howsure.core.errors import HowsureError, count, quoted
from howsure.io.column_roles import Roles, whole_ids
from howsure.io.files import File
from howsure.io.numbers import numbers
from howsure.io.table import UNNAMED, Table, objects

TOPIC = "topic"
TOPICS = (TOPIC, "query_id", "qid", "q_id", "topic_id")
DOCUMENTS = ("doc_id", "docno", "docid", "corpus_id", "document", "pid")
_NUMBERS = {
    "prediction": ("score", "rank"),
    "reference": ("relevance", "rel", "label", "grade", "judgment", "judgement", "score"),
}
_UNREAD = ("iteration", "iter", "q0", "rank", "query")
_FORMS = {
    "prediction": "a run's line is TOPIC Q0 DOCUMENT RANK SCORE NAME",
    "reference": "a qrels line is TOPIC 0 DOCUMENT RELEVANCE",
}
_Entry = tuple[int, str, str, float]
"""A line, its topic, its document, and the score or relevance."""


def read_trec(file: File, role: str) -> Table:
    """A row for each topic, with `{document: number}` in the role of prediction or reference."""
    return _by_topic(file.name, _entries(file, role), role, "line")


def _entries(file: File, role: str) -> Iterator[_Entry]:
    """Beside a score, a run's rank goes unread, as in trec_eval."""
    is_run, counts = role == "prediction", Counter[str]()
    for number, line in enumerate(file.lines(""), 1):
        cells = line.split()
        if not cells or cells[0].startswith("#"):
            continue
        if is_run and len(cells) == 3 and cells[2] == str(counts[cells[0]] + 1):  # MS MARCO's
            counts[cells[0]] += 1
            yield number, cells[0], cells[1], -counts[cells[0]]
            continue
        if len(cells) < 5 if is_run else len(cells) != 4:
            raise HowsureError(
                f"{file.name} line {number} has {count(len(cells), 'column')}, and {_FORMS[role]}; "
                f"or give a table with the columns qid, docno and {' or '.join(_NUMBERS[role][:2])}"
            )
        text = cells[4 if is_run else 3]
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise HowsureError(
                f"{file.name} line {number}: {quoted(text)} is not a number; {_FORMS[role]}"
            )
        yield number, cells[0], cells[2], value


def by_topic(table: Table, wanted: Sequence[str], roles: Roles) -> Table:
    """The same from a table with a topic and a document in each row. Any other stays as it is."""
    topic, document = table.find(TOPICS), table.find(DOCUMENTS)
    if topic is None or document is None:
        return table
    lines = np.arange(1, len(table) + 1) if table.lines is None else table.lines
    topics, documents = (whole_ids(table.ids(column)) for column in (topic, document))
    taken, columns = {UNNAMED, topic, document}, dict[str, Any]()
    for role in reversed(wanted):
        column = _number_column(table, role, roles, taken)
        if column is None and columns:  # a run with no judgments beside it
            break
        values = np.ones(len(table)) if column is None else numbers(table, column)
        values = -values if column and column.casefold() == "rank" else values
        if (empty := np.isnan(values) | (topics == "") | (documents == "")).any():
            raise HowsureError(f"{table.place(int(empty.argmax()))} has an empty cell; fill it")
        entries = zip(
            *(column.tolist() for column in (lines, topics, documents, values)), strict=True
        )
        joined = _by_topic(table.name, entries, role, "row" if table.lines is None else "line")
        columns |= {**joined.columns, roles.given.get(role, role): joined.columns[role]}
        taken.add(column or UNNAMED)
    return replace(joined, columns=columns)


def _number_column(table: Table, role: str, roles: Roles, taken: set[str]) -> str | None:
    """That of the scores or the grades. With none, every document that is judged is relevant."""
    if role in roles.given:
        return table.require(roles.given[role])
    column = table.find(name for name in _NUMBERS[role] if table.find([name]) not in taken)
    if column is None and role == "prediction":
        raise HowsureError(f"{table.name} has no score or rank for its documents; add that column")
    others = (c for c in table.columns if c not in taken and c.casefold() not in _UNREAD)
    if column is None and (other := next(others, None)):
        raise HowsureError(
            f"{table.name} has no relevance column; if it is {other}, pass --column "
            f"reference={other}, and otherwise add one"
        )
    return column


def _by_topic(name: str, entries: Iterable[_Entry], role: str, unit: str) -> Table:
    topics: dict[str, dict[str, float]] = {}
    firsts = []
    for number, topic, document, value in entries:
        if (documents := topics.get(topic)) is None:
            documents = topics[topic] = {}
            firsts.append(number)
        if documents.setdefault(document, value) != value:
            raise HowsureError(
                f"{name} {unit} {number}: topic {topic} has the document {quoted(document)} twice, "
                "with different numbers; keep one"
            )
    if not topics:
        raise HowsureError(f"{name} is empty")
    columns = {"item": texts(topics), TOPIC: texts(topics), role: objects(list(topics.values()))}
    if unit == "row":
        return Table(name, columns, rows=np.array(firsts) - 1)
    return Table(name, columns, np.array(firsts))
