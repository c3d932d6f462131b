"""From raters' labels to every measure of agreement that they allow."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.analysis import disputes
from howsure.analysis.cautions import is_too_skewed
from howsure.analysis.limits import FEW_CLUSTERS, MOST_FITTED_SLICES
from howsure.analysis.panels import ALPHA, COHEN, FLEISS, METRICS, RAW, WEIGHTED, Panel, pairable
from howsure.core import defaults
from howsure.core.arrays import positions
from howsure.core.errors import HowsureError, count, quoted, unknown
from howsure.core.findings import Estimate, Gate
from howsure.core.judgments import Ratings
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.report.result import Result
from howsure.stats.agreement import counted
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
    said = list(notes)
    if (paired := pairable(ratings, np.arange(len(ratings.items.codes)))) is None:
        raise HowsureError(
            f"no item of {ratings.task} has two ratings; check which columns name the item and "
            "the rater"
        )
    if lone := len(ratings.items.names) - len(paired.items.names):
        said.append(
            Note(
                "single-ratings",
                f"{count(lone, 'item')} with one rating cannot show agreement, and go uncounted.",
            )
        )
    guessing = scale is None and ratings.values is not None and len(ratings.values) > 2
    if scale is None:
        scale = "interval" if guessing and np.any(np.mod(ratings.values, 1)) else "nominal"  # type: ignore[arg-type]
    if guessing:
        message = (
            f"The main measure takes the labels as {scale}. --scale says what they are: 1 to 5 "
            "stars, say, are ordinal."
        )
        said.append(Note("assumed-scale", message))
    panel = Panel(paired, scale, options, defaults.AGREEMENT_BAR if least is None else least)
    chosen = _chosen(panel, metrics, said, every_scale=guessing)
    overall = [m for m in chosen if panel.has_two_raters or not m.startswith(COHEN)]
    if not overall or (metrics and overall[0] != chosen[0]):
        overall.insert(0, ALPHA)
        if least is not None:
            raise HowsureError(
                f"{chosen[0]} is for two raters, so --min-agreement needs another --metric"
            )
    overall = list(dict.fromkeys(overall))[: 1 if brief else None]
    estimates = [panel.estimate(metric) for metric in overall]
    if brief:
        return Result(estimates=tuple(estimates), notes=(*said, *_cautions(panel, estimates)))
    for part in _slices(panel, said):
        estimates += [
            part.estimate(m) for m in overall if part.has_two_raters or not m.startswith(COHEN)
        ]
    if not panel.has_two_raters and (kappas := [m for m in chosen if m.startswith(COHEN)]):
        for pair, names in _pairs(panel, said):
            found = map(pair.estimate, kappas)
            estimates += [replace(e, details={**e.details, "raters": names}) for e in found]
    said += _cautions(panel, estimates)
    extra: Mapping[str, Any] = {
        "agreement": {
            "metric": overall[0],
            "scale": scale,
            "bar": panel.bar,
            "ratings": len(paired.items.codes),
            "raters": paired.raters and len(paired.raters.names),
        },
        "raters": disputes.raters(panel),
        "confusions": disputes.confusions(panel),
        "disputed": disputes.disputed(panel),
    }
    gate = None if least is None else _gate(estimates[0], least)
    return Result(estimates=tuple(estimates), notes=tuple(said), gate=gate, extra=extra)


def _chosen(
    panel: Panel, asked: Sequence[str], notes: list[Note], *, every_scale: bool
) -> list[str]:
    for metric in asked:
        if metric not in METRICS:
            raise unknown("metric", metric, METRICS)
    main = COHEN if panel.has_two_raters and panel.scale == "nominal" else ALPHA
    for metric in asked or [main]:
        if why := panel.obstacle(metric):
            raise HowsureError(f"{metric} cannot be computed, as {why}")
    if asked:
        return list(dict.fromkeys(asked))
    ordered = len(panel.ratings.given.names) > 2 and (every_scale or panel.scale != "nominal")
    others = [f"{ALPHA}_{scale}" for scale in defaults.SCALES if scale != panel.scale] * every_scale
    if why := panel.obstacle(FLEISS):
        notes.append(Note("not-computed", f"There is no Fleiss' kappa, as {why}."))
    every = dict.fromkeys([main, COHEN, *WEIGHTED * ordered, FLEISS, ALPHA, *others, RAW])
    return [metric for metric in every if not panel.obstacle(metric)]


def _slices(panel: Panel, notes: list[Note]) -> Iterator[Panel]:
    for name in panel.options.by:
        column = panel.ratings.labels[name]
        if len(column.names) > MOST_FITTED_SLICES:
            raise HowsureError(
                f"--by {name} would make {len(column.names):,} slices, past the limit of "
                f"{MOST_FITTED_SLICES}"
            )
        for label, rows in zip(column.names, positions(column.codes), strict=True):
            if part := panel.part(rows, f"{name}={label}"):
                yield part
            else:
                notes.append(Note("undefined", f"No item has two ratings in {name}={label}."))


def _pairs(panel: Panel, notes: list[Note]) -> Iterator[tuple[Panel, list[str]]]:
    """Each two raters on the items that they share. Among many, only those who share most."""
    raters = panel.ratings.raters
    assert raters is not None
    rated = counted(raters.codes, panel.ratings.items.codes, len(panel.sizes))
    shared = (rated @ rated.T).tocoo()
    upper = shared.row < shared.col
    first, second, sizes = shared.row[upper], shared.col[upper], shared.data[upper]
    order = np.lexsort((second, first, -sizes))
    if len(order) > _FEWEST_SHARED:
        order = order[sizes[order] >= _FEWEST_SHARED][:_MOST_PAIRS]
    if len(order) < len(sizes):
        message = (
            f"Cohen's kappa is given for {len(order):,} of {count(len(sizes), 'pair')} of raters: "
            f"up to {_MOST_PAIRS}, of those that share {_FEWEST_SHARED} items or more."
        )
        notes.append(Note("not-computed", message))
    rows = positions(raters.codes)
    for a, b in sorted(zip(first[order].tolist(), second[order].tolist(), strict=True)):
        names = [raters.names[a], raters.names[b]]
        if pair := panel.part(np.concatenate([rows[a], rows[b]]), f"raters={','.join(names)}"):
            yield pair, names


def _cautions(panel: Panel, estimates: Sequence[Estimate]) -> Iterator[Note]:
    given, main = panel.ratings.given, estimates[0]
    shares = np.bincount(given.codes) / len(given.codes)
    commonest = quoted(given.names[int(shares.argmax())], 30)
    if main.value is None:
        message = (
            f"Every rating is {commonest}, so chance alone would agree as well, and kappa and "
            "alpha are undefined."
        )
        yield Note("undefined", message)
    elif unknown_ones := [e.slice or e.metric for e in estimates if e.low is None]:
        yield Note(
            "undefined",
            f"Some figures, such as for {unknown_ones[0]}, are undefined or have no interval: all "
            "their ratings are the same, or they rest on one item or cluster.",
        )
    values = panel.ratings.values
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
        panel.clusters is not None
        and (worth := Design(panel.clusters).effective_units(np.ones(main.n))) < FEW_CLUSTERS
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
