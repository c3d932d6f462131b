"""Conversion of parsed values to tables: JSON, data frames, lists and arrays."""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from howsure.core.errors import HowsureError, listing, quoted
from howsure.core.names import fold
from howsure.core.values import as_text
from howsure.io.table import UNNAMED, Table, objects

VALUE = "value"
"""The column of a bare list, or of the values of `{id: value}`."""
_MOST_SECTIONS = 40


def from_records(name: str, records: Iterable[tuple[int, Any]], *, numbered: bool) -> Table:
    """A row for each object. Objects within them become columns such as `answers.text`."""
    columns: dict[str, list[Any]] = {}
    lines: list[int] = []
    bare, top_keys, kept = False, set[Any](), dict[str, dict[int, Any]]()
    for line, record in records:
        if not isinstance(record, Mapping):
            record, bare = {VALUE: record}, True
        top_keys.update(record)
        if dict in map(type, record.values()):
            for key, value in record.items():
                if type(value) is dict and not _is_plain(value):
                    kept.setdefault(str(key), {})[len(lines)] = value
        for key, value in flat(record):
            column = columns.setdefault(key, [])
            if len(column) > len(lines):  # as from {"a.b": 1, "a": {"b": 1}}
                if as_text(value) == as_text(column[-1]):
                    continue
                place = f"line {line}" if numbered else f"row {len(lines) + 1}"
                raise HowsureError(
                    f"{name} {place}: the key {quoted(key)} is given twice with different "
                    "values; keep one"
                )
            if len(column) < len(lines):
                column.extend([None] * (len(lines) - len(column)))
            column.append(sys.intern(value) if type(value) is str and len(value) < 64 else value)
        lines.append(line)
    if not lines or not columns:
        raise HowsureError(f"{name} is empty")
    padded = {key: objects(c + [None] * (len(lines) - len(c))) for key, c in columns.items()}
    first_cells = [cells[0] for cells in columns.values() if isinstance(cells[0], list)]
    holds_rows = any(isinstance(row, dict) for cell in first_cells for row in cell)
    nested = holds_rows or not columns.keys() <= set(map(str, top_keys))
    wholes = {
        key: objects(list(map(by_row.get, range(len(lines))))) for key, by_row in kept.items()
    }
    numbers = np.array(lines) if numbered else None
    return Table(name, padded, numbers, bare=bare, nested=nested, wholes=wholes)


def _is_plain(value: Mapping[Any, Any]) -> bool:
    """Whether columns hold all there is to it."""
    is_deep = any(inner is None or type(inner) is dict for inner in value.values())
    return bool(value) and not is_deep and not any("." in str(key) for key in value)


def unknown_nesting(name: str, keys: Iterable[Any]) -> HowsureError:
    shown = listing((str(key)[:40] for key in keys), most=12)
    return HowsureError(
        f"{name} is nested JSON of a kind that howsure does not know (its keys are {shown}); save "
        "its items as a table, with a row for each"
    )


def flat(record: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Its keys and values, with those of an object within it under names such as `meta.topic`."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def from_columns(name: str, data: Mapping[Any, Any]) -> Table:
    columns: dict[str, NDArray[Any]] = {}
    for key, values in data.items():
        column = _column(name, values)
        if column.dtype == object and len(column) and all(isinstance(c, dict) for c in column):
            inner = from_records(name, enumerate({key: cell} for cell in column), numbered=False)
            columns.update(inner.columns)
        else:
            columns[str(key)] = column
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        sizes = ", ".join(f"{key} has {len(column):,}" for key, column in columns.items())
        raise HowsureError(f"{name}: the columns differ in length ({sizes})")
    if not any(lengths):
        raise HowsureError(f"{name} is empty")
    return Table(name, columns)


def as_numpy(values: Any) -> NDArray[Any]:
    """From a tensor, a sparse matrix or any array."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if "bfloat16" in str(values.dtype) else values
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values)


def _column(name: str, values: Any) -> NDArray[Any]:
    if not hasattr(values, "__array__"):
        return objects([v.item() if isinstance(v, np.generic) else v for v in values])
    if hasattr(values, "isna") and not isinstance(values.dtype, np.dtype):  # pandas' own types
        values = values.to_numpy(dtype=object, na_value=None)
    array = as_numpy(values)
    if array.ndim != 1:
        raise HowsureError(f"{name} has the shape {array.shape}; give one value per item")
    if np.ma.is_masked(values):
        return objects([c.tolist() if isinstance(c, np.ndarray) else c for c in values.tolist()])
    if array.dtype.kind == "M":
        return objects(array.astype("datetime64[us]").tolist())
    if array.dtype == object and not set(map(type, array.tolist())) <= {str}:
        return objects([c.tolist() if isinstance(c, np.ndarray | np.generic) else c for c in array])
    return array


def from_value(name: str, data: Any, expect: Collection[str] = ()) -> Table:
    """A table from a JSON document, a data frame, a `datasets.Dataset`, a list or an array."""
    if hasattr(data, "column_names"):  # datasets, pyarrow
        return from_columns(name, data.to_pydict() if hasattr(data, "to_pydict") else data[:])
    if hasattr(data, "columns") or hasattr(data, "to_frame"):  # pandas, Polars
        return _from_frame(name, data)
    if isinstance(data, Mapping):
        return _from_mapping(name, data, expect)
    if hasattr(data, "__array__"):
        return replace(from_columns(name, {VALUE: data}), bare=True)
    if isinstance(data, str | bytes | set) or not isinstance(data, Iterable):
        raise HowsureError(f"{name}: {quoted(data)} is no table; give a file, list or data frame")
    rows = list(data)
    if any(isinstance(row, Mapping) for row in rows):
        return from_records(name, enumerate(rows), numbered=False)
    return replace(from_columns(name, {VALUE: rows}), bare=True)


def _from_frame(name: str, data: Any) -> Table:
    is_series = not hasattr(data, "columns")
    columns = {VALUE: data} if is_series else {key: data[key] for key in data.columns}
    index = getattr(data, "index", None)
    levels = {level or UNNAMED: index for level in getattr(index, "names", ())}
    if len(levels) > 1:
        levels = {level: index.get_level_values(level) for level in levels}  # type: ignore[union-attr]
    table = from_columns(name, {**levels, **columns})
    if not is_series:
        return table
    return replace(table, bare=True, series_name=as_text(getattr(data, "name", None)))


def _from_split(name: str, data: Mapping[Any, Any]) -> Table:
    """A table from what pandas saves with `orient="split"`."""
    try:
        cells = list(zip(*data["data"], strict=True))
        columns = dict(zip(data["columns"], cells, strict=bool(cells)))
    except (TypeError, ValueError):
        raise HowsureError(
            f"{name}: each row of data must be a list with one value for each of its columns"
        ) from None
    return from_columns(name, {UNNAMED: data["index"], **columns} if "index" in data else columns)


def _from_mapping(name: str, data: Mapping[Any, Any], expect: Collection[str]) -> Table:
    values = list(data.values())
    if len(values) > 1 and all(hasattr(v, "to_frame") and hasattr(v, "index") for v in values):
        aligned = all(value.index.equals(values[0].index) for value in values)
        if not aligned:  # pandas' series pair by their index, not by position
            return _from_frame(name, sys.modules["pandas"].DataFrame(data))
    lists = [v for v in values if isinstance(v, list | tuple | range) or getattr(v, "shape", None)]
    nested = [v for v in lists if len(v) and isinstance(next(iter(v)), Mapping)]
    if len(nested) == 1 and len(lists) == 1:  # the rows, under one key of a wrapper
        return from_value(name, nested[0])
    if {"columns", "data"} <= data.keys():
        return _from_split(name, data)
    wanted = {fold(column) for column in expect}
    headed = any(fold(str(key)) in wanted for key in data)
    # Where references are expected, lists under other keys are each item's several references.
    if len(lists) == len(values) and (headed or "reference" not in wanted):
        return replace(from_columns(name, data), nested=bool(nested))
    if not all(isinstance(value, Mapping) for value in values):
        if nested or any(isinstance(value, Mapping) for value in values):
            raise unknown_nesting(name, data)
        return replace(from_columns(name, {"item": list(data), VALUE: values}), bare=True)
    if headed:  # {column: {row: value}}, as pandas saves
        keys = list(dict.fromkeys(key for value in values for key in value))
        columns = {column: [cells.get(key) for key in keys] for column, cells in data.items()}
        return from_columns(name, {UNNAMED: keys, **columns})
    if _are_sections(values):
        raise unknown_nesting(name, data)
    rows = ({"item": key, **value} for key, value in data.items())
    return replace(from_records(name, enumerate(rows), numbered=False), keyed=True)


def _are_sections(objects: Sequence[Mapping[Any, Any]]) -> bool:
    """Whether these are the parts of a document, such as config and results, and not its rows."""
    if not 1 < len(objects) <= _MOST_SECTIONS:
        return False
    keys = [{key for key, _ in flat(section)} for section in objects]
    counts = Counter(key for names in keys for key in names)
    alone = [all(counts[key] == 1 for key in names) for names in keys if names]
    is_deep = any(isinstance(value, dict) for section in objects for value in section.values())
    return any(alone) if is_deep else all(alone)
