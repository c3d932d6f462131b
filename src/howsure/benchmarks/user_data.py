"""The items of a user's own task, from its table."""

import string
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from howsure.applications.assembly import Application
from howsure.benchmarks import case_tables, humaneval, multiple_choice, table_items
from howsure.benchmarks.case_columns import OF_CONVERSATIONS, CaseColumns
from howsure.benchmarks.task_file import TaskFile, UserTask
from howsure.core.classes import Classes, class_key
from howsure.core.errors import HowsureError, listing
from howsure.core.prompt import inputs_named, lettered
from howsure.core.structured_types import Structured
from howsure.core.task import TASK_TYPES, DataRequest, Dataset
from howsure.io.column_roles import Roles
from howsure.io.conll import WORDS
from howsure.io.dates import DATE, with_date
from howsure.io.files import File
from howsure.io.row import with_lists, with_objects
from howsure.io.structured_tables import read_structured
from howsure.io.table import Table, objects
from howsure.io.table_reader import is_path, read_table
from howsure.metrics import registry
from howsure.metrics.custom import reads_references
from howsure.metrics.registry import MetricSpec

_INPUTS = {"tag": (WORDS, "words"), "rank": ("query",)}
"""Further names for the column that a model is given."""
_TYPED = (".json", ".jsonl", ".ndjson", ".parquet")
_OF_CLASSES = ("class", "number", "probabilities")


def load(file: UserTask, ability: str, request: DataRequest) -> Dataset:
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


def _case_columns(file: UserTask, table: Table, roles: Roles, wanted: Sequence[str]) -> CaseColumns:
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
    file: UserTask,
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
        is_untyped=is_path(source) and File(str(source)).suffix not in _TYPED,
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
