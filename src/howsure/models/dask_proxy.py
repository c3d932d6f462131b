"""Proxy for a model that runs on a Dask cluster's workers, while one process keeps its outputs."""

import copy
import math
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.limiter import current_limiter
from howsure.core.model import Batch, Model, Output
from howsure.core.task import TASK_TYPES, Dataset, Item, Task
from howsure.parallel.workers import SharedHandle, Workers

_LARGEST_SHARD, _SHARDS_A_WORKER = 64, 4
_ONE_AT_A_TIME = threading.Lock()

Shard = tuple[Model | None, Task, int, Sequence[Any]]
"""The model without its engine, unless it is its own; the task; and requests from some place on."""


@dataclass
class Engines:
    """The engines loaded on the workers. A model's prompts, samples and seeds share one."""

    workers: Workers
    _sent: dict[int, tuple[SharedHandle, ExitStack]] = field(default_factory=dict)

    def handle(self, engine: object) -> SharedHandle:
        if id(engine) not in self._sent:
            stack = ExitStack()
            self._sent[id(engine)] = stack.enter_context(self.workers.sharing(engine)), stack
        return self._sent[id(engine)][0]

    def release(self, engine: object) -> None:
        if id(engine) in self._sent:
            self._sent.pop(id(engine))[1].close()


class RemoteModel(Model):
    """Proxy with its model's identity, so that a run may start on a cluster and end off it."""

    def __init__(self, model: Model, engines: Engines) -> None:
        self.model, self.engines, self.name = model, engines, model.name
        self.reads_task = model.reads_task

    def identity(self) -> dict[str, Any]:
        return self.model.identity()

    def fingerprint(self) -> str | None:
        return self.model.fingerprint()

    def lending_scope(self) -> str | None:
        return self.model.lending_scope()

    def requests(self, task: Task, item: Item) -> Generator[Any, Output]:
        return self.model.requests(task, item)

    def content(self, request: Any) -> Any:
        return self.model.content(request)

    @property
    def engine(self) -> object:
        return self.model.engine

    def release(self) -> None:
        self.engines.release(self.engine)

    def answer(self, task: Task, requests: Sequence[Any]) -> Generator[Batch]:
        workers, bare = self.engines.workers, self.model.without_engine()
        # The requests are built here, so a worker needs none of the task's own code.
        ability = task.type.name if task.type.name in TASK_TYPES else "json"
        task = replace(task, load=_no_items, ability=ability, metrics=(), prompts={})
        size = min(_LARGEST_SHARD, math.ceil(len(requests) / (_SHARDS_A_WORKER * workers.size)))
        limiter, errors = current_limiter(), list[HowsureError]()
        size = 1 if limiter.is_capped else size  # a worker knows nothing of the cap

        def shards() -> Iterator[Shard | None]:
            for start in range(0, len(requests), size):
                while errors or not limiter.allows_request():
                    yield None
                limiter.in_flight += 1
                yield bare, task, start, requests[start : start + size]

        for _, (batch, error) in workers.map(_answer, self.engines.handle(self.engine), shards()):
            limiter.in_flight -= 1
            errors += [error] if error else []
            yield batch
        if errors:
            raise errors[0]


def _no_items(_: object) -> Dataset:
    return Dataset([])


def _answer(engine: Any, shard: Shard | None) -> tuple[Batch, HowsureError | None]:
    """What was answered before an error is paid for, and so is returned with it."""
    assert shard is not None
    bare, task, start, requests = shard
    model: Any = copy.copy(bare) if bare else engine
    if bare:
        model.model = engine
    answers: Batch = []
    with _ONE_AT_A_TIME:  # a worker may have several threads, and a model serves one
        try:
            for batch in model.answer(task, requests):
                answers += [(start + place, output) for place, output in batch]
        except HowsureError as error:
            return answers, error
    return answers, None
