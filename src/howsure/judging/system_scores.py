"""From verdicts to systems' scores and comparisons, whole and by slice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from howsure.analysis.items_needed import NO_FORECAST
from howsure.analysis.measuring import Contrast, Measured
from howsure.analysis.rare_failures import rare_failures
from howsure.analysis.sheet import Cells, Pair, Row, Sheet, pairs_of
from howsure.analysis.verdicts import comparisons_of, estimates_of
from howsure.core.findings import Comparison, Estimate
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.judging.calibration import FEWEST_LABELS
from howsure.judging.notes import extrapolated
from howsure.judging.scorer import FEWEST_FOR_LENGTH, VerdictScorer
from howsure.judging.series import SystemSeries, series_of
from howsure.judging.verdicts import METRICS, Question, Verdicts

_Way = Callable[..., Measured | None]


def system_scores(
    verdicts: Verdicts, human: Verdicts | None, options: Options
) -> tuple[list[Estimate], list[Comparison], list[Note]]:
    """The main metric is the calibrated one if there are human labels, and else the judges' own."""
    scorer, name, sheet = VerdictScorer(verdicts, options), METRICS[verdicts.mode], Sheet()
    pairs, notes = pairs_of(list(verdicts.systems), options.baseline), []
    for place, questions in _slices(verdicts, options):
        judged = series_of(verdicts, None, [q for q in questions if q in verdicts.scores])
        ways: dict[str, tuple[_Way, SystemSeries]] = {name: (scorer.judged, judged)}
        if human:  # people's labels speak for the questions that the judge left unread, too
            ways = {
                f"calibrated_{name}": (scorer.calibrated, series_of(verdicts, human, questions)),
                **ways,
            }
        if any(row.lengths for row in verdicts.about.values()):
            ways[f"length_controlled_{name}"] = scorer.length_controlled, judged
        for metric, (way, series) in ways.items():
            cells, left_out = _cells(way, series, verdicts.systems, pairs)
            if place is None and left_out and metric != name:
                notes.append(_left_out(metric))
            if place is None and metric.startswith("length"):
                notes += extrapolated(series, list(cells.contrasts))
            if cells.scores or cells.contrasts:
                sheet.rows[Row(verdicts.task, metric, place, main=not sheet.rows)] = cells
    estimates, comparisons = estimates_of(sheet, options), comparisons_of(sheet, options)
    gated = f"calibrated_{name}" if human else name
    notes += rare_failures(sheet, comparisons, options, lambda c: c.metric == gated)
    return estimates, [_trimmed(comparison, verdicts) for comparison in comparisons], notes


def _cells(
    way: _Way, series: SystemSeries, systems: Sequence[str], pairs: Sequence[Pair]
) -> tuple[Cells, bool]:
    """With whether any system or pair that was judged has no figure."""
    alone = {system: way(own) for system in systems if (own := series.of(system))}
    cells, left_out = (
        Cells({s: found for s, found in alone.items() if found}),
        not all(alone.values()),
    )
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
            f"{FEWEST_FOR_LENGTH} items against one rival, with neither answer always the longer"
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
    for place, own in parts.items():
        # A criterion of one item's own has no pass rate to speak of.
        if not (
            several
            and place.startswith("criterion=")
            and len({question[0] for question in own}) == 1
        ):
            yield place, sorted(own)
