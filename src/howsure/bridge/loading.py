"""Loading the harness's tasks, and the state in which their code runs."""

import json
import logging
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from logging.handlers import BufferingHandler
from operator import itemgetter
from pathlib import Path
from typing import Any
from unittest.mock import patch

from howsure.bridge.refusals import refusal
from howsure.bridge.selection import Selection
from howsure.core.errors import HowsureError, users_code
from howsure.core.harness import PREFIX
from howsure.metrics.aggregations import seeded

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


@contextmanager
def harness_code(doing: str) -> Iterator[list[logging.LogRecord]]:
    """Run it seeded as its own command does, and quietly. It gives the warnings that were logged.

    The harness compiles a template each time that it fills one, which is most of the time that its
    prompts take; here it keeps them.
    """
    with ExitStack() as stack:
        stack.enter_context(users_code(doing))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(redirect_stdout(sys.stderr))
        import datasets
        from lm_eval.utils import env

        stack.enter_context(patch.object(env, "from_string", lru_cache(4096)(env.from_string)))
        log, kept = logging.getLogger("lm_eval"), BufferingHandler(sys.maxsize)
        kept.setLevel(logging.WARNING)
        stack.enter_context(patch.multiple(log, handlers=[kept], propagate=False))
        if datasets.is_progress_bar_enabled():
            datasets.disable_progress_bars()
            stack.callback(datasets.enable_progress_bars)
        stack.enter_context(seeded())
        yield kept.buffer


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
            with harness_code(f"loading {PREFIX}{name}"):
                groups, tasks = itemgetter("groups", "tasks")(manager.load([name]))
                roots = [groups[name]] if name in groups else tasks.values()
                loaded += [each for root in roots for each in _outermost(root)]
    for name, task in (pair for each in loaded for pair in each.subtasks.items()):
        if getattr(task, "UNSAFE_CODE", False):  # a class may say so where its file does not
            raise HowsureError(f"{PREFIX}{name} {refusal(name, {'unsafe_code': True})}")
        if getattr(task, "MULTIMODAL", False):
            raise HowsureError(f"{PREFIX}{name} {refusal(name, {'doc_to_image': True})}")
    return loaded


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
