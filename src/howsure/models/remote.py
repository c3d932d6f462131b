"""A model that answers on a cluster's workers, while one process keeps its outputs."""

import copy
import threading
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

from howsure.core.model import Batch, Inputs, Model
from howsure.core.task import Dataset, Task
from howsure.system.workers import Parcel, Workers

_LARGEST_SHARD, _SHARDS_A_WORKER = 64, 4
_ONE_AT_A_TIME = threading.Lock()

Shard = tuple[Model | None, Task, int, Sequence[Inputs]]
"""The model without its engine, unless it is its own; the task; and requests from some place on."""


@dataclass
class Engines:
    """What is loaded on the workers. Prompts, samples and seeds of one model share an engine."""

    workers: Workers
    _sent: dict[int, tuple[Parcel, ExitStack]] = field(default_factory=dict)

    def parcel(self, engine: object) -> Parcel:
        if id(engine) not in self._sent:
            stack = ExitStack()
            self._sent[id(engine)] = stack.enter_context(self.workers.sharing(engine)), stack
        return self._sent[id(engine)][0]

    def release(self, engine: object) -> None:
        if id(engine) in self._sent:
            self._sent.pop(id(engine))[1].close()


class RemoteModel(Model):
    """It is the same model to a run folder, so a run may start on a cluster and end off it."""

    def __init__(self, model: Model, engines: Engines) -> None:
        self.model, self.engines, self.name = model, engines, model.name

    def identity(self) -> dict[str, Any]:
        return self.model.identity()

    def fingerprint(self) -> str | None:
        return self.model.fingerprint()

    def check(self, task: Task, inputs: int) -> None:
        self.model.check(task, inputs)

    def asked(self, inputs: Inputs) -> Any:
        return self.model.asked(inputs)

    @property
    def engine(self) -> object:
        return self.model.engine

    def release(self) -> None:
        self.engines.release(self.engine)

    def answer(self, task: Task, requests: Sequence[Inputs]) -> Generator[Batch]:
        workers, bare = self.engines.workers, self.model.without_engine()
        task = replace(task, load=_no_items, metrics=(), prompts={})
        size = min(_LARGEST_SHARD, -(-len(requests) // (_SHARDS_A_WORKER * workers.size)))
        shards = (
            (bare, task, start, requests[start : start + size])
            for start in range(0, len(requests), size)
        )
        for _, batch in workers.map(_answer, self.engines.parcel(self.engine), shards):
            yield batch


def _no_items(_: object) -> Dataset:
    return Dataset([])


def _answer(engine: Any, shard: Shard) -> Batch:
    bare, task, start, requests = shard
    model: Any = copy.copy(bare) or engine
    if bare:
        model.model = engine
    with _ONE_AT_A_TIME:  # a worker may have several threads, and a model serves one
        return [(start + at, own) for batch in model.answer(task, requests) for at, own in batch]
