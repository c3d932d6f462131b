"""Tables whose cells are lists or objects: of tags, documents, labels or probabilities."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from howsure.core.names import fold
from howsure.core.values import json_value
from howsure.io import trec
from howsure.io.column_roles import ROLES, Roles
from howsure.io.conll import read_conll
from howsure.io.exports import JSON as MARKED_JSON
from howsure.io.exports import PARSED_AS, with_json_predictions
from howsure.io.files import File
from howsure.io.json_reader import holds_lines, read_json, read_json_lines
from howsure.io.line_reader import read_lines
from howsure.io.probability_columns import ALL_NAMES, OF_A_CLASS
from howsure.io.records import VALUE, as_numpy, from_columns, from_records
from howsure.io.row import with_lists
from howsure.io.table import UNNAMED, Table, objects
from howsure.io.table_reader import JSON, TABLE_SUFFIXES, is_path, read_table

_ALSO: dict[str, dict[str, tuple[str, ...]]] = {
    "tags": {"reference": ("ner_tags", "tags", "spans", "entities", "ents")},
    "ranking": {"reference": ("relevant", "qrels"), "prediction": ("ranking", "retrieved")},
}
"""Further names for a role's column, by what a prediction is."""
_YES, _NO = ["1", "1.0", "true"], ["0", "0.0", "false"]


def read_structured(
    source: Any, kind: str, wanted: tuple[str, ...], roles: Roles, name: str
) -> Table:
    """`kind` is what a prediction is, and `wanted` the roles that a file with no header holds."""
    source = File.at(source) if is_path(source) else source
    also = _ALSO.get(kind, {})
    expect = [*roles.names("prediction", "reference", "item"), *sum(also.values(), ())]
    expect += [*trec.TOPICS, *trec.DOCUMENTS] if kind == "ranking" else []
    expect += ALL_NAMES if kind == "probabilities" else ()
    if isinstance(source, File) and _is_headless(source, kind, expect):
        if kind == "tags":
            return read_conll(source, wanted)
        return trec.read_trec(source, wanted[-1]) if kind == "ranking" else read_lines(source)
    table = _table(source, kind, {fold(column) for column in expect}, name)
    if PARSED_AS in table.columns and MARKED_JSON in table.ids(PARSED_AS):
        return with_lists(with_json_predictions(table))
    if kind == "ranking":
        table = trec.by_topic(table, wanted, roles)
    table = with_lists(table)
    if kind == "probabilities":
        return _with_usual_names(table, kind, wanted[:-1], roles)
    table = _with_usual_names(table, kind, wanted, roles)
    return (
        _with_marked_labels(table, wanted[0], roles)
        if kind == "labels" and not wanted[1:]
        else table
    )


def _is_headless(file: File, kind: str, expect: list[str]) -> bool:
    if file.suffix in set(TABLE_SUFFIXES) - {".tsv"}:
        return False
    with closing(file.lines("")) as lines:
        first = next(filter(str.strip, lines), "")
    cells = {fold(cell) for cell in re.split(r"[\t,;]", first[:1000].replace('"', ""))}
    if kind in ("tags", "ranking"):  # whose first word may be any, such as "answer"
        return not (len(cells & set(map(fold, expect))) > (kind == "ranking") and _no_tag(first))
    return file.suffix != ".tsv" and not (len(cells) > 1 and cells & set(map(fold, expect)))


def _no_tag(line: str) -> bool:
    return not re.search(r"\s(?:O|[BIESLUM]-\S+)\s*$", line)


def _table(source: Any, kind: str, expect: set[str], name: str) -> Table:
    """Objects stay whole, where `read_table` would make a column of each of their keys."""
    if isinstance(source, File) and source.suffix in JSON:
        if holds_lines(source):
            records = ((line, _kept(record, kind)) for line, record in read_json_lines(source))
            return _unwrapped(from_records(source.name, records, numbered=True))
        source, name = read_json(source), source.name
    if hasattr(source, "shape") and not hasattr(source, "columns") and len(source.shape) == 2:
        array = as_numpy(source)
        if array.shape[1] == 1 and kind == "probabilities":
            return Table(name, {VALUE: array[:, 0]}, bare=True)
        if kind == "probabilities":
            return from_columns(name, {f"p{index}": values for index, values in enumerate(array.T)})
        source = array.tolist()
    if isinstance(source, Mapping) and _is_by_id(source, kind, expect):
        table = replace(from_columns(name, {"item": list(source)}), bare=True)
        return table.with_column(VALUE, objects(list(map(_plain, source.values()))))
    if isinstance(source, list | tuple) and source:
        first = next((row for row in source if row is not None), None)
        if not isinstance(first, Mapping) or not _is_record(first, kind, expect):
            return Table(name, {VALUE: _cells(source)}, bare=True)
        records = ((row, _kept(record, kind)) for row, record in enumerate(source))
        return _unwrapped(from_records(name, records, numbered=False))
    if isinstance(source, Mapping) and all(type(values) is list for values in source.values()):
        source = {
            key: list(_kept(dict(enumerate(values)), kind).values())
            for key, values in source.items()
        }
    return _unwrapped(read_table(source, expect, name=name))


def _is_by_id(source: Mapping[Any, Any], kind: str, expect: set[str]) -> bool:
    """Whether it is `{id: value}`, and not columns, or `{id: row}`."""
    if not source or expect & {fold(str(key)) for key in source}:
        return False
    first = next(iter(source.values()))
    has_rows = isinstance(first, Mapping) and _is_record(first, kind, expect)
    return not (has_rows or (kind == "probabilities" and _are_columns(source)))


def _are_columns(source: Mapping[Any, Any]) -> bool:
    return all(OF_A_CLASS.fullmatch(str(key)) for key in source)


def _is_record(row: Mapping[Any, Any], kind: str, expect: set[str]) -> bool:
    """Whether it is a row of a table, and not `{document: score}` or `{class: probability}`."""
    has_role = bool(expect & {fold(str(key)) for key in row})
    return has_role or kind in ("tags", "labels") or (bool(row) and _are_columns(row))


def _cells(values: Any) -> Any:
    kinds = set(map(type, values))
    if kinds <= {int} or kinds == {float}:
        return np.array(values)
    return objects(values if kinds <= {list, str} else list(map(_plain, values)))


def _plain(value: Any) -> Any:
    """Arrays, tuples and sets as lists."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    try:
        return json_value(value)
    except (TypeError, ValueError):  # its reader says what is wrong, and where
        return value


class _Whole(tuple[Any]):
    """An object that is not to be taken apart."""


def _kept(record: Any, kind: str) -> Any:
    if kind not in ("ranking", "probabilities") or not isinstance(record, Mapping):
        return record

    def is_one_value(cell: Any) -> bool:
        return isinstance(cell, dict) and all(type(v) in (int, float) for v in cell.values())

    return {key: _Whole((cell,)) if is_one_value(cell) else cell for key, cell in record.items()}


def _unwrapped(table: Table) -> Table:
    for name, cells in table.columns.items():
        if cells.dtype == object and _Whole in set(map(type, values := cells.tolist())):
            values = [cell[0] if type(cell) is _Whole else cell for cell in values]
            table = table.with_column(name, objects(values))
    return table


def _with_usual_names(table: Table, kind: str, wanted: tuple[str, ...], roles: Roles) -> Table:
    """A column such as `ner_tags` or `qid` goes by its role's name too."""
    also = _ALSO.get(kind, {})
    names = {role: also.get(role, ()) for role in wanted}
    if wanted == ("prediction",):  # apart from their references, predictions may be called alike
        names["prediction"] += (*also.get("reference", ()), *ROLES["reference"])
    names["item"] = trec.TOPICS if kind == "ranking" else ()
    for role, others in names.items():
        in_role = roles.find(table, role)
        is_weak = role not in roles.given and in_role == "answer"  # which is Prodigy's "accept"
        if (not in_role or is_weak) and (column := table.find(others)):
            table = table.with_column(role, table.columns[column])
    return table


def _with_marked_labels(table: Table, role: str, roles: Roles) -> Table:
    """From a column of 0 and 1 for each label, if it has no other."""
    if table.bare or roles.find(table, role):
        return table
    others = {UNNAMED, *roles.id_columns(table), *roles.labels}
    cells = {
        name: np.strings.lower(table.ids(name)) for name in table.columns if name not in others
    }
    marks = {
        n: np.isin(column, _YES) for n, column in cells.items() if np.isin(column, _YES + _NO).all()
    }
    if len(marks) < 2:
        return table
    rows = np.column_stack(list(marks.values())).tolist()
    return table.with_column(role, objects([list(compress(marks, row)) for row in rows]))
