"""What an answer took: `latency`, `output_tokens` and `cost`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError
from howsure.core.limiter import Price
from howsure.core.metric import References
from howsure.core.model import Output, every_call, every_step
from howsure.metrics.context import MetricContext
from howsure.metrics.mean import Mean

LATENCY, COST = "latency", "cost"
Usage = Mapping[str, float]
"""One item's `latency`, `prompt_tokens` and `output_tokens`, as far as they are known."""


def usage_of(samples: Sequence[Output | None]) -> Usage:
    """Tokens add up over all its requests. Latency, with its tools', is the samples' mean."""
    calls, usage = list(every_call(samples)), {}
    if calls and all("latency" in call for call in calls):
        by_sample = (every_step(output) for output in samples if output)
        usage["latency"] = fmean(sum(step["latency"] for step in steps) for steps in by_sample)
    if calls and all("prompt_tokens" in call for call in calls):
        for name in ("prompt_tokens", "output_tokens"):
            usage[name] = sum(call.get(name, 0) for call in calls)
    return usage


@dataclass(frozen=True, kw_only=True)
class UsageMetric(Mean):
    """An item with no figure, such as one that failed, has no score."""

    read: Callable[[Usage], float | None] = field(compare=False, repr=False)
    mend: str = field(compare=False)

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        raise HowsureError(f"{self.name} is read from a model's outputs; use it with howsure run")

    def measure_usage(self, system: str, usage: Sequence[Usage]) -> Floats:
        values = np.array(list(map(self.read, usage)), dtype=float).reshape(-1, 1)
        if np.isnan(values).all():
            raise HowsureError(f"the outputs of {system} give no {self.name}; {self.mend}")
        return values


def _metric(name: str, read: Callable[[Usage], float | None], mend: str, label: str) -> Mean:
    bounds = (0.0, math.inf)
    return UsageMetric(
        name=name, label=label, bounds=bounds, higher_is_better=False, read=read, mend=mend
    )


def latency() -> Mean:
    mend = "only howsure run times them, and --fresh times stored ones anew"
    return _metric(LATENCY, lambda usage: usage.get("latency"), mend, "latency in seconds")


def output_tokens() -> Mean:
    mend = "only a language model that howsure runs, and that counts its tokens, does"
    return _metric(
        "output_tokens", lambda usage: usage.get("output_tokens"), mend, "output tokens per item"
    )


def cost(*, context: MetricContext) -> Mean:
    price = Price(*context.price) if context.price else None
    mend = "the model does not count its tokens"
    if price is None:
        mend = "repeat its run with the model's price, as in 'openai:NAME(price=[0.15, 0.6])'"
    return _metric(COST, lambda usage: price.of(usage) if price else None, mend, "cost per item")


MAKERS = (latency, output_tokens, cost)
