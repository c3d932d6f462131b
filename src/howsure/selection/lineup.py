"""The systems' scores on one task, in the one random order in which `--pick-best` takes them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from howsure.analysis import failed_items, pairing, population
from howsure.analysis.analyse import check_is_fraction, main_evidence
from howsure.analysis.early_stopping import ORDER_LABEL, bounds_of_mean, has_stopped
from howsure.analysis.limits import MOST_PAIRED_SYSTEMS
from howsure.core.arrays import Bools, Floats, Ints
from howsure.core.errors import HowsureError, count, listing
from howsure.core.metric import Bounds, Metric
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores
from howsure.core.task_names import on_task
from howsure.selection.elimination import Race, eliminate

_MOST_LEFT_OUT, _ALWAYS_ALLOWED = 0.1, 10


def check_request(
    tasks: Collection[str], systems: Collection[str], metric: Metric, options: Options
) -> None:
    if len(tasks) > 1:
        raise HowsureError(
            f"--pick-best chooses on one task, and there are {listing(tasks, most=3)}; name one"
        )
    if not 2 <= len(systems) <= MOST_PAIRED_SYSTEMS:
        raise HowsureError(
            f"--pick-best takes from 2 to {MOST_PAIRED_SYSTEMS} systems, and there "
            f"{'is one' if len(systems) == 1 else f'are {len(systems):,}'}"
        )
    if options.margin and options.margin.relative:
        raise HowsureError(
            "--pick-best has no baseline to take a share of; give an amount, such as --margin 0.01"
        )
    if options.margin:
        check_is_fraction("--margin", options.margin.amount, metric)


@dataclass(frozen=True, kw_only=True)
class Lineup:
    systems: Sequence[Scores]
    values: Floats
    """Systems × items in their turn, with NaN from where a system's run stopped."""
    bounds: Bounds
    size: int
    """How many items those were drawn from."""
    notes: Sequence[Note]

    @classmethod
    def of(cls, evidence: Sequence[Evidence], asked: Sequence[str], options: Options) -> Self:
        """By the main metric. An item that any system lacks is left out for all."""
        groups = main_evidence(population.with_items(evidence), asked)
        group = population.with_items(groups[0])
        names = dict.fromkeys(entry.system for entry in evidence)
        task, metric = group[0].task, group[0].metric
        check_request([each[0].task for each in groups], names, metric, options)
        if absent := names.keys() - {entry.system for entry in group}:
            raise HowsureError(
                f"{listing(sorted(absent), most=3)} has no {metric.name} on {task}; choose a "
                "--metric that every system has"
            )
        systems, notes = pairing.aligned(group, options)
        bounds = bounds_of_mean(systems, "--pick-best")
        for scores in systems[1:]:
            pairing.check_same_items(*pairing.shared(scores, systems[0]), options)
        ids = _in_turn(systems, options.seed)
        values = np.array([_on(scores, ids) for scores in systems])
        is_asked = np.arange(len(ids)) < _lengths(systems, ids)[:, None]
        gaps = is_asked & np.isnan(values)
        _check_gaps(systems, gaps)
        lacking, skipped = gaps.any(axis=0), failed_items.skipped_ids(systems).get(task, set())
        if lacking.all():
            raise HowsureError(f"no item of {task} has a score for every system; check their ids")
        if left_out := len(skipped.union(np.array(ids)[lacking].tolist())):
            message = (
                "What any system was asked and has no score for is left out for all: "
                f"{count(left_out, 'item')}{on_task(task, 'of')}. That flatters one that would "
                "have got them wrong."
            )
            notes.append(Note("missing-items", message))
        size = population.size_of(group) - left_out
        return cls(
            systems=systems, values=values[:, ~lacking], bounds=bounds, size=size, notes=notes
        )

    def race(self, options: Options) -> Race:
        low, high = self.bounds
        shares = (self.values - low) / (high - low)
        margin = options.margin.amount / (high - low) if options.margin else 0.0
        is_gain = self.systems[0].metric.higher_is_better
        return eliminate(shares if is_gain else 1 - shares, self.size, options.alpha, margin)


def _check_gaps(systems: Sequence[Scores], gaps: Bools) -> None:
    """One short system must not cut the benchmark down for all."""
    if gaps.any(axis=0).sum() > max(_ALWAYS_ALLOWED, _MOST_LEFT_OUT * gaps.shape[1]):
        shortest = int(gaps.sum(axis=1).argmax())
        raise HowsureError(
            f"--pick-best needs the same items for all, and over {_MOST_LEFT_OUT:.0%} are lacking: "
            f"{systems[shortest].system} has no score for {int(gaps[shortest].sum()):,} of "
            f"{gaps.shape[1]:,}; score those, or leave it out"
        )


def _in_turn(systems: Sequence[Scores], seed: int) -> list[str]:
    """The items' ids: as runs that stopped early took them, or else shuffled as they would be."""
    turns: dict[int, str] = {}
    for scores in filter(has_stopped, systems):
        for turn, name in zip(scores.labels[ORDER_LABEL].tolist(), scores.names(), strict=True):
            if turns.setdefault(int(turn), name) != name:
                raise HowsureError(
                    f"{scores.system} took the items of {scores.task} in another order than the "
                    "others; run all with one --seed and --limit"
                )
    if turns:
        return [turns[turn] for turn in sorted(turns)]
    ids = sorted({name for scores in systems for name in scores.names()})
    return [ids[place] for place in np.random.default_rng(seed).permutation(len(ids))]


def _on(scores: Scores, ids: Sequence[str]) -> list[float]:
    by_id = dict(zip(scores.names(), scores.rows[0, :, 0].tolist(), strict=True))
    return [by_id.get(name, np.nan) for name in ids]


def _lengths(systems: Sequence[Scores], ids: Sequence[str]) -> Ints:
    """How far each system got. One whose run did not stop early got to the end."""
    turns = {name: turn for turn, name in enumerate(ids, 1)}
    return np.array(
        [max(map(turns.__getitem__, s.names())) if has_stopped(s) else len(ids) for s in systems]
    )
