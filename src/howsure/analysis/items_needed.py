"""How many items would settle an inconclusive comparison."""

import math
from typing import Any

from howsure.core import defaults
from howsure.stats.distributions import critical, quantile
from howsure.stats.inference import Inference

NO_FORECAST: dict[str, Any] = dict.fromkeys(
    ("items_needed", "items_needed_low", "items_needed_high", "items_for_margin")
)
_FEWEST_ITEMS = 10
"""However large a gap is, the default tests need about so many."""


def forecast(
    total: Inference,
    n: int,
    error: float,
    *,
    margin: float | None,
    alpha: float,
    padding: float = 0.0,
    fixed: float = 0.0,
) -> dict[str, Any]:
    """The items for 80% power at `alpha`, as a comparison's fields. None if no number would do.

    `error` is the standard error that the `n` items leave. `padding` is what the interval adds to
    it, which shrinks as 1/n, and `fixed` the variance that more items would not shrink. The answer
    goes as 1/gap², so a noisy gap leaves it very unsure.
    """
    if not math.isfinite(error + total.low):
        return NO_FORECAST
    z, power = critical(1 - alpha), quantile(defaults.POWER)
    either_side = quantile((1 + defaults.POWER) / 2)

    def items(variance: float) -> int | None:
        if not variance > fixed + 1e-18 * (error + padding) ** 2:
            return None
        wanted, fading = math.sqrt(variance - fixed), padding * z / (z + power)
        growth = (error + math.sqrt(error**2 + 4 * fading * wanted)) / (2 * wanted)
        return max(n + 1, _FEWEST_ITEMS, math.ceil(n * growth**2))

    def to_find(gap: float) -> float:
        return (gap / (z + power)) ** 2

    def to_confine(gap: float) -> float:
        if margin is None or gap >= margin:
            return 0.0
        return ((margin - gap) / (z + (either_side if gap < margin / 4 else power))) ** 2

    gap, (nearest, furthest) = abs(total.value), sorted((abs(total.low), abs(total.high)))
    nearest *= not total.holds(0.0)
    if margin:  # the hardest gap is half the margin: neither found nor ruled out with ease
        hardest = min(max(margin / 2, nearest), furthest)
        ends = [max(to_find(g), to_confine(g)) for g in (nearest, furthest, gap, hardest)]
    else:
        ends = [to_find(nearest), to_find(furthest)]
    return {
        "items_needed": items(max(to_find(gap), to_confine(gap))),
        "items_needed_low": items(max(ends)),
        "items_needed_high": items(min(ends)),
        "items_for_margin": items(to_confine(0.0)),
    }
