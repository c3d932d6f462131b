"""A benchmark's own items: how many there are, and how many were drawn for each system.

Items that were never drawn are a random rest. One that was drawn and has no score is not, as it
may have failed for being hard.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from howsure.analysis import pairing
from howsure.core.errors import HowsureError, count
from howsure.core.grouping import grouped
from howsure.core.notes import Note, RunName, Subject
from howsure.core.scores import LOGGED_ITEMS, Evidence, Scores
from howsure.core.task_names import on_task

_NOT_SHOWN = "It does not say how the systems would do on other items like them."


class Sample(NamedTuple):
    """The items behind a score or a difference."""

    scored: int
    missing: int
    size: int
    """Of the benchmark."""

    @property
    def share(self) -> float:
        return min(1.0, (self.scored + self.missing) / self.size)


def with_items(evidence: Sequence[Evidence]) -> list[Scores]:
    if totals := [entry for entry in evidence if not isinstance(entry, Scores)]:
        raise HowsureError(
            f"{totals[0].task} has a score with no items behind it, and a claim about a "
            "benchmark's own items needs each one's score"
        )
    return [entry for entry in evidence if isinstance(entry, Scores)]


def drawn_from(scores: Scores) -> int:
    """How many items its run could have taken; 0 if it does not say."""
    return int(scores.setup.get("dated_items") or scores.setup.get("data", {}).get("items", 0))


def size_of(group: Sequence[Scores]) -> int:
    """A run records how many items it drew from. A table's are all that any system has."""
    seen = max(scores.n for scores in group)
    if all(scores.ids is not None for scores in group):
        seen = len({name for scores in group for name in scores.names()})
    return max(seen, *map(drawn_from, group))


def check_dated(system: str, setup: Mapping[str, Any], size: int) -> None:
    """The items from a day on are no random sample of more."""
    if (dated := setup.get("dated_items")) not in (None, size):
        raise HowsureError(
            f"{system} drew from the {dated:,} items from --after on, and the other scores are of "
            f"{size:,}; run all with the same --after"
        )


def finite_notes(group: Sequence[Scores], size: int) -> Iterator[Note]:
    """What the claims on one task are about."""
    task = group[0].task
    if (whole := max(scores.setup.get(LOGGED_ITEMS, 0) for scores in group)) > size:
        yield Note(
            "partial-log",
            f"The logs have only {size:,} of the {whole:,} items of {task}, which need be no "
            "random sample, so nothing is claimed of the rest.",
        )
    yield Note(
        "finite",
        f"This result is about the {count(size, 'item')}{on_task(task, 'of')} alone. {_NOT_SHOWN}",
        Subject(f"This result is about the items of {{}} alone. {_NOT_SHOWN}", task=task),
    )


@dataclass(frozen=True)
class Population:
    sizes: Mapping[str, int]
    """By task."""
    drawn: Mapping[tuple[str, str, str], int]
    """By system, task and metric."""
    notes: Sequence[Note]

    @classmethod
    def of(cls, evidence: Sequence[Evidence], stated: Mapping[str, int] | None = None) -> Self:
        """With the `stated` sizes of a history, a table's rows are a sample by the user's word."""
        itemised = with_items(evidence)
        by_task = grouped(itemised, lambda scores: scores.task)
        sizes = stated or {task: size_of(group) for task, group in by_task.items()}
        drawn = {}
        notes = [note for task in by_task for note in finite_notes(by_task[task], sizes[task])]
        for scores in itemised:
            size, rows = sizes[scores.task], scores.n + len(scores.skipped)
            check_dated(scores.system, scores.setup, size)
            scored = int(np.count_nonzero(~pairing.unscored(scores)))
            if drawn_from(scores) or (rows < size and (stated or 2 * rows <= size)):
                own = rows
            else:
                own = scored if 2 * scored <= size else size
            drawn[_key(scores)] = own
            notes += _notes(scores, own, own - scored, size, is_stated=bool(stated) and own == rows)
        return cls(sizes, drawn, notes)

    def sample(self, *sides: Scores) -> Sample:
        """Of one system, or of two on the items that both have. The scores have no gaps."""
        scored = pairing.shared(*sides)[0].n if len(sides) > 1 else sides[0].n
        drawn = [self.drawn[_key(side)] for side in sides]
        missing = sum(max(0, own - side.n) for own, side in zip(drawn, sides, strict=True))
        return Sample(scored, max(0, min(missing, min(drawn) - scored)), self.sizes[sides[0].task])


def _key(scores: Scores) -> tuple[str, str, str]:
    return scores.system, scores.task, scores.metric.name


def _notes(
    scores: Scores, drawn: int, missing: int, size: int, *, is_stated: bool
) -> Iterator[Note]:
    who = RunName(scores.system, scores.task)
    if drawn < size and not (is_stated or drawn_from(scores)):
        gist = "At most half of the items have a score, and are taken for a random sample: {}."
        yield who.note("sampled", gist, drawn, size)
    if missing:
        gist = "Items with no score are no random sample, so they do not narrow an interval: {}."
        yield who.note("missing-items", gist, missing, drawn)
