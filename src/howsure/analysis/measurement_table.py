"""The table of measurements: scores and contrasts by task, metric and slice."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations

from howsure.analysis.limits import MOST_PAIRED_SYSTEMS
from howsure.analysis.measurement import Contrast, Measurement
from howsure.core.errors import HowsureError
from howsure.core.findings import Interval
from howsure.core.task_names import is_named


@dataclass(frozen=True)
class RowKey:
    """A task, metric and slice: what a table of systems gives one row to."""

    task: str
    metric: str
    slice: str | None = None
    split: str | None = field(default=None, compare=False)
    main: bool = field(default=False, compare=False)
    average: bool = field(default=False, compare=False)
    """Whether it is the mean of other rows: of a suite's tasks, or of a task's slices."""
    higher_is_better: bool = field(default=True, compare=False)
    has_zero: bool = field(default=False, compare=False)
    """Whether 0 means no skill, so that one score can be a share of another."""


Pair = tuple[str, str]
"""A system and its baseline."""


@dataclass
class RowMeasurements:
    """One row's measurements."""

    scores: dict[str, Measurement] = field(default_factory=dict)
    contrasts: dict[Pair, Contrast] = field(default_factory=dict)


@dataclass
class MeasurementTable:
    rows: dict[RowKey, RowMeasurements] = field(default_factory=dict)

    def contrasts(self) -> list[tuple[RowKey, Pair, Contrast]]:
        """Every contrast, in the order of the result's comparisons."""
        return [
            (row, pair, contrast)
            for row, cells in self.rows.items()
            for pair, contrast in cells.contrasts.items()
        ]

    def with_contrasts(self, change: Callable[[Contrast], Contrast]) -> "MeasurementTable":
        """A copy of the contrasts alone, each changed, to see what the verdicts would then be."""
        changed = MeasurementTable({row: RowMeasurements() for row in self.rows})
        for row, pair, contrast in self.contrasts():
            changed.rows[row].contrasts[pair] = change(contrast)
        return changed


def row_name(interval: Interval) -> str:
    """The task, metric and any slice of an estimate or comparison, for a message."""
    task = interval.task if is_named(interval.task) else ""
    return ", ".join(filter(None, (task, interval.metric, interval.slice)))


def pairs_of(systems: list[str], baseline: str | None) -> list[Pair]:
    """Each system against the named baseline, or against each that comes before it."""
    if baseline is None:
        if len(systems) > MOST_PAIRED_SYSTEMS:
            raise HowsureError(
                f"{len(systems):,} systems make {math.comb(len(systems), 2):,} pairs, and the "
                f"limit is {MOST_PAIRED_SYSTEMS} systems; pass --baseline, or give fewer"
            )
        return [(later, earlier) for earlier, later in combinations(systems, 2)]
    return [(system, baseline) for system in systems if system != baseline and baseline in systems]
