"""Traces: what a system was asked and what it said on an item, in one form for every source."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from howsure.core.errors import HowsureError, cause
from howsure.core.messages import Message, as_reply, readable
from howsure.core.metric import PredictionKind
from howsure.core.values import as_text

BY_LENGTH = ("accuracy_norm", "acc_norm")
"""The metric that chooses an option of its own, by our name and the harness's."""


class Reason(NamedTuple):
    """Why an answer got its score: a check's outcome, a test's error or a judge's reply."""

    name: str
    text: str = ""
    passed: bool | None = None


class ScoredOption(NamedTuple):
    name: str
    probability: float
    """Among the options."""
    logprob: float | None = None


@dataclass(kw_only=True, slots=True)
class SampleTrace:
    prompt: Any = None
    """As it was sent: a text, or messages."""
    messages: Sequence[Message] = ()
    """All that followed the prompt, whole."""
    options: Sequence[ScoredOption] = ()
    answer: Any = None
    """What was read from it, where several samples voted."""
    reasons: Sequence[Reason] = ()
    cut: bool = False


@dataclass(kw_only=True, slots=True)
class Trace:
    """One item in one repeat of one system."""

    inputs: Mapping[str, Any]
    references: Sequence[Any] | None = None
    """None if it has none. Empty if the right answer is that there is no answer."""
    repeat: str = ""
    kind: PredictionKind = "text"
    prediction: Any = None
    """What was read from its output, if anything was."""
    unparsed: bool = False
    by_length: bool = False
    """Whether that is the option with the highest log-probability for each of its characters."""
    samples: Sequence[SampleTrace] = ()
    failure: str = ""
    """Why its request failed."""
    usage: Mapping[str, float] = field(default_factory=dict)
    lost: str = ""
    """Why its texts cannot be shown, if they cannot."""

    @property
    def prompt(self) -> Any:
        """That of its first sample, if it is known."""
        return self.samples[0].prompt if self.samples else None

    @property
    def sentence(self) -> Any:
        """Its first input, which for tagging is the words."""
        return next(iter(self.inputs.values()), None)

    @property
    def output(self) -> str:
        """That of each sample, as plain text."""
        return "\n\n".join(as_reply(sample.messages) for sample in self.samples if sample.messages)

    @property
    def reasons(self) -> list[Reason]:
        return [reason for sample in self.samples for reason in sample.reasons]

    def choose_by_length(self, texts: Mapping[str, str]) -> None:
        """As `accuracy_norm` does. An option that `texts` lacks is its own text."""

        def rate(option: ScoredOption) -> float:
            size = len(texts.get(option.name, option.name.strip()))
            return option.logprob / size if size and option.logprob is not None else -math.inf

        if len(self.samples) == 1 and len(options := self.samples[0].options) > 1:
            self.prediction, self.by_length = max(options, key=rate).name, True

    def texts(self) -> Iterator[str]:
        """What a search looks in. A prompt's examples would match for every item alike."""
        yield from map(readable, self.inputs.values() or [self.prompt])
        yield from map(as_text, self.references or ())
        yield from (as_text(self.prediction), self.output, self.failure)
        yield from (reason.text for reason in self.reasons)


class Traces(ABC):
    """One system's traces on one task. They are read only when they are asked for."""

    @abstractmethod
    def of(self, item: str) -> Sequence[Trace]:
        """One for each repeat. An item with no id goes by its position, from 1."""

    def predictions(self, item: str) -> Sequence[Any]:
        return [trace.prediction for trace in self.of(item)]


class FileTraces(Traces):
    """Those in a file that may have changed, or be in a layout that is not known.

    Its scores stand without its texts, so no fault in those may stop a report.
    """

    @abstractmethod
    def read(self, item: str) -> Sequence[Trace]: ...

    def of(self, item: str) -> Sequence[Trace]:
        try:
            return self.read(item)
        except HowsureError as error:
            return [Trace(inputs={}, lost=cause(error))]
        except (AttributeError, LookupError, TypeError, ValueError):
            return [Trace(inputs={}, lost="its file is not in the layout that its tool writes")]


@dataclass(frozen=True, eq=False)
class RepeatedTraces(Traces):
    """Those of several sources that are one system's seeds."""

    by_repeat: Sequence[tuple[Traces | None, str]]
    """For each seed, its source and what that calls the repeat."""

    def of(self, item: str) -> Sequence[Trace]:
        return [
            replace(trace, repeat=str(number))
            for number, (traces, repeat) in enumerate(self.by_repeat, 1)
            for trace in (traces.of(item) if traces else ())
            if trace.repeat == repeat or (trace.lost and not trace.inputs)
        ]


def lone_reply(content: Any) -> list[Message]:
    """The messages of an output that is one reply."""
    return [] if content is None else [{"role": "assistant", "content": as_text(content)}]


def scored_options(names: Sequence[str], logprobs: Sequence[float | None]) -> list[ScoredOption]:
    """A server gives no log-probability to an option that is too unlikely."""
    top = max((logprob for logprob in logprobs if logprob is not None), default=0.0)
    weights = [0.0 if logprob is None else math.exp(logprob - top) for logprob in logprobs]
    total = sum(weights) or 1.0
    return [
        ScoredOption(name, weight / total, logprob)
        for name, weight, logprob in zip(names, weights, logprobs, strict=True)
    ]
