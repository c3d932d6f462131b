"""The inference loop: it sends a model the requests whose outputs are stored nowhere."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self

from howsure.core.errors import HowsureError, ServerDownError, StoppedError
from howsure.core.limiter import Limiter, Price
from howsure.core.model import TOOL_RESULTS, Failure, Model, Output, Progress, ToolStep, is_served
from howsure.core.task import TASK_TYPES, Item, Task
from howsure.core.values import digest
from howsure.evaluation.failures import check_failed, is_only_thinking
from howsure.evaluation.requests import (
    Answers,
    ItemRequests,
    content_of,
    key_of,
    rounds,
    type_in_keys,
)
from howsure.io.spool import SpooledDict
from howsure.runs.catalogue import Catalogue
from howsure.runs.folder import RunFolder
from howsure.runs.output_store import Author, OutputStore
from howsure.runs.refresh import Work

_HOPELESS, _HOPELESS_IF_FORESEEN = 20, 100
"""A model that has failed this often, and answered nothing, is not asked further."""

Waiting = Mapping[str, ItemRequests]


@dataclass(frozen=True, kw_only=True)
class InferenceOptions:
    """What holds for every model that one command asks."""

    catalogue: Catalogue | None
    limiter: Limiter
    failed: str
    fresh: bool
    progress: Progress | None

    @classmethod
    def parse(
        cls,
        *,
        out: str | Path | None,
        failed: str,
        max_cost: float | None,
        fresh: bool,
        dry_run: bool,
        progress: Progress | None,
    ) -> Self:
        check_failed(failed)
        return cls(
            catalogue=None if out is None else Catalogue(out, read_only=dry_run),
            limiter=Limiter(max_cost),
            failed=failed,
            fresh=fresh,
            progress=progress,
        )

    def store_for(
        self,
        folder: RunFolder | None,
        models: Iterable[Model],
        asked: Sequence[Any],
        how: Any = None,
    ) -> OutputStore | None:
        """What is `asked`, item by item, and `how` tell this command's requests from another's."""
        if not (folder and self.catalogue):
            return None
        fingerprints = [fingerprint for model in models if (fingerprint := model.fingerprint())]
        work = Work(digest([fingerprints, asked, how]), sorted(set(fingerprints)), len(asked))
        return OutputStore(self.catalogue, folder.path, work, fresh=self.fresh)

    def check_prices(self, models: Sequence[tuple[str, Model, Price | None]]) -> None:
        """Refuse a `--max-cost` that would pass over a server, or count nothing."""
        if self.limiter.max_cost is None or not models:
            return
        unpriced = [(name, model) for name, model, price in models if price is None]
        served = [name for name, model in unpriced if is_served(model.identity())]
        if served or (unpriced and not any(price and any(price) for _, _, price in models)):
            raise no_price("--max-cost", served[0] if served else unpriced[0][0])


def no_price(purpose: str, system: str) -> HowsureError:
    return HowsureError(
        f"{purpose} needs the price of {system}; give that of a million tokens in and out, as in "
        "'openai:NAME(price=[0.15, 0.6])'"
    )


@dataclass(kw_only=True)
class Collector:
    """Gets one model's outputs for some items, once: from the store, or else from the model."""

    model: Model
    task: Task
    options: InferenceOptions
    store: OutputStore | None
    label: str
    """The model's, whatever prompts it is given."""
    repeat: str = ""
    price: Price | None = None
    needs_answers: bool = False
    """Whether to give up on a model whose first replies all run out of tokens while it thinks."""
    _outputs: SpooledDict[Output] = field(default_factory=SpooledDict)
    _failures: dict[str, Failure] = field(default_factory=dict)
    _stored_as: dict[str, str] = field(default_factory=dict)
    """For each output that was reused, the key that the journal has it under."""
    _steps: set[str] = field(default_factory=set)
    """The keys that are of tools' results, and not of requests to the model."""

    def __post_init__(self) -> None:
        origin = self.model.lending_scope()
        self.author = Author(
            fingerprint=self.model.fingerprint(),
            label=self.label,
            task=self.task.name,
            repeat=self.repeat,
            origin=origin,
            is_unique=origin == "" or self.model.identity().get("spec") == f"python:{origin}",
        )

    def collect(self, items: Sequence[Item], heading: str, progress: Progress | None) -> Answers:
        return self.collect_samples([self.model], items, heading, progress)[0]

    def collect_samples(
        self,
        samples: Sequence[Model],
        items: Sequence[Item],
        heading: str,
        progress: Progress | None,
    ) -> list[Answers]:
        """For models that differ from its own only in their sample. An item's samples are sent
        side by side, so that they can share its prompt."""
        all_answers, limiter = [Answers() for _ in samples], self.options.limiter
        spent_before, show = limiter.spent, progress or (lambda *_: None)
        stopped, total = None, len(items) * len(samples)
        places = {item.id: place for place, item in enumerate(items)}
        by_sample = map(self._rounds, samples, [items] * len(samples), all_answers)
        for turn, parts in enumerate(zip_longest(*by_sample), 1):
            pairs = (pair for part in parts if part for pair in part.items())
            waiting = dict(sorted(pairs, key=lambda pair: places[pair[1].item.id]))
            if stopped or not waiting:
                continue
            name = heading if turn == 1 else f"{heading}, request {turn}"
            show(name, done := total - len(waiting), total)
            try:
                with limiter.asking(self.price), closing(self._ask_all(waiting)) as sizes:
                    for size in sizes:
                        show(name, done := done + size, total)
            except StoppedError as error:
                stopped = error
        for answers in all_answers:
            answers.stopped = stopped
            for keys in answers.keys.values():
                answers.reused += sum(k in self._stored_as and k not in self._steps for k in keys)
                keys[:] = [self._stored_as.get(key, key) for key in keys]
        all_answers[0].spent = limiter.spent - spent_before
        return all_answers

    def unanswered(self, items: Sequence[Item]) -> tuple[dict[str, Any], int]:
        """The distinct requests that `collect` would make next, and how many the store spares."""
        lacking: dict[str, Any] = {}
        for waiting in self._rounds(self.model, items, Answers()):
            lacking |= {k: each.request for k, each in waiting.items() if k not in self._steps}
        return lacking, len(self._outputs.keys() - self._steps)

    def only_thinks(self) -> bool:
        if self.needs_answers and len(self._outputs) >= _HOPELESS:
            self.needs_answers = all(map(is_only_thinking, self._outputs.values()))
            return self.needs_answers
        return False

    def _rounds(self, model: Model, items: Sequence[Item], answers: Answers) -> Iterator[Waiting]:
        """In each, the requests that must be sent."""
        for waiting in rounds(model, self.task, items, self._outputs, self._failures, answers):
            self._steps.update(k for k in waiting if isinstance(waiting[k].request, ToolStep))
            if self.store:
                self._look_up(self.store, model, waiting)
            yield {key: each for key, each in waiting.items() if not self._is_settled(key)}

    def _is_settled(self, key: str) -> bool:
        if key in self._failures and self.options.failed != "retry":
            return self._failures[key].permanent
        return key in self._outputs

    def _look_up(self, store: OutputStore, model: Model, waiting: Waiting) -> None:
        """A folder's own outputs come before any other's."""
        for borrow in (False, True):
            self._take(store, waiting, {k: k for k in waiting if k not in self._outputs}, borrow)
            if self._outputs.keys() >= waiting.keys():
                return
            for former_keys in self._former_keys(store, model, waiting):
                self._take(store, waiting, former_keys, borrow)

    def _former_keys(
        self, store: OutputStore, model: Model, waiting: Waiting
    ) -> Iterator[dict[str, str]]:
        """The first release's, which hash the type of their task; each with today's key."""
        if self.model.reads_task or not store.has_released_rows(self.author):
            return
        usual, fingerprint = type_in_keys(self.model, self.task), self.author.fingerprint
        for name in dict.fromkeys([self.task.type.name, *TASK_TYPES]):
            if name != usual:
                yield {
                    key_of(fingerprint, name, content_of(model, each.request)): key
                    for key, each in waiting.items()
                    if key not in self._outputs
                }

    def _take(
        self, store: OutputStore, waiting: Waiting, keys: Mapping[str, str], borrow: bool
    ) -> None:
        """`keys` has today's key for each that is looked for."""
        items = {stored: waiting[key].item.id for stored, key in keys.items()}
        for row in store.find(self.author, items, borrow=borrow) if items else ():
            key = keys[row["key"]]
            if "output" in row:
                self._outputs[key], self._stored_as[key] = row["output"], row["key"]
                self._failures.pop(key, None)
            else:
                self._failures.setdefault(key, Failure(row["failure"], row.get("permanent", False)))

    def _ask_all(self, waiting: Waiting) -> Generator[int]:
        """Those that have failed before go last, and are no sign that a server is down."""
        for key in filter(self._steps.__contains__, waiting):
            if self.options.limiter.is_interrupted:
                raise KeyboardInterrupt
            self._keep(waiting, [(key, waiting[key].request.run())])
            yield 1
        waiting = {key: each for key, each in waiting.items() if key not in self._steps}
        failed = [key for key in waiting if key in self._failures]
        failed.sort(key=lambda key: self._failures[key].permanent)
        yield from self._ask(
            {key: each for key, each in waiting.items() if key not in self._failures}
        )
        with suppress(ServerDownError):
            yield from self._ask({key: waiting[key] for key in failed})

    def _ask(self, waiting: Waiting) -> Iterator[int]:
        """Store each batch, and yield its size. A request that the model passes over has failed."""
        if not waiting or self.only_thinks():
            return
        keys, left, limiter = list(waiting), dict.fromkeys(waiting), self.options.limiter
        hopeless = _HOPELESS if self.options.failed == "retry" else _HOPELESS_IF_FORESEEN
        limiter.stop_if_due()
        requests = [each.request for each in waiting.values()]
        with closing(self.model.answer(self.task, requests)) as batches:
            for batch in batches:
                self._keep(waiting, [(keys[position], output) for position, output in batch])
                for position, _ in batch:
                    left.pop(keys[position], None)
                yield len(batch)
                only_fails = len(keys) - len(left) >= hopeless and not self._outputs
                limiter.is_paused = only_fails or self.only_thinks()  # what is in flight lands
                if limiter.is_paused and not limiter.in_flight:
                    return
                if left:
                    limiter.stop_if_due()
        if not limiter.is_paused:
            self._keep(waiting, [(key, Failure("the model gave no output for it")) for key in left])

    def _keep(self, waiting: Waiting, batch: Sequence[tuple[str, Output | Failure]]) -> None:
        if self.store and batch:
            self.store.add(self.author, [(waiting[key].item.id, key, out) for key, out in batch])
        for key, output in batch:
            if isinstance(output, Failure):
                self._failures[key] = output
                continue
            self._outputs[key] = output
            self._failures.pop(key, None)
            if TOOL_RESULTS not in output:
                self.options.limiter.charge(output)
                self.options.limiter.check_counted(self.label)
