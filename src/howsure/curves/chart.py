"""A curve with its band, drawn in characters."""

from collections.abc import Sequence

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.quantities import as_quantity
from howsure.curves.curve import CurvePoint
from howsure.report.wording import Scale

_WIDTH, _HEIGHT = 64, 9


def log_unit(xs: Sequence[float]) -> float | None:
    """Where most points would crowd at the start, the least positive one, for a log scale."""
    distinct = sorted(set(xs))
    is_crowded = len(distinct) > 3 and distinct[0] >= 0 and np.median(distinct) < distinct[-1] / 8
    return next(x for x in distinct if x > 0) if is_crowded else None


def spans_powers(points: Sequence[CurvePoint], scale: Scale) -> bool:
    """Whether the scores need a log scale, as perplexities do from the start of training."""
    values = [point.value for point in points]
    return not scale.percent and min(values) > 0 and max(values) > 100 * min(values)


def chart(points: Sequence[CurvePoint], scale: Scale, x: str) -> list[str]:
    xs, unit = np.array([point.x for point in points]), log_unit([point.x for point in points])
    along = np.log2(np.maximum(xs, unit / 2)) if unit else xs
    columns = np.round((along - along[0]) / np.ptp(along) * (_WIDTH - 1)).astype(int)
    values = np.array([point.value for point in points])
    lows = np.array([p.value if p.low is None else p.low for p in points])
    highs = np.array([p.value if p.high is None else p.high for p in points])
    is_steep = spans_powers(points, scale)
    lows = np.maximum(lows, values.min() / 2) if is_steep else lows
    height = np.log if is_steep else np.asarray
    bottom, top = min(lows.min(), values.min()), max(highs.max(), values.max())

    def rows(heights: Floats) -> list[int]:
        shares = (height(top) - heights) / ((height(top) - height(bottom)) or 1)
        return list(np.round(shares * (_HEIGHT - 1)).astype(int))

    cells = np.full((_HEIGHT, _WIDTH), " ")
    band = (rows(np.interp(np.arange(_WIDTH), columns, height(limits))) for limits in (highs, lows))
    for column, (first, last) in enumerate(zip(*band, strict=True)):
        cells[first : last + 1, column] = "░"
    cells[rows(height(values)), columns] = "●"
    ends = [f"{end:.3g}" if is_steep else scale.number(end) for end in (top, bottom)]
    labels = [ends[0], "log" if is_steep else "", *[""] * (_HEIGHT - 3), ends[1]]
    margin = max(map(len, labels))
    start, end = as_quantity(xs[0]), as_quantity(xs[-1])
    name = f"{x}, log scale" if unit else x
    return [
        *(f"{label:>{margin}} │{''.join(row)}" for label, row in zip(labels, cells, strict=True)),
        f"{'':{margin}} └{'─' * _WIDTH}",
        f"{'':{margin}}  {start}{name:^{max(0, _WIDTH - len(start) - len(end))}}{end}",
    ]
