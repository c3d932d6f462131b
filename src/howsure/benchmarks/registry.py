"""The registry of tasks, and what a task's name on the command line stands for."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from howsure.benchmarks import glue
from howsure.core.errors import HowsureError, UnknownTaskError, unknown, users_code
from howsure.core.harness import PREFIX, is_task
from howsure.core.imports import import_object
from howsure.core.metric import Metric
from howsure.core.notes import Note
from howsure.core.registry import Registry
from howsure.core.task import DataRequest, Dataset, Task
from howsure.io.conll import CONLL_SUFFIXES
from howsure.io.files import File
from howsure.io.table_reader import TABLE_SUFFIXES, is_path
from howsure.metrics.precomputed import standard_name
from howsure.metrics.registry import MetricLike, choose, list_kind

TASKS = Registry(
    "howsure.tasks",
    {
        "glue": "howsure.benchmarks.glue:TASKS",
        "squad/v1": "howsure.benchmarks.squad:V1",
        "squad/v2": "howsure.benchmarks.squad:V2",
        "mmlu": "howsure.benchmarks.mmlu:TASKS",
        "gsm8k": "howsure.benchmarks.gsm8k:TASK",
        "hellaswag": "howsure.benchmarks.hellaswag:TASK",
        "arc": "howsure.benchmarks.arc:TASKS",
        "winogrande": "howsure.benchmarks.winogrande:TASK",
        "piqa": "howsure.benchmarks.piqa:TASK",
        "boolq": "howsure.benchmarks.boolq:TASK",
        "truthfulqa": "howsure.benchmarks.truthfulqa:TASKS",
        "lambada": "howsure.benchmarks.lambada:TASK",
        "mmlu-pro": "howsure.benchmarks.mmlu_pro:TASKS",
        "bbh": "howsure.benchmarks.bbh:TASKS",
        "gpqa": "howsure.benchmarks.gpqa:TASKS",
        "math500": "howsure.benchmarks.math500:TASK",
        "aime24": "howsure.benchmarks.aime:AIME24",
        "aime25": "howsure.benchmarks.aime:AIME25",
        "mgsm": "howsure.benchmarks.mgsm:TASKS",
        "ifeval": "howsure.benchmarks.ifeval:TASK",
        "bfcl": "howsure.benchmarks.bfcl:TASKS",
        "humaneval": "howsure.benchmarks.humaneval:HUMANEVAL",
        "humaneval+": "howsure.benchmarks.evalplus:HUMANEVAL_PLUS",
        "mbpp": "howsure.benchmarks.mbpp:TASK",
        "mbpp+": "howsure.benchmarks.evalplus:MBPP_PLUS",
        "wikitext2": "howsure.benchmarks.perplexity:WIKITEXT2",
        "perplexity": "howsure.benchmarks.perplexity:ANY_TEXT",
    },
)
"""An entry is a task, or a group: a list of tasks that are called `ENTRY/PART`."""
_MISSPELLED_PREFIX = re.compile(r"^lm[-_]?eval:", re.IGNORECASE)
SUITES = (glue.SUITE,)
USUAL_SETS = {
    "suite/base": (
        *("hellaswag", "arc/easy", "arc/challenge", "winogrande", "piqa", "boolq"),
        *("truthfulqa/mc2", "lambada", "mmlu", "gsm8k"),
    ),
    "suite/chat": (
        *("ifeval", "mmlu-pro", "gpqa/diamond", "bbh", "math500", "aime24", "aime25", "mgsm"),
        *("humaneval+", "mbpp+"),
    ),
}
"""What the card of a base model reports, and that of a chat model."""


@dataclass(frozen=True)
class _PlugInLoader:
    """A plug-in's `load`, whose errors name the plug-in."""

    load: Callable[[DataRequest], Dataset]
    described: str

    def __call__(self, request: DataRequest) -> Dataset:
        with users_code(f"reading the items of {self.described}"):
            return self.load(request)


def _members(entry: str) -> dict[str, Task]:
    tasks = _loaded(entry)
    if entry in TASKS.built_in:
        return tasks
    described = TASKS.describe(entry)
    return {name: replace(t, load=_PlugInLoader(t.load, described)) for name, t in tasks.items()}


def _loaded(entry: str) -> dict[str, Task]:
    loaded = TASKS.load(entry)
    if isinstance(loaded, Task):
        return {entry: loaded if loaded.name == entry else replace(loaded, name=entry)}
    if not (isinstance(loaded, list | tuple) and all(isinstance(task, Task) for task in loaded)):
        raise HowsureError(
            f"{TASKS.describe(entry)} is a {type(loaded).__name__}, not a howsure.Task or a list "
            "of them"
        )
    if strays := [task.name for task in loaded if task.name.partition("/")[0] != entry]:
        raise HowsureError(f"{TASKS.describe(entry)} holds {strays[0]}; call it {entry}/PART")
    return {task.name: task for task in loaded}


def installed() -> tuple[dict[str, Task], list[Note]]:
    """Every task by name, and a note for each plug-in that cannot be used."""
    tasks: dict[str, Task] = {}
    notes = []
    for entry in TASKS.names():
        if entry in TASKS.plug_ins and _look_up(entry, TASKS.built_in):
            message = f"{TASKS.describe(entry)} is passed over, as a built-in task has its name."
            notes.append(Note("broken-plugin", message))
        try:
            tasks = _members(entry) | tasks if entry in tasks else tasks | _members(entry)
        except HowsureError as error:
            notes.append(Note("broken-plugin", f"A task is left out: {error}."))
    return tasks, notes


def listed(tasks: dict[str, Task]) -> Iterator[Task]:
    """Without the parts of a task that have nothing to say for themselves, as MMLU's subjects."""
    for name, task in tasks.items():
        if task.about or "/" not in name or name.rpartition("/")[0] not in tasks:
            yield task


def _look_up(name: str, entries: Container[str]) -> list[Task]:
    """The task of that name among some of the registry's entries, or all of a group."""
    entry = name if name in entries else name.partition("/")[0]
    members = _members(entry) if entry in entries else {}
    if name in members:
        return [members[name]]
    return list(members.values()) if name == entry else []


def resolve(entries: Sequence[Any], split: str | None, metrics: Sequence[MetricLike]) -> list[Task]:
    """The tasks that some names stand for, with these metrics in place of their own if any."""
    tasks: dict[str, Task] = {}
    for entry in flattened(entries):
        for task in _tasks(entry, split, metrics):
            if tasks.setdefault(task.name, task) != task:
                raise HowsureError(f"two tasks are called {task.name}; give one another name")
    if not tasks:
        raise HowsureError("name a task; howsure tasks lists them")
    return [with_metrics(task, metrics) for task in tasks.values()]


def registered_task(name: str) -> Task:
    """The built-in task, or plug-in's, of just this name."""
    tasks = _look_up(name, TASKS.built_in) or _look_up(name, TASKS.plug_ins)
    if [task.name for task in tasks] != [name]:
        raise unknown("task", name, TASKS.names())
    return tasks[0]


def part_names(name: str) -> list[str]:
    """Of a built-in task's parts, such as `navigate` of `bbh`."""
    members = _members(name) if name in TASKS.built_in else {}
    return [part.partition("/")[2] for part in members if name in members and part != name]


def only_in_suites(entries: Sequence[Any]) -> set[str]:
    """The tasks that some suite brings in, and that are not named for themselves."""
    names = [entry.lower() for entry in flattened(entries) if isinstance(entry, str)]
    members = (task for name in names for task in USUAL_SETS.get(name, ()))
    return {task for task in members if not {task, task.partition("/")[0]} & {*names}}


def share_data(tasks: Sequence[Task]) -> bool:
    """Whether one table can serve them all."""
    return len({(t.card.source, t.card.part) if t.card else t.name for t in tasks}) == 1


def flattened(entries: Sequence[Any]) -> list[Any]:
    """Arguments with any lists of names opened out. A list of rows is one table."""
    flat: list[Any] = []
    for entry in entries:
        is_list = isinstance(entry, list | tuple)
        are_names = is_list and all(is_path(name) or isinstance(name, Task) for name in entry)
        flat += entry if are_names else [entry]
    return flat


def is_table(entry: Any) -> bool:
    """Whether a task is given as a bare table."""
    if is_path(entry):
        return File(str(entry)).suffix in (*TABLE_SUFFIXES, *CONLL_SUFFIXES)
    return not isinstance(entry, Task)


def _is_tagged_text(entry: Any, metrics: Sequence[MetricLike]) -> bool:
    """A CoNLL file may have any name."""
    is_file = (
        Path(entry).expanduser().is_file() if is_path(entry) and len(str(entry)) < 250 else False
    )
    return is_file and File(str(entry)).suffix != ".toml" and list_kind(choose(metrics)) == "tags"


def with_metrics(task: Task, metrics: Sequence[MetricLike]) -> Task:
    """With these in place of its own, if any. A name that it has a version of means that."""
    versions = {metric.name: metric for metric in task.metrics if isinstance(metric, Metric)}
    chosen = (versions.get(standard_name(m), m) if isinstance(m, str) else m for m in metrics)
    return replace(task, metrics=tuple(chosen) or task.metrics)


def _tasks(entry: Any, split: str | None, metrics: Sequence[MetricLike]) -> list[Task]:
    if isinstance(entry, Task):
        return [entry]
    if is_task(entry):
        raise HowsureError(f"{entry} is prompted and graded by the harness; use howsure run")
    if is_table(entry) or _is_tagged_text(entry, metrics):
        from howsure.benchmarks.user_tasks import from_table

        return [from_table(entry, metrics)]
    name = str(entry)
    if File(name).suffix == ".toml":
        from howsure.benchmarks.user_tasks import from_toml

        return [from_toml(Path(name), metrics)]
    if (bare := _MISSPELLED_PREFIX.sub("", name)) != name or name.endswith((".yaml", ".yml")):
        raise HowsureError(f"a task of lm-evaluation-harness's is written {PREFIX}{bare}")
    if ":" in name:
        if not isinstance(task := import_object(name), Task):
            raise HowsureError(f"{name} is a {type(task).__name__}, not a howsure.Task")
        return [task]
    if name.lower() in USUAL_SETS:
        return list(map(registered_task, USUAL_SETS[name.lower()]))
    tasks = _look_up(name.lower(), TASKS.built_in) or _look_up(name, TASKS.plug_ins)
    if not tasks:
        known = dict.fromkeys([*installed()[0], *TASKS.names(), *USUAL_SETS])
        error = UnknownTaskError(str(unknown("task", name, known)))
        error.name = name
        raise error
    # A group leaves out a task that is never scored, unless its split is asked for.
    scored = [
        task for task in tasks if task.splits[0] not in task.hidden or split == task.splits[0]
    ]
    return scored or tasks
