"""A user's own task, from a TOML file or a bare table."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from howsure.benchmarks import tabular
from howsure.core.classes import Classes, class_key
from howsure.core.errors import HowsureError, cause, count, listing, unknown
from howsure.core.metric import Metric
from howsure.core.scores import Layout
from howsure.core.task import Ability, DataRequest, Dataset, Task
from howsure.metrics import registry
from howsure.readers.files import File
from howsure.readers.naming import distinct_names
from howsure.readers.roles import Roles
from howsure.readers.tables import is_path, read_table

_ABILITIES: dict[str | None, Ability] = {"class": "classify", "number": "regress"}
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
    metric: tuple[str | Metric, ...] = ("accuracy",)
    labels: tuple[str, ...] = ()
    positive: str = ""
    cluster: str = ""
    strata: str = ""
    by: tuple[str, ...] = ()


def from_toml(path: Path, metrics: Sequence[str | Metric]) -> Task:
    try:
        given = tomllib.loads(File.at(path).text())
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HowsureError(f"{path} is not valid TOML: {cause(error)}") from None
    known = {key.name: key.default for key in fields(TaskFile)}
    settings: dict[str, Any] = {"name": path.stem}
    for key, value in given.items():
        if key not in known:
            raise unknown("key", key, known, place=str(path))
        takes_list = isinstance(known[key], tuple)
        values = value if takes_list and isinstance(value, list) else [value]
        if not values or not all(isinstance(each, str | int | float) for each in values):
            wanted = "a text or a list of texts" if takes_list else "one text"
            raise HowsureError(f"{path}: {key} must be {wanted}")
        settings[key] = (
            tuple(str(each).strip() for each in values) if takes_list else str(value).strip()
        )
    if not settings.get("data"):
        raise HowsureError(f'{path} names no data; add a line such as data = "items.csv"')
    for key in settings.keys() & {"data", "train"}:
        settings[key] = path.parent / Path(settings[key]).expanduser()
    return _task(TaskFile(**settings), metrics)


def from_table(source: Any, metrics: Sequence[str | Metric]) -> Task:
    """Its columns go by their roles: `prompt` for the inputs, and `reference`."""
    name = distinct_names([str(source)])[0] if is_path(source) else "data"
    return _task(TaskFile(name=name, data=source), metrics)


def _task(file: TaskFile, metrics: Sequence[str | Metric]) -> Task:
    file = replace(file, metric=tuple(metrics or registry.choose(file.metric)))
    ability = _ABILITIES.get(registry.takes(file.metric[0]), "answer")
    ability = "classify" if file.labels else ability
    return Task(
        name=file.name,
        version=file.version,
        load=partial(_load, file, ability),
        ability=ability,
        metrics=file.metric,
        splits=(_SPLIT, "train") if file.train else (_SPLIT,),
        layout=Layout(cluster=file.cluster or None, strata=file.strata or None, slices=file.by),
    )


def _load(file: TaskFile, ability: Ability, request: DataRequest) -> Dataset:
    source = file.train if request.split == "train" else file.data
    if request.data is not None and request.split != "train":
        if not request.alone:
            raise HowsureError(f"{file.name} names its own data; run it apart, or leave out --data")
        source = request.data
    named = {"prompt": file.inputs, "reference": file.label, "item": file.id}
    own = {role: ",".join(names) for role, names in named.items() if names}
    roles = Roles({**own, **request.columns})
    table = read_table(source, roles.names("prompt", "reference"))
    inputs = roles.several(table, "prompt") or [roles.require(table, "prompt")]
    gold = roles.several(table, "reference") or [roles.require(table, "reference")]
    if ability != "answer" and len(gold) > 1:
        raise HowsureError(f"{file.name} takes one label column, not {count(len(gold), 'column')}")
    classes = None
    if ability == "classify":
        classes = _classes(file, table.text(gold[0]).tolist())
        references = tabular.class_references(table, gold[0], classes)
    elif ability == "regress":
        references = tabular.number_references(table, gold[0])
    else:
        references = tabular.text_references(table, gold)
    declared = [name for name in (file.cluster, file.strata, *file.by) if name]
    for name in declared if request.split != "train" else ():
        table.require(name)
    labels = (*declared, *request.labels)
    ids = roles.id_columns(table)
    items = tabular.items_of(table, ids=ids, inputs=inputs, references=references, labels=labels)
    return Dataset(items, table.name, classes)


def _classes(file: TaskFile, cells: list[str]) -> Classes:
    positive = file.positive or None
    if not file.labels:
        return Classes.of((cell for cell in cells if cell.strip()), positive)
    if len(set(map(class_key, file.labels))) < len(file.labels):
        raise HowsureError(f"{file.name}: labels names a class twice ({listing(file.labels)})")
    return Classes(file.labels, positive=positive)
