"""Entry point of the analysis: from scores to a `Result` of estimates, comparisons and notes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import combinations

from howsure.analysis import (
    aggregate_scores,
    early_stopping,
    failed_items,
    finite,
    measurement,
    method_notes,
    pairing,
    slicing,
    verdicts,
)
from howsure.analysis.floors import with_floors
from howsure.analysis.gate import assumed_directions, gate_of
from howsure.analysis.macro_average import add_average
from howsure.analysis.measurement_table import MeasurementTable, RowKey, RowMeasurements, pairs_of
from howsure.analysis.missing_items import CAUSES, Measure, checked_for_missing
from howsure.analysis.population import Population
from howsure.analysis.rare_failures import rare_failures
from howsure.core.errors import HowsureError, listing, unknown
from howsure.core.findings import Comparison, Estimate
from howsure.core.metric import Metric, OfParts
from howsure.core.notes import Note, Subject
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores, Suite
from howsure.core.task_names import is_named, on_task
from howsure.report.result import Result
from howsure.stats.inference import EXACT

_Rows = dict[RowKey, list[Evidence]]


def analyse(
    evidence: Sequence[Evidence],
    options: Options,
    *,
    notes: Iterable[Note] = (),
    suites: Iterable[Suite] = (),
    asked: Sequence[str] = (),
    complete: bool = True,
    estimator: Measure | None = None,
) -> Result:
    """Estimate every score and compare the systems.

    A task's main metric is the first that was `asked` for, or else the first that most systems
    have. Evidence that is not `complete` gets no gate, and may lack the baseline. An `estimator`
    takes the place of the default methods, and itself allows for the items that a system lacks.
    """
    systems = list(dict.fromkeys(entry.system for entry in evidence))
    if complete and evidence:
        labels = [name for entry in evidence if isinstance(entry, Scores) for name in entry.labels]
        labels += [entry.metric.part for entry in evidence if isinstance(entry.metric, OfParts)]
        labels += [entry.metric.breakdown for entry in evidence if entry.metric.breakdown]
        check_request(systems, labels, options)
    has_failed = not options.unpaired and failed_items.skipped_ids(evidence)
    rows = _rows(failed_items.without_failed(evidence) if has_failed else evidence, systems, asked)
    population = Population.of(evidence) if options.finite and not estimator else None
    measure = estimator or _method(rows, population, options)
    table, measurement_notes = _measure(rows, measure, options)
    notes = [*(population.notes if population else ()), *notes, *measurement_notes]
    suites = () if options.until_decided else tuple(suites)
    for suite in suites:
        notes += add_average(table, suite, options)
    estimates = verdicts.estimates_of(table, options, evidence)
    comparisons = aggregate_scores.with_overlap(verdicts.comparisons_of(table, options), options)
    if estimator:
        notes = [note for note in notes if note.code != "different-items"]
    elif any(note.code in CAUSES for note in notes):
        comparisons, missing_notes = checked_for_missing(
            table, rows, comparisons, measure=measure, suites=suites, options=options
        )
        notes += missing_notes
    unproven: list[str] = []
    if has_failed:
        whole = _rows(evidence, systems, asked)
        comparisons, failed_notes, unproven = failed_items.checked_for_failed(
            table, whole, comparisons, measure=measure, suites=suites, options=options
        )
        notes += failed_notes
    notes += rare_failures(table, comparisons, options)
    uncompared = _uncompared(rows, systems, asked)
    if uncompared:
        rest = f" So do {len(uncompared) - 1:,} more." if len(uncompared) > 1 else ""
        notes.append(Note("not-compared", uncompared[0] + rest))
    notes.extend(method_notes.interval_notes(estimates, comparisons, options))
    gate = None
    if complete and options.fail_on:
        gate = gate_of(estimates, comparisons, [*uncompared, *unproven], options, evidence)
        notes.extend(assumed_directions(evidence))
    if complete and options.floors:
        gate = with_floors(gate, estimates, evidence, options, partial(_alone, options=options))
    rivals = None
    if options.baseline is not None and len(systems) > 2:
        all_pairs_options = replace(options.ungated, baseline=None, by=())
        rivals = cache(partial(_all_pairs, evidence, all_pairs_options, suites, asked, estimator))
    return Result(
        rivals=rivals,
        estimates=tuple(estimates),
        comparisons=tuple(comparisons),
        notes=tuple(notes),
        gate=gate,
        complete=complete,
        evidence=tuple(evidence),
    )


def _alone(scores: Scores, options: Options) -> Sequence[Estimate]:
    return analyse([scores], replace(options.ungated, baseline=None, margin=None, by=())).estimates


def _uncompared(rows: _Rows, systems: Sequence[str], asked: Sequence[str]) -> list[str]:
    """A sentence for each main or requested metric on which some systems are not compared."""
    sentences = []
    for row, group in rows.items():
        present = {entry.system for entry in group}
        absent = [system for system in systems if system not in present]
        if absent and (row.main or row.metric in asked):
            names = listing(absent, most=3)
            lack = f"{row.task} lacks" if is_named(row.task) else "There is no"
            sentences.append(f"{lack} {row.metric} for {names}, which goes uncompared.")
        for a, b in combinations(group, 2) if row.main else ():
            if _asked_unlike(a, b):
                sentences.append(
                    f"{a.system} and {b.system} go uncompared{on_task(row.task)}, as only one has "
                    "its continuations scored."
                )
    return sentences


def _all_pairs(
    evidence: Sequence[Evidence],
    options: Options,
    suites: Iterable[Suite],
    asked: Sequence[str],
    estimator: Measure | None,
) -> Sequence[Comparison]:
    """Of whole tasks alone."""
    whole = [
        replace(e, layout=replace(e.layout, slices=())) if isinstance(e, Scores) else e
        for e in evidence
    ]
    try:
        return analyse(whole, options, suites=suites, asked=asked, estimator=estimator).comparisons
    except HowsureError:  # two systems may each share items with the baseline, and none together
        return ()


def _method(rows: _Rows, population: Population | None, options: Options) -> Measure:
    if options.until_decided:
        family = _family_size(rows, options)
        return partial(early_stopping.replay, family=family, options=options, population=population)
    if population:
        return partial(finite.measure_task, population=population, options=options)
    return partial(slicing.measure_task, options=options)


def _measure(
    rows: _Rows, measure: Measure, options: Options
) -> tuple[MeasurementTable, list[Note]]:
    table, notes = MeasurementTable(), list[Note]()
    pairs = {row: pairs_of([e.system for e in rows[row]], options.baseline) for row in rows}
    if options.until_decided and not any(pairs[row] for row in rows if row.main):
        raise HowsureError("--until-decided needs two systems on the same task")
    for row, group in rows.items():
        if options.margin and not options.margin.relative:
            check_is_fraction("--margin", options.margin.amount, group[0].metric)
        itemised = [entry for entry in group if isinstance(entry, Scores)]
        if options.margin and options.margin.relative and row.main:
            _check_has_size(itemised, {baseline for _, baseline in pairs[row]})
        lined_up, pairing_notes = pairing.align_items(itemised, options) if itemised else ([], [])
        notes += pairing_notes
        systems = {scores.system: scores for scores in lined_up}
        row_pairs = [pair for pair in pairs[row] if systems.keys() >= set(pair)]
        if _tokenizers_differ(group):
            tokenizers = {name: scores.metric.tokenizer for name, scores in systems.items()}
            row_pairs = [(a, b) for a, b in row_pairs if tokenizers[a] == tokenizers[b]]
            gist = "Models with different tokenizers are compared on {} by bits per byte alone."
            subject = Subject(gist, task=row.task)
            notes.append(Note("different-tokenizers", gist.format(row.task), subject))
        row_pairs = [(a, b) for a, b in row_pairs if not _asked_unlike(systems[a], systems[b])]
        if options.until_decided:
            if row.main and row_pairs:
                notes += measure(table, row, systems, row_pairs) or ()
        elif row.slice is not None:
            table.rows[row] = RowMeasurements(
                {n: measurement.measure(s, options) for n, s in systems.items()}
            )
        elif systems:
            notes += measure(table, row, systems, row_pairs) or ()
            notes.extend(slicing.slice_notes(list(systems.values()), options))
            if any(each.items.method != EXACT for each in table.rows[row].scores.values()):
                notes.extend(method_notes.item_notes(list(systems.values()), row_pairs, options))
        if len(itemised) < len(group):
            all_systems = {entry.system: systems.get(entry.system, entry) for entry in group}
            notes += aggregate_scores.measure_summaries(
                table, row, all_systems, pairs[row], options
            )
    return table, notes


def _check_has_size(group: Sequence[Scores], baselines: set[str]) -> None:
    for scores in (scores for scores in group if scores.system in baselines):
        metric, rows = scores.metric, scores.rows[0]
        if metric.is_exact(rows) and not metric.statistic(rows).value():
            raise HowsureError(
                f"--margin is a share of {scores.system}'s {metric.name}, which is 0; give an "
                "amount, such as --margin 0.01"
            )


def _family_size(rows: _Rows, options: Options) -> int:
    """How many pairs share α when they stop early."""
    if options.correction == "none" or not options.until_decided:
        return 1
    groups = (group for row, group in rows.items() if row.main)
    return sum(len(pairs_of([e.system for e in group], options.baseline)) for group in groups)


def main_evidence(evidence: Sequence[Evidence], asked: Sequence[str]) -> list[list[Evidence]]:
    """For each task, the systems' evidence by its main metric."""
    systems = list(dict.fromkeys(entry.system for entry in evidence))
    return [group for row, group in _rows(evidence, systems, asked).items() if row.main]


def _rows(evidence: Sequence[Evidence], systems: list[str], asked: Sequence[str]) -> _Rows:
    """The evidence by task, metric and variant, with each task's rows together."""
    groups: _Rows = {}
    system_order = {system: index for index, system in enumerate(systems)}
    for entry in sorted(evidence, key=lambda entry: system_order[entry.system]):
        metric = entry.metric
        row = RowKey(
            entry.task,
            metric.name,
            higher_is_better=metric.higher_is_better,
            has_zero=metric.percent and metric.higher_is_better,
        )
        if isinstance(entry, Scores):
            row = replace(row, slice=entry.variant, split=entry.layout.split)
        group = groups.setdefault(row, [])
        if group and group[-1].system == entry.system:
            raise HowsureError(
                f"two systems on {entry.task} are both called {entry.system}; "
                "name each with LABEL= in front of it"
            )
        group.append(entry)

    def rank(row: RowKey) -> tuple[bool, int]:
        is_secondary = row.slice is not None or _tokenizers_differ(groups[row])
        return is_secondary, asked.index(row.metric) if asked else -len(groups[row])

    rows = {}
    for task in dict.fromkeys(entry.task for entry in evidence):
        ranked = sorted((row for row in groups if row.task == task), key=rank)
        for row in ranked:
            rows[replace(row, main=row is ranked[0])] = groups[row]
    return rows


def _tokenizers_differ(group: Sequence[Evidence]) -> bool:
    return len({entry.metric.tokenizer for entry in group}) > 1


def _asked_unlike(*pair: Evidence) -> bool:
    """Whether one model has continuations scored, and another model is asked for its answer."""
    setups = [entry.setup if isinstance(entry, Scores) else {} for entry in pair]
    a, b = ((setup.get("models") or [{}])[0] for setup in setups)
    if not (a.get("prompt") and b.get("prompt")) or a.get("spec") == b.get("spec"):
        return False
    return ("continuation" in a["prompt"]) != ("continuation" in b["prompt"])


def check_is_fraction(flag: str, amount: float, metric: Metric) -> None:
    """Refuse an amount that looks like percentage points, in which text shows these metrics."""
    if metric.percent and abs(amount) >= 0.5:
        raise HowsureError(
            f"{flag} {amount:g} is {100 * amount:g} points of {metric.name}; "
            f"it takes a fraction, such as {amount / 100:g}"
        )


def check_request(
    systems: Sequence[str], labels: Sequence[str], options: Options, fields: Iterable[str] = ()
) -> None:
    """Refuse options that these systems, and items with these labels, cannot serve.

    `fields` are those of the items' data, any of which could have been named.
    """
    if options.baseline is not None and options.baseline not in systems:
        raise unknown("--baseline", options.baseline, systems)
    if options.fail_on and len(systems) < 2:
        raise HowsureError("--fail-on needs a baseline and another system; there is only one")
    for name in options.labels:
        if name not in labels:
            fields = list(fields)
            available = listing(dict.fromkeys([*labels, *fields]), most=20)
            mend = f"they have {available}" if available else "check the name of the column"
            mend += "" if fields else ", and a run keeps only those that its command named"
            raise HowsureError(f"the items have no {name} to cluster or slice by; {mend}")
