"""Reader of TREC's run and qrels files, and of tables with a row for each topic and document."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from howsure.core.arrays import texts
from howsure.core.errors import HowsureError, count, quoted
from howsure.io.files import File
from howsure.io.numbers import numbers
from howsure.io.table import Table, objects

TOPIC = "topic"
TOPICS = (TOPIC, "query_id", "qid", "q_id", "topic_id")
DOCUMENTS = ("doc_id", "docno", "docid", "corpus_id", "document", "pid")
_NUMBERS = {"prediction": ("score", "rank"), "reference": ("relevance", "rel", "label", "score")}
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
    """A run's rank goes unread, as trec_eval orders by score."""
    is_run = role == "prediction"
    for number, line in enumerate(file.lines(""), 1):
        cells = line.split()
        if not cells or cells[0].startswith("#"):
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


def by_topic(table: Table, role: str) -> Table:
    """The same from a table with a topic and a document in each row. Any other stays as it is."""
    topic, document = table.find(TOPICS), table.find(DOCUMENTS)
    if topic is None or document is None:
        return table
    values = np.ones(len(table))
    if (column := table.find(_NUMBERS[role])) is not None:
        values = numbers(table, column) * (-1 if column.casefold() == "rank" else 1)
    elif role == "prediction":
        raise HowsureError(f"{table.name} has no score or rank for its documents; add that column")
    if (empty := np.isnan(values) | (table.ids(topic) == "") | (table.ids(document) == "")).any():
        raise HowsureError(f"{table.place(int(empty.argmax()))} has an empty cell; fill it")
    lines = np.arange(1, len(table) + 1) if table.lines is None else table.lines
    columns = (column.tolist() for column in (lines, table.ids(topic), table.ids(document), values))
    unit = "row" if table.lines is None else "line"
    return _by_topic(table.name, zip(*columns, strict=True), role, unit)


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
