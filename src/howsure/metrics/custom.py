"""`howsure.metric`: a metric made from a user's function."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, get_args, overload

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, check_range, count, quoted, unknown, users_code
from howsure.core.metric import Caution, Metric, PredictionKind, References
from howsure.core.model import Output
from howsure.core.settings import Parameter, changed, declared, is_group, written
from howsure.core.task import Item
from howsure.metrics import checks, usage
from howsure.metrics.direction import direction_of
from howsure.metrics.mean import Mean
from howsure.metrics.precomputed import parse_bounds
from howsure.metrics.resampled import Resampled, record_key

Function = Callable[..., Any]
_SUPPLIED = {"item", "items", "output", "outputs"}
_LIST_NAMES = {"predictions", "preds", "hypotheses", "hyps", "candidates"}
_NO_ITEM = Item("", ())


@dataclass(frozen=True, slots=True)
class _Arguments:
    """All that a function may ask for of one item."""

    prediction: Any
    reference: Any
    item: Item
    output: Output | None


@dataclass(frozen=True)
class MetricFunction:
    """A user's function, and which arguments it asks for."""

    call: Function
    takes_reference: bool
    takes_item: bool
    takes_output: bool
    positional: tuple[inspect.Parameter, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The settings that it declares."""
        return {name: p for name, p in declared(self.call).items() if name not in _SUPPLIED}

    @classmethod
    def of(cls, call: Function, *, of_lists: bool) -> "MetricFunction":
        try:
            signature = inspect.signature(call)
        except ValueError:  # some built-in functions have none
            return cls(call, True, False, False)
        parameters = signature.parameters.values()
        # One with a default of its own is the function's setting, whatever it is called.
        unset = [p for p in parameters if p.default is p.empty or p.default is None]
        keywords = {p.name for p in unset if p.kind is p.KEYWORD_ONLY}
        keywords -= call.keywords.keys() if isinstance(call, partial) else set()
        positional = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
        item, output = ("items", "outputs") if of_lists else ("item", "output")
        for name in keywords & _SUPPLIED - {item, output}:
            if signature.parameters[name].default is inspect.Parameter.empty:
                raise HowsureError(f"the metric cannot be given {name}; it takes {item}, {output}")
        lone = len(positional) == 1 and positional[0].kind is not positional[0].VAR_POSITIONAL
        return cls(call, not lone, item in keywords, output in keywords, tuple(positional))

    def on_one(self, prediction: Any, record: _Arguments) -> Any:
        keywords = dict(self.settings)
        if self.takes_item:
            keywords["item"] = record.item
        if self.takes_output:
            keywords["output"] = record.output
        if self.takes_reference:
            return self.call(prediction, record.reference, **keywords)
        return self.call(prediction, **keywords)

    def on_lists(self, records: Sequence[_Arguments]) -> Any:
        lists = [[record.prediction for record in records]]
        if self.takes_reference:
            lists.append([record.reference for record in records])
        keywords = dict(self.settings)
        if self.takes_item:
            keywords["items"] = [record.item for record in records]
        if self.takes_output:
            keywords["outputs"] = [record.output for record in records]
        return self.call(*lists, **keywords)


@dataclass(frozen=True, kw_only=True)
class FunctionMetric(Metric):
    """What the metrics of a user's function share."""

    function: MetricFunction = field(compare=False, repr=False)

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        size = len(predictions)
        return self.measure_items(predictions, references, [_NO_ITEM] * size, [None] * size)

    def cautions(
        self, predictions: Sequence[Any], references: Sequence[References]
    ) -> Iterator[Caution]:
        for parameter in self.function.positional[2:]:
            if parameter.name in _SUPPLIED and parameter.default is None:
                gist = (
                    f"In scoring {{}}, the argument {parameter.name} of {self.name} stays None. To "
                    "be given it, put a * before it."
                )
                yield Caution("doubtful-score", gist)

    def with_settings(self, values: Mapping[str, Any]) -> Self:
        function = replace(self.function, settings=values)
        return replace(self, function=function, signature=signature_of(function.parameters, values))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """The function itself, so that its author can still call and test it."""
        return self.function.call(*arguments, **keywords)


@dataclass(frozen=True, kw_only=True)
class FunctionMean(FunctionMetric, Mean):
    """The mean of a function of each item, which takes its best reference."""

    kind = "mean"
    batch_size: int | None = None

    def measure_items(
        self,
        predictions: Sequence[Any],
        references: Sequence[References],
        items: Sequence[Item],
        outputs: Sequence[Output | None],
    ) -> Floats:
        records, owners = [], []
        for position, prediction in enumerate(predictions):
            if prediction is None:
                continue
            golds = references[position] if self.function.takes_reference else ()
            for gold in golds or ("",):
                records.append(_Arguments(prediction, gold, items[position], outputs[position]))
                owners.append(position)
        scores: list[list[float]] = [[] for _ in predictions]
        size = self.batch_size or 1
        for start in range(0, len(records), size):
            for position, score in enumerate(self._scores(records[start : start + size]), start):
                scores[owners[position]].append(score)
        return np.array(list(map(self.best_of, scores)), dtype=float).reshape(-1, 1)

    def cautions(
        self, predictions: Sequence[Any], references: Sequence[References]
    ) -> Iterator[Caution]:
        yield from super().cautions(predictions, references)
        first = next((parameter.name for parameter in self.function.positional), "")
        expects_lists = first in _LIST_NAMES and self.batch_size is None
        if expects_lists and any(isinstance(prediction, str) for prediction in predictions):
            gist = (
                f"{self.name} takes {first}, but gets one text of {{}} at a time, and so may score "
                "its characters. For the whole lists, use howsure.metric(f, corpus=True)."
            )
            yield Caution("doubtful-score", gist)

    def _scores(self, batch: Sequence[_Arguments]) -> list[float]:
        if self.batch_size is None:
            return [self.checked(self.function.on_one, batch[0].prediction, batch[0])]
        with users_code(f"metric {self.name}, on the batch from {quoted(batch[0].prediction)},"):
            returned = self.function.on_lists(batch)
            if isinstance(returned, Mapping | Set):
                raise TypeError("it must return a list of scores, in order")
            scores = list(returned)
        if len(scores) != len(batch):
            raise HowsureError(
                f"metric {self.name} gave {count(len(scores), 'score')} for a batch of "
                f"{len(batch):,}; return one for each prediction"
            )
        pairs = zip(scores, batch, strict=True)
        return [
            self.checked(lambda _, value: value, record.prediction, score)
            for score, record in pairs
        ]


@dataclass(frozen=True, kw_only=True)
class FunctionCorpus(FunctionMetric, Resampled):
    """A function of the whole lists of predictions and references."""

    kind = "resampled"

    def measure_items(
        self,
        predictions: Sequence[Any],
        references: Sequence[References],
        items: Sequence[Item],
        outputs: Sequence[Output | None],
    ) -> Floats:
        function, keys = self.function, []
        for prediction, golds, item, output in zip(
            predictions, references, items, outputs, strict=True
        ):
            if function.takes_reference and len(golds) > 1:
                raise HowsureError(
                    f"item {item.id} has {len(golds)} references, and {self.name} takes one for "
                    f"each; write it as {self.name}(predictions, *, items), and read "
                    "item.references"
                )
            record = _Arguments(prediction, golds[0] if golds else "", item, output)
            keys.append(self._key(record))
            self.records[keys[-1]] = record
        lacking = " (a missing or unreadable prediction is None)" if None in predictions else ""
        with users_code(f"metric {self.name}{lacking}"):
            value = float(function.on_lists([self.records[key] for key in keys]))
        if not self.allows(value):
            raise self.out_of_range(value, "the whole set")
        if any(self._key(self.records[key]) != key for key in keys):
            raise HowsureError(
                f"metric {self.name} changes the values that it is given, which its resamples "
                "share; work on a copy"
            )
        return np.array(keys, dtype=float).reshape(-1, 1)

    def _key(self, record: _Arguments) -> int:
        """Of all that the function sees of an item."""
        item = record.item
        seen = [item.id, record.prediction, record.reference]
        if self.function.takes_item:
            seen += [item.inputs, item.references, dict(item.labels), dict(item.fields)]
        return record_key([*seen, record.output] if self.function.takes_output else seen)

    @property
    def code(self) -> object:
        return getattr(self.function.call, "__code__", type(self.function.call))

    def value_of(self, records: Sequence[Any]) -> float:
        with users_code(f"metric {self.name}, on a resample of the items,"):
            try:
                return float(self.function.on_lists(records))
            except (ArithmeticError, ValueError):  # as when the resample lacks a class
                return np.nan


def signature_of(parameters: Mapping[str, Parameter], values: Mapping[str, Any]) -> str:
    """So that runs with other settings are not compared. An empty one would match any."""
    return (written(changed(values, parameters)) or "defaults") if parameters else ""


def makes_metric(function: Function) -> bool:
    """Whether it is a function of settings alone, and so cannot be one of a prediction."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return False
    return all(
        p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) or p.name == "context" or is_group(p)
        for p in parameters
    )


def reads_item(metric: object) -> bool:
    return isinstance(metric, FunctionMetric) and metric.function.takes_item


def reads_references(metric: object) -> bool:
    """Of a metric, or of the function that makes one."""
    if isinstance(metric, usage.UsageMetric) or any(metric is maker for maker in usage.MAKERS):
        return False
    if isinstance(metric, checks.Checks) or metric is checks.checks:
        return False
    return not isinstance(metric, FunctionMetric) or metric.function.takes_reference


@overload
def metric(
    function: Function,
    *,
    name: str | None = ...,
    bounds: Sequence[float] | None = ...,
    higher_is_better: bool | None = ...,
    corpus: bool = ...,
    batch_size: int | None = ...,
    takes: PredictionKind | None = ...,
) -> FunctionMetric: ...
@overload
def metric(
    *,
    name: str | None = ...,
    bounds: Sequence[float] | None = ...,
    higher_is_better: bool | None = ...,
    corpus: bool = ...,
    batch_size: int | None = ...,
    takes: PredictionKind | None = ...,
) -> Callable[[Function], FunctionMetric]: ...
def metric(
    function: Function | None = None,
    *,
    name: str | None = None,
    bounds: Sequence[float] | None = None,
    higher_is_better: bool | None = None,
    corpus: bool = False,
    batch_size: int | None = None,
    takes: PredictionKind | None = None,
) -> FunctionMetric | Callable[[Function], FunctionMetric]:
    """Make a metric of `function(prediction, reference)`. It also works as a decorator.

    The metric is the mean over items, each taking its best reference. A function that needs no
    reference leaves that argument out. After a `*` it may ask for the `item`, and for the model's
    whole `output`; any other argument there is a setting, as in `--metric 'NAME(limit=3)'`.

    With `batch_size` it gets lists (and `items`, `outputs`), and returns a score for each. With
    `corpus=True` it gets the whole lists, in which a missing prediction is None, and returns one
    number; the items are then resampled. With `takes="json"`, a list or an object in a table is
    one value, and not several references or a text.

    `bounds` are the lowest and highest score; with them, intervals hold however skewed the scores
    are. Without them, items' scores that all lie between 0 and 1 are taken to have that range.
    Unless `higher_is_better` is given, the words of the name say which way is better: less, for
    such as `wer` or `length_error`.
    """
    if higher_is_better not in (None, True, False):
        raise HowsureError(f"higher_is_better is True or False, not {quoted(higher_is_better)}")
    if takes not in (None, *get_args(PredictionKind)):
        raise unknown("takes", str(takes), get_args(PredictionKind))
    if corpus and batch_size is not None:
        raise HowsureError("a corpus metric gets all the items at once; leave out batch_size")
    check_range("batch_size", batch_size, 1, 10**9)

    def make(function: Function) -> FunctionMetric:
        if not callable(function):
            raise HowsureError(f"howsure.metric takes a function, not {quoted(function)}")
        metric_name = name or getattr(function, "__name__", "metric").strip("<>")
        higher, assumed = direction_of(metric_name)
        fields: dict[str, Any] = {
            "name": metric_name,
            "function": MetricFunction.of(function, of_lists=corpus or batch_size is not None),
            "takes": takes,
            "bounds": parse_bounds(bounds),
            "higher_is_better": higher if higher_is_better is None else bool(higher_is_better),
            "direction_assumed": assumed and higher_is_better is None,
        }
        return FunctionCorpus(**fields) if corpus else FunctionMean(**fields, batch_size=batch_size)

    return make if function is None else make(function)
