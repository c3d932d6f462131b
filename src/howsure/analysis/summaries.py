"""Scores with no items behind them: a paper's table, or whole runs of several seeds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from howsure.analysis import families, measuring
from howsure.analysis.cautions import single_seed
from howsure.analysis.measuring import Contrast, Measured
from howsure.analysis.quantity import two_values
from howsure.analysis.sheet import Cells, Pair, Row, Sheet
from howsure.core.errors import HowsureError
from howsure.core.findings import Comparison
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores, Summary
from howsure.stats import combining, proportions
from howsure.stats.inference import student
from howsure.stats.seeds import SeedSpread, with_seeds

_BEST_P = "p_best_overlap"


def measure_summaries(
    sheet: Sheet, row: Row, systems: Mapping[str, Evidence], pairs: Sequence[Pair], options: Options
) -> None:
    """Add to a row whose per-item systems, if it has any, are measured already."""
    if options.textbook or options.test not in (None, "t") or options.until_decided or options.by:
        raise HowsureError(
            f"{row.task} has a score with no items behind it, so --by, --method, --test and "
            "--until-decided cannot be used"
        )
    cells = sheet.rows.setdefault(row, Cells())
    for name, evidence in systems.items():
        if isinstance(evidence, Summary):
            cells.scores[name] = _summary(evidence, options)
    for pair in (pair for pair in pairs if pair not in cells.contrasts):
        ours, theirs = (cells.scores[name] for name in pair)
        n, details = min(ours.n, theirs.n), {}
        counted = all(_is_count(systems[name]) for name in pair)
        same_items = counted and ours.n == theirs.n and not options.unpaired
        if same_items:
            right = [round(side.items.value * n) for side in (ours, theirs)]
            gap, fewest = right[0] - right[1], max(0, right[1] - right[0])
            most = min(right[1], n - right[0])  # items that only the baseline can have right
            items = proportions.paired_rates(most + gap, most, n, options.level)
            items = replace(items, value=ours.items.value - theirs.items.value)
            items = replace(items, test="exact McNemar at the least overlap of errors")
            details[_BEST_P] = proportions.mcnemar(fewest + gap, fewest)
        elif counted:
            rates = ours.items.value, ours.n, theirs.items.value, theirs.n
            items = proportions.unpaired_rates(*rates, options.level)
        else:
            parts = [(1, ours.total(options.level)), (-1, theirs.total(options.level))]
            combine = (
                combining.welch
                if ours.covers == theirs.covers == "seeds"
                else combining.independent_sum
            )
            items = combine(parts, options.level).unless_a_point()
            spreads = _seed_spreads(ours), _seed_spreads(theirs)
            if bool(spreads[0]) != bool(spreads[1]):
                lent = [spread.of_one_run() for own in spreads for spread in own]
                items = with_seeds(items, lent, options.level)
                sheet.notes.append(single_seed([pair[bool(spreads[0])]]))
        difference = replace(
            measuring.difference_of(items, ours, theirs, n=n, details=details), seeds={}
        )
        cells.contrasts[pair] = Contrast(difference, ours, theirs, paired=False)
    if any(measured.covers == "seeds" for measured in cells.scores.values()):
        message = (
            "Intervals from whole runs' scores allow for seeds alone. They say nothing of how the "
            "scores would move on other items; per-item scores would."
        )
        sheet.notes.append(Note("seeds-only", message))


def with_overlap(comparisons: Sequence[Comparison], options: Options) -> list[Comparison]:
    """Say whether each gap in accuracy is significant `always`, `never` or it `depends`.

    The reported p is for the least overlap of the two systems' errors. The best case is the most.
    """
    done = list(comparisons)
    best = [c.details.get(_BEST_P, math.nan if c.p is None else c.p) for c in done]
    for at, best_adjusted in enumerate(families.adjusted(best, [c.family for c in done], options)):
        c = done[at]
        if _BEST_P in c.details and c.p_adjusted is not None:
            maybe = "depends" if best_adjusted < options.alpha else "never"
            significant = "always" if c.p_adjusted < options.alpha else maybe
            done[at] = replace(c, details={**c.details, "significant": significant})
    return done


def _seed_spreads(measured: Measured) -> list[SeedSpread]:
    if measured.sd is None or not measured.repeats:
        return measured.seed_spreads()
    return [SeedSpread(measured.sd**2, measured.repeats, 1 / measured.repeats)]


def _is_count(evidence: Evidence) -> bool:
    """Whether a score is just so many right out of n."""
    if isinstance(evidence, Scores):
        return two_values(evidence.metric, evidence.rows) == (0, 1) and not evidence.layout.cluster
    return evidence.metric.binary and evidence.se is None and evidence.sd is None


def _summary(row: Summary, options: Options) -> Measured:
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
            f"{row.system}'s {row.metric.name} on {row.task} is a single number with no spread; "
            f"give its {mend}, or per-item scores"
        )
    return Measured(
        items=items.within(row.metric.bounds).unless_a_point(),
        n=(row.repeats if covers == "seeds" else row.n) or 0,
        bounds=row.metric.bounds,
        covers=covers,
        sd=row.sd,
        repeats=row.repeats,
    )
