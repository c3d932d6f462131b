"""lm-evaluation-harness's usual aggregations, as metrics of the values that it gives each item.

They serve its tasks and its logs alike, and need nothing of it installed.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.classes import Classes
from howsure.core.metric import Metric, References
from howsure.metrics import registry
from howsure.metrics.context import MetricContext
from howsure.metrics.mean import Mean
from howsure.metrics.precomputed import given, standard_name
from howsure.metrics.ratios import Ratio, perplexity

NO_FILTER = "none"
MEANS = ("mean", "nanmean", "brier_score")
PERPLEXITIES = ("perplexity", "weighted_perplexity", "bits_per_byte")
OF_CLASSES = {"f1": "f1", "matthews_corrcoef": "mcc"}
OF_TEXTS = ("bleu", "chrf", "chrf++", "ter")
"""The harness gives these times 100."""
AGGREGATIONS = (*MEANS, *PERPLEXITIES, *OF_CLASSES, *OF_TEXTS)
_DEFAULTS = {
    "mcc": "matthews_corrcoef",
    "word_perplexity": "weighted_perplexity",
    "byte_perplexity": "weighted_perplexity",
}


@dataclass(frozen=True, kw_only=True)
class Perplexity(Ratio):
    """The exponential of a loss for each word or byte."""

    def of(self, ratios: Floats) -> Floats:
        return perplexity(ratios)


@dataclass(frozen=True, kw_only=True)
class ItemPerplexity(Perplexity):
    """The exponential of a loss for each item."""

    log_scale = True


def metric_name(name: str, filter_name: str, others: Iterable[str] = ()) -> str:
    """`acc,none` is `accuracy`, and `exact_match,strict-match` is `exact_match:strict-match`.

    Where `others` of the task's metrics would have the same name, its own follows, as a filter's.
    """
    usual = standard_name(name)
    is_shared = name != usual and any(o != name and standard_name(o) == usual for o in others)
    parts = usual, name if is_shared else "", "" if filter_name == NO_FILTER else filter_name
    return ":".join(filter(None, parts))


def default_aggregation(name: str) -> str:
    """Of a metric whose task names none."""
    return _DEFAULTS.get(name, name if name in AGGREGATIONS else "mean")


def metric_for(name: str, aggregation: str, size: int = 0, higher: bool | None = None) -> Metric:
    """`size` is how many classes there are, or references for each item."""
    lower: dict[str, Any] = {"name": name, "higher_is_better": False}
    if aggregation == "brier_score":
        return Mean(bounds=(0.0, 2.0), **lower)
    if aggregation in MEANS:
        return given(name, higher_is_better=higher)
    if aggregation == "bits_per_byte":
        return Ratio(bounds=(0.0, math.inf), **lower)
    if aggregation in PERPLEXITIES:
        kind = ItemPerplexity if aggregation == "perplexity" else Perplexity
        return kind(bounds=(1.0, math.inf), **lower)
    if aggregation == "ter":
        label = "TER" if name == "ter" else ""
        return Ratio(label=label, bounds=(0.0, math.inf), percent=True, **lower)
    context = MetricContext(classes=Classes.of(range(max(2, size))), references=size)
    spec = registry.registered(OF_CLASSES.get(aggregation, aggregation))
    return replace(spec, name=name).build(context)


def of_named_classes(name: str, aggregation: str, pairs: Sequence[Any]) -> tuple[Metric, Floats]:
    """F1 or MCC and its rows, where a task that generates has texts for its labels."""
    golds, predictions = zip(*pairs, strict=True)
    spec = replace(registry.registered(OF_CLASSES[aggregation]), name=name)
    metric = spec.build(MetricContext(classes=Classes.of([0, 1, *golds])))
    return metric, metric.measure(predictions, [(gold,) for gold in golds])


def size_of(aggregation: str, values: Sequence[Any], options: int) -> int:
    """For `metric_for`. The harness gives every item as few references as any has."""
    if aggregation in OF_CLASSES:
        return max(2, options, *(int(gold) + 1 for gold, _ in values))
    return min(len(_several(gold)) for gold, _ in values) if aggregation in OF_TEXTS else 0


def rows_of(metric: Metric, aggregation: str, size: int, values: Sequence[Any]) -> Floats:
    """It raises TypeError, ValueError or LookupError on values of another form."""
    if aggregation in OF_CLASSES:
        if not all(0 <= label < size and label == int(label) for v in values for label in v):
            raise ValueError("a label is no class")
        return np.array(values, dtype=float).reshape(len(values), 2)
    if aggregation in OF_TEXTS:
        references = [tuple(_several(gold)[:size]) for gold, _ in values]
        texts = [_several(text)[0] for _, text in values]
        if aggregation == "ter":
            return _edits(texts, references)
        return metric.measure(texts, references)
    return np.array(list(map(_ROWS.get(aggregation, _number), values)), dtype=float)


def _several(texts: Any) -> list[str]:
    listed = [texts] if isinstance(texts, str) else list(texts)
    if not (listed and all(isinstance(text, str) for text in listed)):
        raise TypeError("a translation is no text")
    return listed


def _edits(texts: Sequence[str], references: Sequence[References]) -> Floats:
    from sacrebleu import TER

    scores = map(TER().sentence_score, texts, references)
    return np.array([[score.num_edits, score.ref_length] for score in scores], dtype=float)


def _number(value: Any) -> list[float]:
    """A log has NumPy's booleans and numbers as texts."""
    value = {"True": 1, "False": 0}.get(value, value) if isinstance(value, str) else value
    if not (value is None or isinstance(value, Real | str)) or math.isinf(float(value or 0)):
        raise TypeError("a score is no finite number")
    return [math.nan if value is None else float(value)]


def _squared_error(value: Any) -> list[float]:
    gold, chances = value
    chances = chances.strip("[]").split() if isinstance(chances, str) else chances  # as in a log
    return [float(np.sum((np.eye(len(chances))[gold] - np.array(chances, dtype=float)) ** 2))]


_ROWS: dict[str, Callable[[Any], list[float]]] = {
    "brier_score": _squared_error,
    "perplexity": lambda logprob: [-float(logprob), 1.0],
    "weighted_perplexity": lambda pair: [-float(pair[0]), float(pair[1])],
    "bits_per_byte": lambda pair: [-float(pair[0]) / math.log(2), float(pair[1])],
}


def as_reported(aggregation: str, value: float) -> float:
    """On the harness's scale."""
    return 100 * value if aggregation in OF_TEXTS else value
