"""Analysis of aggregate scores, which have no items: a paper's table, or one score per seed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from howsure.analysis import measurement, multiplicity
from howsure.analysis.estimand import binary_values
from howsure.analysis.measurement import Contrast, Measurement
from howsure.analysis.measurement_table import MeasurementTable, Pair, RowKey, RowMeasurements
from howsure.analysis.method_notes import single_seed
from howsure.core.errors import HowsureError
from howsure.core.findings import Comparison
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores, Summary
from howsure.core.task_names import on_task
from howsure.stats import combining, proportions
from howsure.stats.inference import Inference, student
from howsure.stats.seed_variance import SeedSpread, with_seeds

_BEST_P = "p_best_overlap"


def measure_summaries(
    table: MeasurementTable,
    row: RowKey,
    systems: Mapping[str, Evidence],
    pairs: Sequence[Pair],
    options: Options,
) -> list[Note]:
    """Add to a row whose per-item systems, if it has any, are measured already."""
    if options.textbook or options.test not in (None, "t") or options.until_decided or options.by:
        raise HowsureError(
            f"{row.task} has a score with no items behind it, so --by, --method, --test and "
            "--until-decided cannot be used"
        )
    cells, level = table.rows.setdefault(row, RowMeasurements()), options.level
    for name, evidence in systems.items():
        if isinstance(evidence, Summary):
            cells.scores[name] = _summary(evidence, options)
    notes = []
    for pair in (pair for pair in pairs if pair not in cells.contrasts):
        ours, theirs = (cells.scores[name] for name in pair)
        n, details = min(ours.n, theirs.n), {}
        counted = all(_is_count(systems[name]) for name in pair)
        if counted and ours.n == theirs.n and not options.unpaired:
            items, details[_BEST_P] = _unknown_overlap(ours.items, theirs.items, n, level)
        elif counted:
            rates = ours.items.value, ours.n, theirs.items.value, theirs.n
            items = proportions.unpaired_rates(*rates, level)
        else:
            parts = [(1, ours.total(level)), (-1, theirs.total(level))]
            seeds_only = ours.covers == theirs.covers == "seeds"
            combine = combining.welch if seeds_only else combining.independent_sum
            items = combine(parts, level).unless_a_point()
            our_spreads, their_spreads = _seed_spreads(ours), _seed_spreads(theirs)
            if bool(our_spreads) != bool(their_spreads):
                lent = [spread.of_one_run() for spread in our_spreads + their_spreads]
                items = with_seeds(items, lent, level)
                notes.append(single_seed([pair[1] if our_spreads else pair[0]]))
        difference = measurement.difference_of(items, ours, theirs, n=n, details=details)
        cells.contrasts[pair] = Contrast(replace(difference, seeds={}), ours, theirs, paired=False)
    if any(measured.covers == "seeds" for measured in cells.scores.values()):
        message = (
            "Intervals from whole runs' scores allow for seeds alone. They say nothing of how the "
            "scores would move on other items; per-item scores would."
        )
        notes.append(Note("seeds-only", message))
    return notes


def _unknown_overlap(
    ours: Inference, theirs: Inference, n: int, level: float
) -> tuple[Inference, float]:
    """McNemar's test at the least overlap of two systems' errors, and its p-value at the most."""
    right, base_right = round(ours.value * n), round(theirs.value * n)
    gap = right - base_right
    fewest, most = max(0, -gap), min(base_right, n - right)  # that only the baseline has right
    worst = proportions.paired_rates(most + gap, most, n, level)
    test = "exact McNemar at the least overlap of errors"
    worst = replace(worst, value=ours.value - theirs.value, test=test)
    return worst, proportions.mcnemar(fewest + gap, fewest)


def with_overlap(comparisons: Sequence[Comparison], options: Options) -> list[Comparison]:
    """Say whether each gap in accuracy is significant `always`, `never` or it `depends`.

    The reported p is for the least overlap of the two systems' errors. The best case is the most.
    """
    best = [c.details.get(_BEST_P, math.nan if c.p is None else c.p) for c in comparisons]
    best_adjusted = multiplicity.adjusted(best, [c.family for c in comparisons], options)
    annotated = []
    for c, best_p in zip(comparisons, best_adjusted, strict=True):
        if _BEST_P in c.details and c.p_adjusted is not None:
            otherwise = "depends" if best_p < options.alpha else "never"
            significant = "always" if c.p_adjusted < options.alpha else otherwise
            c = replace(c, details={**c.details, "significant": significant})
        annotated.append(c)
    return annotated


def _seed_spreads(measured: Measurement) -> list[SeedSpread]:
    if measured.sd is None or not measured.repeats:
        return measured.seed_spreads()
    return [SeedSpread(measured.sd**2, measured.repeats, 1 / measured.repeats)]


def _is_count(evidence: Evidence) -> bool:
    """Whether a score is just so many right out of n."""
    if isinstance(evidence, Scores):
        return (
            binary_values(evidence.metric, evidence.rows) == (0, 1) and not evidence.layout.cluster
        )
    return evidence.metric.binary and evidence.se is None and evidence.sd is None


def _summary(row: Summary, options: Options) -> Measurement:
    items = None
    if row.se is not None:
        items = student(row.value, row.se, math.inf, options.level, "normal, from the stated error")
    elif row.metric.binary and row.n:
        items = proportions.wilson(row.value, row.n, options.level)
    covers = None
    if row.sd is not None and row.repeats:
        if items is None:
            covers, se = "seeds", row.sd / math.sqrt(row.repeats)
            items = student(row.value, se, row.repeats - 1, options.level, "t over seeds")
        else:
            covers, spread = "items and seeds", SeedSpread(row.sd**2, row.repeats, 1 / row.repeats)
            items = with_seeds(items, [spread], options.level)
    if items is None:
        mend = "n" if row.metric.binary else "se, or sd and seeds"
        raise HowsureError(
            f"{row.system}'s {row.metric.name}{on_task(row.task)} is a single number with no "
            f"spread; give its {mend}, or per-item scores"
        )
    return Measurement(
        items=items.within(row.metric.bounds).unless_a_point(),
        n=(row.repeats if covers == "seeds" else row.n) or 0,
        bounds=row.metric.bounds,
        covers=covers,
        sd=row.sd,
        repeats=row.repeats,
    )
