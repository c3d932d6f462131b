"""From what the scans found to each item's standing, and what it did to the scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from howsure.benchmarks.exam import Exam
from howsure.contamination.benchmark import line_of
from howsure.contamination.finds import Match
from howsure.contamination.passages import Entry, Passages
from howsure.contamination.scanning import Scan
from howsure.core.arrays import texts
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.findings import Note
from howsure.core.scores import Evidence, Scores
from howsure.core.task import Item
from howsure.metrics.mean import rate

FLAGGED, CLEAN, TOO_SHORT = "flagged", "clean", "too_short"
LABEL = "overlap"
SYSTEM = "corpus"


@dataclass(frozen=True)
class Checked:
    """One task's items, each with its standing and any match."""

    exam: Exam
    standings: Sequence[str]
    matches: Sequence[dict[str, Any] | None]

    def those(self, standing: str) -> list[Item]:
        return [
            i for i, own in zip(self.exam.items, self.standings, strict=True) if own == standing
        ]

    def flags(self) -> Scores:
        """1 or 0 for each item that could be judged."""
        metric = replace(rate(FLAGGED, None), higher_is_better=False)
        rows = np.array([[[own == FLAGGED] for own in self.standings]])
        (scores,) = self.exam.graded(SYSTEM, {"": []}).with_rows([(metric, rows)])
        judged = np.flatnonzero(np.array(self.standings) != TOO_SHORT)
        return replace(scores.take(judged), layout=replace(scores.layout, slices=(), strata=None))


def checked_tasks(
    exams: Sequence[Exam],
    entries: Sequence[Entry],
    passages: Passages,
    scans: Sequence[Scan],
    least: float,
) -> Iterator[Checked]:
    """`scans` are the n-grams', and then any for paraphrases."""
    start = 0
    for exam in exams:
        standings, matches = [], []
        for at, item in enumerate(exam.items, start):
            ways = passages.readings[at]
            match = _match(at, entries[at], passages, scans, least)
            where = {"task": exam.task.name, "item": item.id, "item_line": match and line_of(item)}
            matches.append(match and where | match)
            standings.append(FLAGGED if match and match["by"] else CLEAN if ways else TOO_SHORT)
        start += len(exam.items)
        yield Checked(exam, standings, matches)


def _match(
    item: int, entry: Entry, passages: Passages, scans: Sequence[Scan], least: float
) -> dict[str, Any] | None:
    ways = passages.readings[item]
    exact, reworded = (*(_best(scan, ways) for scan in scans), None)[:2]
    if not (exact or reworded):
        return None
    covered = scans[0].finds.covered
    share = max(
        sum(covered.get(p, 0).bit_count() for p in way) / int(passages.texts.sizes[way].sum())
        for way in ways
    )
    by = "ngram" if exact and share >= least else "paraphrase" if reworded else None
    scan, best = (scans[1], reworded) if by == "paraphrase" else (scans[0], exact)
    assert best is not None
    return {
        "by": by,
        "overlap": share,
        "similarity": reworded and reworded.strength,
        "answer": item in scans[0].finds.answered if exact and entry.answers else None,
        **scan.where(best),
        "passage": best.quote,
    }


def _best(scan: Scan, ways: list[list[int]]) -> Match | None:
    found = [scan.finds.best[p] for way in ways for p in way if p in scan.finds.best]
    return (
        reduce(lambda best, other: other if other.beats(best) else best, found) if found else None
    )


def with_standings(
    evidence: Sequence[Evidence], checked: Sequence[Checked], notes: list[Note]
) -> list[Scores]:
    """Systems' scores, with each item labelled flagged or clean, or else not at all."""
    by_name = {each.exam.task.name: each for each in checked}
    tasks = list(dict.fromkeys(entry.task for entry in evidence))
    if len(tasks) == len(checked) == 1:
        by_name = {tasks[0]: checked[0]}
    if not by_name.keys() & set(tasks):
        raise HowsureError(
            f"--scores are of {listing(tasks)}, and not of {listing(by_name)}; name one task's"
        )
    found = []
    for entry in evidence:
        if entry.task not in by_name:
            continue
        if not isinstance(entry, Scores):
            raise HowsureError(f"--scores needs {entry.system}'s score on each item")
        found.append(_labelled(entry, by_name[entry.task], notes))
    return found


def _labelled(scores: Scores, checked: Checked, notes: list[Note]) -> Scores:
    exam, name = checked.exam, checked.exam.task.name
    if scores.ids is None:
        if scores.n != len(exam.items):
            raise HowsureError(
                f"{scores.system} has {count(scores.n, 'score')} with no ids, and {name} has "
                f"{count(len(exam.items), 'item')}; add an item column"
            )
        scores = replace(scores.in_given_order(), ids=texts(item.id for item in exam.items))
    assert scores.ids is not None
    places, ids = {item.id: at for at, item in enumerate(exam.items)}, scores.ids.tolist()
    rows = np.array([places.get(own, -1) for own in ids])
    (whole,) = exam.graded(SYSTEM, {"": []}).with_rows([(scores.metric, [[]])])
    proof = scores.content.get("howsure")
    wrong = rows < 0 if proof is None else (rows >= 0) & (proof != whole.content["howsure"][rows])
    if wrong.any() or (rows < 0).all():
        raise HowsureError(
            f"{scores.system}'s item {quoted(ids[int(wrong.argmax())])} is not an item of {name}, "
            f"whose first is {quoted(exam.items[0].id)}; check the ids, the split and --data"
        )
    if proof is None and list(places) == list(map(str, range(len(places)))):
        message = f"The scores are matched to {name}'s items by position, counted from 0."
        notes.append(Note("paired-by-position", message))
    standings = np.where(rows < 0, "", texts(checked.standings)[rows])
    labels = {**{key: own[rows] for key, own in whole.labels.items()}, **scores.labels}
    layout = scores.layout if proof is not None else exam.layout
    return replace(scores, task=name, layout=layout, labels={**labels, LABEL: standings})
