"""A user's own metric."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from howsure.core.errors import HowsureError, quoted
from howsure.core.metric import Metric
from howsure.metrics.direction import direction_of
from howsure.metrics.given import parse_bounds
from howsure.metrics.mean import Mean


def metric(
    function: Callable[[Any, Any], float] | None = None,
    *,
    name: str | None = None,
    bounds: Sequence[float] | None = None,
    higher_is_better: bool | None = None,
) -> Any:
    """Make a metric of `function(prediction, reference)`. It also works as a decorator.

    The metric is the mean over items, each taking its best reference. `bounds` are the lowest and
    highest score; with them, intervals hold however skewed the scores are. Without them, scores
    that all lie between 0 and 1 are taken to have that range. Unless `higher_is_better` is given,
    the words of the name say which way is better: less, for such as `wer` or `length_error`.
    """
    if function is None:
        return partial(metric, name=name, bounds=bounds, higher_is_better=higher_is_better)
    if not callable(function):
        raise HowsureError(f"howsure.metric takes a function, not {quoted(function)}")
    if higher_is_better not in (None, True, False):
        raise HowsureError(f"higher_is_better is True or False, not {quoted(higher_is_better)}")
    name = name or getattr(function, "__name__", "metric").strip("<>")
    higher, assumed = direction_of(name) if higher_is_better is None else (higher_is_better, False)
    fields: dict[str, Any] = {
        "name": name,
        "score": function,
        "bounds": parse_bounds(bounds),
        "higher_is_better": bool(higher),
        "direction_assumed": assumed,
    }
    found: Metric = Mean(**fields)
    return found
