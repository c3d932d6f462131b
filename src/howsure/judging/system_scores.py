"""Systems' scores and comparisons from verdicts: as judged, at equal length, or calibrated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from howsure.analysis.default_methods import default_inference, narrows_range
from howsure.analysis.estimand import Estimand
from howsure.analysis.measurement import Contrast, Measurement, padded_alternative
from howsure.analysis.measurement_table import (
    MeasurementTable,
    Pair,
    RowKey,
    RowMeasurements,
    pairs_of,
)
from howsure.analysis.rare_failures import rare_failures
from howsure.analysis.sample_size import NO_FORECAST
from howsure.analysis.verdicts import comparisons_of, estimates_of, finite_or_none
from howsure.core.arrays import Floats, Ints, factorize, texts
from howsure.core.findings import Comparison, Estimate
from howsure.core.metric import Bounds
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.judging.calibration import FEWEST_LABELS, Calibrated, calibrate
from howsure.judging.length_control import at_equal_length
from howsure.judging.notes import extrapolated
from howsure.judging.series import Series, SystemSeries, series_of
from howsure.judging.verdicts import BOUNDS, METRICS, Question, Verdicts
from howsure.metrics.mean import Mean
from howsure.stats.resampling import Design

_FEWEST_FOR_LENGTH = 10
_Way = Callable[..., Measurement | None]


@dataclass(frozen=True)
class VerdictScorer:
    """Each way of scoring takes one system's series, or two for their difference."""

    verdicts: Verdicts
    options: Options

    def _clusters(self, items: Sequence[str]) -> Ints | None:
        labels = self.verdicts.labels.get(self.options.cluster or "")
        return None if labels is None else factorize(texts(labels[item] for item in items))[0]

    def _units(self, items: Sequence[str]) -> Ints:
        clusters = self._clusters(items)
        return factorize(texts(items))[0] if clusters is None else clusters

    def _bounds(self, *, difference: bool) -> Bounds:
        low, high = BOUNDS[self.verdicts.mode]
        return (low - high, high - low) if difference else (low, high)

    def _size(self, items: Sequence[str], *, difference: bool) -> dict[str, Any]:
        clusters = self._clusters(items)
        return {
            "n": len(set(items)),
            "clusters": None if clusters is None else int(clusters.max()) + 1,
            "bounds": self._bounds(difference=difference),
        }

    def mean(self, items: Sequence[str], *sides: Floats) -> Measurement:
        """Every row weighs alike, and an item's rows are never more items."""
        item, names = factorize(texts(items))
        sizes, design, rows = np.bincount(item), Design(self._units(items)), sides
        if not np.ptp(sizes):
            design = Design(self._clusters(names))
            rows = tuple(np.bincount(item, side) / sizes for side in sides)
        metric = Mean(name="", bounds=self._bounds(difference=False))
        quantity = Estimand(metric, design, *(side[None, :, None] for side in rows))
        infer = partial(default_inference, quantity)
        return Measurement(
            items=infer(self.options),
            padded=padded_alternative(infer, self.options) if narrows_range(quantity) else None,
            **self._size(items, difference=len(sides) > 1),
        )

    def judged(self, *series: Series) -> Measurement:
        return self.mean(series[0].items, *(own.judge for own in series))

    def length_controlled(self, series: Series, *rival: Series) -> Measurement | None:
        """Against one rival only: among several, length would also stand in for their strength."""
        if (
            series.rivals > 1
            or len(series.items) < _FEWEST_FOR_LENGTH
            or not series.lead.min() <= 0 <= series.lead.max()
        ):
            return None
        if not series.lead.any():
            return self.judged(series, *rival)
        inference = at_equal_length(
            series.judge, series.lead, self._units(series.items), self.options.level
        )
        if rival:  # its win rate less the rival's, which is the rest
            inference = inference.scaled(2, -1)
        return Measurement(items=inference, **self._size(series.items, difference=bool(rival)))

    def calibrated(self, series: Series, *rival: Series) -> Measurement | None:
        judge, human = series.judge, series.human
        if rival:
            judge, human = judge - rival[0].judge, human - rival[0].human
        if np.count_nonzero(~np.isnan(human)) < FEWEST_LABELS:
            return None
        units, bounds = self._units(series.items), self._bounds(difference=bool(rival))
        clusters = units if units.max() + 1 < len(units) else None

        def corrected(options: Options) -> Calibrated:
            return calibrate(judge, human, bounds, options.level, clusters, whole=options.padded)

        ppi = corrected(self.options)
        details = {"human_n": ppi.labels, "judge_worth": finite_or_none(ppi.worth)}
        for key in ("value", "low", "high"):
            details[f"human_{key}"] = finite_or_none(getattr(ppi.alone, key))
        return Measurement(
            items=ppi.found,
            padded=padded_alternative(lambda options: corrected(options).found, self.options),
            details=details,
            **self._size(series.items, difference=bool(rival)),
        )


def system_scores(
    verdicts: Verdicts, human: Verdicts | None, options: Options
) -> tuple[list[Estimate], list[Comparison], list[Note]]:
    """The main metric is the calibrated one if there are human labels, and else the judges' own."""
    scorer, name = VerdictScorer(verdicts, options), METRICS[verdicts.mode]
    table = MeasurementTable()
    pairs, notes = pairs_of(list(verdicts.systems), options.baseline), []
    for place, questions in _slices(verdicts, options):
        judged = series_of(verdicts, None, [q for q in questions if q in verdicts.scores])
        ways: dict[str, tuple[_Way, SystemSeries]] = {name: (scorer.judged, judged)}
        if human:  # people's labels speak for the questions that the judge left unread, too
            labelled = series_of(verdicts, human, questions)
            ways = {f"calibrated_{name}": (scorer.calibrated, labelled), **ways}
        if any(row.lengths for row in verdicts.about.values()):
            ways[f"length_controlled_{name}"] = scorer.length_controlled, judged
        for metric, (way, series) in ways.items():
            cells, left_out = _cells(way, series, verdicts.systems, pairs)
            if place is None and left_out and metric != name:
                notes.append(_left_out(metric))
            if place is None and metric.startswith("length"):
                notes += extrapolated(series, list(cells.contrasts))
            if cells.scores or cells.contrasts:
                table.rows[RowKey(verdicts.task, metric, place, main=not table.rows)] = cells
    estimates, comparisons = estimates_of(table, options), comparisons_of(table, options)
    gated = f"calibrated_{name}" if human else name
    notes += rare_failures(table, comparisons, options, lambda c: c.metric == gated)
    return estimates, [_trimmed(comparison, verdicts) for comparison in comparisons], notes


def _cells(
    way: _Way, series: SystemSeries, systems: Sequence[str], pairs: Sequence[Pair]
) -> tuple[RowMeasurements, bool]:
    """With whether any system or pair that was judged has no figure."""
    alone = {system: way(own) for system in systems if (own := series.of(system))}
    cells = RowMeasurements({s: found for s, found in alone.items() if found})
    left_out = not all(alone.values())
    for pair in pairs:
        if not (both := series.pair(*pair)):
            continue
        found = way(*both)
        system, baseline = (
            found and (alone[name] or way(own)) for name, own in zip(pair, both, strict=True)
        )
        if found and system and baseline:
            cells.contrasts[pair] = Contrast(found, system, baseline, paired=True)
        left_out |= pair not in cells.contrasts
    return cells, left_out


def _trimmed(comparison: Comparison, verdicts: Verdicts) -> Comparison:
    """Without the guides that do not hold here: more items are no more labels."""
    if "human_n" in comparison.details:
        comparison = replace(comparison, **NO_FORECAST)
    return replace(comparison, pairing_gain=None) if verdicts.mode == "pairwise" else comparison


def _left_out(metric: str) -> Note:
    needs = f"{FEWEST_LABELS} items that people labelled in full"
    if metric.startswith("length"):
        needs = (
            f"{_FEWEST_FOR_LENGTH} items against one rival, with neither answer always the longer"
        )
    return Note("not-computed", f"Some systems or pairs have no {metric}, which takes {needs}.")


def _slices(verdicts: Verdicts, options: Options) -> Iterator[tuple[str | None, list[Question]]]:
    questions = sorted(verdicts.about)
    yield None, questions
    parts: dict[str, list[Question]] = {}
    for name in ("group", "criterion") if verdicts.mode == "checklist" else ():
        for question, row in verdicts.about.items():
            if value := getattr(row, name):
                parts.setdefault(f"{name}={value}", []).append(question)
    for name in options.by:
        for question in sorted(questions, key=lambda q: verdicts.labels[name][q[0]]):
            parts.setdefault(f"{name}={verdicts.labels[name][question[0]]}", []).append(question)
    several = len({question[0] for question in questions}) > 1
    for place, part in parts.items():
        # A criterion of one item's own has no pass rate to speak of.
        has_one_item = len({question[0] for question in part}) == 1
        if not (several and place.startswith("criterion=") and has_one_item):
            yield place, sorted(part)
