"""Label Studio's exports, as a table with a row for each annotation.

Its JSON is a list of tasks, each with its `data` and its `annotations`. An annotation's `result`
has an entry for each control that the rater used. JSON-MIN and CSV are tables already, but wrap a
rating or a pair's winner in a list.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from howsure.core.arrays import texts
from howsure.core.errors import HowsureError, count, listing, quoted, unknown
from howsure.core.names import fold
from howsure.core.notes import Note
from howsure.core.values import as_text
from howsure.io.column_roles import Roles
from howsure.io.table import Table

_RATER, _TASK, _VARIANT = "completed_by", "task_id", "task number"
_LISTS = ("annotations", "completions")
_FLAT = {"id", "annotation_id", "annotator", "lead_time"}
_TIMES = ("created_at", "updated_at")
_KINDS = ("choices", "rating", "pairwise", "number", "taxonomy")
_OF_A_PART = {"start", "x", "item_index"}
"""A value with one of these is about a span, a region or an element, and not the whole task."""
_WRAPPED = re.compile(r'\[\{"(rating|selected)": ?"?([\w.]+)"?\}\]')


@dataclass(frozen=True)
class Annotations:
    table: Table
    roles: Roles
    """With the columns of the rater and the label."""
    notes: list[Note]
    is_rating: bool
    ids: Literal["own", "Label Studio's", "either"]
    """Whether its items are named by the tasks' data, or by Label Studio's numbers for them."""
    data: Sequence[str] = ()
    """The columns that are known to be the tasks' data."""

    def by_task(self) -> tuple[Table, Roles]:
        """With an item for each different task, where several have one id in their data.

        A pair's two orders are one item, unless a rater has seen both.
        """
        table, ids = self.table, self.roles.id_columns(self.table)
        if self.ids != "own" or not self.data or "item" in self.roles.given:
            return table, self.roles
        tasks = list(zip(*(table.ids(name).tolist() for name in self.data), strict=True))
        sides = {role: name for role in "ab" if (name := self.roles.find(table, role))}
        if sides:
            in_any_order = [tuple(sorted(task)) for task in tasks]
            if len(set(zip(in_any_order, table.ids(_RATER).tolist(), strict=True))) == len(table):
                tasks = in_any_order
        numbers = {task: str(number) for number, task in enumerate(dict.fromkeys(tasks), 1)}
        if len(numbers) == len(set(table.ids(ids[0]).tolist())):
            return table, self.roles
        given = {**self.roles.given, **sides, "item": ",".join([ids[0], _VARIANT, *sides.values()])}
        table = table.with_column(_VARIANT, texts(map(numbers.__getitem__, tasks)))
        return table, replace(self.roles, given=given)


def annotations_in(table: Table, roles: Roles) -> Annotations | None:
    """None for any other table."""
    if set(map(fold, table.columns)) >= _FLAT:
        return _unwrapped(table, roles)
    column = next((name for name in _LISTS if name in table.columns), None)
    if column is None or not any(name.startswith("data.") for name in table.columns):
        return None
    listed = [cell if isinstance(cell, list) else [] for cell in table.values(column)]
    annotations = [(row, each) for row, of_task in enumerate(listed) for each in of_task]
    if not all(isinstance(each, Mapping) and "result" in each for _, each in annotations):
        return None
    try:
        return _of_tasks(table, annotations, roles)
    except (AttributeError, KeyError, TypeError) as error:
        raise HowsureError(
            f"{table.name} looks like Label Studio's JSON, but a result is not as it writes them "
            f"({error!r}); export it again"
        ) from None


def _of_tasks(tasks: Table, annotations: list[tuple[int, Any]], roles: Roles) -> Annotations:
    done = [(row, each) for row, each in annotations if not each.get("was_cancelled")]
    done.sort(key=lambda pair: (pair[0], as_text(pair[1].get("updated_at"))))
    given = list({(row, _rater(each)): (row, each) for row, each in done}.values())
    answers = [dict(_answers(each)) for _, each in given]
    kinds = {name: kind for by_control in answers for name, (kind, _) in by_control.items()}
    control = _chosen(tasks, kinds, roles)
    labels = texts(
        by_control[control][1] if control in by_control else "" for by_control in answers
    )
    # A field of the data is never the label, or a count of votes.
    own_names = {*map(fold, (control, _RATER)), *Roles().names("count")}
    places = np.array([row for row, _ in given])
    rows = tasks.take(places)
    columns = {
        name.removeprefix("data."): cells
        for name, cells in rows.columns.items()
        if name.startswith("data.") and fold(name.removeprefix("data.")) not in own_names
    }
    data = list(columns)
    columns |= {control: labels, _RATER: texts(_rater(each) for _, each in given)}
    table = Table(tasks.name, columns, rows.lines, rows=rows.rows)
    roles = Roles(
        {"rater": _RATER, **roles.given, "label": control, "winner": control}, roles.labels
    )
    if not (has_ids := bool(roles.id_columns(table))):
        table = table.with_column(_TASK, rows.columns.get("id", places))
    if roles.given["rater"] == _RATER and (table.ids(_RATER) == "").any():
        row = int((table.ids(_RATER) == "").argmax())
        raise HowsureError(f"{table.place(row)}: an annotation has no {_RATER}; export it again")
    earlier, skipped = len(done) - len(given), len(annotations) - len(done)
    notes = [_how_read(tasks.name, control, labels.tolist(), earlier, skipped)]
    table = table.take(np.flatnonzero(labels != ""))
    is_rating = kinds[control] == "rating"
    return Annotations(table, roles, notes, is_rating, "own" if has_ids else "Label Studio's", data)


def _how_read(name: str, control: str, labels: list[str], earlier: int, skipped: int) -> Note:
    message = f"{name} is read as Label Studio's export, with the labels of {control}."
    if earlier:
        message += f" Left out: {count(earlier, 'annotation')} before the same rater's last."
    if unused := skipped + labels.count(""):
        message += f" Left out: {count(unused, 'annotation')} skipped, or without one."
    if any(" | " in label for label in labels):
        message += " Several choices together count as one label."
    return Note("table-layout", message)


def _answers(annotation: Mapping[str, Any]) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each control's name, with its kind and its label."""
    for result in annotation["result"] or ():
        kind, value = result.get("type"), result.get("value") or {}
        if kind not in _KINDS or value.keys() & _OF_A_PART:
            continue
        if label := _label(value.get("selected" if kind == "pairwise" else kind)):
            yield result["from_name"], (kind, label)


def _label(value: Any) -> str:
    """Several choices are joined, as are the steps of a path in a taxonomy."""
    if not isinstance(value, list):
        return as_text(value)
    paths = (each if isinstance(each, list) else [each] for each in value)
    return " | ".join(sorted("/".join(map(as_text, path)) for path in paths))


def _rater(annotation: Mapping[str, Any]) -> str:
    who = annotation.get(_RATER)
    return as_text((who.get("email") or who.get("id")) if isinstance(who, Mapping) else who)


def _chosen(table: Table, kinds: Mapping[str, str], roles: Roles) -> str:
    if not kinds:
        raise HowsureError(
            f"{table.name} is Label Studio's export, and has no label of a whole task; howsure "
            "reads its Choices, Rating, Pairwise, Number and Taxonomy, and no spans or regions"
        )
    if named := roles.given.get("label") or roles.given.get("winner"):
        if (control := {fold(name): name for name in kinds}.get(fold(named))) is None:
            raise unknown("control", named, kinds, place=table.name)
        return control
    if len(kinds) > 1:
        raise HowsureError(
            f"{table.name} has answers to several questions ({listing(kinds, most=12)}); name one "
            "with --column label=NAME"
        )
    return next(iter(kinds))


def _unwrapped(table: Table, roles: Roles) -> Annotations:
    """A column of choices looks like any field of the data, so the user names it."""
    kinds = {}
    for name in table.columns:
        cells = [json.dumps(c) if isinstance(c, list) else as_text(c) for c in table.values(name)]
        matches = [_WRAPPED.fullmatch(cell) for cell in cells]
        if (first := next(filter(None, matches), None)) is None:
            continue
        if odd := [row for row, cell in enumerate(cells) if cell.strip() and not matches[row]]:
            raise HowsureError(
                f"{table.place(odd[0])}: {quoted(cells[odd[0]])} in column {name} is not as Label "
                f"Studio writes one answer, such as {first[0]}; mend it, or export the JSON"
            )
        kinds[name] = first[1]
        table = table.with_column(name, texts(match[2] if match else "" for match in matches))
    notes = []
    if not roles.given.keys() & {"label", "winner"}:
        if found_column := roles.find(table, "label") or roles.find(table, "winner"):
            _check_not_data(table, roles, found_column)
        elif len(kinds) == 1:
            (control,) = kinds
            roles = replace(roles, given={**roles.given, "label": control, "winner": control})
            message = f"The labels are those of {control}. --column label=NAME chooses others."
            notes.append(Note("assumed-column", message))
    is_rating = kinds.get(roles.find(table, "label") or "") == "rating"
    is_sure = "item" in roles.given or roles.id_columns(table) != [table.find(["id"])]
    return Annotations(table, roles, notes, is_rating, "own" if is_sure else "either")


def _check_not_data(table: Table, roles: Roles, found: str) -> None:
    """On a field called label that came with the tasks, all raters would seem to agree."""
    keys = [table.ids(table.require("id")).tolist()]
    keys += [table.ids(c).tolist() for r in ("system", "a", "b") if (c := roles.find(table, r))]

    def varies(column: str) -> bool:
        return len(set(zip(*keys, table.ids(column).tolist(), strict=True))) > tasks

    tasks = len(set(zip(*keys, strict=True)))
    others = [c for c in table.columns if fold(c) not in {*_FLAT, *_TIMES} and varies(c)]
    if others and found not in others:
        raise HowsureError(
            f"{table.name}: column {found} is the same for all raters of a task, and "
            f"{listing(others)} is not; name the raters' answers with --column label=NAME"
        )
