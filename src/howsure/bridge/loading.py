"""Loading the harness's tasks with their data."""

import json
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from operator import itemgetter
from pathlib import Path
from typing import Any

from howsure.bridge.harness_code import harness_code
from howsure.bridge.refusals import refusal
from howsure.bridge.selection import Selection
from howsure.core.errors import HowsureError, listing, quoted
from howsure.core.harness import PREFIX

_MEND = "check its keys, data, splits and metrics, and that it has documents"
_OLDEST, _NEXT = (0, 4, 13), (0, 5)


@dataclass(frozen=True)
class Loaded:
    """A task, or a group that has a score of its own."""

    name: str
    subtasks: dict[str, Any]
    """The harness's `Task` objects. A task is its own only one."""
    group: Any = None


def version() -> str:
    return metadata.version("lm_eval")


def load(selection: Selection) -> list[Loaded]:
    """With their data. A tag, or a group with no score of its own, gives its members."""
    _check_version()
    loaded: list[Loaded] = []
    with tempfile.TemporaryDirectory() as folder:
        # The harness indexes all of a folder, so it gets one with only the files that are needed.
        files = (each.file for each in selection.definitions.values() if each.file)
        for number, file in enumerate(files):
            text = json.dumps({"include": file}, ensure_ascii=False)
            Path(folder, f"{number}.yaml").write_text(text, encoding="utf-8")
        with harness_code("importing lm-evaluation-harness"):
            from lm_eval.tasks import TaskManager

            settings = {"include_defaults": False, "metadata": selection.options.metadata}
            manager = TaskManager(include_path=folder, **settings)
        for name in selection.names:  # each is seeded anew, so that none changes another's items
            with harness_code(f"loading {PREFIX}{name}", _MEND), _naming_splits(name):
                groups, tasks = itemgetter("groups", "tasks")(manager.load([name]))
                roots = [groups[name]] if name in groups else tasks.values()
                for root in roots:
                    _check_names(root)
                    loaded += _outermost(root)
    for name, task in (pair for each in loaded for pair in each.subtasks.items()):
        if getattr(task, "UNSAFE_CODE", False):  # a class may say so where its file does not
            raise HowsureError(f"{PREFIX}{name} {refusal(name, {'unsafe_code': True})}")
        if getattr(task, "MULTIMODAL", False):
            raise HowsureError(f"{PREFIX}{name} {refusal(name, {'doc_to_image': True})}")
        _check_config(name, task)
    return loaded


@contextmanager
def _naming_splits(name: str) -> Iterator[None]:
    """Of a split that its data lacks, the harness gives only a KeyError."""
    from datasets import DatasetDict

    try:
        yield
    except KeyError as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if not isinstance(splits := frame.f_locals.get("self"), DatasetDict):
            raise
        raise HowsureError(
            f"the data of {PREFIX}{name} has no split {quoted(error.args[0])} (it has "
            f"{listing(map(str, splits))}); mend the splits that its file names"
        ) from None


def _check_config(name: str, task: Any) -> None:
    """The harness finds these slips only once the model has answered, or does not name them."""
    config = task.config
    is_plain = type(task).__name__ == "ConfigurableTask"
    if is_plain and config.output_type == "multiple_choice" and config.doc_to_choice is None:
        raise HowsureError(
            f"{PREFIX}{name} is multiple_choice, and has no options; add doc_to_choice"
        )
    if not (is_plain and config.output_type == "generate_until") or config.process_results:
        return
    for metric, function in task._metric_fn_list.items():
        if function is None:
            raise HowsureError(
                f"{PREFIX}{name} lists the metric {quoted(metric)}, which the harness does not "
                "have and could not fetch; mend its metric_list"
            )


def _check_names(root: Any) -> None:
    """The harness would keep just one of two tasks that have a name."""
    configs: dict[str, Any] = {}
    for config in (task.config for task in root.get_all_tasks()) if is_group(root) else ():
        if configs.setdefault(config.task, vars(config)) != vars(config):
            raise HowsureError(
                f"the group {root.name} has {config.task} twice, with different settings; give "
                "each its own file and name"
            )


def _outermost(member: Any) -> Iterator[Loaded]:
    if not is_group(member):
        yield Loaded(member.task_name, {member.task_name: member})
    elif member.has_aggregation and (tasks := member.get_all_tasks()):
        yield Loaded(member.name, {task.task_name: task for task in tasks}, member)
    elif not len(member):
        raise HowsureError(f"the group {member.name} is empty; list its tasks under task:")
    else:
        yield from (each for child in member for each in _outermost(child))


def is_group(member: Any) -> bool:
    return hasattr(member, "aggregate_metric_list")


def _check_version() -> None:
    numbers = tuple(int(part) for part in version().split(".")[:3] if part.isdigit())
    if not _OLDEST <= numbers < _NEXT:
        raise HowsureError(
            f"lm-eval {version()} is installed, whose tasks howsure cannot load; run pip install "
            "'lm-eval>=0.4.13,<0.5'"
        )
