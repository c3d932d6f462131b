"""Feeding items to a model, asking only for what the journal lacks."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from howsure.core.model import Failure, Model, Output
from howsure.core.task import Item, Task, digest
from howsure.runs.journal import Journal

_HOPELESS = 20
"""A model that has failed this often, and answered nothing, is not asked further."""


@dataclass(frozen=True)
class Answers:
    outputs: dict[str, Output]
    """By item id."""
    failures: list[tuple[str, str]]
    """Item ids, and why they failed."""
    reused: int


def keys_of(model: Model, task: Task, items: Sequence[Item]) -> list[str]:
    """For each item, a hash of all that could change its output."""
    fingerprint = model.fingerprint()
    return [digest([fingerprint, task.ability, model.asked(item.inputs)]) for item in items]


def collect(
    model: Model,
    task: Task,
    items: Sequence[Item],
    *,
    journal: Journal | None,
    repeat: str,
    fresh: bool,
    progress: Callable[[int, int], None],
) -> Answers:
    fingerprint = model.fingerprint()
    keys = keys_of(model, task, items)
    reusable = journal is not None and fingerprint is not None and not fresh
    outputs = journal.outputs(set(keys), repeat) if journal and reusable else {}
    reused = sum(key in outputs for key in keys)
    waiting: dict[str, Item] = {}
    for key, item in zip(keys, items, strict=True):
        if key not in outputs:
            waiting.setdefault(key, item)  # items with the same inputs are asked once
    pending = list(waiting.items())
    failures: list[tuple[str, str]] = []
    if pending:
        done = len(items) - len(pending)
        progress(done, len(items))
        with closing(model.answer(task, [item.inputs for _, item in pending])) as batches:
            for batch in batches:
                rows: list[dict[str, Any]] = []
                for place, answer in batch:
                    key, item = pending[place]
                    row = {"item": item.id, "repeat": repeat, "model": fingerprint, "key": key}
                    if isinstance(answer, Failure):
                        failures.append((item.id, answer.reason))
                        rows.append({**row, "failure": answer.reason})
                    else:
                        outputs[key] = answer
                        rows.append({**row, "output": answer})
                if journal:
                    journal.append(rows)
                done += len(batch)
                progress(done, len(items))
                if len(failures) >= _HOPELESS and not outputs:
                    break
    return Answers(
        {i.id: outputs[key] for key, i in zip(keys, items, strict=True) if key in outputs},
        failures,
        reused,
    )
