"""The interface of a model: an identity, and batches of outputs for requests."""

import copy
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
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
    """A request that got no answer. It is asked again next time, unless `--failed` settles it."""

    reason: str
    permanent: bool = False
    """Whether asking again would fail again, as when a content filter refuses the prompt."""


class ToolStep(ABC):
    """The running of a reply's tool calls. It is stored as a request is, and asks no model."""

    @abstractmethod
    def content(self) -> Any:
        """As JSON, all that decides its output."""

    @abstractmethod
    def run(self) -> Output:
        """With a text for each call under `tool_results`."""


TOOL_RESULTS = "tool_results"
Batch = list[tuple[int, Output | Failure]]
Progress = Callable[[str, int, int], None]
"""Called with a label, how much is done, and the total."""


def with_earlier(outputs: Sequence[Output]) -> Output:
    """An item's output: that of its last request, with those of any others under `earlier`."""
    *earlier, last = outputs
    return {**last, "earlier": earlier} if earlier else last


def every_step(output: Output) -> tuple[Output, ...]:
    """The outputs of an item's requests, with the results of any tools between them."""
    return (*output.get("earlier", ()), output)


def every_call(outputs: Iterable[Output | None]) -> Iterator[Output]:
    """The output of each request to the model behind some items' outputs."""
    steps = (step for output in outputs if output for step in every_step(output))
    return (step for step in steps if TOOL_RESULTS not in step)


def logprobs_of(output: Output) -> list[float]:
    """Of an item's continuations, in the order of its options, however many requests they took."""
    return [logprob for call in every_call([output]) for logprob in call.get("logprobs", ())]


def scored_in_windows(output: Output) -> bool:
    """Whether it is a document's loss."""
    return output.keys() >= {"tokens", "window", "stride"}


def timed(batch: Batch, start: float, size: int = 1) -> Batch:
    """With each output's `latency` since `start`, and the `size` of a `batch` that shared it."""
    timing = {"latency": round(time.perf_counter() - start, 6)}
    timing |= {"batch": size} if size > 1 else {}
    return [(place, out if isinstance(out, Failure) else {**out, **timing}) for place, out in batch]


def gathered(
    batches: Generator[Batch], sizes: Sequence[int], join: Callable[[int, list[Output]], Output]
) -> Generator[Batch]:
    """Outputs for wholes, each once all its parts have theirs. It fails if any of them does.

    `batches` answer the parts, of which the first `sizes[0]` make the first whole, and so on.
    """
    owners = [whole for whole, size in enumerate(sizes) for _ in range(size)]
    parts: dict[int, dict[int, Any]] = {}
    with closing(batches):
        for batch in batches:
            done: Batch = []
            for place, output in batch:
                whole = owners[place]
                parts.setdefault(whole, {})[place] = output
                if len(parts[whole]) == sizes[whole]:
                    outputs = [part for _, part in sorted(parts.pop(whole).items())]
                    failure = next((o for o in outputs if isinstance(o, Failure)), None)
                    done.append((whole, failure or join(whole, outputs)))
            yield done


def joined_scores(outputs: Sequence[Output], continuations: Sequence[str]) -> Output:
    """One output for continuations that were scored some at a time."""
    logprobs = [logprob for output in outputs for logprob in output["logprobs"]]
    joined = {key: value for output in outputs for key, value in output.items()}
    return joined | {
        "prediction": continuations[logprobs.index(max(logprobs))],
        "logprobs": logprobs,
        "greedy": [greedy for output in outputs for greedy in output["greedy"]],
    }


def is_served(identity: Mapping[str, Any]) -> bool:
    """Whether a model's identity, or what run.json keeps of it, is that of one behind a server."""
    return str(identity.get("spec")).startswith("openai:")


def too_large(*mends: str) -> HowsureError:
    """The error for an item that fills the memory even in a batch of one."""
    tries = ", ".join(["--dtype bfloat16", *mends, "a smaller --max-length"])
    return HowsureError(f"out of memory on a single item; try {tries}, or --device cpu")


class Model(ABC):
    """A system on one task, as `howsure.function` and `howsure.hf` make it.

    Nothing heavy is loaded before `answer`, so a finished run repeats at no cost.
    """

    name: str
    reads_task = True
    """Whether the type of task, and not only the request, decides an output."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What run.json records of the model."""

    @abstractmethod
    def fingerprint(self) -> str | None:
        """A hash of all that could change an output. With None, no output is ever reused."""

    def lending_scope(self) -> str | None:
        """What tells it from other models of its fingerprint; empty if there can be none.

        None where nothing but its label does, as for two closures with one name and version.
        """
        return None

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
