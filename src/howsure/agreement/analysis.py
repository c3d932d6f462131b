"""From raters' labels to every measure of agreement that they allow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from howsure.agreement import disputes
from howsure.agreement.coefficients import (
    ALPHA,
    COHEN,
    FLEISS,
    METRICS,
    RAW,
    WEIGHTED,
    RatedItems,
    pairable,
)
from howsure.agreement.kappa_alpha import counted
from howsure.agreement.pair_order import FIRST, SECOND
from howsure.agreement.reading import Ratings
from howsure.agreement.section import AgreementSection
from howsure.analysis.limits import FEW_CLUSTERS, MOST_FITTED_SLICES
from howsure.analysis.method_notes import is_too_skewed
from howsure.core import defaults
from howsure.core.arrays import Ints, positions
from howsure.core.errors import HowsureError, count, quoted, unknown
from howsure.core.findings import Estimate, Gate
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.io.coded_columns import slices_of
from howsure.report.result import Result
from howsure.stats.resampling import Design

_FEWEST_SHARED, _MOST_PAIRS = 10, 200


def measure_agreement(
    ratings: Ratings,
    options: Options,
    *,
    scale: str | None = None,
    metrics: Sequence[str] = (),
    least: float | None = None,
    notes: Sequence[Note] = (),
    brief: bool = False,
) -> Result:
    """The first estimate is the main one, which the gate `least` reads. `brief` gives no other."""
    notes = list(notes)
    if (paired := pairable(ratings, np.arange(len(ratings.items.codes)))) is None:
        raise HowsureError(
            f"no item of {ratings.task} has two ratings; check which columns name the item and "
            "the rater"
        )
    if lone := len(ratings.items.names) - len(paired.items.names):
        message = f"{count(lone, 'item')} with one rating cannot show agreement, and go uncounted."
        notes.append(Note("single-ratings", message))
    guessing = scale is None and ratings.values is not None and len(ratings.values) > 2
    if scale is None and guessing and ratings.are_steps:
        scale = "ordinal"
    elif scale is None:
        scale = "interval" if guessing and np.any(np.mod(ratings.values, 1)) else "nominal"  # type: ignore[arg-type]
    if guessing and not ratings.are_steps:
        message = (
            f"The main measure takes the labels as {scale}. --scale says what they are: 1 to 5 "
            "stars, say, are ordinal."
        )
        notes.append(Note("assumed-scale", message))
    rated = RatedItems(paired, scale, options, defaults.AGREEMENT_BAR if least is None else least)
    chosen = _chosen(rated, metrics, every_scale=guessing)
    if not metrics and (why := rated.obstacle(FLEISS)):
        notes.append(Note("not-computed", f"There is no Fleiss' kappa, as {why}."))
    overall = [m for m in chosen if rated.has_two_raters or not m.startswith(COHEN)]
    if not overall or (metrics and overall[0] != chosen[0]):
        overall.insert(0, ALPHA)
        if least is not None:
            raise HowsureError(
                f"{chosen[0]} is for two raters, so --min-agreement needs another --metric"
            )
    overall = list(dict.fromkeys(overall))[: 1 if brief else None]
    estimates = [rated.estimate(metric) for metric in overall]
    if brief:
        return Result(estimates=tuple(estimates), notes=(*notes, *_notes_on(rated, estimates)))
    for place, rows in _slices(rated):
        if part := rated.part(rows, place):
            possible = [m for m in overall if part.has_two_raters or not m.startswith(COHEN)]
            estimates += map(part.estimate, possible)
        else:
            notes.append(Note("undefined", f"No item has two ratings in {place}."))
    if not rated.has_two_raters and (kappas := [m for m in chosen if m.startswith(COHEN)]):
        pairs, left_out = _of_pairs(rated, kappas)
        estimates += pairs
        notes += left_out
    notes += _notes_on(rated, estimates)
    section = AgreementSection(
        metric=overall[0],
        scale=scale,
        bar=rated.bar,
        n_ratings=len(paired.items.codes),
        n_raters=len(paired.raters.names) if paired.raters else None,
        raters=disputes.raters(rated),
        confusions=disputes.confusions(rated),
        disputed=disputes.disputed(rated),
    )
    gate = None if least is None else _gate(estimates[0], least)
    return Result(estimates=tuple(estimates), notes=tuple(notes), gate=gate, sections=(section,))


def _chosen(rated: RatedItems, asked: Sequence[str], *, every_scale: bool) -> list[str]:
    for metric in asked:
        if metric not in METRICS:
            raise unknown("metric", metric, METRICS)
    main = COHEN if rated.has_two_raters and rated.scale == "nominal" else ALPHA
    for metric in asked or [main]:
        if why := rated.obstacle(metric):
            raise HowsureError(f"{metric} cannot be computed, as {why}")
    if asked:
        return list(dict.fromkeys(asked))
    ordered = len(rated.ratings.given.names) > 2 and (every_scale or rated.scale != "nominal")
    weighted = WEIGHTED if ordered else ()
    scales = [scale for scale in defaults.SCALES if every_scale and scale != rated.scale]
    alphas = [ALPHA, *(f"{ALPHA}_{scale}" for scale in scales)]
    every = dict.fromkeys([main, COHEN, *weighted, FLEISS, *alphas, RAW])
    return [metric for metric in every if not rated.obstacle(metric)]


def _slices(rated: RatedItems) -> Iterator[tuple[str, Ints]]:
    for name in rated.options.by:
        column = rated.ratings.labels[name]
        if len(column.names) > MOST_FITTED_SLICES:
            raise HowsureError(
                f"--by {name} would make {len(column.names):,} slices, past the limit of "
                f"{MOST_FITTED_SLICES}"
            )
        yield from slices_of(column, name)


def _of_pairs(rated: RatedItems, kappas: Sequence[str]) -> tuple[list[Estimate], list[Note]]:
    """Each two raters on the items that they share. Among many, only those who share most."""
    raters = rated.ratings.raters
    assert raters is not None
    by_rater = counted(raters.codes, rated.ratings.items.codes, len(rated.sizes))
    shared = (by_rater @ by_rater.T).tocoo()
    upper = shared.row < shared.col
    first, second, sizes = shared.row[upper], shared.col[upper], shared.data[upper]
    order = np.lexsort((second, first, -sizes))
    if len(order) > _FEWEST_SHARED:
        order = order[sizes[order] >= _FEWEST_SHARED][:_MOST_PAIRS]
    estimates, notes = [], []
    if len(order) < len(sizes):
        message = (
            f"Cohen's kappa is given for {len(order):,} of {count(len(sizes), 'pair')} of raters: "
            f"up to {_MOST_PAIRS}, of those that share {_FEWEST_SHARED} items or more."
        )
        notes.append(Note("not-computed", message))
    rows = positions(raters.codes)
    for a, b in sorted(zip(first[order].tolist(), second[order].tolist(), strict=True)):
        names = [raters.names[a], raters.names[b]]
        if pair := rated.part(np.concatenate([rows[a], rows[b]]), f"raters={','.join(names)}"):
            for e in map(pair.estimate, kappas):
                estimates.append(replace(e, details={**e.details, "raters": names}))
    return estimates, notes


def _notes_on(rated: RatedItems, estimates: Sequence[Estimate]) -> Iterator[Note]:
    given, main = rated.ratings.given, estimates[0]
    shares = np.bincount(given.codes) / len(given.codes)
    label = given.names[int(shares.argmax())]
    is_side = rated.ratings.are_turned and label in (FIRST, SECOND)
    commonest = "for the same answer" if is_side else quoted(label, 30)
    if main.value is None:
        message = (
            f"Every rating is {commonest}, so chance alone would agree as well, and kappa and "
            "alpha are undefined."
        )
        yield Note("undefined", message)
    elif lacking := [e.slice or e.metric for e in estimates if e.low is None]:
        yield Note(
            "undefined",
            f"Some figures, such as for {lacking[0]}, are undefined or have no interval: all "
            "their ratings are the same, or they rest on one item or cluster.",
        )
    values = rated.ratings.values
    if values is not None and len(values) > 10 and is_too_skewed(values[given.codes], main.n):
        yield Note(
            "skewed-scores",
            "The ratings are too skewed for so few items, so intervals on an interval or ratio "
            "scale may be too narrow.",
        )
    if main.value is not None and shares.max() >= 0.85:
        yield Note(
            "rare-class",
            f"{shares.max():.0%} of the ratings are {commonest}. Kappa and alpha then rest on the "
            "few others, and can be low while raw agreement is high. Rate more items of the rare "
            "kind.",
        )
    if (
        rated.clusters is not None
        and (worth := Design(rated.clusters).effective_units(np.ones(main.n))) < FEW_CLUSTERS
    ):
        yield Note(
            "few-clusters",
            f"The items' clusters are worth {worth:.0f} of equal size. With so few, intervals may "
            "be too narrow.",
        )


def _gate(main: Estimate, least: float) -> Gate:
    """It reads the interval's lower limit, so too few items do not pass."""
    failures = []
    if main.low is None:
        failures = [f"{main.metric} has no interval, so it is not shown to reach {least:g}."]
    elif main.low < least:
        failures = [
            f"{main.metric} is {main.value:.3f} [{main.low:.3f}, {main.high:.3f}], which is not "
            f"shown to reach {least:g}."
        ]
    return Gate(f"{least:g}", tuple(failures), option="--min-agreement")
