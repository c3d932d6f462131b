"""Class probabilities in a table: a column for each class, a list, an object or one number."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.classes import class_key
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.grouping import grouped
from howsure.core.values import as_text, is_structured
from howsure.io.column_roles import Roles
from howsure.io.numbers import mostly_numbers, numbers
from howsure.io.table import Table

PROBABILITIES = "probabilities"
OF_A_CLASS = re.compile(
    r"(p|probs?|probas?|probabilit(?:y|ies)|logits?|prediction(?=\.))(?:[_. ]?([0-9]+)|[_. ](.+))",
    re.IGNORECASE,
)
_OF_ONE = (
    "probability",
    "prob",
    "proba",
    "p1",
    "p_1",
    "prob1",
    "prob_1",
    "p",
    "logit",
    "score",
    "y_score",
    "y_prob",
    "y_proba",
    "confidence",
)
ALL_NAMES = (PROBABILITIES, "probs", "probas", "logits", "scores", *_OF_ONE)
_SUFFIX = re.compile(r"[_. ](?:p|prob|proba|probability)$", re.IGNORECASE)
_ROUNDING, _MOST_SLACK = 0.005, 0.05
"""Each may have been rounded to two decimals."""
_FEWEST_CONFIDENCES = 10


@dataclass(frozen=True)
class Chances:
    """Rows × classes, or with one name, the positive class last. A missing row is NaN."""

    values: Floats
    names: tuple[str, ...]
    """As they were given, or else 0, 1, 2 and so on."""
    columns: tuple[str, ...]


def class_columns(table: Table) -> dict[str, str]:
    """Columns such as `p0` and `p1`, or `p_cat` and `p_dog`, by class. There are two or none."""
    matches = filter(None, map(OF_A_CLASS.fullmatch, table.columns))
    kinds = [kind for kind in grouped(matches, lambda m: m[1].casefold()).values() if len(kind) > 1]
    chosen = min(kinds, key=lambda kind: kind[0][1].casefold().startswith("logit"), default=[])
    if all(match[2] for match in chosen):
        chosen = sorted(chosen, key=lambda match: int(match[2]))
    return {str(int(match[2])) if match[2] else match[3]: match[0] for match in chosen}


def with_class_columns(table: Table, classes: Iterable[str]) -> Table:
    """Where each of the classes has a column of its name, as `cat` or `cat_prob`, as `p_cat`."""
    keys = set(map(class_key, classes))
    names = {column: _SUFFIX.sub("", column) for column in table.columns}
    named = {column: f"p_{name}" for column, name in names.items() if class_key(name) in keys}
    if len(named) < max(2, len(keys)):
        return table
    return replace(table, columns={named.get(c, c): cells for c, cells in table.columns.items()})


def has_probabilities(table: Table) -> bool:
    return bool(class_columns(table) or table.find(ALL_NAMES))


def class_names(table: Table, roles: Roles) -> tuple[str, ...]:
    """As `read_chances` will give them, from the first rows alone."""
    start = table.take(np.arange(min(len(table), _FEWEST_CONFIDENCES - 1)))
    chances = read_chances(start, roles, any_scores=True)
    return chances.names if chances else ()


def read_chances(table: Table, roles: Roles, *, any_scores: bool = False) -> Chances | None:
    """Scaled to add up to 1. With `any_scores`, a single column may hold any numbers."""
    predicted = roles.find(table, "prediction")
    if predicted and _holds_more_than_labels(table, predicted):
        chances = _of_column(table, predicted)
    elif columns := class_columns(table):
        values = np.column_stack([numbers(table, column) for column in columns.values()])
        chances = Chances(values, tuple(columns), tuple(columns.values()))
    elif column := table.find(ALL_NAMES):
        chances = _of_column(table, column)
        _refuse_confidences(table, chances, predicted or table.find(["label"]))
    elif predicted and mostly_numbers(table, predicted):
        chances = _of_column(table, predicted)
    else:
        return None
    if chances.columns[0].casefold().startswith("logit"):
        return replace(chances, values=softmax(chances.values))
    if any_scores and len(chances.names) == 1:
        return chances
    return replace(chances, values=_scaled(table, chances))


def softmax(logits: Floats) -> Floats:
    """Of each row. A single logit has 0 before it, for the other class."""
    if logits.shape[1] == 1:
        logits = np.column_stack([np.zeros(len(logits)), logits])
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _holds_more_than_labels(table: Table, column: str) -> bool:
    cells = table.columns[column]
    if cells.dtype == object and any(map(is_structured, cells.tolist())):
        return True
    return mostly_numbers(table, column) and bool((numbers(table, column) % 1 > 0).any())


def _of_column(table: Table, column: str) -> Chances:
    cells = table.columns[column]
    if cells.dtype != object or not any(map(is_structured, cells.tolist())):
        return Chances(numbers(table, column)[:, None], ("1",), (column,))
    rows = list(map(_by_class, table.values(column)))
    names = tuple(next(filter(None, rows), ()))
    values = np.full((len(rows), max(1, len(names))), np.nan)
    for index, row in enumerate(rows):
        if row is None:
            continue
        if not (row and all(type(value) in (int, float) for value in row.values())):
            shown = quoted(as_text(cells[index]))
            raise HowsureError(f"{table.place(index)}: {shown} is no list of probabilities")
        if row.keys() != set(names):
            raise HowsureError(
                f"{table.place(index)} has {count(len(row), 'number')}, for {listing(row)}, and "
                f"the first row has them for {listing(names)}; give each row one for each class"
            )
        values[index] = [row[name] for name in names]
    return Chances(values, names, (column,))


def _by_class(cell: Any) -> dict[str, Any] | None:
    """From a list, `{class: number}`, or the list of labels and scores that a pipeline gives."""
    if cell is None or cell == "":
        return None
    if isinstance(cell, Mapping):
        return {str(name): value for name, value in cell.items()}
    entries = cell if isinstance(cell, list) else []
    if entries and all(isinstance(entry, Mapping) and "label" in entry for entry in entries):
        return {str(entry["label"]): entry.get("score") for entry in entries}
    return {str(index): value for index, value in enumerate(entries)}


def _refuse_confidences(table: Table, chances: Chances, labels: str | None) -> None:
    """The probability of the class that was predicted is never below a half."""
    values, column = chances.values, chances.columns[0]
    is_high = values.shape[1] == 1 and 0.5 <= np.min(values) <= np.max(values) <= 1
    if is_high and labels and len(table) >= _FEWEST_CONFIDENCES:
        raise HowsureError(
            f"{table.name}: column {column} is never below 0.5, so it may be the probability of "
            f"the class in column {labels}; give every class's, or if it is the positive one's, "
            f"pass --column prediction={column}"
        )


def _scaled(table: Table, chances: Chances) -> Floats:
    values = chances.values
    gaps, slack = np.isnan(values), min(_MOST_SLACK, _ROUNDING * values.shape[1]) + 1e-9
    is_single = values.shape[1] == 1
    sums = np.ones(len(values)) if is_single else values @ np.ones(values.shape[1])
    faults = {
        "has a number outside 0 to 1; give probabilities, or logits in a column of that name": (
            (values < 0) | (values > (1 if is_single else 1 + slack))
        ).any(axis=1),
        "lacks some of its probabilities; give all or none": gaps.any(axis=1) & ~gaps.all(axis=1),
        "has probabilities that add up to {:g}, not 1; give one for each class, after the "
        "softmax": np.abs(sums - 1) > slack,
    }
    for fault, rows in faults.items():
        if rows.any():
            row = int(rows.argmax())
            where = f" (columns {listing(chances.columns)})" if chances.columns[1:] else ""
            raise HowsureError(f"{table.place(row)} {fault.format(sums[row])}{where}")
    # Dividing by a sum that is 1 but for rounding would part equal probabilities.
    return np.asarray(values / np.where(np.abs(sums - 1) < 1e-12, 1, sums)[:, None])
