"""Notes on what a judge's verdicts, and people's labels, can bear."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from howsure.analysis.limits import FEW_CLUSTERS
from howsure.analysis.measurement_table import Pair
from howsure.core.errors import count, listing, quoted
from howsure.core.findings import Estimate
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.judging.series import SystemSeries
from howsure.judging.verdicts import BOUNDS, Verdicts
from howsure.stats import combining, means
from howsure.stats.resampling import Design

_FEW_ITEMS = 20
_SURE = 0.999


def unparsed(verdicts: Verdicts) -> Iterator[Note]:
    asked = Counter(row.judge for row in verdicts.rows)
    for judge in verdicts.judges:
        if unread := [row for row in verdicts.rows if row.said is None and row.judge == judge]:
            example = f" (such as {quoted(unread[0].reply)})" if unread[0].reply else ""
            other = (
                ", and so is the other order of each pair" if verdicts.mode == "pairwise" else ""
            )
            yield Note(
                "unparsed",
                f"{judge} gave no verdict that can be read in {len(unread):,} of "
                f"{count(asked[judge], 'case')}{example}. They are left out{other}.",
            )


def unreliable(audit: Sequence[Estimate]) -> Iterator[Note]:
    """Where a judge is shown to keep under half its verdicts, or hardly to agree with people."""
    for e in audit:
        if e.metric == "consistency" and e.high is not None and e.high < 0.5:
            yield Note(
                "unreliable-judge",
                f"{e.system} changes most verdicts when the answers change places. Do not trust "
                "it.",
            )
        if e.metric.startswith("cohen") and e.high is not None and e.high < 0.2:
            yield Note(
                "unreliable-judge",
                f"{e.system} agrees with the people little more than chance would. Trust only the "
                "calibrated figures.",
            )


def extrapolated(series: SystemSeries, pairs: Sequence[Pair]) -> Iterator[Note]:
    leads = {pair: both[0].lead for pair in pairs if (both := series.pair(*pair))}
    if lopsided := [
        " and ".join(p)
        for p, lead in leads.items()
        if max((lead < 0).mean(), (lead > 0).mean()) > 0.75
    ]:
        yield Note(
            "extrapolated",
            f"Of {listing(lopsided, most=3)}, one is the longer on over three items in four. The "
            "win rate at equal length then rests on the model's form, which its interval does "
            "not cover.",
        )


def about_samples(verdicts: Verdicts, human: Verdicts | None, options: Options) -> Iterator[Note]:
    if labels := verdicts.labels.get(options.cluster or ""):
        items = {question[0] for question in (human.scores if human else verdicts.about)}
        sizes = np.array(list(Counter(labels[item] for item in items).values()))
        if (worth := Design().effective_units(sizes)) < FEW_CLUSTERS:
            yield Note(
                "few-clusters",
                f"The {'labelled ' if human else ''}items' clusters are worth {worth:.0f} of equal "
                "size. With so few, intervals may be too narrow.",
            )
    if human and _differ(verdicts, human):
        yield Note(
            "labels-not-random",
            "The judge scores the labelled items unlike the others, so they seem to be no random "
            "sample, and the calibrated figures may be wrong. howsure judge sample draws one.",
        )


def _differ(verdicts: Verdicts, human: Verdicts) -> bool:
    """Whether labelled items' scores are higher, lower, or nearer the middle than the others'."""
    low, high = BOUNDS[verdicts.mode]
    sides: tuple[dict[str, list[float]], ...] = {}, {}
    for question, score in verdicts.scores.items():
        sides[question in human.scores].setdefault(question[0], []).append(
            (score - low) / (high - low)
        )
    if min(map(len, sides)) < _FEW_ITEMS:
        return False
    levels = [np.array(list(map(fmean, side.values()))) for side in sides]
    for samples in (levels, [np.abs(2 * values - 1) for values in levels]):
        parts = [
            (sign, means.bounded_mean(means.Moments.of(values), (0, 1), _SURE))
            for sign, values in zip((1, -1), samples, strict=True)
        ]
        gap = combining.independent_sum(parts, _SURE)
        if not gap.low <= 0 <= gap.high:
            return True
    return False
