"""The registry of metrics, and what `--metric` names: `NAME`, `module:name`, `NAME(key=value)`."""

import inspect
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, quoted, unknown, users_code
from howsure.core.imports import import_object
from howsure.core.metric import Metric, PredictionKind
from howsure.core.options import several
from howsure.core.registry import Registry
from howsure.core.settings import (
    Parameter,
    call_with,
    declared,
    fed_by,
    flags_of,
    read_settings,
    split_settings,
    written,
)
from howsure.core.structured_types import STRUCTURED
from howsure.metrics import custom
from howsure.metrics.context import ROUGE_NAME, MetricContext
from howsure.metrics.precomputed import standard_name

USAGE = ("latency", "output_tokens", "cost")
"""These say what an answer took, so they need no reference and suit any task."""
DIVERGENCES = ("kl", "top1_agreement")
"""These are measured while a model runs beside the baseline."""
_OF_LOGPROBS = ("accuracy_norm", "mc2", "answer_perplexity")
METRICS = Registry(
    "howsure.metrics",
    {
        "accuracy": "howsure.metrics.short_answers:accuracy",
        "accuracy_norm": "howsure.metrics.continuations:accuracy_norm",
        "mc2": "howsure.metrics.continuations:mc2",
        "answer_perplexity": "howsure.metrics.continuations:ANSWER_PERPLEXITY",
        "majority": "howsure.metrics.short_answers:accuracy",
        "f1": "howsure.metrics.confusion:f1",
        "macro_f1": "howsure.metrics.confusion:macro_f1",
        "micro_f1": "howsure.metrics.confusion:micro_f1",
        "mcc": "howsure.metrics.confusion:mcc",
        "spearman": "howsure.metrics.correlation:SPEARMAN",
        "pearson": "howsure.metrics.correlation:PEARSON",
        "exact_match": "howsure.metrics.short_answers:exact_match",
        "token_f1": "howsure.metrics.short_answers:TOKEN_F1",
        "bleu": "howsure.metrics.bleu:bleu",
        **dict.fromkeys(("chrf", "chrf+", "chrf++"), "howsure.metrics.chrf:chrf"),
        **dict.fromkeys(
            ("perplexity", "bits_per_byte", "word_perplexity", "loss"),
            "howsure.metrics.perplexity:likelihood",
        ),
        **{name: f"howsure.metrics.divergence:{name}" for name in DIVERGENCES},
        **dict.fromkeys(("rouge1", "rouge2", "rougeL", "rougeLsum"), "howsure.metrics.rouge:rouge"),
        **dict.fromkeys(
            ("bertscore", "bertscore_precision", "bertscore_recall"),
            "howsure.metrics.bertscore:bertscore",
        ),
        **dict.fromkeys(("wer", "cer"), "howsure.metrics.error_rates:error_rate"),
        **dict.fromkeys(
            ("span_f1", "span_precision", "span_recall"), "howsure.metrics.spans:spans"
        ),
        **dict.fromkeys(
            ("map", "map@K", "mrr", "mrr@K", "precision@K", "recall@K"),
            "howsure.metrics.retrieval:binary",
        ),
        **dict.fromkeys(("ndcg", "ndcg@K"), "howsure.metrics.retrieval:ndcg"),
        "auroc": "howsure.metrics.auroc:auroc",
        **{name: f"howsure.metrics.probabilities:{name}" for name in ("log_loss", "brier", "ece")},
        "pass@K": "howsure.metrics.pass_at_k:pass_at_k",
        "pass^K": "howsure.metrics.pass_at_k:pass_all_k",
        "checks": "howsure.metrics.checks:checks",
        **{
            name: f"howsure.metrics.instructions:{name.upper()}"
            for name in ("prompt_strict", "prompt_loose", "instruction_strict", "instruction_loose")
        },
        **{name: f"howsure.metrics.usage:{name}" for name in USAGE},
    },
)
_OF_LABEL_SETS = {
    "micro_f1": "howsure.metrics.label_sets:MICRO_F1",
    "macro_f1": "howsure.metrics.label_sets:macro_f1",
    "exact_match": "howsure.metrics.label_sets:exact_match",
}
"""What these names mean where an item has several labels."""
_SPELLINGS = {"auc": "auroc", "roc_auc": "auroc", "recip_rank": "mrr", "logloss": "log_loss"}
NO_METRIC = "none"
"""Asks that a run's outputs be kept unscored."""
MetricLike = str | Metric | Callable[..., Any]
Metrics = MetricLike | Sequence[MetricLike] | None

_AT_K = re.compile(r"(?<=[@^])[1-9][0-9]{0,8}$")
_ANY_TASK = MetricContext(classes=Classes(("0", "1")))


@dataclass(frozen=True, kw_only=True)
class MetricSpec:
    """A metric that was asked for, before it is built for a task."""

    name: str
    maker: Metric | Callable[..., Metric]
    source: str = ""
    """What named it: a registered name or `module:name`. Empty for an object."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    built_in: bool = False

    @property
    def is_usage(self) -> bool:
        return self.built_in and self.source in USAGE

    @property
    def is_divergence(self) -> bool:
        return self.built_in and self.source in DIVERGENCES

    @property
    def reads_logprobs(self) -> bool:
        return self.built_in and self.source in _OF_LOGPROBS

    @property
    def suits_label_sets(self) -> bool:
        return self.built_in and self.source in _OF_LABEL_SETS

    def for_predictions(self, kind: PredictionKind) -> "MetricSpec":
        """In the version for this kind of prediction, if it has one."""
        if kind != "labels" or not self.suits_label_sets:
            return self
        return replace(self, maker=pkgutil.resolve_name(_OF_LABEL_SETS[self.source]))

    @property
    def parameters(self) -> dict[str, Parameter]:
        if isinstance(self.maker, custom.FunctionMetric):
            return self.maker.function.parameters
        return {} if isinstance(self.maker, Metric) else declared(self.maker)

    @cached_property
    def takes(self) -> PredictionKind | None:
        """What its predictions are. It is built once, on its defaults, to learn that."""
        return replace(self, settings={}).build(_ANY_TASK).takes

    @property
    def is_binary(self) -> bool:
        return replace(self, settings={}).build(_ANY_TASK).binary

    def build(self, context: MetricContext) -> Metric:
        maker = self.maker
        if isinstance(maker, custom.FunctionMetric):
            metric: Metric = maker.with_settings(self.settings)
        elif isinstance(maker, Metric):
            metric = maker
        else:
            metric = self._made(maker, replace(context, name=self.source))
        return metric if metric.name == self.name else replace(metric, name=self.name, label="")

    def _made(self, maker: Callable[..., Metric], context: MetricContext) -> Metric:
        wanted = inspect.signature(maker).parameters
        values = {**fed_by(context.flags, maker), **self.settings}
        more: dict[str, Any] = {"context": context} if "context" in wanted else {}
        if at_k := _AT_K.search(self.source):
            values["k"] = int(at_k[0])
        if self.built_in:
            return call_with(maker, values, **more)  # type: ignore[no-any-return]
        described = METRICS.describe(_entry(self.source))
        with users_code(f"making the metric {described}"):
            metric = call_with(maker, values, **more)
        if not isinstance(metric, Metric):
            raise HowsureError(f"{described} returns a {type(metric).__name__}, not a metric")
        # Runs with other settings must not be compared, though the author gave no signature.
        signature = metric.signature or custom.signature_of(self.parameters, values)
        return replace(metric, signature=signature)


def names() -> list[str]:
    usual = {"pass@K": "pass@1", "pass^K": "pass^3"}
    return [usual.get(name, name).replace("@K", "@10") for name in METRICS.names()]


def _entry(name: str) -> str:
    """The entry that serves a name: `pass@K` serves `pass@10`."""
    return "rouge1" if ROUGE_NAME.fullmatch(name) else _AT_K.sub("K", name)


def is_built_in(name: str) -> bool:
    return _entry(name) in METRICS.built_in and not name.endswith(("@K", "^K"))


def is_registered(name: str) -> bool:
    return is_built_in(name) or (not name.endswith("@K") and bool(_plug_in(name)))


def _plug_in(name: str) -> str | None:
    return next((entry for entry in (name, _entry(name)) if entry in METRICS.plug_ins), None)


def registered(name: str) -> MetricSpec:
    if not is_registered(name):
        raise unknown("metric", name, names())
    built_in = is_built_in(name)
    entry = _entry(name) if built_in else str(_plug_in(name))
    maker = _maker(METRICS.load(entry), name if built_in else METRICS.describe(entry))
    return MetricSpec(name=name, maker=maker, source=name, built_in=built_in)


def _maker(entry: object, place: str) -> Metric | Callable[..., Metric]:
    """A metric, a function that makes one from settings, or one that scores a prediction."""
    if isinstance(entry, Metric):
        return entry
    if not callable(entry):
        raise HowsureError(
            f"{place}: a metric is a name or a function, not a {type(entry).__name__}"
        )
    return entry if custom.makes_metric(entry) else custom.metric(entry)


def parse_metric(metric: MetricLike) -> MetricSpec:
    if not isinstance(metric, str):
        return _of_object(metric, "", "metric")
    source, texts = split_settings(metric.strip())
    if ":" in source:
        spec = _of_object(import_object(source), source, source)
    elif "(" in source:
        raise HowsureError(
            f"{quoted(metric)}: in the brackets write key=value, as bleu(tokenize=zh)"
        )
    else:
        spec = registered(_spelled(source))
    parameters = dict(spec.parameters)
    if _AT_K.search(spec.source):
        parameters.pop("k", None)
    return replace(spec, settings=read_settings(texts, parameters, spec.name))


def _spelled(name: str) -> str:
    """As it is registered: `ndcg@10`, for `nDCG@10`."""
    lower = _SPELLINGS.get(name.lower(), re.sub("^p@", "precision@", name.lower()))
    return next(filter(is_registered, (name, standard_name(name), lower)), standard_name(name))


def _of_object(entry: object, source: str, place: str) -> MetricSpec:
    maker = _maker(entry, place)
    name = maker.name if isinstance(maker, Metric) else getattr(maker, "__name__", "metric")
    if isinstance(maker, Metric) and maker.registered_as:
        return MetricSpec(name=name, maker=maker, source=maker.registered_as, built_in=True)
    return MetricSpec(name=name, maker=maker, source=source)


def choose(metrics: Metrics) -> list[MetricSpec]:
    """Each once. A metric that is given with several settings has those in its names."""
    distinct: list[Any] = []
    for entry in several(metrics):
        if entry != NO_METRIC and not any(entry is other for other in distinct):
            distinct.append(entry)
    specs = {
        (s.name, s.source or id(s), written(s.settings)): s for s in map(parse_metric, distinct)
    }
    stems = [spec.name for spec in specs.values()]
    chosen: dict[str, MetricSpec] = {}
    for spec in specs.values():
        if spec.settings and stems.count(spec.name) > 1:
            spec = replace(spec, name=f"{spec.name}({written(spec.settings)})")
        if chosen.setdefault(spec.name, spec) is not spec:
            raise HowsureError(
                f"two metrics are called {spec.name}; use howsure.metric(f, name=...)"
            )
    return list(chosen.values())


def takes_json(metrics: Metrics) -> bool:
    return any(spec.takes == "json" for spec in choose(metrics))


def list_kind(specs: Sequence[MetricSpec]) -> PredictionKind | None:
    """The kind of list that any of these takes, such as tags."""
    return next((spec.takes for spec in specs if spec.takes in STRUCTURED), None)


def column_kind(specs: Sequence[MetricSpec]) -> PredictionKind | None:
    """That, or probabilities: what a file must hold beyond a text or a number for each item."""
    reads_chances = any(spec.takes == "probabilities" for spec in specs)
    return list_kind(specs) or ("probabilities" if reads_chances else None)


def may_take_label_sets(specs: Sequence[MetricSpec]) -> bool:
    others = (spec for spec in specs if not (spec.suits_label_sets or spec.is_usage))
    any_suits = any(spec.suits_label_sets for spec in specs)
    return any_suits and all(spec.takes == "labels" for spec in others)


def build(specs: Sequence[MetricSpec], context: MetricContext) -> list[Metric]:
    context = replace(context, shared={})
    return [spec.build(context) for spec in specs]


@cache
def built_in_flags() -> dict[str, tuple[Parameter, list[str]]]:
    """The released options for metrics, each with the metrics that it is for."""
    flags: dict[str, tuple[Parameter, list[str]]] = {}
    for name in METRICS.built_in:
        if not isinstance(maker := METRICS.load(name), Metric):
            for flag, parameter in flags_of(maker).items():
                owners = flags.setdefault(flag, (parameter, []))[1]
                owner = maker.__name__ if name.startswith(maker.__name__) else name
                if owner not in owners:
                    owners.append(owner)
    return flags


def checked_flags(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a public function's arguments for metrics that were given."""
    flags = {k: v for k, v in arguments.items() if v is not None and v is not False}
    parameters = {flag: built_in_flags()[flag][0] for flag in flags}
    return {flag: p.checked(flags[flag], p.option) for flag, p in parameters.items()}


def check_flags(flags: Mapping[str, Any], specs: Sequence[MetricSpec]) -> None:
    """Refuse an option that none of these metrics reads, as the user expects it to count."""
    read = {p.flag for spec in specs for p in spec.parameters.values()}
    for flag in flags:
        if flag not in read:
            parameter, owners = built_in_flags()[flag]
            raise HowsureError(
                f"{parameter.option} changes nothing here, as it is for {' and '.join(owners)}; "
                "leave it out"
            )
