"""A Python function as a model."""

import inspect
import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import HowsureError, cause, count, quoted
from howsure.core.language import Decoding, LanguageModel, Request, until_stop
from howsure.core.model import Batch, Failure, Inputs, Model, Output
from howsure.core.task import Task, digest


@dataclass
class FunctionModel(Model):
    call: Callable[..., Any]
    name: str
    version: str | None = None
    batch_size: int | None = None

    def identity(self) -> dict[str, Any]:
        kind = self.call if hasattr(self.call, "__qualname__") else type(self.call)
        return {
            "spec": f"python:{getattr(kind, '__module__', '')}:{kind.__qualname__}",
            "version": self.version,
        }

    def fingerprint(self) -> str | None:
        return None if self.version is None else digest(self.identity())

    def check(self, task: Task, inputs: int) -> None:
        try:
            inspect.signature(self.call).bind(*[""] * inputs)
        except TypeError as error:
            raise HowsureError(
                f"{self.name} must take {count(inputs, 'argument')} for {task.name}, one for "
                f"each input of an item ({error})"
            ) from None
        except ValueError:  # some built-in functions have no signature
            pass

    def answer(self, task: Task, requests: Sequence[Inputs]) -> Generator[Batch]:
        return self.call_on(requests)

    def call_on(self, requests: Sequence[Inputs]) -> Generator[Batch]:
        size = self.batch_size or 1
        for start in range(0, len(requests), size):
            yield list(enumerate(self._ask(requests[start : start + size]), start))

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
        answer = answer.tolist() if hasattr(answer, "tolist") else answer  # NumPy, torch
        if isinstance(answer, float) and not math.isfinite(answer):
            return Failure(f"it returned {answer}")
        if answer is None or isinstance(answer, str | int | float):
            return {"prediction": answer}
        raise HowsureError(
            f"{self.name} returned {quoted(answer)}; return a label, a number or a text"
        )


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
    given = version if version is not None else getattr(call, "version", None)
    name = name or getattr(call, "__name__", type(call).__name__).strip("<>")
    return FunctionModel(call, name, None if given is None else str(given), batch_size)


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

    def generate(self, requests: Sequence[Request], decoding: Decoding) -> Generator[Batch]:
        prompts = [request.text() for request in requests]

        def reply(place: int, output: Output | Failure) -> Output | Failure:
            if isinstance(output, Failure) or output["prediction"] is None:
                return output
            return {
                "prediction": until_stop(str(output["prediction"]), decoding.stop)[0],
                "prompt": prompts[place],
            }

        for batch in self.function.call_on([(prompt,) for prompt in prompts]):
            yield [(place, reply(place, output)) for place, output in batch]

    def choose(self, requests: Sequence[Request]) -> Generator[Batch]:
        return self.generate(requests, Decoding(max_tokens=1))
