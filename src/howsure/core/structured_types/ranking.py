"""The task type of retrieval, and the forms that rankings and judgments come in."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from howsure.core.errors import HowsureError
from howsure.core.structured_types.base import Place, Structured, is_whole, read_each, shown
from howsure.core.values import as_text

_DOCUMENTS = ("id", "doc_id", "docid", "docno", "corpus_id")
_BASELINE_DEPTH = 1000


class Ranking(Structured):
    """Documents in order, against `{document: relevance}`."""

    name = "rank"
    predicts = "ranking"
    unit = "topic"

    def references(self, cells: Sequence[Any], place: Place) -> Sequence[Any]:
        return list(read_each(_judgments, cells, place))

    def predictions(
        self, cells: Sequence[Any], references: Sequence[Any], place: Place
    ) -> Sequence[Any]:
        return list(read_each(_ranking, cells, place))

    def baseline(self, references: Sequence[Any]) -> Any:
        """The documents that are most often relevant."""
        times = Counter(d for judged in references for d, grade in judged.items() if grade > 0)
        return sorted(times, key=lambda document: (-times[document], document))[:_BASELINE_DEPTH]


def _documents(cell: Any) -> dict[str, float | None]:
    """Each with its score or relevance, if it has one."""
    entries = cell if isinstance(cell, list | tuple) else [cell]
    if isinstance(cell, Mapping):
        entries = list(cell.items())
    documents: dict[str, float | None] = {}
    for entry in entries:
        document, number = entry, None
        if isinstance(entry, Mapping):
            document = next((entry[key] for key in _DOCUMENTS if key in entry), entry)
            number = entry.get("score", entry.get("relevance"))
        elif isinstance(entry, list | tuple) and len(entry) == 2:
            document, number = entry
        if not (isinstance(document, str) or is_whole(document)):
            raise HowsureError(f"{shown(entry)} is no document; give its id, or id and number")
        if number is not None and not (isinstance(number, int | float) and math.isfinite(number)):
            raise HowsureError(f"document {shown(document)} has {shown(number)}, not a number")
        if (name := as_text(document).strip()) in documents:
            raise HowsureError(f"document {shown(name)} is given twice; keep one")
        documents[name] = number
    if 0 < list(documents.values()).count(None) < len(documents):
        raise HowsureError("only some of its documents have a number; give all one, or none")
    return documents


def _judgments(cell: Any) -> dict[str, float]:
    _refuse_joined(cell)
    return {name: 1 if grade is None else grade for name, grade in _documents(cell).items()}


def _ranking(cell: Any) -> list[str]:
    """As trec_eval orders them: by score in single precision, and then by id, from the highest."""
    _refuse_joined(cell)
    scores = _documents(cell)
    if None in scores.values():
        return list(scores)
    single = array("f", cast(Iterable[float], scores.values()))
    return [name for _, name in sorted(zip(single, scores, strict=True), reverse=True)]


def _refuse_joined(cell: Any) -> None:
    if isinstance(cell, str) and any(mark in cell.strip() for mark in " ,;|\t\n"):
        raise HowsureError(
            f'{shown(cell)} may be one document or several; write a list, as ["d1", "d2"]'
        )
