"""Feeding items to a model, asking only for what the journal lacks."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from howsure.core.model import Failure, Inputs, Model, Output, Progress
from howsure.core.task import Item, Task, digest
from howsure.runs.journal import Journal, stored_outputs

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


def unanswered(
    model: Model, task: Task, items: Sequence[Item], journal: Path | None
) -> tuple[dict[str, Inputs], int]:
    """The distinct requests that `collect` would make, by key, and how many the journal spares."""
    inputs = dict(zip(keys_of(model, task, items), (item.inputs for item in items), strict=True))
    stored = stored_outputs(journal, inputs.keys()) if journal and model.fingerprint() else {}
    return {key: own for key, own in inputs.items() if key not in stored}, len(stored)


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
        done, show = len(items) - len(pending), progress or (lambda *_: None)
        show(label, done, len(items))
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
                show(label, done, len(items))
                if len(failures) >= _HOPELESS and not outputs:
                    break
    return Answers(
        {i.id: outputs[key] for key, i in zip(keys, items, strict=True) if key in outputs},
        failures,
        reused,
    )
