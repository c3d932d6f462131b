"""The inference loop: it sends a model the requests whose outputs the journal lacks."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.model import Failure, Model, Output, Progress, with_earlier
from howsure.core.task import Item, Task
from howsure.core.values import digest
from howsure.runs.journal import Journal, stored_outputs

_HOPELESS = 20
"""A model that has failed this often, and answered nothing, is not asked further."""
MOST_CALLS = 100
"""For one item, so that a task whose requests never end cannot spend without limit."""


@dataclass
class Answers:
    """A model's outputs and failures for some items."""

    outputs: dict[str, Output] = field(default_factory=dict)
    """By item id, for the items whose every request was answered."""
    keys: dict[str, list[str]] = field(default_factory=dict)
    """By item id, the journal's key for each of its requests."""
    failures: list[tuple[str, str]] = field(default_factory=list)
    """Item ids, and why they failed."""
    reused: int = 0
    """How many requests the journal answered."""

    def add(self, more: "Answers") -> None:
        self.outputs |= more.outputs
        self.keys |= more.keys
        self.failures += more.failures
        self.reused += more.reused


@dataclass(slots=True)
class _Exchange:
    """One item's requests so far, and the one that waits for an output."""

    item: Item
    requests: Generator[Any, Output]
    request: Any = None
    keys: list[str] = field(default_factory=list)


def _rounds(
    model: Model, task: Task, items: Sequence[Item], outputs: dict[str, Output], answers: Answers
) -> Iterator[dict[str, _Exchange]]:
    """Every item's first request by key, then the second of those that have one, and so on.

    The caller puts what it can get in `outputs`. An item goes on only if its output is there.
    """
    fingerprint = model.fingerprint()
    active = [_Exchange(item, model.requests(task, item)) for item in items]
    for _ in range(MOST_CALLS + 1):
        waiting = []
        for exchange in active:
            keys = exchange.keys
            try:
                exchange.request = exchange.requests.send(outputs[keys[-1]] if keys else None)  # type: ignore[arg-type]
            except StopIteration:
                if not keys:
                    raise HowsureError(
                        f"{task.name} makes no request for item {exchange.item.id}; yield one"
                    ) from None
                answers.outputs[exchange.item.id] = with_earlier([outputs[key] for key in keys])
                answers.keys[exchange.item.id] = keys
                continue
            keys.append(digest([fingerprint, task.type.name, model.content(exchange.request)]))
            waiting.append(exchange)
        if not waiting:
            return
        if len(waiting[0].keys) > MOST_CALLS:
            raise HowsureError(
                f"{task.name} makes more than {MOST_CALLS} requests for item "
                f"{waiting[0].item.id}, which is the limit; end its requests sooner"
            )
        distinct: dict[str, _Exchange] = {}
        for exchange in waiting:
            if exchange.keys[-1] not in outputs:
                distinct.setdefault(exchange.keys[-1], exchange)  # equal requests are sent once
        yield distinct
        active = [exchange for exchange in waiting if exchange.keys[-1] in outputs]


def unanswered(
    model: Model, task: Task, items: Sequence[Item], journal: Path | None
) -> tuple[dict[str, Any], int]:
    """The distinct requests that `collect` would make next, and how many the journal spares."""
    outputs: dict[str, Output] = {}
    lacking: dict[str, Any] = {}
    for exchanges in _rounds(model, task, items, outputs, Answers()):
        if journal and model.fingerprint():
            outputs |= stored_outputs(journal, exchanges.keys())
        lacking |= {key: e.request for key, e in exchanges.items() if key not in outputs}
    return lacking, len(outputs)


def has_later_requests(model: Model, task: Task, item: Item) -> bool:
    """Whether a reply leads to another request, which no dry run can count."""
    requests = model.requests(task, item)
    next(requests, None)
    with suppress(StopIteration, HowsureError):
        requests.send({"prediction": ""})
        return True
    return False


def spending(outputs: Sequence[Output], reused: int) -> dict[str, int]:
    """How many outputs were computed and reused, and their tokens if the model counts them."""
    usage = {key: sum(o.get(key, 0) for o in outputs) for key in ("prompt_tokens", "output_tokens")}
    counts = {"computed": len(outputs) - reused, "reused": reused}
    return counts | usage if any(usage.values()) else counts


def collect(
    model: Model,
    task: Task,
    items: Sequence[Item],
    *,
    journal: Journal | None,
    repeat: str,
    fresh: bool,
    progress: Progress | None,
    label: str,
) -> Answers:
    """Each item's output, from the journal or else from the model."""
    answers, fingerprint = Answers(), model.fingerprint()
    outputs: dict[str, Output] = {}
    stored_keys: set[str] = set()
    for turn, exchanges in enumerate(_rounds(model, task, items, outputs, answers), 1):
        if journal and fingerprint is not None and not fresh:
            stored = journal.outputs(exchanges.keys(), repeat)
            outputs |= stored
            stored_keys |= stored.keys()
        pending = {key: exchange for key, exchange in exchanges.items() if key not in outputs}
        if not pending:
            continue
        show: Callable[..., None] = progress or (lambda *_: None)
        heading = label if turn == 1 else f"{label}, request {turn}"
        done = len(items) - len(pending)
        show(heading, done, len(items))
        for batch in _ask(model, task, pending):
            rows: list[dict[str, Any]] = []
            for key, output in batch:
                item_id = pending[key].item.id
                row = {"item": item_id, "repeat": repeat, "model": fingerprint, "key": key}
                if isinstance(output, Failure):
                    answers.failures.append((item_id, output.reason))
                    rows.append({**row, "failure": output.reason})
                else:
                    outputs[key] = output
                    rows.append({**row, "output": output})
            if journal:
                journal.append(rows)
            done += len(batch)
            show(heading, done, len(items))
            if len(answers.failures) >= _HOPELESS and not outputs:
                break
    answers.reused = sum(key in stored_keys for keys in answers.keys.values() for key in keys)
    return answers


def _ask(
    model: Model, task: Task, pending: dict[str, _Exchange]
) -> Iterator[list[tuple[str, Output | Failure]]]:
    """Batches of outputs by key. A request that the model passes over has failed."""
    keys, passed_over = list(pending), dict.fromkeys(pending)
    with closing(model.answer(task, [pending[key].request for key in keys])) as batches:
        for batch in batches:
            for position, _ in batch:
                passed_over.pop(keys[position], None)
            yield [(keys[position], output) for position, output in batch]
    if passed_over:
        yield [(key, Failure("the model gave no output for it")) for key in passed_over]
