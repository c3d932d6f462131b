"""Sample-size forecast: how many items would settle an inconclusive comparison."""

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
    z, z_power = critical(1 - alpha), quantile(defaults.POWER)
    z_two_sided = quantile((1 + defaults.POWER) / 2)

    def items(variance: float) -> int | None:
        if not variance > fixed + 1e-18 * (error + padding) ** 2:
            return None
        target_se, fading = math.sqrt(variance - fixed), padding * z / (z + z_power)
        growth = (error + math.sqrt(error**2 + 4 * fading * target_se)) / (2 * target_se)
        return max(n + 1, _FEWEST_ITEMS, math.ceil(n * growth**2))

    def to_detect(gap: float) -> float:
        return (gap / (z + z_power)) ** 2

    def to_bound(gap: float) -> float:
        if margin is None or gap >= margin:
            return 0.0
        return ((margin - gap) / (z + (z_two_sided if gap < margin / 4 else z_power))) ** 2

    gap, (nearest, furthest) = abs(total.value), sorted((abs(total.low), abs(total.high)))
    if total.holds(0.0):
        nearest = 0.0
    if margin:  # the hardest gap is half the margin: neither found nor ruled out with ease
        hardest = min(max(margin / 2, nearest), furthest)
        variances = [max(to_detect(g), to_bound(g)) for g in (nearest, furthest, gap, hardest)]
    else:
        variances = [to_detect(nearest), to_detect(furthest)]
    return {
        "items_needed": items(max(to_detect(gap), to_bound(gap))),
        "items_needed_low": items(max(variances)),
        "items_needed_high": items(min(variances)),
        "items_for_margin": items(to_bound(0.0)),
    }
