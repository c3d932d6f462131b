"""Whether a share of items is shown to be above a floor, and how many items that would take."""

import math
from bisect import bisect_left
from operator import mul

import numpy as np
import scipy

from howsure.core.arrays import Floats
from howsure.stats.distributions import critical, quantile
from howsure.stats.proportions import wilson_limits

MOST_ITEMS = 10**9


def _at_least(passed: int, n: int, rate: float) -> float:
    """The chance of so many passes, or more."""
    if not 0 < passed <= n:
        return float(passed <= 0)
    return float(scipy.special.betainc(passed, n - passed + 1, rate))


def clears(passed: int, n: int, floor: float, level: float) -> bool:
    """The gate's rule for right-or-wrong scores, in a form that is quick enough to plan with.

    Wilson's lower limit must be above the floor, and the exact binomial test must agree.
    With few items or a low floor, the limit alone lets a system at the floor through too often: 4
    of 4 clear 0.5, which happens 6.25% of the time.
    """
    low, _ = wilson_limits(passed / n, n, critical(level))
    return low > floor and _at_least(passed, n, floor) <= 1 - level


def cautious_limit(means: Floats, sizes: Floats, level: float, copies: float = 1) -> float:
    """A one-sided lower limit for the mean of scores of 0 or more, that allows for unseen zeros.

    It is Gaffke's (2005) bound, the mean under Dirichlet weights with one further unit at 0, by a
    Beta of the same two moments. For scores of 0 and 1 it is Clopper and Pearson's. A unit is an
    item or a cluster, with its mean and its size. `copies` asks what more such data would give.
    """
    if not (top := float(means.max())) > 0:
        return 0.0
    scores, sizes = np.append(means / top, 0.0), np.append(sizes, sizes @ sizes / sizes.sum())
    times = np.append(np.full(len(means), copies), 1.0)
    shares, units = sizes / (times @ sizes), times.sum()
    mean = float(times @ (shares * scores))
    variance = float(times @ (shares * (scores - mean)) ** 2) * units / (units + 1)
    size = mean * (1 - mean) / variance - 1
    return top * float(scipy.special.betaincinv(mean * size, (1 - mean) * size, 1 - level))


def copies_to_clear(
    means: Floats, sizes: Floats, gap: float, level: float, power: float
) -> float | None:
    """About how many times these units would show a mean that is `gap` past the floor."""
    mean = float(np.average(means, weights=sizes))
    error = float(np.linalg.norm(sizes * (means - mean)) / sizes.sum())
    copies = 1.0
    while gap > 0 and copies < MOST_ITEMS:
        reach = mean - cautious_limit(means, sizes, (1 + level) / 2, copies)
        if reach + quantile(power) * error / math.sqrt(copies) < gap:
            return copies
        copies *= 1.02
    return None


def items_to_clear(rate: float, floor: float, level: float, power: float) -> int | None:
    """About the fewest items on which a system of this true rate clears, with that chance."""

    def is_enough(n: int) -> bool:
        fewest = bisect_left(range(n + 1), True, key=lambda k: clears(k, n, floor, level))
        return _at_least(fewest, n, rate) >= power

    if not rate > floor:
        return None
    spreads = (math.sqrt(share * (1 - share)) for share in (floor, rate))
    reach = sum(map(mul, (critical(level), quantile(power)), spreads))
    n = math.ceil(0.9 * (reach / (rate - floor)) ** 2)  # from under the normal approximation
    while n < MOST_ITEMS:  # in steps, as the power is jagged
        if is_enough(n):
            return n
        n = max(n + 1, math.floor(n * 1.002))
    return None


def items_for_gap(n: int, gap: float, reach: float, level: float, power: float) -> int | None:
    """The same for any score that is `gap` past the floor, with an interval of that `reach`."""
    if not gap > 0 or not math.isfinite(reach):
        return None
    z = critical(level)
    return min(MOST_ITEMS, math.ceil(n * (reach / z * (z + quantile(power)) / gap) ** 2))
