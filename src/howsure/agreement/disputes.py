"""Where raters disagree: who stands apart, which labels get confused, and on which items."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from howsure.agreement.coefficients import RatedItems, label_counts
from howsure.agreement.distances import Distance, mid_ranks
from howsure.agreement.kappa_alpha import counted
from howsure.agreement.reading import Ratings
from howsure.analysis.verdicts import finite_or_none
from howsure.core.arrays import Floats, positions
from howsure.core.errors import HowsureError
from howsure.core.names import natural
from howsure.io.table_reader import is_path
from howsure.io.writing import check_replaceable, table_path, write_table
from howsure.stats import means
from howsure.stats.corrections import adjust
from howsure.stats.means import Moments

_FEWEST_RATINGS, _CONFUSIONS, _DISPUTED = 10, 5, 10
_MOST_LABELS = 1000


def _distance(rated: RatedItems) -> Distance:
    return rated.distance(rated.scale) or mid_ranks(rated.counts.sum(axis=0))


def raters(rated: RatedItems) -> list[dict[str, Any]]:
    """Each rater's agreement with the others on the same items, lowest first.

    That is 1 less the mean distance to their labels, so on a nominal scale the raw agreement.
    """
    level, summaries = rated.options.level, []
    for name, agreement, gaps, apart in _against_others(rated):
        interval = means.bounded_mean(Moments.of(agreement), (0.0, 1.0), level)
        gap = means.bounded_mean(Moments.of(gaps), (-1.0, 1.0), level, difference=True)
        limits = {key: getattr(interval, key) for key in ("value", "low", "high")}
        limits |= {"gap": gap.value, "gap_low": gap.low, "gap_high": gap.high}
        finite = {key: finite_or_none(value) for key, value in limits.items()}
        summaries.append({"rater": name, "n": len(agreement), **finite, "apart": apart})
    return sorted(summaries, key=lambda rater: (not rater["apart"], round(rater["gap"], 10)))


def far_apart(rated: RatedItems) -> list[str]:
    """Those who stand apart, and whose agreement is nearer to chance's than to the others'.

    With enough ratings any habit stands apart, such as calling more ties.
    """
    codes = rated.ratings.given.codes
    every = counted(np.zeros_like(codes), codes, rated.counts.shape[1])
    chance = 1 - _distance(rated).across(every, every)[0] / len(codes) ** 2
    far = []
    for name, agreement, gaps, apart in _against_others(rated):
        own, others = agreement.mean(), (agreement - gaps).mean()
        if apart and others > chance and own < (chance + others) / 2:
            far.append(name)
    return far


def _against_others(rated: RatedItems) -> Iterator[tuple[str, Floats, Floats, bool]]:
    """Each rater, their agreement on each item, its gap to the others', and if they stand apart.

    They do if it is below the others' agreement among themselves: on each item that has two
    others, and else on all items of two ratings. The test is a one-sided t, over items and also
    over any clusters, with Holm's correction.
    """
    ratings = rated.ratings
    if ratings.raters is None or len(ratings.raters.names) < 3:
        return
    counts, items, rows = rated.counts, ratings.items.codes, np.arange(len(ratings.items.codes))
    distance, others = _distance(rated), rated.sizes[items] - 1
    to_others = distance.across(counted(rows, ratings.given.codes, counts.shape[1]), counts[items])
    rest = (np.bincount(items, to_others)[items] - 2 * to_others) / np.maximum(
        1, others * (others - 1)
    )
    agreement = np.clip(1 - to_others / others, 0, 1)
    usual = np.where(others > 1, 1 - rest, agreement[others == others.min()].mean())
    by_rater = positions(ratings.raters.codes)
    p = np.array([_below(agreement[mine] - usual[mine]) for mine in by_rater])
    if rated.clusters is not None:
        for index, mine in enumerate(by_rater):
            unit = np.unique(rated.clusters[items[mine]], return_inverse=True)[1]
            p[index] = max(
                p[index],
                _below(np.bincount(unit, agreement[mine] - usual[mine]) / np.bincount(unit)),
            )
    apart = adjust(p, "holm") < 1 - rated.options.level
    for name, mine, flagged in zip(ratings.raters.names, by_rater, apart.tolist(), strict=True):
        yield name, agreement[mine], agreement[mine] - usual[mine], flagged


def _below(gaps: Floats) -> float:
    """The p-value that their mean is not below 0. An added gap of each sign gives a variance."""
    if len(gaps) < _FEWEST_RATINGS or not (reach := float(np.abs(gaps).max())) > 1e-9:
        return 1.0
    padded = np.append(gaps, [-reach, reach])
    return float(scipy.special.stdtr(len(gaps) - 1, padded.mean() / means.standard_error(padded)))


def confusions(rated: RatedItems) -> list[dict[str, Any]]:
    """The pairs of labels that were both given to the most items."""
    if len(names := rated.ratings.given.names) > _MOST_LABELS:
        return []
    present = (rated.counts > 0).astype(np.int64)
    both = np.triu((present.T @ present).toarray(), 1)
    order = np.argsort(-both, axis=None, kind="stable")[:_CONFUSIONS]
    pairs = zip(*np.unravel_index(order, both.shape), strict=True)
    return [
        {"labels": [names[a], names[b]], "items": int(both[a, b])} for a, b in pairs if both[a, b]
    ]


def disputed(rated: RatedItems) -> list[dict[str, Any]]:
    """The items whose ratings are farthest apart; of equals, those that have most."""
    ratings, counts, sizes = rated.ratings, rated.counts, rated.sizes
    spread = np.round(_distance(rated).across(counts, counts) / sizes**2, 10)
    worst = np.lexsort((-sizes, -spread))[:_DISPUTED].tolist()
    return [
        {"item": ratings.items.names[at], "labels": dict(_tally(ratings, counts, at))}
        for at in worst
        if spread[at] > 0
    ]


def _tally(ratings: Ratings, counts: Any, item: int) -> Iterator[tuple[str, int]]:
    cells = slice(*counts.indptr[item : item + 2])
    for label, number in zip(
        counts.indices[cells].tolist(), counts.data[cells].tolist(), strict=True
    ):
        yield ratings.given.names[label], int(number)


def _majorities(ratings: Ratings) -> Iterator[dict[str, Any]]:
    """Each item's commonest label. Where several tie there is none, and `tied` lists them."""
    counts = label_counts(ratings)
    for at, item in sorted(enumerate(ratings.items.names), key=lambda each: natural(each[1])):
        tally = dict(_tally(ratings, counts, at))
        most = max(tally.values())
        top = [label for label, number in tally.items() if number == most]
        yield {
            "item": item,
            "label": top[0] if len(top) == 1 else None,
            "votes": most,
            "ratings": sum(tally.values()),
            "tie": len(top) > 1,
            "tied": " | ".join(top) if len(top) > 1 else None,
        }


def majorities_path(export: str | Path, labels: Any) -> Path:
    path = table_path(export)
    if is_path(labels) and path.resolve() == Path(labels).expanduser().resolve():
        raise HowsureError(f"--export {path} would replace the labels; choose another name")
    return path


def write_majorities(path: Path, ratings: Ratings) -> None:
    rows = list(_majorities(ratings))
    check_replaceable(path, list(rows[0]))
    write_table(path, rows)
