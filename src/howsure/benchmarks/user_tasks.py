"""A user's own task, from a TOML file or a bare table."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from howsure.applications.assembly import KEYS, Application
from howsure.benchmarks import humaneval
from howsure.benchmarks.case_columns import OF_CONVERSATIONS, OF_SETTINGS, CaseColumns
from howsure.benchmarks.structured_items import holds_label_lists
from howsure.benchmarks.task_file import TaskFile, UserTask
from howsure.benchmarks.user_data import load
from howsure.core.errors import HowsureError
from howsure.core.prompt import OWN, Prompt
from howsure.core.scores import Layout
from howsure.core.structured_types import STRUCTURED, Structured
from howsure.core.task import DataRequest, Task
from howsure.core.task_types import MathAnswer, MultipleChoice
from howsure.io.column_roles import Roles
from howsure.io.conll import CONLL_SUFFIXES
from howsure.io.files import File
from howsure.io.source_names import table_name
from howsure.io.table_reader import is_path, read_table
from howsure.io.toml_reader import prompt_keys, read_toml, settings_for
from howsure.metrics import registry
from howsure.metrics.pass_at_k import MEAN_ACCURACY
from howsure.metrics.registry import MetricLike, MetricSpec
from howsure.runs.check_scores import check_as_metric

_ABILITIES: dict[str | None, str] = {
    "class": "classify",
    "number": "regress",
    "program": "program",
    "json": "json",
    "probabilities": "classify",
}
"""By what the main metric takes."""
_SPLIT = "eval"


def from_toml(path: Path, metrics: Sequence[MetricLike]) -> Task:
    given = read_toml(path)
    keys = {key: given.pop(key) for key in KEYS if key in given}
    settings = {"name": path.stem, **settings_for(TaskFile, given, path, also=KEYS)}
    if not settings.get("data"):
        raise HowsureError(f'{path} names no data; add a line such as data = "items.csv"')
    for key in settings.keys() & {"data", "train"}:
        settings[key] = path.parent / Path(settings[key]).expanduser()
    if settings.get("tests"):
        settings.setdefault("metric", ("pass@1",))
    if misplaced := settings.get("prompt", {}).keys() & KEYS:
        raise HowsureError(f"{path}: {min(misplaced)} is under [prompt]; move it above that line")
    settings["prompt"] = prompt_keys(settings.get("prompt", {}), path)
    for name, own in settings.get("prompts", {}).items():
        if not isinstance(own, dict):
            raise HowsureError(f"{path}: each of prompts is a table, as [prompts.{name}]")
        settings["prompts"][name] = prompt_keys(own, f"{path}, prompt {name}")
    application = Application.read(keys, path) if keys else None
    chosen = "metric" in settings
    file = UserTask(**settings, application=application, folder=path.parent, metric_chosen=chosen)
    return _with_named_prompts(_task(file, metrics), file)


def _with_named_prompts(task: Task, file: TaskFile) -> Task:
    """Each has the keys of `[prompt]` that it does not set. The first is the default."""
    named = {name: Prompt(**file.prompt | own) for name, own in file.prompts.items()}
    return replace(task, prompts={OWN: next(iter(named.values())), **named}) if named else task


def from_table(source: Any, metrics: Sequence[MetricLike]) -> Task:
    """Its columns go by their roles: `prompt` for the inputs, and `reference`."""
    file = UserTask(name=table_name(source, "data"), data=source)
    is_conll = is_path(source) and File(str(source)).suffix in CONLL_SUFFIXES
    return _task(replace(file, metric=("span_f1",)) if is_conll else file, metrics)


def _task(file: UserTask, metrics: Sequence[MetricLike]) -> Task:
    own, file = file.metric, replace(file, metric=tuple(metrics or file.metric))
    file = replace(file, metric_chosen=file.metric_chosen or bool(metrics))
    chosen = _chosen_metrics(file)
    specs = [spec for spec in chosen if not spec.is_usage]
    if chosen and not specs and _has_references(file):  # timing it must not change what is asked
        specs = [spec for spec in registry.choose(own) if not spec.is_usage]
    ability = _ABILITIES.get(specs[0].takes if specs else None, "answer")
    continuation = file.prompt.get("continuation")
    ability = "classify" if file.labels or file.choices or continuation else ability
    if file.application or (ability == "program" and not file.tests and _has_checks(file)):
        return Task(**_task_fields(file, "answer"), prompts={OWN: Prompt(**file.prompt)})
    if kind := _structured_type(file, specs):
        prompts = {OWN: Prompt(**file.prompt)} if file.prompt else {}
        task = Task(**_task_fields(file, kind.name), prompts=prompts)
        return replace(task, ability=replace(kind, numbered=file.labels))
    if file.prompt.get("parser") == "math" and not (file.tests or file.labels or file.choices):
        task = Task(**_task_fields(file, "answer"), prompts={OWN: Prompt(**file.prompt)})
        metrics = [MEAN_ACCURACY if metric == "accuracy" else metric for metric in file.metric]
        return replace(task, ability=MathAnswer(), metrics=tuple(metrics), in_words=True)
    if file.tests or ability == "program":
        return replace(
            humaneval.HUMANEVAL,
            **_task_fields(file, "program"),
            about="",
            card=None,
            prompts={name: replace(p, **file.prompt) for name, p in humaneval.PROMPTS.items()},
        )
    prompts = {OWN: Prompt(**file.prompt)}
    if continuation:  # for a model that cannot score one
        prompts["lettered"] = Prompt(words=file.prompt.get("words", {}))
    task = Task(**_task_fields(file, ability), prompts=prompts if file.prompt else {})
    has_own_options = len(file.choices) == 1 or file.shuffle or (continuation and file.choices)
    return replace(task, ability=MultipleChoice()) if has_own_options else task


def _chosen_metrics(file: UserTask) -> list[MetricSpec]:
    """Only the data says whether a name that is no metric's is a check's."""
    try:
        return registry.choose(file.metric)
    except HowsureError:
        checks = set[str]()
        with suppress(HowsureError):
            items = load(replace(file, metric=()), "answer", DataRequest()).items
            checks = {check.name for item in items for check in getattr(item, "checks", ())}
        for name in file.metric:
            if isinstance(name, str) and name in checks and not registry.is_registered(name):
                raise check_as_metric(name) from None
        raise


def _structured_type(file: TaskFile, specs: Sequence[MetricSpec]) -> Structured | None:
    """Only the data says whether an F1 is of one label an item, or of several."""
    sources = {spec.source for spec in specs}
    if registry.may_take_label_sets(specs) and sources != {"exact_match"} and not file.choices:
        with suppress(HowsureError):  # loading it will say what is wrong
            table = read_table(file.data, [*file.label, *Roles().names("reference")])
            gold = list(map(table.require, file.label)) or Roles().several(table, "reference")
            if holds_label_lists(table, gold, joined="micro_f1" in sources):
                return STRUCTURED["labels"]
    return STRUCTURED.get(registry.list_kind(specs))


def _has_references(file: TaskFile) -> bool:
    return bool(file.label or Roles().several(read_table(file.data), "reference"))


def _has_checks(file: TaskFile) -> bool:
    """Only the data says whether `pass@1` is of code, or of an application's cases."""
    if any(spec.source == "checks" for spec in registry.choose(file.metric)):
        return True
    with suppress(HowsureError):  # loading it will say what is wrong
        table = read_table(file.data, [*OF_CONVERSATIONS, *OF_SETTINGS])
        return bool(CaseColumns.find(table, Roles()).columns)
    return False


def _task_fields(file: UserTask, ability: str) -> dict[str, Any]:
    return {
        "name": file.name,
        "version": file.version,
        "load": partial(load, file, ability),
        "ability": ability,
        "metrics": file.metric,
        "splits": (_SPLIT, "train") if file.train else (_SPLIT,),
        "layout": Layout(
            unit="problem" if ability == "program" else "item",
            cluster=file.cluster or None,
            strata=file.strata or None,
            slices=file.by,
        ),
    }
