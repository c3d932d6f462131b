"""Runs that were picked together: their evidence, and what `compare` or `judge` says of it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from howsure.analysis import pairing
from howsure.analysis.analyse import analyse, main_evidence
from howsure.core.arrays import Bools
from howsure.core.errors import HowsureError
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores
from howsure.evaluation.pipeline import Analyser
from howsure.report.result import Result
from howsure.report.side_by_side import SideBySide
from howsure.viewer.catalogue import Entry
from howsure.viewer.judged import Judged

Analysis = Callable[[Options, Sequence[str]], Analyser]
"""Makes the analysis of `compare`, from its options and the metrics that were named."""
_MOST_KEPT = 40

T = TypeVar("T")


@dataclass(eq=False, kw_only=True)
class Pick:
    """Runs that are compared with each other."""

    entries: Sequence[Entry]
    evidence: Sequence[Evidence]
    notes: Sequence[Note]
    asked: Sequence[str]
    analysis: Analysis
    judged: Judged | None = None
    runs: Sequence[Scores] = ()
    """One metric's scores of each, before those under one label became seeds."""
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def systems(self) -> list[str]:
        return list(dict.fromkeys(entry.system for entry in self.evidence))

    @property
    def labels(self) -> list[str]:
        """Those that its items can be sliced by."""
        scores = [entry for entry in self.evidence if isinstance(entry, Scores)]
        names = (name for each in scores for name in (*each.labels, each.metric.breakdown))
        return list(dict.fromkeys(filter(None, names)))

    @property
    def tasks(self) -> dict[str, str]:
        """Each by what the page calls it."""
        if self.judged:
            return {self.entries[0].column: self.evidence[0].task}
        return {e.task: e.task for e in self.evidence if isinstance(e, Scores)}

    def metrics(self, task: str) -> list[str]:
        """The main one first."""
        of_task = [e for e in self.evidence if e.task == task and isinstance(e, Scores)]
        main = [group[0].metric.name for group in main_evidence(of_task, self.asked)]
        return list(dict.fromkeys([*main, *(e.metric.name for e in of_task)]))

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """What is costly to make again, while it is among the last used."""
        value: T = self._kept.pop(key) if key in self._kept else make()
        self._kept[key] = value
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return value

    def result(self, options: Options) -> Result:
        for entry in (e for e in self.entries if e.row.get("complete") is False):
            raise HowsureError(f"{entry.name} on {entry.column} has {entry.problem}")
        if self.judged:
            return self.kept(options, partial(self.judged.result, options))
        compare = self.analysis(options, self.asked)
        return self.kept(options, lambda: compare(self.evidence, self.notes, True))

    def _sides(self, task: str, metric: str) -> list[Scores]:
        matching = (e for e in self.evidence if (e.task, e.metric.name) == (task, metric))
        return [e for e in matching if isinstance(e, Scores)]

    def checks(self, task: str, metric: str) -> list[str]:
        """Those that every system has."""
        first, *others = self._sides(task, metric)
        return [name for name in first.by_check if all(name in s.by_check for s in others)]

    def lineup(self, task: str, metric: str, baseline: str | None, check: str = "") -> SideBySide:
        """With a `check`, of its own scores, on the items that have it."""
        sides = sorted(self._sides(task, metric), key=lambda scores: scores.system != baseline)
        return self.kept(
            (task, metric, check, sides[0].system),
            lambda: SideBySide([scores.of_check(check) for scores in sides] if check else sides),
        )

    def check_pairing(self, lineup: SideBySide, options: Options) -> None:
        """Items stand side by side only if `compare` would pair them."""
        if options.unpaired and lineup.sides[1:]:
            raise HowsureError("unpaired runs have no items in common; open one at a time")
        whole = [replace(s, layout=replace(s.layout, stopped_early=False)) for s in lineup.sides]

        def check() -> None:
            first, *others = pairing.aligned(whole, options)[0]
            for other in others:
                pairing.check_same_items(*pairing.shared(other, first), options)

        self.kept((pairing, lineup), check)

    def of_slice(
        self, lineup: SideBySide, chosen: Bools, labels: Sequence[str], options: Options
    ) -> Result:
        """The figures of some items alone, which have these labels in common."""
        options = replace(options, by=())
        if self.judged:
            ids = {name for name, is_in in zip(lineup.ids, chosen.tolist(), strict=True) if is_in}
            return self.judged.result(options, ids)
        skipped = {item.id for scores in lineup.sides for item in scores.skipped}
        if skipped and not options.unpaired:  # which the analysis leaves out for every system
            chosen = chosen & np.array([name not in skipped for name in lineup.ids])
        parts = []
        for scores, places in zip(lineup.sides, lineup.places, strict=True):
            layout = options.applied_to(replace(scores.layout, slices=()), scores.labels)
            if len(taken := places[chosen & (places >= 0)]):
                parts.append(replace(scores.take(taken), layout=layout, skipped=(), by_check={}))
        cluster = parts[0].layout.cluster if parts else None
        if cluster and cluster in labels and len(set(parts[0].labels[cluster].tolist())) == 1:
            options = replace(options, cluster="none")  # within one, its items are what was drawn
        has_baseline = options.baseline in [scores.system for scores in parts]
        return analyse(parts, options if has_baseline else replace(options, baseline=None))


def no_labels(name: str) -> HowsureError:
    return HowsureError(f"the items keep no labels; for a table's column, pass --by {name}")
