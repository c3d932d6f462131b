"""A Python function as a model."""

import copy
import inspect
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from howsure.core.errors import HowsureError, cause, count, quoted
from howsure.core.imports import import_object, is_importable, qualified_name
from howsure.core.language import Decoding, LanguageModel, Request, until_stop
from howsure.core.model import Batch, Failure, Inputs, Model, Output, timed
from howsure.core.task import Item, Task
from howsure.core.values import as_text, digest, is_structured, json_value

_OF_CLASSES = ", or every class's probability. For several labels an item, use --metric micro_f1"


@dataclass
class FunctionModel(Model):
    call: Callable[..., Any]
    name: str
    version: str | None = None
    batch_size: int | None = None
    spec: str = ""
    """What `--model` named, if a back end made this model."""
    reference: str | None = None
    """The `module:name` that leads to it, if one does."""
    reads_task = False

    def identity(self) -> dict[str, Any]:
        return {"spec": self.spec or f"python:{qualified_name(self.call)}", "version": self.version}

    def fingerprint(self) -> str | None:
        return None if self.version is None else digest(self.identity())

    def lending_scope(self) -> str | None:
        return "" if self.spec else self.reference

    def check(self, task: Task, item: Item) -> None:
        try:
            inspect.signature(self.call).bind(*item.inputs)
        except TypeError as error:
            raise HowsureError(
                f"{self.name} must take {count(len(item.inputs), 'argument')} for {task.name}, "
                f"one for each input of an item ({error})"
            ) from None
        except ValueError:  # some built-in functions have no signature
            pass

    def answer(self, task: Task, requests: Sequence[Inputs]) -> Generator[Batch]:
        kind = task.type.predicts
        for batch in self.call_on(requests):
            for _, output in batch if kind in ("class", "number", "program") else ():
                answer = output["prediction"] if isinstance(output, dict) else None
                if is_structured(answer) and not (kind == "class" and _are_numbers(answer)):
                    raise HowsureError(
                        f"{self.name} returned {quoted(answer)}; return a label, a number or a text"
                        + (_OF_CLASSES if kind == "class" else "")
                    )
            yield batch

    def call_on(self, requests: Sequence[Inputs]) -> Generator[Batch]:
        size = self.batch_size or 1
        for start in range(0, len(requests), size):
            began = time.perf_counter()
            outputs = self._ask(requests[start : start + size])
            yield timed(list(enumerate(outputs, start)), began, len(outputs))

    def _ask(self, batch: Sequence[Inputs]) -> list[Output | Failure]:
        try:
            if self.batch_size is None:
                answers = [self.call(*batch[0])]
            else:
                answers = list(self.call(*map(list, zip(*batch, strict=True))))
        except (Exception, SystemExit) as error:  # an exit with status 0 would pass a gate
            return [Failure(f"{type(error).__name__}: {cause(error)}")] * len(batch)
        if len(answers) != len(batch):
            raise HowsureError(f"{self.name} gave {len(answers)} answers to {len(batch)} items")
        return [self._output(answer) for answer in answers]

    def _output(self, answer: Any) -> Output | Failure:
        try:
            return {"prediction": json_value(answer)}
        except ValueError as error:
            return Failure(f"it returned {error}")
        except TypeError as error:
            raise HowsureError(
                f"{self.name} returned {error}; return a label, a number, a text, or lists and "
                "dicts of those"
            ) from None


def _are_numbers(answer: Any) -> bool:
    """Whether it may be the classes' probabilities: a list or an object, or a pipeline's scores."""
    values = list(answer.values()) if isinstance(answer, dict) else answer
    scores = [value.get("score") if isinstance(value, dict) else value for value in values]
    return len(scores) > 1 and all(type(score) in (int, float) for score in scores)


def function(
    call: Callable[..., Any],
    *,
    name: str | None = None,
    version: str | None = None,
    batch_size: int | None = None,
) -> Model:
    """A model from a function of an item's inputs, such as `f(premise, hypothesis)`.

    With `batch_size` it gets a list for each input and returns a list. Its outputs are reused,
    and a broken run resumed, only under a `version` (or the function's own `version` attribute):
    change that whenever its answers may change.
    """
    if not callable(call):
        raise HowsureError(f"howsure.function takes a function, not {quoted(call)}")
    if batch_size is not None and batch_size < 1:
        raise HowsureError(f"batch_size is {batch_size}; give 1 or more")
    version = getattr(call, "version", None) if version is None else version
    name = name or getattr(call, "__name__", type(call).__name__).strip("<>")
    version = None if version is None else str(version)
    reference = qualified_name(call) if is_importable(call) else None
    return FunctionModel(call, name, version, batch_size, reference=reference)


def imported(reference: str) -> Model | LanguageModel:
    """The `python:` back end: `module:name`, and perhaps `@version`."""
    path, _, version = reference.partition("@")
    model = import_object(path)
    if inspect.isclass(model) and issubclass(model, LanguageModel):
        raise HowsureError(f"python:{path} is a class; name an instance of it")
    if not isinstance(model, Model | LanguageModel):
        if not callable(model):
            raise HowsureError(f"python:{path} is a {type(model).__name__}; name a function")
        model = function(model, name=path.rpartition(":")[2])
    if isinstance(model, FunctionModel):
        return replace(model, version=version or model.version, reference=path)
    if version and isinstance(model, LanguageModel):
        model = copy.copy(model)
        object.__setattr__(model, "version", version)
    if isinstance(model, LanguageModel):
        object.__setattr__(model, "_reference", path)
    return cast(Model | LanguageModel, model)


@dataclass
class PromptedFunction(LanguageModel):
    """A function from a prompt's text to a reply."""

    function: FunctionModel

    def __post_init__(self) -> None:
        self.name = self.function.name

    def identity(self) -> dict[str, Any]:
        return self.function.identity()

    def fingerprint(self) -> str | None:
        return self.function.fingerprint()

    def lending_scope(self) -> str | None:
        return self.function.lending_scope()

    def generate(self, requests: Sequence[Request], decoding: Decoding) -> Generator[Batch]:
        prompts = [request.as_text() for request in requests]

        def reply(place: int, output: Output | Failure) -> Output | Failure:
            if isinstance(output, Failure) or output["prediction"] is None:
                return output
            value = output["prediction"]
            text = as_text(value) if is_structured(value) else str(value)
            text = until_stop(text, decoding.stop)[0]
            return {**output, "prediction": text, "prompt": prompts[place]}

        for batch in self.function.call_on([(prompt,) for prompt in prompts]):
            yield [(place, reply(place, output)) for place, output in batch]

    def choose(self, requests: Sequence[Request]) -> Generator[Batch]:
        return self.generate(requests, Decoding(max_tokens=1))
