"""Agreement coefficients of one set of rated items, each with its interval."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from howsure.agreement import distances
from howsure.agreement.distances import Distance
from howsure.agreement.kappa_alpha import Agreement, counted
from howsure.agreement.reading import Ratings
from howsure.analysis.default_methods import default_inference
from howsure.analysis.estimand import Estimand
from howsure.analysis.verdicts import finite_or_none, interval_fields
from howsure.core import defaults
from howsure.core.arrays import Floats, Ints
from howsure.core.errors import HowsureError
from howsure.core.findings import Estimate
from howsure.core.options import Options
from howsure.metrics.mean import rate
from howsure.stats.inference import Inference
from howsure.stats.resampling import Design

RAW, COHEN, FLEISS, ALPHA = "agreement", "cohen_kappa", "fleiss_kappa", "krippendorff_alpha"
WEIGHTED = (f"{COHEN}_linear", f"{COHEN}_quadratic")
METRICS = (RAW, COHEN, *WEIGHTED, FLEISS, ALPHA, *(f"{ALPHA}_{scale}" for scale in defaults.SCALES))
SYSTEM = "raters"

_BANDS = ((0.2, "slight"), (0.4, "fair"), (0.6, "moderate"), (0.8, "substantial"))


def band(value: float) -> str:
    """Landis and Koch's (1977) word."""
    value = round(value, 10)
    if value < 0:
        return "poor"
    return next((word for top, word in _BANDS if value <= top), "almost perfect")


@dataclass(frozen=True, eq=False)
class RatedItems:
    """The ratings of the items that have two or more."""

    ratings: Ratings
    scale: str
    options: Options
    bar: float
    slice: str | None = None
    copies: float = 1.0
    """How many of these items stand for one real one, as when a pair is judged in both orders."""

    @cached_property
    def counts(self) -> Any:
        return label_counts(self.ratings)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.ratings.items.codes)

    @cached_property
    def clusters(self) -> Ints | None:
        if (column := self.ratings.labels.get(self.options.cluster or "")) is None:
            return None
        clusters = np.empty(len(self.sizes), dtype=np.int64)
        clusters[self.ratings.items.codes] = column.codes
        if (clusters[self.ratings.items.codes] != column.codes).any():
            raise HowsureError(
                f"--cluster {self.options.cluster} groups items, and one item's ratings differ in "
                "it"
            )
        return clusters

    @property
    def has_two_raters(self) -> bool:
        return bool(self.ratings.raters and len(self.ratings.raters.names) == 2)

    @property
    def places(self) -> Floats:
        """For weighted kappa: the labels' numbers, or on an ordinal scale their places in order."""
        if self.ratings.values is None or self.scale == "ordinal":
            return np.arange(len(self.ratings.given.names), dtype=float)
        return self.ratings.values

    def distance(self, scale: str) -> Distance | None:
        """None for the ordinal one."""
        if scale == "nominal":
            return distances.Nominal()
        if scale == "ordinal":
            return None
        assert self.ratings.values is not None
        return (distances.Squared if scale == "interval" else distances.ratio)(self.ratings.values)

    def estimate(self, metric: str) -> Estimate:
        inference, details = self._inference(metric), {}
        if metric != RAW and finite_or_none(inference.value) is not None:
            details = {"band": band(inference.value), "clears_bar": bool(inference.low >= self.bar)}
        if metric.startswith(ALPHA):
            details["scale"] = self._scale_of(metric)
        return Estimate(
            system=SYSTEM,
            task=self.ratings.task,
            metric=metric,
            slice=self.slice,
            **interval_fields(inference),
            level=self.options.level,
            n=len(self.sizes),
            clusters=None if self.clusters is None else int(self.clusters.max()) + 1,
            method=inference.method,
            details=details,
        )

    def _scale_of(self, metric: str) -> str:
        return metric.removeprefix(ALPHA).removeprefix("_") or self.scale

    def _inference(self, metric: str) -> Inference:
        nominal = distances.Nominal()
        if metric == RAW:
            shares = 1 - nominal.across(self.counts, self.counts) / (self.sizes * (self.sizes - 1))
            kind = replace(rate(RAW, None), binary=bool((self.sizes == 2).all()))
            return default_inference(
                Estimand(kind, Design(self.clusters), shares[None, :, None]), self.options
            )
        if metric == FLEISS:
            agreement = Agreement(self.counts, None, nominal)
        elif metric.startswith(ALPHA):
            agreement = Agreement(
                self.counts, None, self.distance(self._scale_of(metric)), replaces=False
            )
        else:
            ratings = self.ratings
            assert ratings.raters is not None
            sides = (ratings.raters.codes == at for at in (0, 1))
            first, second = (
                counted(ratings.items.codes[own], ratings.given.codes[own], self.counts.shape[1])
                for own in sides
            )
            kind_of = {WEIGHTED[0]: distances.linear, WEIGHTED[1]: distances.Squared}.get(metric)
            agreement = Agreement(first, second, kind_of(self.places) if kind_of else nominal)
        return replace(agreement, copies=self.copies).inference(self.options.level, self.clusters)

    def obstacle(self, metric: str) -> str:
        """Why the data do not allow a measure; empty if they do."""
        values, labels = self.ratings.values, len(self.ratings.given.names)
        scale = self._scale_of(metric) if metric.startswith(ALPHA) else ""
        if metric.startswith(COHEN) and self.ratings.raters is None:
            return "the table does not say who gave each label"
        if metric == FLEISS and np.ptp(self.sizes):
            return "the items have unequal numbers of ratings, which Krippendorff's alpha allows"
        needs_order = metric in WEIGHTED or scale == "ordinal"
        if needs_order and values is None and self.scale == "nominal":
            return "the labels have no --order"
        if scale in ("interval", "ratio") and values is None:
            return "the labels are not numbers"
        if scale == "ratio" and values is not None and values[0] < 0:
            return "some labels are negative"
        if (metric == WEIGHTED[0] or scale == "ratio") and labels > distances.LARGEST_TABLE:
            return f"there are over {distances.LARGEST_TABLE:,} different labels; round them"
        return ""

    def part(self, rows: Ints, place: str) -> "RatedItems | None":
        ratings = pairable(self.ratings, rows)
        return replace(self, ratings=ratings, slice=place) if ratings else None


def label_counts(ratings: Ratings) -> Any:
    """How often each item got each label, as a sparse matrix."""
    return counted(ratings.items.codes, ratings.given.codes, len(ratings.given.names))


def pairable(ratings: Ratings, rows: Ints) -> Ratings | None:
    """Of some rows, those on items that have two or more."""
    items = ratings.items.codes[rows]
    kept = rows[np.bincount(items)[items] > 1]
    if len(kept) == len(ratings.items.codes):
        return ratings
    return ratings.take(kept) if len(kept) else None
