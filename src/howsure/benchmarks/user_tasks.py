"""A user's own task, from a TOML file or a bare table."""

import string
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from howsure.applications.assembly import KEYS, Application
from howsure.benchmarks import case_tables, humaneval, multiple_choice, table_items
from howsure.benchmarks.case_columns import OF_CONVERSATIONS, OF_SETTINGS, CaseColumns
from howsure.benchmarks.structured_items import holds_label_lists
from howsure.core.classes import Classes, class_key
from howsure.core.errors import HowsureError, listing
from howsure.core.prompt import OWN, Prompt, inputs_named, lettered
from howsure.core.scores import Layout
from howsure.core.structured_types import STRUCTURED, Structured
from howsure.core.task import TASK_TYPES, DataRequest, Dataset, Task
from howsure.core.task_types import MathAnswer, MultipleChoice
from howsure.io.column_roles import Roles
from howsure.io.conll import CONLL_SUFFIXES, WORDS
from howsure.io.dates import DATE, with_date
from howsure.io.files import File
from howsure.io.row import with_lists, with_objects
from howsure.io.source_names import table_name
from howsure.io.structured_tables import read_structured
from howsure.io.table import Table, objects
from howsure.io.table_reader import is_path, read_table
from howsure.io.toml_reader import prompt_keys, read_toml, settings_for
from howsure.metrics import registry
from howsure.metrics.custom import reads_references
from howsure.metrics.pass_at_k import MEAN_ACCURACY
from howsure.metrics.registry import MetricLike, MetricSpec

_ABILITIES: dict[str | None, str] = {
    "class": "classify",
    "number": "regress",
    "program": "program",
    "json": "json",
    "probabilities": "classify",
}
"""By what the main metric takes."""
_INPUTS = {"tag": (WORDS, "words"), "rank": ("query",)}
"""Further names for the column that a model is given."""
_OF_CLASSES = ("class", "number", "probabilities")
_SPLIT = "eval"


@dataclass(frozen=True, kw_only=True)
class TaskFile:
    """The keys of a task's TOML file. Where a list is taken, so is a single text."""

    name: str = ""
    version: str = "1"
    data: Any = ""
    train: Any = ""
    inputs: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    metric: tuple[MetricLike, ...] = ("accuracy",)
    labels: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    shuffle: bool = False
    prompt: dict[str, Any] = field(default_factory=dict)
    prompts: dict[str, Any] = field(default_factory=dict)
    tests: str = ""
    entry_point: str = ""
    positive: str = ""
    cluster: str = ""
    strata: str = ""
    by: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _UserTask(TaskFile):
    application: Application | None = None
    """Where the file has any of an application's keys."""
    folder: Path | None = None
    """That of the TOML file, if there is one."""
    metric_chosen: bool = False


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
    settings["prompt"] = prompt_keys(settings.get("prompt", {}), path)
    for name, own in settings.get("prompts", {}).items():
        if not isinstance(own, dict):
            raise HowsureError(f"{path}: each of prompts is a table, as [prompts.{name}]")
        settings["prompts"][name] = prompt_keys(own, f"{path}, prompt {name}")
    application = Application.read(keys, path) if keys else None
    chosen = "metric" in settings
    file = _UserTask(**settings, application=application, folder=path.parent, metric_chosen=chosen)
    return _with_named_prompts(_task(file, metrics), file)


def _with_named_prompts(task: Task, file: TaskFile) -> Task:
    """Each has the keys of `[prompt]` that it does not set. The first is the default."""
    named = {name: Prompt(**file.prompt | own) for name, own in file.prompts.items()}
    return replace(task, prompts={OWN: next(iter(named.values())), **named}) if named else task


def from_table(source: Any, metrics: Sequence[MetricLike]) -> Task:
    """Its columns go by their roles: `prompt` for the inputs, and `reference`."""
    file = _UserTask(name=table_name(source, "data"), data=source)
    is_conll = is_path(source) and File(str(source)).suffix in CONLL_SUFFIXES
    return _task(replace(file, metric=("span_f1",)) if is_conll else file, metrics)


def _task(file: _UserTask, metrics: Sequence[MetricLike]) -> Task:
    own, file = file.metric, replace(file, metric=tuple(metrics or file.metric))
    file = replace(file, metric_chosen=file.metric_chosen or bool(metrics))
    chosen = registry.choose(file.metric)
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


def _task_fields(file: _UserTask, ability: str) -> dict[str, Any]:
    return {
        "name": file.name,
        "version": file.version,
        "load": partial(_load, file, ability),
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


def _load(file: _UserTask, ability: str, request: DataRequest) -> Dataset:
    source = file.train if request.split == "train" else file.data
    if request.data is not None:
        if not request.alone:
            raise HowsureError(f"{file.name} names its own data; run it apart, or leave out --data")
        source = request.data
    by_role = {
        "prompt": file.inputs,
        "reference": (file.tests,) if file.tests else file.label,
        "item": file.id,
    }
    columns = {role: ",".join(names) for role, names in by_role.items() if names}
    roles = Roles({**columns, **request.columns})
    prompts = (file.prompt, *file.prompts.values())
    wanted = [*(name for keys in prompts for name in inputs_named(keys)), *request.inputs]
    found = CaseColumns()
    kind = TASK_TYPES[ability]
    is_json = ability == "json" or isinstance(kind, Structured)
    if isinstance(kind, Structured):
        table = read_structured(source, kind.predicts, ("reference",), roles, "the data")
        words = table.find(_INPUTS.get(ability, ()))
        roles = replace(roles, given={"prompt": words, **roles.given}) if words else roles
    else:
        expected = [*roles.names("prompt", "reference"), *wanted, *OF_CONVERSATIONS]
        table = read_table(source, expected)
        if ability != "program" and request.split != "train":
            found = _case_columns(file, table, roles, wanted)
        if is_json and not found.columns:
            table = with_objects(with_lists(table))
    declared = [name for name in (file.cluster, file.strata, *file.by) if name]
    if request.split != "train":
        for name in declared:
            table.require(name)
    labels = (*declared, *request.labels)
    if (file.application or found.columns) and request.split != "train":
        return _cases(file, table, found, roles, wanted, labels, source)
    if ability == "program":
        return humaneval.problems_of(
            table, roles, labels, entry_point=file.entry_point, inputs=wanted
        )
    choices: Sequence[str] = file.choices
    if len(choices) == 1:
        table, choices = _with_option_columns(table, choices[0], roles.several(table, "reference"))
    inputs = _inputs(table, roles, choices, wanted)
    classes, references = None, None
    specs = registry.choose(file.metric)
    gold = roles.several(table, "reference") if specs else []
    if not gold and any(reads_references(spec.maker) for spec in specs):
        _require_references(table, roles)
    if gold:
        if ability not in ("answer", "json") and len(gold) > 1:
            raise HowsureError(f"{file.name} takes one label column, not {len(gold)}")
        if ability == "classify" and (options := lettered(inputs)):
            classes = Classes(tuple(options))
            references = table_items.class_references(
                _as_letters(table, gold[0], options), gold[0], classes
            )
        elif ability == "classify":
            classes = _classes(file, table.text(gold[0]).tolist())
            references = table_items.class_references(table, gold[0], classes)
        elif ability == "regress":
            references = table_items.number_references(table, gold[0])
        elif is_json:
            references = table_items.json_references(table, gold)
        else:
            references = table_items.text_references(table, gold)
    ids = roles.id_columns(table)
    items = table_items.items_of(
        with_date(table, roles, labels),
        ids=ids,
        inputs=list(inputs.values()),
        references=references,
        labels=(*labels, DATE),
        json_values=is_json,
    )
    guessed = ["reference"] if references else []
    if "prompt" in inputs and "prompt" not in wanted:
        guessed.append("prompt")
    notes = [*found.notes, *roles.assumed(table, *guessed)]
    dataset = Dataset(items, table.name, classes, tuple(inputs), notes)
    if file.shuffle and not lettered(inputs):
        raise HowsureError(f"{file.name} has no options to shuffle; name them as choices")
    if len(file.choices) == 1 or file.shuffle:
        multiple_choice.check_golds(dataset)
    return multiple_choice.shuffled(dataset, request.seed) if file.shuffle else dataset


def _case_columns(
    file: _UserTask, table: Table, roles: Roles, wanted: Sequence[str]
) -> CaseColumns:
    of_classes = [key for key in ("choices", "labels", "tests") if getattr(file, key)]
    specs = (spec for spec in registry.choose(file.metric) if spec.source != "accuracy")
    found = CaseColumns.find(
        table,
        roles,
        wanted,
        declared=bool(file.application),
        of_classes=bool(of_classes) or any(spec.takes in _OF_CLASSES for spec in specs),
        is_scored=file.metric_chosen or bool(roles.several(table, "reference")),
    )
    if of_classes and (file.application or found.columns):
        raise HowsureError(
            f"{file.name} has conversations, tools or checks, which do not go with "
            f"{of_classes[0]}; check a label with equals, or show the conversation in a template"
        )
    return found


def _cases(
    file: _UserTask,
    table: Table,
    found: CaseColumns,
    roles: Roles,
    wanted: Sequence[str],
    labels: Sequence[str],
    source: Any,
) -> Dataset:
    specs = registry.choose(file.metric)
    dataset = case_tables.cases_of(
        table,
        file.application or Application(folder=file.folder or case_tables.beside(source)),
        found,
        roles,
        inputs={} if found.of_conversation else _inputs(table, roles, (), wanted),
        labels=labels,
        json_references=any(spec.takes == "json" for spec in specs),
        trusted=not is_path(source),
    )
    if not file.metric_chosen:
        return case_tables.with_usual_metrics(dataset, file.name, has_label=bool(file.label))
    if any(map(_needs_references, specs)):
        _require_references(table, roles)
    return dataset


def _needs_references(spec: MetricSpec) -> bool:
    return spec.takes != "program" and reads_references(spec.maker)


def _require_references(table: Table, roles: Roles) -> None:
    if not roles.several(table, "reference"):
        raise HowsureError(
            f"{table.name} has no reference column (it has {table.header()}); name one with "
            "--column reference=NAME, or pass --metric none to keep the outputs unscored"
        )


def _with_option_columns(table: Table, name: str, gold: Sequence[str]) -> tuple[Table, list[str]]:
    """A column for each place in a column of lists. A right answer by its own label is lettered."""
    options = multiple_choice.by_letter(multiple_choice.option_lists(table, name))
    columns = {f"{name} {letter}": objects(cells) for letter, cells in options.items()}
    names = list(columns)
    if gold and (places := multiple_choice.labelled_places(table, name, gold[0])):
        columns[gold[0]] = objects([string.ascii_uppercase[place] for place in places])
    return replace(table, columns={**table.columns, **columns}), names


def _inputs(
    table: Table, roles: Roles, choices: Sequence[str], wanted: Sequence[str]
) -> dict[str, str]:
    """Columns by the names that a prompt knows them by. Options are called A, B, C and so on."""
    letters = string.ascii_uppercase
    may_be_lettered = "prompt" not in roles.given or "choices" in wanted
    if not choices and may_be_lettered and {"A", "B"} <= table.columns.keys():
        choices = list(takewhile(table.columns.__contains__, letters))
    options = dict(zip(letters, map(table.require, choices), strict=False))
    named = [name for name in wanted if name not in options and not (options and name == "choices")]
    stated = roles.several(table, "prompt") if "prompt" in roles.given or not named else []
    inputs = {column: column for column in stated} | {name: table.require(name) for name in named}
    return (inputs or {"prompt": roles.require(table, "prompt")}) | options


def _as_letters(table: Table, gold: str, options: Mapping[str, str]) -> Table:
    """The right option is given by its letter, or by its text. A number may count from 0 or 1."""
    cells = table.ids(gold)
    letters = cells.copy()
    if not np.isin(np.strings.upper(cells), list(options)).all():
        matches = {letter: cells == table.ids(column) for letter, column in options.items()}
        if np.any(list(matches.values()), axis=0).all():
            for letter in reversed(list(options)):
                letters[matches[letter]] = letter
            by_place = dict(zip(map(str, range(len(options))), options, strict=True))
            if set(cells.tolist()) <= by_place.keys() and any(
                by_place[cell] != letter
                for cell, letter in zip(cells.tolist(), letters.tolist(), strict=True)
            ):
                raise HowsureError(
                    f"{table.name}: column {gold} may give the right option's text or its number; "
                    "give its letter"
                )
        elif np.strings.isdigit(cells).all() and "0" not in cells.tolist():
            raise HowsureError(
                f"{table.name}: column {gold} may count the options from 0 or from 1; give their "
                "letters"
            )
    return replace(table, columns={**table.columns, gold: letters})


def _classes(file: TaskFile, cells: list[str]) -> Classes:
    positive = file.positive or None
    if not file.labels:
        return Classes.of((cell for cell in cells if cell.strip()), positive)
    if len(set(map(class_key, file.labels))) < len(file.labels):
        raise HowsureError(f"{file.name}: labels names a class twice ({listing(file.labels)})")
    return Classes(file.labels, positive=positive)
