"""Metrics by name."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from howsure.core.classes import class_key
from howsure.core.errors import HowsureError, unknown
from howsure.core.imports import import_object
from howsure.core.metric import Metric
from howsure.core.options import several
from howsure.metrics import answers, confusion, likelihood, own, passing, rouge
from howsure.metrics.bleu import bleu
from howsure.metrics.chrf import chrf
from howsure.metrics.correlation import Pearson, Spearman
from howsure.metrics.given import standard_name
from howsure.metrics.mean import rate
from howsure.metrics.settings import MetricSettings

Takes = Literal["class", "number", "text", "loss", "program"]
NO_METRIC = "none"
"""Asks that a run's outputs be kept unscored."""
Chosen = str | Metric
"""A built-in metric's name, or a metric of the user's own."""
Metrics = Chosen | Callable[..., float] | Sequence[Chosen | Callable[..., float]] | None


def _same_class(prediction: Any, reference: Any) -> bool:
    return class_key(prediction) == class_key(reference)


_METRICS: dict[str, tuple[Takes, Callable[[MetricSettings], Metric]]] = {
    "accuracy": ("class", lambda s: rate("accuracy", _same_class)),
    "f1": ("class", lambda s: confusion.f1(s.known_classes())),
    "macro_f1": ("class", lambda s: confusion.macro_f1(s.known_classes())),
    "mcc": ("class", lambda s: confusion.mcc(s.known_classes())),
    "spearman": ("number", lambda s: Spearman()),
    "pearson": ("number", lambda s: Pearson()),
    "exact_match": ("text", lambda s: answers.exact_match(normalize=s.normalize)),
    "token_f1": ("text", lambda s: answers.token_f1()),
    "bleu": ("text", bleu),
    "chrf": ("text", chrf),
    "chrf+": ("text", lambda s: chrf(s, word_order=1)),
    "chrf++": ("text", lambda s: chrf(s, word_order=2)),
    **{name: ("loss", partial(likelihood.likelihood, name)) for name in likelihood.NAMES},
}
NAMES = [*_METRICS, "rouge1", "rouge2", "rougeL", "rougeLsum", "pass@1"]


def choose(given: Metrics) -> list[Chosen]:
    """From names, `module:name` references and functions."""
    chosen: dict[str, Chosen] = {}
    for entry in several(given):
        if isinstance(entry, str):
            entry = import_object(entry) if ":" in entry else standard_name(entry)
        if isinstance(entry, str) and takes(entry) is None and entry != NO_METRIC:
            raise unknown("metric", entry, NAMES)
        if not isinstance(entry, str | Metric):
            if not callable(entry):
                raise HowsureError(
                    f"a metric is a name or a function, not a {type(entry).__name__}"
                )
            entry = own.metric(entry)
        name = entry if isinstance(entry, str) else entry.name
        if chosen.setdefault(name, entry) is not entry and chosen[name] != str(entry):
            raise HowsureError(f"two metrics are called {name}; use howsure.metric(f, name=...)")
    return list(chosen.values())


def takes(metric: Chosen) -> Takes | None:
    """What a built-in metric's predictions are. None for any other metric."""
    if not isinstance(metric, str):
        return None
    if passing.NAME.fullmatch(metric):
        return "program"
    return "text" if rouge.NAME.fullmatch(metric) else _METRICS.get(metric, (None,))[0]


def build(chosen: Sequence[Chosen], settings: MetricSettings) -> list[Metric]:
    scorer = rouge.Scorer(settings)

    def one(name: str) -> Metric:
        if passing.NAME.fullmatch(name):
            return passing.pass_at_k(name)
        return (
            _METRICS[name][1](settings) if name in _METRICS else rouge.rouge(name, settings, scorer)
        )

    return [one(metric) if isinstance(metric, str) else metric for metric in chosen]


_READERS = {
    "positive": "f1",
    "normalize": "exact_match",
    "lowercase": "bleu|chrf.*",
    **dict.fromkeys(("tokenize", "smooth", "smooth_value", "bleu_order", "bleu_weights"), "bleu"),
    **dict.fromkeys(("chrf_order", "chrf_beta"), "chrf.*"),
    **dict.fromkeys(("stem", "rouge_ascii", "multi_reference"), "rouge.*"),
}


def check_settings(settings: MetricSettings, chosen: Sequence[Chosen]) -> None:
    """Refuse an option that none of these metrics reads, as the user expects it to count."""
    names = [metric for metric in chosen if isinstance(metric, str)]
    for setting, readers in _READERS.items():
        if getattr(settings, setting) and not any(re.fullmatch(readers, name) for name in names):
            flag, whose = setting.replace("_", "-"), readers.replace(".*", "").replace("|", " and ")
            raise HowsureError(f"--{flag} changes nothing here, as it is for {whose}; leave it out")
