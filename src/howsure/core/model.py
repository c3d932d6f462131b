"""The interface of a model: an identity, and batches of outputs for requests."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.task import Item, Task

Inputs = tuple[Any, ...]
Output = dict[str, Any]
"""A model's answer as JSON: the `prediction` and, as they apply, `prompt`, `logits`, `logprobs`,
`greedy`, `output_tokens`, and the outputs of `earlier` requests. docs/runs.md lists them all."""


@dataclass(frozen=True)
class Failure:
    """A request that got no answer. It is retried next time, and never graded."""

    reason: str


Batch = list[tuple[int, Output | Failure]]
Progress = Callable[[str, int, int], None]
"""Called with a label, how much is done, and the total."""


def with_earlier(outputs: Sequence[Output]) -> Output:
    """An item's output: that of its last request, with those of any others under `earlier`."""
    *earlier, last = outputs
    return {**last, "earlier": earlier} if earlier else last


def every_call(outputs: Iterable[Output | None]) -> list[Output]:
    """The output of each request behind some items' outputs."""
    return [call for output in outputs if output for call in (*output.get("earlier", ()), output)]


def too_large(*mends: str) -> HowsureError:
    """The error for an item that fills the memory even in a batch of one."""
    tries = ", ".join(["--dtype bfloat16", *mends, "a smaller --max-length"])
    return HowsureError(f"out of memory on a single item; try {tries}, or --device cpu")


class Model(ABC):
    """A system on one task, as `howsure.function` and `howsure.hf` make it.

    Nothing heavy is loaded before `answer`, so a finished run repeats at no cost.
    """

    name: str

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What run.json records of the model."""

    @abstractmethod
    def fingerprint(self) -> str | None:
        """A hash of all that could change an output. With None, no output is ever reused."""

    def check(self, task: Task, item: Item) -> None:  # noqa: B027
        """Raise HowsureError unless the model can do this task, of which this is an item."""

    def requests(self, task: Task, item: Item) -> Generator[Any, Output]:
        """Yield what the model is asked for an item, and receive each output."""
        yield item.inputs

    @abstractmethod
    def answer(self, task: Task, requests: Sequence[Any]) -> Generator[Batch]:
        """Yield batches of (position in `requests`, output) as they finish, in any order."""

    def class_names(self) -> tuple[str, ...] | None:
        """The model's own names for its `logits`."""
        return None

    def release(self) -> None:  # noqa: B027
        """Free what `answer` loaded."""

    @property
    def engine(self) -> object:
        """What `release` frees. Several models may share one."""
        return self

    def without_engine(self) -> "Model | None":
        """A copy to send to a worker, which puts its own engine in `model`; None if it is one."""
        if self.engine is self:
            return None
        bare = copy.copy(self)
        vars(bare)["model"] = None
        return bare

    def content(self, request: Any) -> Any:
        """A request as JSON: all that, with the fingerprint, decides the output."""
        return request

    def preview(self, requests: Sequence[Any]) -> dict[str, Any]:
        """What `--dry-run` can say of these requests."""
        return {}
