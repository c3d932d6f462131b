"""What a task's own aggregation does with its items, found by calling it on some of them."""

import math
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from howsure.core.errors import HowsureError

Trial = Callable[..., float]
"""It takes a list of values, and perhaps a `seed`."""
_SLOWEST = 0.5
"""Seconds for one call of an aggregation, of which an interval takes a thousand."""
_SLOW = "its aggregation is slow; name it with --metric, and it is called 1,000 times"
_ORDERED = "its aggregation depends on the order of the items, so they cannot be resampled"
_MOST_DROPPED = 200


def obstacle(call: Trial, values: Sequence[Any], total: float, *, is_asked_for: bool) -> str:
    """Why it gets no interval, if it does not."""
    start = time.monotonic()
    is_random = call(list(values), seed=1) != total
    if time.monotonic() - start > _SLOWEST and not is_asked_for:
        return _SLOW
    with suppress(HowsureError):
        orders = list(reversed(values)), random.Random(0).sample(values, len(values))
        if is_random or all(math.isclose(call(order), total, rel_tol=1e-5) for order in orders):
            return ""
    return _ORDERED


def ignores_repeats(call: Trial, values: Sequence[Any]) -> bool:
    """As one does that keeps its items by id: some count, but no more for coming again."""
    rng, places = random.Random(0), range(len(values))

    def of(chosen: Sequence[int]) -> float:
        return call([values[place] for place in sorted(chosen)])

    with suppress(HowsureError):
        whole = of(places)
        for share in (2, 3, 5) * 4:
            some = rng.sample(places, max(1, len(values) // share))
            if not math.isclose(of(some), whole):
                # A few repeats may leave a median where it was, so one item outnumbers the rest.
                swamped = ([*places, *[place] * len(values)] for place in some[:10])
                return all(math.isclose(of(chosen), whole) for chosen in swamped)
    return False


def groups_items(call: Trial, values: Sequence[Any]) -> bool:
    """As MultiRC's does, which counts a question if all its answers are right.

    Some items can then each be left out with no change, as others of their group stand for them,
    but not all of those together. Of use only where repeats are ignored, as a median does it too.
    """
    first = dict(enumerate(values[:_MOST_DROPPED]))

    def without(dropped: Sequence[int]) -> float:
        return call([first[place] for place in sorted(first.keys() - dropped)])

    with suppress(HowsureError):
        whole = without(())
        spare = [place for place in first if math.isclose(without([place]), whole)]
        return any(not math.isclose(without(spare[:size]), whole) for size in range(len(spare)))
    return False
