"""The traces of a run, from its predictions and its outputs, whether in memory or on disk."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, Self

from howsure.core.checked import CheckedSample
from howsure.core.errors import HowsureError
from howsure.core.harness import NO_MATCH
from howsure.core.item_columns import ItemColumns, references_of
from howsure.core.limiter import Price
from howsure.core.messages import Message, readable, turns_of
from howsure.core.model import Output, every_step, logprobs_of
from howsure.core.prompt import options_of
from howsure.core.replies import answer_key, continuation, thinking_of
from howsure.core.task import Item
from howsure.core.traces import (
    BY_LENGTH,
    Reason,
    SampleTrace,
    ScoredOption,
    Trace,
    Traces,
    lone_reply,
    scored_options,
)
from howsure.core.values import as_text
from howsure.io.spool import spooled
from howsure.metrics.usage import COST, Usage, usage_of
from howsure.runs.predictions import Predictions
from howsure.runs.probabilities import LOGIT_CLASSES
from howsure.runs.run import Record

ItemOutputs = Sequence[Iterable[Output | None]]
"""For each item, its output in each sample."""


@dataclass(frozen=True)
class ByItem(Sequence[Iterable[Output | None]]):
    """`ItemOutputs`, from each sample's outputs."""

    samples: Sequence[Sequence[Output | None]]

    def __len__(self) -> int:
        return len(self.samples[0])

    def __getitem__(self, position: Any) -> Any:
        return [sample[position] for sample in self.samples]


@dataclass(frozen=True)
class _Kept(Sequence[Iterable[Output | None]]):
    """`ItemOutputs` of a run that `score` saved."""

    replies: Sequence[Sequence[str]]

    def __len__(self) -> int:
        return len(self.replies)

    def __getitem__(self, position: Any) -> Any:
        return [{"prediction": reply} for reply in self.replies[position]]


@dataclass(frozen=True, eq=False)
class RunTraces(Traces):
    scored: Predictions
    outputs: Mapping[str, ItemOutputs]
    """By repeat."""
    failures: Mapping[str, str] = field(default_factory=dict)
    sources: Mapping[str, Mapping[str, Mapping[str, Any]]] = field(default_factory=dict)
    """By repeat and id, what stands for the inputs of an item that has none."""
    metric: str = ""
    """That whose answers they show, where those are not the run's predictions."""

    def for_metric(self, name: str) -> Self:
        has_own_answers = self.scored.readings or name.startswith(BY_LENGTH)
        return replace(self, metric=name) if has_own_answers else self

    @cached_property
    def _ids(self) -> Sequence[str]:
        items = self.scored.items
        return items.ids.tolist() if isinstance(items, ItemColumns) else [i.id for i in items]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self._ids)}

    @cached_property
    def _skipped(self) -> dict[str, Item]:
        return {item.id: item for item in self.scored.skipped}

    @cached_property
    def _may_have_no_answer(self) -> bool:
        """Whether an item with no reference is one to abstain on."""
        scored = self.scored
        return scored.kind == "text" and not scored.checked and any(references_of(scored.items))

    def predictions(self, item: str) -> Sequence[Any]:
        if (position := self._positions.get(item)) is None:
            return []
        return [predictions[position] for predictions in self.scored.by_repeat.values()]

    def of(self, item: str) -> Sequence[Trace]:
        if (position := self._positions.get(item)) is not None:
            return [self._trace(repeat, position) for repeat in self.scored.by_repeat]
        return [self._unanswered(self._skipped[item])] if item in self._skipped else []

    def kept(self, repeat: str, position: int) -> dict[str, Any]:
        """What scores.jsonl keeps of an item in a run that has no journal."""
        kept: dict[str, Any] = {}
        prediction = self.scored.by_repeat[repeat][position]
        replies = [output["prediction"] for output in self.outputs[repeat][position] if output]
        are_texts = replies and all(isinstance(text, str) for text in replies)
        if are_texts and replies != [prediction] and self.scored.kind != "program":
            kept["replies"] = replies
        if (by_id := self.sources.get(repeat)) and (sources := by_id.get(self._ids[position])):
            kept["sources"] = {name: readable(value) for name, value in sources.items()}
        return kept

    def _unanswered(self, item: Item) -> Trace:
        references = item.references
        return Trace(
            inputs=self._inputs(item),
            references=references if references or self._may_have_no_answer else None,
            kind=self.scored.kind,
            failure=self.failures.get(item.id, ""),
        )

    def _inputs(self, item: Item) -> Mapping[str, Any]:
        names = self.scored.setup.get("inputs") or ()
        if len(names) != len(item.inputs):
            numbers = range(1, len(item.inputs) + 1)
            names = [f"input {number}" for number in numbers] if item.inputs[1:] else ["input"]
        return dict(zip(names, item.inputs, strict=False))

    def _trace(self, repeat: str, position: int) -> Trace:
        scored, item = self.scored, self.scored.items[position]
        trace = self._unanswered(item)
        trace.repeat, trace.prediction = repeat, self._answer(repeat, position)
        trace.inputs = trace.inputs or self.sources.get(repeat, {}).get(item.id) or {}
        try:
            outputs = [o for o in self.outputs[repeat][position] if o and "failure" not in o]
        except (HowsureError, KeyError, ValueError):
            outputs = []  # its journal is no longer the one that was read
        trace.unparsed = trace.prediction in (None, NO_MATCH) and not trace.failure
        trace.usage = self._usage(repeat, position, outputs)
        if scored.setup.get("models") and not (outputs or trace.failure):
            trace.lost = "the run's outputs.jsonl has changed or gone"
        samples = [self._sample(trace, item, output) for output in outputs]
        if scored.kind == "program":
            trace.samples, trace.prediction = list(_tested(trace.prediction or (), samples)), None
            return trace
        checked = scored.checked[repeat][position].samples if repeat in scored.checked else ()
        trace.samples = list(_checked(checked, samples, trace.prediction)) or samples
        if votes := scored.samples.get(repeat):
            for sample, answer in zip(trace.samples, votes[position], strict=False):
                sample.answer = answer
        if repeat in scored.probabilities and not any(sample.options for sample in trace.samples):
            options = self._class_probabilities(repeat, position)
            trace.samples = [SampleTrace(options=options)] if options else trace.samples
        if self.metric.startswith(BY_LENGTH):
            trace.choose_by_length(options_of(trace.inputs, self._words))
        return trace

    def _answer(self, repeat: str, position: int) -> Any:
        """A harness's metric has its filter last in its name."""
        scored = self.scored
        by_filter = scored.readings[repeat][position] if repeat in scored.readings else {}
        return by_filter.get(self.metric.rpartition(":")[2], scored.by_repeat[repeat][position])

    def _usage(self, repeat: str, position: int, outputs: Sequence[Output]) -> Usage:
        scored = self.scored
        usage = scored.usage[repeat][position] if repeat in scored.usage else usage_of(outputs)
        price = scored.setup.get("price")
        cost = Price(*price).of(usage) if price and outputs else None
        return usage if cost is None else {**usage, COST: cost}

    @cached_property
    def _words(self) -> dict[str, str]:
        classes = self.scored.context.classes
        return {name: name for name in classes.names} if classes else {}

    def _sample(self, trace: Trace, item: Item, output: Output) -> SampleTrace:
        steps = every_step(output)
        sample = SampleTrace(prompt=steps[0].get("prompt"), cut=any(s.get("cut") for s in steps))
        sample.options = self._options(trace, output)
        if not (sample.options or self.scored.kind == "loss"):
            sample.messages = self._messages(item, output)
        return sample

    def _messages(self, item: Item, output: Output) -> list[Message]:
        """A function may return more than its reply."""
        returned = output["prediction"]
        if not (self.scored.setup.get("converses") or "earlier" in output):
            return [*thinking_of(output), *lone_reply(returned)]
        messages = continuation(output, turns_of(item.inputs)[1], with_thinking=True)
        if answer_key(returned) and len(returned) > 1:
            messages.append({"role": "returned", "content": returned})
        return messages

    def _options(self, trace: Trace, output: Output) -> list[ScoredOption]:
        """What the model gave a log-probability or a logit to, if its names are known."""
        if logits := output.get("logits"):
            by_logit = self.scored.setup.get("parsing", {}).get(LOGIT_CLASSES, {})
            if len(names := by_logit.get(trace.repeat, ())) != len(logits):
                return []
            return [option._replace(logprob=None) for option in scored_options(names, logits)]
        if not (logprobs := logprobs_of(output)):
            return []
        if options := output.get("options"):  # acc_mutual_info has further scores after theirs
            return scored_options(options, logprobs[: len(options)])
        names = list(options_of(trace.inputs, self._words))
        names = names or list(map(as_text, trace.references or ()))[:1]
        return scored_options(names, logprobs) if len(names) == len(logprobs) else []

    def _class_probabilities(self, repeat: str, position: int) -> list[ScoredOption]:
        """None where they are missing, or are scores that only rank."""
        chances, classes = self.scored.probabilities[repeat][position], self.scored.context.classes
        if not (classes and chances.min() >= 0 and math.isclose(chances.sum(), 1, abs_tol=0.01)):
            return []
        return list(map(ScoredOption, classes.names, chances.tolist()))


def kept_traces(scored: Predictions, by_repeat: Mapping[str, Sequence[Record]]) -> RunTraces:
    """Of a run that `score` saved, from what `RunTraces.kept` gave it."""
    return RunTraces(
        scored,
        {name: _Kept(spooled(r.replies for r in records)) for name, records in by_repeat.items()},
        sources={
            name: {record.item.id: record.sources for record in records if record.sources}
            for name, records in by_repeat.items()
        },
    )


def _tested(programs: Sequence[Any], samples: Sequence[SampleTrace]) -> Iterator[SampleTrace]:
    """Samples of code, each with the outcome of its tests."""
    for program, sample in zip(programs, [*samples, *[None] * len(programs)], strict=False):
        sample = sample or SampleTrace(messages=lone_reply(program["completion"]))
        if outcome := program.get("outcome"):
            name = f"tests: {outcome}"
            sample.reasons = [Reason(name, program.get("detail") or "", outcome == "passed")]
        yield sample


def _checked(
    checked: Sequence[CheckedSample], samples: Sequence[SampleTrace], prediction: Any
) -> Iterator[SampleTrace]:
    """The samples with their checks. With no output at hand, the checks have the calls."""
    lined_up = samples if len(samples) == len(checked) else ()
    for number, (checks, sample) in enumerate(zip_longest(checked, lined_up)):
        sample = sample or SampleTrace(messages=lone_reply(None if number else prediction))
        if checks.tool_calls and not any(m.get("tool_calls") for m in sample.messages):
            calling = {"role": "assistant", "content": "", "tool_calls": checks.tool_calls}
            sample.messages = [calling, *sample.messages]
        sample.reasons = [Reason(r.name, r.reason, r.passed) for r in checks.results]
        yield sample
