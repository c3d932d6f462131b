"""The mean of all a benchmark's items from a random sample, by regression on other systems' scores.

The scores of the unseen items are predicted, and the sample's mean error is added to each. That
holds however bad the predictions are, which only widen the interval. Each error is that of a fit
without its own item.
"""

import math

import numpy as np

from howsure.core.arrays import Floats, Ints
from howsure.core.metric import Bounds
from howsure.stats.distributions import critical, two_sided_p
from howsure.stats.inference import Inference

NAME = "regression on the history"
FEWEST_ITEMS = 10
_PENALTIES = np.array([0.25, 1, 2, 4, 8, 16, 64, 1e9])
_WEIGHT_OF_MEAN = math.sqrt(30)
"""An item's mean over the systems is shrunk far less than how they differ on it."""
_FEW_ERRORS = 4.0
"""If no more than so many items make the errors' variance, a whole unseen one is allowed for."""


def predictors(history: Floats) -> Floats:
    """From systems × items, items × predictors: each one's mean, and the systems' leads over it."""

    def standard(columns: Floats) -> Floats:
        centred: Floats = columns - columns.mean(axis=0)
        size = math.sqrt((centred**2).sum(axis=1).mean())
        return centred / size if size > 1e-9 * np.abs(history).max() else 0 * centred

    means = history.mean(axis=0)[:, None]
    return np.hstack([_WEIGHT_OF_MEAN * standard(means), standard(history.T - means)])


def _fitted(values: Floats, seen: Floats, unseen: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
    """The unseen items' predictions, and the sample's errors. It is an average of ridge
    regressions, in which each weighs by how small its errors are."""
    n, centre, mean = len(values), seen.mean(axis=0), values.mean()
    left, singular, right = np.linalg.svd(seen - centre, full_matrices=False)
    shrunk = singular[:, None] / (singular[:, None] ** 2 + _PENALTIES)
    slopes = right.T @ (shrunk * (left.T @ (values - mean))[:, None])
    leverages = 1 / n + left**2 @ (singular[:, None] * shrunk)
    residuals = (values - mean)[:, None] - (seen - centre) @ slopes
    errors = values[:, None] - np.clip(values[:, None] - residuals / (1 - leverages), *bounds)
    variances = errors.var(axis=0) + 1e-12 * (bounds[1] - bounds[0]) ** 2
    weights = (variances.min() / variances) ** (n / 4)
    weights /= weights.sum()
    return np.clip(mean + (unseen - centre) @ slopes, *bounds) @ weights, errors @ weights


def mean_of_all(
    values: Floats, places: Ints, features: Floats, bounds: Bounds, level: float
) -> Inference:
    """`values` are of the items at these `places` among the rows of `features`.

    Each limit is t's, after part of an item is added with the largest error that way: the fewer
    items make the errors' variance, the more. It is no nearer than an unseen share −ln(α)/n of such
    items would put it.
    """
    n, size = len(values), len(features)
    predicted, errors = _fitted(values, features[places], np.delete(features, places, 0), bounds)
    unseen_mean = float(np.clip(predicted.mean() + errors.mean(), *bounds))
    value = (float(values.sum()) + (size - n) * unseen_mean) / size
    squares, factor = (errors - errors.mean()) ** 2, math.sqrt(1 - n / size)
    total = float(squares.sum())
    making_up = total**2 / float((squares**2).sum()) if squares.max() > 1e-100 else 0.0
    weight = _FEW_ERRORS / max(_FEW_ERRORS, making_up)
    ends = predicted.max() + errors.mean() - bounds[0], bounds[1] - predicted.min() - errors.mean()

    def side(is_upper: bool) -> tuple[float, float, float]:
        """The largest error; and with that added, the shift and the standard error."""
        end = max(float(ends[is_upper]), 1e-9 * (bounds[1] - bounds[0]))
        variance = (total + weight * end**2) / (n + weight - 1)
        return end, weight * end / (n + weight), math.sqrt(variance / (n + weight))

    def reach(is_upper: bool) -> float:
        end, shift, se = side(is_upper)
        return factor * max(shift + critical(level, n - 1) * se, -math.log(1 - level) * end / n)

    def inverse(point: float) -> float:
        (end, shift, se), distance = side(point > value), abs(point - value) / factor
        by_t = two_sided_p(max(0.0, distance - shift) / se, n - 1)
        return max(by_t, math.exp(-distance * n / end))

    return Inference(
        value=value,
        low=value - reach(False),
        high=value + reach(True),
        se=factor * math.sqrt(total / (n - 1) / n),
        df=n - 1,
        p=inverse(0.0),
        method=NAME,
        test=NAME,
        inverse=inverse,
    ).within(bounds)
