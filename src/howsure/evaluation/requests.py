"""Items' requests in rounds, each under the key of its output, and the answers that result."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from howsure.core.errors import HowsureError, ServerDownError, StoppedError
from howsure.core.limiter import Price
from howsure.core.model import Failure, Model, Output, ToolStep, every_call, with_earlier
from howsure.core.task import Item, Task
from howsure.core.task_types import Answer
from howsure.core.values import digest
from howsure.io.spool import SpooledDict

MOST_CALLS = 100
"""For one item, so that a task whose requests never end cannot spend without limit."""
_TOKENS = ("prompt_tokens", "output_tokens")


@dataclass
class Answers:
    """A model's outputs and failures for some items. One that it was never asked has neither."""

    outputs: SpooledDict[Output] = field(default_factory=SpooledDict)
    """By item id, for the items whose every request was answered."""
    keys: dict[str, list[str]] = field(default_factory=dict)
    """By item id, the journal's key for each of its requests."""
    failures: dict[str, Failure] = field(default_factory=dict)
    reused: int = 0
    """How many requests were answered from what is stored."""
    spent: float = 0.0
    stopped: StoppedError | None = None

    @property
    def fatal(self) -> StoppedError | None:
        """What stopped it, if that ends the command. A server that is down ends only its own."""
        return None if isinstance(self.stopped, ServerDownError) else self.stopped

    def add(self, more: "Answers") -> None:
        self.outputs.update(more.outputs)
        self.keys |= more.keys
        self.failures |= more.failures
        self.reused += more.reused
        self.spent += more.spent
        self.stopped = self.stopped or more.stopped


def spending(all_answers: Sequence[Answers], price: Price | None) -> dict[str, float]:
    """How many outputs were computed and reused, their tokens, and what this command spent."""
    calls, tokens = 0, Counter[str]()
    for answers in all_answers:
        for call in every_call(answers.outputs.values()):
            calls += 1
            for name in _TOKENS:
                tokens[name] += call.get(name, 0)
    reused = sum(answers.reused for answers in all_answers)
    is_paid = price is not None and any(price)
    spent = {"spent": sum(answers.spent for answers in all_answers)} if is_paid else {}
    return {
        "computed": calls - reused,
        "reused": reused,
        **(tokens if tokens.total() else {}),
        **spent,
    }


@dataclass(slots=True)
class ItemRequests:
    """One item's requests so far, and the one that waits for an output."""

    item: Item
    requests: Generator[Any, Output]
    request: Any = None
    keys: list[str] = field(default_factory=list)


def key_of(fingerprint: str | None, task_type: str, content: Any) -> str:
    return digest([fingerprint, task_type, content])


def content_of(model: Model, request: Any) -> Any:
    return request.content() if isinstance(request, ToolStep) else model.content(request)


def type_in_keys(model: Model, task: Task) -> str:
    """One name for all types that the model cannot tell apart, as a metric may change a table's."""
    return task.type.name if model.reads_task else Answer.name


def rounds(
    model: Model,
    task: Task,
    items: Sequence[Item],
    outputs: SpooledDict[Output],
    failures: Mapping[str, Failure],
    answers: Answers,
) -> Iterator[dict[str, ItemRequests]]:
    """Every item's first request by key, then the second of those that have one, and so on.

    The caller puts what it can get in `outputs` and `failures`, and this fills `answers` from them.
    """
    fingerprint, task_type = model.fingerprint(), type_in_keys(model, task)
    active = [ItemRequests(item, model.requests(task, item)) for item in items]
    while waiting := [each for each in active if _goes_on(each, task, outputs, answers)]:
        distinct: dict[str, ItemRequests] = {}
        for each in waiting:
            each.keys.append(key := key_of(fingerprint, task_type, content_of(model, each.request)))
            if key not in outputs:
                distinct.setdefault(key, each)  # equal requests are sent once
        if len(waiting[0].keys) > MOST_CALLS:
            raise HowsureError(
                f"{task.name} makes more than {MOST_CALLS} requests for item "
                f"{waiting[0].item.id}, which is the limit; end its requests sooner"
            )
        yield distinct
        active = [each for each in waiting if each.keys[-1] in outputs]
        for each in waiting:
            if each.keys[-1] in failures:
                answers.failures[each.item.id] = failures[each.keys[-1]]


def _goes_on(
    each: ItemRequests, task: Task, outputs: SpooledDict[Output], answers: Answers
) -> bool:
    """Take an item's next request; or, if it has no more, put its output among the answers."""
    keys, item_id = each.keys, each.item.id
    with suppress(StopIteration):
        each.request = each.requests.send(outputs[keys[-1]] if keys else None)  # type: ignore[arg-type]
        return True
    if not keys:
        raise HowsureError(f"{task.name} makes no request for item {item_id}; yield one")
    if len(keys) == 1:
        answers.outputs.link(item_id, outputs, keys[0])
    else:
        answers.outputs[item_id] = with_earlier([outputs[key] for key in keys])
    answers.keys[item_id] = keys
    return False


def has_later_requests(model: Model, task: Task, item: Item) -> bool:
    """Whether a reply leads to another request, which no dry run can count."""
    if getattr(item, "functions", None):
        return True
    requests = model.requests(task, item)
    next(requests, None)
    with suppress(StopIteration, HowsureError):
        requests.send({"prediction": ""})
        return True
    return False
