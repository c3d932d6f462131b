"""An anytime-valid test of a bounded mean, by a mixture of bets (Waudby-Smith and Ramdas, 2024).

Values lie in [−1, 1] and come in random order. A bet against the mean being m has expected
wealth 1 if it is m, so by Ville's inequality it reaches 2/α with probability at most α/2, however
long one watches.
"""

import math

import numpy as np

from howsure.core.arrays import Floats
from howsure.stats.distributions import boundary
from howsure.stats.inference import Inference
from howsure.stats.means import mean, standard_error

_STAKES = (0.8, 0.4, 0.2, 0.1, 0.05, 0.025)
_NAME = "mixture of bets (anytime-valid)"


def log_wealth(values: Floats, against: float, side: int) -> Floats:
    """After each value, the log wealth of betting that the mean is above (+1) or below (−1)."""
    gains = side * (values - against) / (1 + side * against)
    paths = np.log1p(np.multiply.outer(_STAKES, gains)).cumsum(axis=1)
    best = paths.max(axis=0)
    wealth: Floats = best + np.log(np.exp(paths - best).mean(axis=0))
    return wealth


def stopping_time(values: Floats, alpha: float, margin: float, point: float = 0.0) -> int | None:
    """How many values show on which side of `point` the mean is, or that it is within ±margin."""
    enough = math.log(2 / alpha)
    decided = np.maximum(log_wealth(values, point, 1), log_wealth(values, point, -1)) >= enough
    if margin:
        above, below = log_wealth(values, -margin, 1), log_wealth(values, margin, -1)
        decided |= np.logical_or.accumulate(above >= enough) & np.logical_or.accumulate(
            below >= enough
        )
    return int(decided.argmax()) + 1 if decided.any() else None


def confidence_sequence(values: Floats, level: float) -> Inference:
    """The means that no bet has yet rejected. It holds at whatever moment one stops."""
    enough = math.log(2 / (1 - level))
    value = mean(values)

    def limit(side: int) -> float:
        def stands(against: float) -> bool:
            return bool(log_wealth(values, against, side).max() < enough)

        return boundary(stands, side, -side)

    best = max(float(log_wealth(values, 0, side).max()) for side in (1, -1))
    return Inference(
        value=value,
        low=min(value, limit(1)),
        high=max(value, limit(-1)),
        se=standard_error(values),
        p=min(1.0, 2 * math.exp(-best)) if value else 1.0,
        method=_NAME,
        test=_NAME,
    )
