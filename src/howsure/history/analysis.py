"""`--history`: each task's main metric on the whole benchmark, from a sample of its items."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from howsure.analysis import finite, measurement, pairing
from howsure.analysis.analyse import analyse, main_evidence
from howsure.analysis.early_stopping import bounds_of_mean
from howsure.analysis.estimand import Estimand
from howsure.analysis.measurement import Contrast, Measurement
from howsure.analysis.measurement_table import MeasurementTable, Pair, RowKey, RowMeasurements
from howsure.analysis.population import Population, with_items
from howsure.core.errors import HowsureError
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores, Suite
from howsure.history import notes as history_notes
from howsure.history.reading import History, TaskHistory, check_ids
from howsure.history.regression import FEWEST_ITEMS, mean_of_all
from howsure.metrics.precomputed import UNNAMED_METRIC
from howsure.report.result import Result
from howsure.stats import combining
from howsure.stats.inference import EXACT, exact


def with_history(
    evidence: Sequence[Evidence],
    options: Options,
    *,
    history: History,
    notes: Sequence[Note],
    suites: Sequence[Suite],
    asked: Sequence[str],
    complete: bool,
) -> Result:
    groups, histories, baselines = main_evidence(evidence, asked), {}, list[Scores]()
    for group in groups:
        itemised = with_items(group)
        first = itemised[0]
        bounds_of_mean(itemised, "--history")
        check_ids(itemised)
        own = history.of_task(first.task, first.metric.name, is_only=len(groups) == 1)
        histories[first.task] = own
        baselines += _as_baseline(own, itemised, options.baseline)
    evidence = [*baselines, *evidence]
    population = Population.of(evidence, {task: own.size for task, own in histories.items()})
    result = analyse(
        evidence,
        options,
        notes=[*population.notes, *notes, *history.notes],
        suites=suites,
        asked=asked,
        complete=complete,
        estimator=_Estimator(histories, population, options),
    )
    return replace(result, notes=(*history_notes.on_worth(result), *result.notes))


def _as_baseline(
    history: TaskHistory, group: Sequence[Scores], baseline: str | None
) -> list[Scores]:
    """The history's system of that name, unless it is among those that are compared."""
    scores = next((scores for scores in history.systems if scores.system == baseline), None)
    if scores is None or any(compared.system == baseline for compared in group):
        return []
    task, metric = group[0].task, group[0].metric
    names = {scores.metric.name, metric.name} - {UNNAMED_METRIC}
    is_in_range = metric.allows(scores.rows.min()) and metric.allows(scores.rows.max())
    if len(names) > 1 or not is_in_range or len(scores.repeats) > 1:
        raise HowsureError(
            f"the history has no single run of {baseline} by {metric.name} on the same scale; "
            "choose another --baseline"
        )
    return [replace(scores, task=task, metric=metric)]


@dataclass(frozen=True)
class _Estimator:
    histories: Mapping[str, TaskHistory]
    population: Population
    options: Options

    def __call__(
        self,
        table: MeasurementTable,
        row: RowKey,
        systems: Mapping[str, Scores],
        pairs: Sequence[Pair],
    ) -> list[Note]:
        if not row.main:
            population, options = self.population, self.options
            finite.measure_task(table, row, systems, pairs, population=population, options=options)
            return []
        systems, given = finite.unclustered(systems, self.options), self.histories[row.task]
        for scores in systems.values():
            given.check_same_items(scores, self.options)
        history = given.joined_by(list(systems.values()))
        cells = table.rows[row] = RowMeasurements(
            {name: self._estimated(history, scores) for name, scores in systems.items()}
        )
        for system, baseline in pairs:
            sides = cells.scores[system], cells.scores[baseline]
            both = systems[system], systems[baseline]
            is_known = max(side.n for side in sides) == history.size
            if is_known or not _drawn_together(*both, history.size):
                cells.contrasts[system, baseline] = self._from_scores(*sides, paired=is_known)
            else:
                difference = self._estimated(history, *both)
                cells.contrasts[system, baseline] = Contrast(difference, *sides, paired=True)
        return list(history_notes.on_sample(given, list(systems.values())))

    def _estimated(self, history: TaskHistory, *sides: Scores) -> Measurement:
        """A score or a difference. Where the history is of no help, it is the sample's own."""
        options, sample = self.options, self.population.sample(*sides)
        sides = pairing.shared(*sides) if len(sides) > 1 else sides
        plain = measurement.measure(sides[0], options)
        if len(sides) > 1:
            each = plain, measurement.measure(sides[1], options)
            plain = measurement.paired((sides[0], sides[1]), each, options).difference
        own = finite.of_own_items(plain, sample, options.level, is_mean=True)
        n, size, bounds, gain = sample.scored, sample.size, plain.bounds, 1.0
        if sample.share == 1 or bounds is None:
            return own
        if n >= FEWEST_ITEMS:
            places = history.places(sides[0].names(), sides[0].system)
            values = Estimand.of(*sides).values
            helped = mean_of_all(values, places, history.features, bounds, options.level)
            helped = finite.with_missing(helped, sample, bounds, options.level)
            gain = max(gain, ((own.items.high - own.items.low) / (helped.high - helped.low)) ** 2)
            own = replace(own, items=helped, padded=None) if gain > 1 else own
        # A plain sample's variance goes as 1/n − 1/size.
        worth = 1 / (1 / size + (1 / n - 1 / size) / gain)
        details = {"history_gain": gain, "items_worth": round(worth), "items_available": size}
        return replace(own, details={**own.details, **details})

    def _from_scores(self, system: Measurement, baseline: Measurement, *, paired: bool) -> Contrast:
        """For a score against one that is known, or against that of another sample."""
        level, ours, theirs = self.options.level, system.items, baseline.items
        if ours.method == theirs.method == EXACT:
            gap = exact(
                0.0 if math.isclose(ours.value, theirs.value) else ours.value - theirs.value
            )
        else:
            gap = combining.independent_sum([(1, ours), (-1, theirs)], level)
        difference = measurement.difference_of(gap, system, baseline, n=min(system.n, baseline.n))
        return Contrast(difference, system, baseline, paired=paired)


def _drawn_together(system: Scores, baseline: Scores, size: int) -> bool:
    """Whether two samples share clearly more items than independent ones would."""
    by_chance = system.n * baseline.n / size
    beyond = pairing.shared(system, baseline)[0].n - by_chance
    return beyond >= (min(system.n, baseline.n) - by_chance) / 4
