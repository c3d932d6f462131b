"""From what the scans found to each item's status: flagged, clean or too short."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from howsure.contamination.benchmark import line_of
from howsure.contamination.passages import Entry, Passages
from howsure.contamination.scanning import Scan
from howsure.contamination.searching import Match
from howsure.core.scores import Scores
from howsure.core.task import Item
from howsure.evaluation.prepare import PreparedTask
from howsure.metrics.mean import rate

FLAGGED, CLEAN, TOO_SHORT = "flagged", "clean", "too_short"
LABEL = "overlap"
SYSTEM = "corpus"


@dataclass(frozen=True)
class Checked:
    """One task's items, each with its status and any match."""

    prepared: PreparedTask
    statuses: Sequence[str]
    matches: Sequence[dict[str, Any] | None]

    def those(self, status: str) -> list[Item]:
        return [
            i
            for i, given in zip(self.prepared.items, self.statuses, strict=True)
            if given == status
        ]

    def flags(self) -> Scores:
        """1 or 0 for each item that could be judged."""
        metric = replace(rate(FLAGGED, None), higher_is_better=False)
        rows = np.array([[[status == FLAGGED] for status in self.statuses]])
        (scores,) = self.prepared.predictions(SYSTEM, {"": []}).with_rows([(metric, rows)])
        judged = np.flatnonzero(np.array(self.statuses) != TOO_SHORT)
        return replace(scores.take(judged), layout=replace(scores.layout, slices=(), strata=None))


def checked_tasks(
    tasks: Sequence[PreparedTask],
    entries: Sequence[Entry],
    passages: Passages,
    scans: Sequence[Scan],
    least: float,
) -> Iterator[Checked]:
    """`scans` are the n-grams', and then any for paraphrases."""
    start = 0
    for prepared in tasks:
        statuses, matches = [], []
        for at, item in enumerate(prepared.items, start):
            match = _match(at, entries[at], passages, scans, least)
            where = {
                "task": prepared.task.name,
                "item": item.id,
                "item_line": match and line_of(item),
            }
            matches.append(match and where | match)
            unflagged = CLEAN if passages.findable[at] else TOO_SHORT
            statuses.append(FLAGGED if match and match["by"] else unflagged)
        start += len(prepared.items)
        yield Checked(prepared, statuses, matches)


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
    matches = [scan.finds.best[p] for way in ways for p in way if p in scan.finds.best]
    return (
        reduce(lambda best, other: other if other.beats(best) else best, matches)
        if matches
        else None
    )
