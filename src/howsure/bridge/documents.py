"""A loaded task's documents, as items."""

import hashlib
import json
import random
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from howsure.bridge.harness_code import harness_code
from howsure.bridge.loading import Loaded, is_group
from howsure.core.harness import PREFIX, SUBGROUP
from howsure.core.scores import SUBTASK, Layout
from howsure.core.task import Dataset, Item
from howsure.metrics.aggregations import plain, seeded


def dataset_of(loaded: Loaded) -> Dataset:
    """An item's id is the harness's `doc_id`, after its subtask in a group, as in the logs."""
    subgroups, items = subgroups_of(loaded), list[Item]()
    with harness_code(f"reading the documents of {PREFIX}{loaded.name}"):
        for name, task in loaded.subtasks.items():
            labels = {SUBTASK: name} if loaded.group is not None else {}
            labels |= {SUBGROUP: subgroups[name]} if subgroups else {}
            start = f"{name}/" if labels else ""
            items += _items(task, start, labels)
    configs = (task.config for task in loaded.subtasks.values())
    origin = ", ".join(dict.fromkeys(map(_origin, configs)))
    return Dataset(items, origin, inputs=("text",))


def place_of(loaded: Loaded, item: Item) -> tuple[str, int]:
    """Its subtask, and its document's position there."""
    if loaded.group is None:
        return loaded.name, int(item.id)
    subtask, _, position = item.id.rpartition("/")
    return subtask, int(position)


def layout_of(loaded: Loaded) -> Layout:
    if loaded.group is None:
        return Layout()
    return Layout(
        strata=SUBTASK, slices=(SUBGROUP, SUBTASK) if subgroups_of(loaded) else (SUBTASK,)
    )


def split_of(loaded: Loaded) -> str:
    """Empty where a group's subtasks have different ones."""
    configs = [task.config for task in loaded.subtasks.values()]
    split, *others = {config.test_split or config.validation_split for config in configs}
    return "" if others else str(split or "")


def subgroups_of(loaded: Loaded) -> dict[str, str]:
    """The member of the group that holds each subtask, if any member is itself a group."""
    members = list(loaded.group or ())
    if not any(map(is_group, members)):
        return {}
    groups = filter(is_group, members)
    held = {task.config.task: group.name for group in groups for task in group.get_all_tasks()}
    return {name: held.get(name, name) for name in loaded.subtasks}


def choices_of(task: Any, doc: Any) -> list[Any]:
    has_choices = task.OUTPUT_TYPE == "multiple_choice" and task.config.doc_to_choice is not None
    return list(task.doc_to_choice(doc)) if has_choices else []


def has_random_prompts(task: Any, doc: Any) -> bool:
    """Whether its code draws on the global random numbers to word a document."""
    with seeded():
        untouched = random.random(), np.random.random()
    with seeded():
        _shown(task, deepcopy(doc))
        return untouched != (random.random(), np.random.random())


def _items(task: Any, start: str, labels: dict[str, str]) -> Iterator[Item]:
    from lm_eval.utils import handle_non_serializable

    for position, doc in enumerate(task.eval_docs):
        text, golds = _shown(task, prompted := deepcopy(doc))  # a task's code may change it
        as_logged = json.dumps(
            prompted, indent=2, default=handle_non_serializable, ensure_ascii=False
        )
        yield Item(
            f"{start}{position}",
            (plain(text),),
            tuple(plain(gold) for gold in golds if gold is not None),
            labels,
            fields=doc,
            doc_hash=hashlib.sha256(as_logged.encode()).hexdigest(),
        )


def _shown(task: Any, doc: Any) -> tuple[Any, list[Any]]:
    """The question and the right answers, for a person to read. Grading uses neither."""
    text, target = task.doc_to_text(doc), task.doc_to_target(doc)
    if task.OUTPUT_TYPE == "loglikelihood_rolling":
        return target, []
    choices = choices_of(task, doc)
    if getattr(task, "multiple_input", 0):  # the options are contexts, and the target follows each
        text, target = target, text
    if isinstance(task.config.doc_to_target, int) and task.config.process_results:
        return text or "", []  # a placeholder
    golds = target if isinstance(target, list) else [target]
    is_place = range(len(choices)).__contains__
    return text or "", [choices[g] if isinstance(g, int) and is_place(g) else g for g in golds]


def _origin(config: Any) -> str:
    files = (config.dataset_kwargs or {}).get("data_files")
    if isinstance(files, dict):
        files = files.get(config.test_split or config.validation_split)
    return files if isinstance(files, str) else str(config.dataset_path or config.task)
