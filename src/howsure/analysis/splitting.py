"""Each system on one part of the items against itself on another: later, say, against earlier."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from howsure.analysis import method_notes, pairing, subtask_average, verdicts
from howsure.analysis.analyse import check_is_fraction
from howsure.analysis.estimand import Estimand, difference_bounds
from howsure.analysis.gate import assumed_directions, gate_of
from howsure.analysis.measurement import Contrast
from howsure.analysis.measurement_table import MeasurementTable, RowKey, RowMeasurements
from howsure.analysis.rare_failures import rare_failures
from howsure.analysis.sample_size import NO_FORECAST
from howsure.analysis.seed_scores import SeedScores
from howsure.core.errors import listing, unknown
from howsure.core.findings import Comparison
from howsure.core.grouping import grouped
from howsure.core.metric import Bounds
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.core.task_names import on_task
from howsure.metrics.mean import Mean
from howsure.report.result import Result
from howsure.report.splits import SplitSection

OTHERS = "the others"
_RELATIVE = "relative"


@dataclass(frozen=True)
class Split:
    """An item is in the part that its label names, if it names one."""

    label: str
    parts: Mapping[str, str]
    """The slice's name by the label's value. The second part is compared with the first."""


def split_result(
    evidence: Sequence[Scores], split: Split, options: Options, notes: Sequence[Note] = ()
) -> Result:
    """The parts have different items, so these comparisons are unpaired.

    With several systems, each one's lead over the others on the same items is compared too, from
    part to part. That takes out a change in the items' difficulty.
    """
    table, notes = MeasurementTable(), list(notes)
    first, second = split.parts.values()
    systems = list(dict.fromkeys(scores.system for scores in evidence))
    if options.baseline is not None and options.baseline not in systems:
        raise unknown("--baseline", options.baseline, systems)
    tasks: set[str] = set()
    for (task, name), group in grouped(evidence, lambda s: (s.task, s.metric.name)).items():
        metric = group[0].metric
        if options.margin and not options.margin.relative:
            check_is_fraction("--margin", options.margin.amount, metric)
        group, pairing_notes = pairing.align_items(group, options)
        notes += pairing_notes
        row = RowKey(
            task,
            name,
            second,
            group[0].layout.split,
            main=task not in tasks,
            higher_is_better=metric.higher_is_better,
        )
        tasks.add(task)
        before, after = (
            table.rows.setdefault(replace(row, slice=s), RowMeasurements()) for s in (first, second)
        )
        for scores in group:
            halves = _halves(scores, split)
            for cells, half in zip((before, after), halves, strict=True):
                if half.n:
                    cells.scores[scores.system] = subtask_average.measure(half, options)
            if change := _change(halves, options):
                after.contrasts[scores.system, scores.system] = change
        for half in _halves(group[0], split):
            notes.extend(method_notes.item_notes([half], (), options) if half.n else ())
        if lacking := [s.system for s in group if (s.system, s.system) not in after.contrasts]:
            message = (
                f"There are no items in {first}, or none in {second}, for "
                f"{listing(lacking, most=3)}{on_task(task)}."
            )
            notes.append(Note("not-compared", message))
        group = [scores for scores in group if scores.system not in lacking]
        if len(group) > 1 and not options.unpaired:
            relative = dict(_relative(group, split, options))
            if metric.kind != "mean":
                only = "A change relative to other systems is given only for means"
                notes.append(Note("not-computed", f"{only}, and not {name}."))
            table.rows[replace(row, slice=_RELATIVE, main=False)] = RowMeasurements(
                contrasts=relative
            )
    estimates = verdicts.estimates_of(table, options, evidence)
    bounds = {(s.task, s.metric.name): s.metric.bounds for s in evidence}
    comparisons = [
        replace(
            c,
            slice=second,
            **NO_FORECAST,
            detectable=_if_possible(c.detectable, bounds[c.place]),
            details={"baseline_slice": first},
        )
        for c in verdicts.comparisons_of(table, options)
    ]
    notes.extend(method_notes.interval_notes(estimates, comparisons, options))

    def gated(c: Comparison) -> bool:
        return (c.system == c.baseline) == (options.baseline is None)

    notes.extend(rare_failures(table, comparisons, options, gated))
    gate = None
    if options.fail_on:
        gaps = [note.message for note in notes if note.code == "not-compared"]
        gate = gate_of(estimates, list(filter(gated, comparisons)), gaps, options, evidence)
        notes.extend(assumed_directions(evidence))
    return Result(
        estimates=tuple(estimates),
        comparisons=tuple(comparisons),
        notes=tuple(notes),
        gate=gate,
        sections=(SplitSection(slices=[first, second]),),
        evidence=tuple(evidence),
    )


def _if_possible(gap: float | None, bounds: Bounds | None) -> float | None:
    """None for one past the scores' whole range, as that of a change in a lead can come out."""
    return None if gap is not None and bounds and gap >= bounds[1] - bounds[0] else gap


def _halves(scores: Scores, split: Split) -> list[Scores]:
    scores = replace(scores, layout=replace(scores.layout, strata=None))
    return [scores.take(np.flatnonzero(scores.labels[split.label] == v)) for v in split.parts]


def _change(halves: Sequence[Scores], options: Options) -> Contrast | None:
    before, after = halves
    if not (before.n and after.n):
        return None
    sides = subtask_average.measure(after, options), subtask_average.measure(before, options)
    contrast = subtask_average.unpaired((after, before), sides, options)
    # A seed is the same run in both parts, so what varies is its own change.
    seeds = {
        run: scores.plus(sides[1].seeds[run].times(-1)) for run, scores in sides[0].seeds.items()
    }
    return replace(contrast, difference=replace(contrast.difference, seeds=seeds))


def _seeds_change(scores: Scores, split: Split) -> SeedScores:
    before, after = (SeedScores.of(Estimand.of(half)) for half in _halves(scores, split))
    return after.plus(before.times(-1))


def _relative(
    group: Sequence[Scores], split: Split, options: Options
) -> Iterator[tuple[tuple[str, str], Contrast]]:
    """On the items that all have, against the mean of the others, or against `--baseline`."""
    metric, group = group[0].metric, pairing.in_common(group, options)
    if metric.kind != "mean":
        return
    lead = Mean(name=metric.name, bounds=difference_bounds(metric.bounds))
    parts = [group[0].labels[split.label] == value for value in split.parts]
    for scores in group:
        others = [s for s in group if s is not scores and options.baseline in (None, s.system)]
        if not others or (len(group) == 2 and options.baseline is None and scores is group[0]):
            continue
        rows = scores.rows - np.mean([other.rows.mean(axis=0) for other in others], axis=0)
        halves = _halves(replace(scores, metric=lead, rows=rows), split)
        if change := _change(
            halves, replace(options, method=options.method if options.padded else None, test=None)
        ):
            seeds = {
                (o.system, *o.repeats): _seeds_change(o, split).times(1 / len(others))
                for o in others
                if len(o.repeats) > 1
            }
            difference = replace(change.difference, seeds={**change.difference.seeds, **seeds})
            margin = options.margin_at(float(scores.rows[:, parts[0]].mean()))
            rival = others[0].system if len(others) == 1 else OTHERS
            yield (scores.system, rival), replace(change, difference=difference, margin=margin)
