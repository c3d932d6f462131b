"""Task types: what a model is asked for each item, and how its output becomes a prediction."""

import math
from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from howsure.core.errors import HowsureError
from howsure.core.metric import PredictionKind
from howsure.core.values import as_text, is_structured

if TYPE_CHECKING:
    from howsure.core.language import Request
    from howsure.core.model import Output
    from howsure.core.task import Item

Head = Literal["classifier", "regression", "span", "token", "multilabel"]
Calls = Generator["Request", "Output"]


class TaskType:
    """Builds an item's requests, and parses its outputs. Give an instance as a task's `ability`.

    As it stands, it sends the task's prompt once and takes any JSON value as the prediction. A
    subclass overrides `requests`, `parse` or both.
    """

    name: ClassVar[str] = "json"
    """The keys of stored outputs hash it."""
    predicts: ClassVar[PredictionKind] = "json"
    """What a prediction is, and so which metrics suit the task."""
    parser: ClassVar[str] = "text"
    """For a prompt that names none."""
    head: ClassVar[Head | None] = None
    """The head of an encoder that can do the task, if one can."""
    converses: ClassVar[bool] = False
    """Whether its items are an application's cases: conversations, tools and checks."""

    def requests(self, item: "Item", request: "Request") -> Calls:
        """Yield each request for a language model; `yield` gives back that request's output.

        `request` is what the task's prompt makes of the item, with any examples. Each call is
        stored by its content, and a run that resumes replays this function on the stored outputs.
        """
        yield request

    def parse(self, item: "Item", output: "Output", answer: Any) -> Any:
        """The prediction, or None if there is none.

        `output` is that of the item's last request, with any others under `earlier`. `answer` is
        what the prompt's parser read from it.
        """
        return answer

    def canonical(self, value: Any) -> Any:
        """A prediction or a reference as the built-in metrics compare it; None if it is none."""
        return value

    def baseline(self, references: Sequence[Any]) -> Any:
        """The best constant prediction: the commonest reference."""
        texts = list(map(as_text, references))
        counts = Counter(texts)
        return references[texts.index(min(counts, key=lambda text: (-counts[text], text)))]

    def example_answer(self, item: "Item") -> Any:
        """What follows an example's question in a prompt, unless the item shows its working."""
        return (item.references or ("",))[0]

    @property
    def has_own_parser(self) -> bool:
        return type(self).parse is not TaskType.parse

    @property
    def has_own_requests(self) -> bool:
        """Whether only a language model can do it, as it is not given the inputs as they are."""
        usual = TaskType.requests, CodeCompletion.requests
        return type(self).requests not in usual and not self.converses


class Answer(TaskType):
    """A free text."""

    name = "answer"
    predicts: ClassVar[PredictionKind] = "text"
    head: ClassVar[Head | None] = "span"

    def canonical(self, value: Any) -> Any:
        return value if is_structured(value) else as_text(value)


class Extract(Answer):
    """A span of the item's last input."""

    name = "extract"


class Classify(Answer):
    """One of the task's classes."""

    name = "classify"
    predicts = "class"
    parser = "choice"
    head = "classifier"


class MultipleChoice(Classify):
    """One of the item's own options, which are its last inputs: A, B, C and so on."""


class MathAnswer(Answer):
    """An expression, which is right if it equals the reference in value."""

    parser = "math"


class Regress(TaskType):
    """A number."""

    name = "regress"
    predicts = "number"
    parser = "number"
    head = "regression"

    def canonical(self, value: Any) -> float | None:
        try:
            number = float(value)
        except (TypeError, ValueError):
            return None
        return number if math.isfinite(number) else None

    def baseline(self, references: Sequence[Any]) -> float:
        return fmean(references)


class TextLoss(TaskType):
    """A document's loss in nats, with its number of tokens. There is no prompt."""

    name = "likelihood"
    predicts = "loss"

    def parse(self, item: "Item", output: "Output", answer: Any) -> list[float]:
        return [answer, *(output[key] for key in ("tokens", "kl", "agreed") if key in output)]

    def baseline(self, references: Sequence[Any]) -> Any:
        raise HowsureError("perplexity needs a causal hf: model, and baseline:majority is none")


class CodeCompletion(TaskType):
    """Samples of code, which are run against the item's unit tests."""

    name = "program"
    predicts = "program"

    def requests(self, item: "Item", request: "Request") -> Calls:
        # Many tokenizers join a line end to the indentation after it, so that one on its own tells
        # the model that the function is over.
        yield replace(request, question=request.question.rstrip("\n"))

    def baseline(self, references: Sequence[Any]) -> Any:
        raise HowsureError("code has no commonest answer; leave out baseline:majority")

    def example_answer(self, item: "Item") -> Any:
        raise HowsureError(
            "the examples have no solutions to show; add a canonical_solution column"
        )


PLAIN_TYPES = Classify(), Regress(), Extract(), Answer(), TextLoss(), CodeCompletion(), TaskType()
