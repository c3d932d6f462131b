"""References and predictions that are lists (tags, rankings, labels): checks and notes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from howsure.core.classes import class_key
from howsure.core.errors import HowsureError, count, listing
from howsure.core.item_columns import references_of
from howsure.core.notes import Note, RunName
from howsure.core.structured_types import Place, Ranking, Structured, Tagging
from howsure.core.tags import are_tags
from howsure.evaluation.label_mapping import LabelMap
from howsure.evaluation.parse import Outputs, Parsed
from howsure.evaluation.prepare import PreparedTask

_TOO_MANY_FOR_CHANCE = 20


def of_model(
    prepared: PreparedTask, who: RunName, outputs: Outputs, parsed: Parsed
) -> tuple[Parsed, list[Note]]:
    """A reply that is in no right form counts as wrong. A function's fault is refused."""
    kind, cells = _type_for(prepared, outputs.labels), parsed.predictions

    def place(position: int) -> str:
        return f"the output of {who.system} for item {prepared.items[position].id}"

    def or_none(cell: Any, references: Sequence[Any]) -> Any:
        try:
            return kind.predictions([cell], references, place)[0]
        except HowsureError:
            return None

    if outputs.prompted:
        cells = list(map(or_none, cells, references_of(prepared.items)))
    predictions, notes = checked(
        prepared, who, cells, outputs.labels, place, refuses=not outputs.prompted
    )
    return parsed._replace(predictions=predictions), notes


def checked(
    prepared: PreparedTask,
    who: RunName,
    cells: Sequence[Any],
    labels: LabelMap | None,
    place: Place,
    *,
    refuses: bool = True,
) -> tuple[Sequence[Any], list[Note]]:
    """The predictions in their standard form, under the references' names."""
    kind, classes = _type_for(prepared, labels), prepared.context.classes
    golds = [own[0] if own else None for own in references_of(prepared.items)]
    predictions = kind.predictions(cells, golds, place)
    if labels and labels.overrides:
        predictions = [own and kind.renamed(own, labels.renamed) for own in predictions]
    notes: list[Note] = []
    if classes and classes.names:
        notes += _other_names(kind, who, predictions, classes.names, place, refuses=refuses)
    has_both = isinstance(kind, Tagging) and any(predictions) and any(golds)
    if has_both and are_tags(predictions) != are_tags(golds):
        gist = "Beside tags, spans are taken to count words from 0, and to end after the last: {}."
        notes.append(who.note("assumed-offsets", gist))
    if isinstance(kind, Ranking) and _never_fall(cells):
        gist = (
            "The scores of {} never fall down its lists, and the highest ranks first, whatever the "
            "order or rank given. Negate distances, and give ranks as scores that fall."
        )
        notes.append(who.note("rising-scores", gist))
    return predictions, notes


def _type_for(prepared: PreparedTask, labels: LabelMap | None) -> Structured:
    kind = prepared.task.type
    assert isinstance(kind, Structured)
    return replace(kind, numbered=labels.numbered) if labels and labels.numbered else kind


def _never_fall(cells: Sequence[Any]) -> bool:
    """Whether each ranking's scores rise or stay as they are listed, as distances would."""
    steps = 0
    for scores in (cell.values() for cell in cells if isinstance(cell, dict)):
        if any(None in pair or pair[0] > pair[1] for pair in pairwise(scores)):
            return False
        steps += len(scores) - 1
    return steps >= _TOO_MANY_FOR_CHANCE


def _other_names(
    kind: Structured,
    who: RunName,
    predictions: Sequence[Any],
    names: Sequence[str],
    place: Place,
    *,
    refuses: bool,
) -> Iterator[Note]:
    key = str if isinstance(kind, Tagging) else class_key
    known, used = set(map(key, names)), kind.names(predictions)
    if not (others := {name for name in used if key(name) not in known}):
        return
    holders = [at for at, own in enumerate(predictions) if others.intersection(kind.names([own]))]
    shown = listing(name or "(none)" for name in sorted(others))
    if refuses and len(others) == len(used) and len(holders) >= _TOO_MANY_FOR_CHANCE:
        raise HowsureError(
            f"{who} has the {kind.part}s {shown}, and the references have {listing(names, 8)}; map "
            "them with --labels OWN=NAME,OWN=NAME, or check that those are the references"
        )
    yield Note(
        "unknown-labels",
        f"{who} has {kind.part}s that no reference has ({shown}) in "
        f"{count(len(holders), kind.unit)}, first at {place(holders[0])}. They count as wrong. "
        "--labels OWN=NAME renames one, and OWN=O drops it.",
    )
