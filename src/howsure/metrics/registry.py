"""Metrics by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from howsure.core.classes import Classes, class_key
from howsure.core.errors import HowsureError, unknown
from howsure.core.metric import Metric
from howsure.metrics import answers, confusion
from howsure.metrics.correlation import Pearson, Spearman
from howsure.metrics.mean import rate

Takes = Literal["class", "number", "text"]


@dataclass(frozen=True, kw_only=True)
class MetricSettings:
    """The options that move a metric's value. Each metric reads those that concern it."""

    classes: Classes | None = None
    positive: str | None = None
    normalize: bool = False

    def known_classes(self) -> Classes:
        if self.classes is None:
            raise HowsureError(
                "f1, macro_f1 and mcc are for tasks with classes; use another metric"
            )
        return self.classes


_cached_key = lru_cache(maxsize=4096, typed=True)(class_key)


def _same_class(prediction: Any, reference: Any) -> bool:
    return _cached_key(prediction) == _cached_key(reference)


_METRICS: dict[str, tuple[Takes, Callable[[MetricSettings], Metric]]] = {
    "accuracy": ("class", lambda s: rate("accuracy", _same_class)),
    "f1": ("class", lambda s: confusion.f1(s.known_classes())),
    "macro_f1": ("class", lambda s: confusion.macro_f1(s.known_classes())),
    "mcc": ("class", lambda s: confusion.mcc(s.known_classes())),
    "spearman": ("number", lambda s: Spearman()),
    "pearson": ("number", lambda s: Pearson()),
    "exact_match": ("text", lambda s: answers.exact_match(normalize=s.normalize)),
    "token_f1": ("text", lambda s: answers.token_f1()),
}


def _entry(name: str) -> tuple[Takes, Callable[[MetricSettings], Metric]]:
    if name not in _METRICS:
        raise unknown("metric", name, _METRICS)
    return _METRICS[name]


def takes(metric: str | Metric) -> Takes | None:
    """What a built-in metric's predictions are. A metric of the user's own takes anything."""
    return _entry(metric)[0] if isinstance(metric, str) else None


def takes_or_none(name: str) -> Takes | None:
    """As `takes`, for a name that may be another tool's."""
    try:
        return takes(name)
    except HowsureError:
        return None


def build(metric: str | Metric, settings: MetricSettings) -> Metric:
    return _entry(metric)[1](settings) if isinstance(metric, str) else metric
