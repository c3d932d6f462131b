"""A user's own metric."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from howsure.core.metric import Metric
from howsure.metrics.given import parse_bounds
from howsure.metrics.mean import Mean


def metric(
    function: Callable[[Any, Any], float] | None = None,
    *,
    name: str | None = None,
    bounds: Sequence[float] | None = None,
    higher_is_better: bool = True,
) -> Any:
    """Make a metric of `function(prediction, reference)`. It also works as a decorator.

    The metric is the mean over items, each taking its best reference. `bounds` are the lowest and
    highest score; with them, intervals hold however skewed the scores are. Without them, scores
    that all lie between 0 and 1 are taken to have that range.
    """
    if function is None:
        return partial(metric, name=name, bounds=bounds, higher_is_better=higher_is_better)
    fields: dict[str, Any] = {
        "name": name or getattr(function, "__name__", "metric").strip("<>"),
        "score": function,
        "bounds": parse_bounds(bounds),
        "higher_is_better": higher_is_better,
    }
    found: Metric = Mean(**fields)
    return found
