"""Joining systems' scores to the items of a scan."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.contamination.matches import CLEAN, LABEL, SYSTEM, Checked
from howsure.core.arrays import texts
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.harness import PREFIX
from howsure.core.item_columns import ids_of
from howsure.core.notes import Note
from howsure.core.scores import Evidence, Scores
from howsure.core.task_names import UNNAMED_TASK
from howsure.evaluation.prepare import PreparedTask
from howsure.io.source_names import named_sources
from howsure.sources.merging import merge_sources
from howsure.sources.reading import ReadOptions


def read_scores(
    scores: Any,
    options: ReadOptions,
    systems: Sequence[str],
    tasks: Sequence[PreparedTask],
    *,
    named: bool,
) -> tuple[list[Evidence], list[Note]]:
    if scores is None:
        directed = options.higher_is_better is not None
        if options.metrics or options.bounds or options.tasks or systems or directed:
            raise HowsureError(
                "--metric, --bounds, --system, --scores-task, --lower-is-better and "
                "--higher-is-better are for --scores"
            )
        return [], []
    sources = named_sources(scores if isinstance(scores, tuple) else [scores])
    evidence, notes = merge_sources(sources, options, systems)
    if evidence:  # a fault in them is found before the scan
        blank = [Checked(prepared, [CLEAN] * len(prepared.items), ()) for prepared in tasks]
        with_statuses(evidence, blank, named=named)
        others = {entry.task for entry in evidence} - _scans_by_task(evidence, blank, named).keys()
        parts = (part for note in notes for part in note.parts or (note,))
        notes = [note for note in parts if not (note.subject and note.subject.task in others)]
    return evidence, notes


def _scans_by_task(
    evidence: Sequence[Evidence], checked: Sequence[Checked], named: bool
) -> dict[str, Checked]:
    """Under the scores' names. A task that the user has `named` is the scan's, by any name."""
    tasks = list(dict.fromkeys(entry.task for entry in evidence))
    scanned = [task.prepared.task.name for task in checked]
    by_name = dict(zip(scanned, checked, strict=True))
    if not by_name.keys() & set(tasks):
        proven = all(isinstance(e, Scores) and "howsure" in e.content for e in evidence)
        if len(tasks) == len(checked) == 1 and (named or proven or tasks == [UNNAMED_TASK]):
            by_name = {tasks[0]: checked[0]}
        else:
            by_name = {
                alike[0]: task
                for name, task in by_name.items()
                for words in [_words(name.removeprefix(PREFIX).split("/")[-1])]
                if len(alike := [t for t in tasks if _words(t) >= words]) == 1
            }
    if not by_name:
        raise HowsureError(
            f"--scores are of {listing(tasks)}, and the scan is of {listing(scanned)}; if one of "
            "them is that task, name it with --scores-task"
        )
    return by_name


def with_statuses(
    evidence: Sequence[Evidence], checked: Sequence[Checked], *, named: bool
) -> tuple[list[Scores], list[Note]]:
    """Systems' scores, with each item labelled flagged or clean, or else not at all."""
    by_name = _scans_by_task(evidence, checked, named)
    labelled, notes = [], []
    for entry in evidence:
        if entry.task not in by_name:
            continue
        if not isinstance(entry, Scores):
            raise HowsureError(f"--scores needs {entry.system}'s score on each item")
        scores, join_notes = _labelled(entry, by_name[entry.task])
        labelled.append(scores)
        notes += join_notes
    return labelled, notes


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))


def _labelled(scores: Scores, checked: Checked) -> tuple[Scores, list[Note]]:
    prepared, name, notes = checked.prepared, checked.prepared.task.name, []
    if scores.ids is None:
        if scores.n != len(prepared.items):
            raise HowsureError(
                f"{scores.system} has {count(scores.n, 'score')} with no ids, and {name} has "
                f"{count(len(prepared.items), 'item')}; add an item column"
            )
        scores = replace(scores.in_given_order(), ids=ids_of(prepared.items))
    assert scores.ids is not None
    places, ids = {item.id: at for at, item in enumerate(prepared.items)}, scores.ids.tolist()
    if "harness" in scores.content and name.startswith("mmlu"):
        subject = name.partition("/")[2]
        ids = [
            item_id.removeprefix("mmlu_") if "/" in item_id else f"{subject}/{item_id}"
            for item_id in ids
        ]
    rows = np.array([places.get(item_id, -1) for item_id in ids])
    (whole,) = prepared.predictions(SYSTEM, {"": []}).with_rows([(scores.metric, [[]])])
    ((kind, hashes),) = whole.content.items()
    proof = scores.content.get(kind)
    wrong = rows < 0 if proof is None else (rows >= 0) & (proof != hashes[rows])
    if wrong.any() or (rows < 0).all():
        raise HowsureError(
            f"{scores.system}'s item {quoted(ids[int(wrong.argmax())])} is not an item of {name}, "
            f"whose first is {quoted(prepared.items[0].id)}; check the ids, the split and --data"
        )
    if proof is None and list(places) == list(map(str, range(len(places)))):
        if "inspect" in scores.content and "0" not in ids:
            raise HowsureError(
                f"{name}'s items count from 0, and Inspect's from 1; give {scores.system}'s scores "
                "as a table with the task's ids"
            )
        message = f"The scores are matched to {name}'s items by position, counted from 0."
        notes.append(Note("paired-by-position", message))
    if (have := int((rows >= 0).sum())) < len(places):
        message = f"{scores.system} has scores for {have:,} of {name}'s {len(places):,} items."
        notes.append(Note("different-items", message))
    statuses = np.where(rows < 0, "", texts(checked.statuses)[rows])
    labels = {**{key: cells[rows] for key, cells in whole.labels.items()}, **scores.labels}
    layout = scores.layout if proof is not None else prepared.layout
    return replace(scores, task=name, layout=layout, labels={**labels, LABEL: statuses}), notes
