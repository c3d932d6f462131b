"""A table with a column for each rater, or for each item: which of its columns hold labels."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from howsure.agreement.scales import LabelScale, label_key
from howsure.core.arrays import Ints
from howsure.core.errors import HowsureError, count, quoted
from howsure.core.names import fold
from howsure.io.coded_columns import Coded
from howsure.io.metadata_columns import is_covariate, is_id_name, is_metadata_name
from howsure.io.orientation import look_like_givers, look_like_items
from howsure.io.table import UNNAMED, Table

LABEL = "label"
LAYOUTS = "give a header of item, rater and label, or one with a column for each rater"

_NOT_LABELS = {
    *("comment", "comments", "note", "notes", "remark", "remarks", "date", "timestamp"),
    *("mean", "average", "avg", "median", "sum", "total", "sd", "std", "diff", "difference"),
    *("match", "agree", "agreement", "final", "majority", "consensus", "adjudicated", "gold"),
}
"""Remarks, and what is worked out from the labels."""
_CLASS = re.compile(
    r"((n|num|count|votes)_\w+|\w+_(count|votes)|pos|neg|neu|positive|negative|neutral|yes|no|good"
    r"|bad|entailment|contradiction|unsure|tie|(\d_)?stars?(_\d)?)"
)
_TIME = re.compile(r"seconds|minutes|duration|elapsed|latency|_ms$|^((work|lead|response)_?)?time")
_FEWEST_COUNTED, _CLEARLY_MORE = 4, 0.15


def stacked(table: Table, columns: Sequence[str]) -> tuple[Table, Ints, Coded]:
    """The filled cells of some columns as one, with the row and the column of each."""
    rows, parts = [], []
    for column in columns:
        cells = table.columns[column]
        own = np.flatnonzero(
            ~np.isnan(cells) if cells.dtype.kind == "f" else table.ids(column) != ""
        )
        rows.append(own)
        parts.append(replace(table, columns={column: cells[own]}, lines=None).text(column))
    row = np.concatenate(rows)
    lines = None if table.lines is None else table.lines[row]
    whole = replace(table, columns={LABEL: np.concatenate(parts)}, lines=lines, rows=row)
    which = np.repeat(np.arange(len(columns)), [len(own) for own in rows])
    return whole, row, Coded.sorted(which, columns)


def label_columns(table: Table, taken: Collection[str]) -> list[str]:
    columns = [
        c
        for c in table.columns
        if c not in (*taken, UNNAMED) and fold(c) not in _NOT_LABELS and not _is_no_rater(c, table)
    ]
    if len(columns) < 2:
        raise HowsureError(
            f"{table.name} has no two columns of labels (it has {table.header()}); {LAYOUTS}"
        )
    return columns


def _is_no_rater(name: str, table: Table) -> bool:
    """A first column of ids stays, to name the rows."""
    names_rows = name == next(iter(table.columns))
    aside = is_covariate(name) and not _CLASS.fullmatch(fold(name))
    return is_metadata_name(name) or aside or (is_id_name(name) and not names_rows)


def check_header(table: Table, columns: Sequence[str], *, has_ids: bool) -> None:
    if not has_ids and table.lines is not None:
        labels = set(map(label_key, stacked(table, columns)[0].coded(LABEL)[1]))
        if 2 * sum(label_key(column) in labels for column in columns) >= len(columns):
            raise HowsureError(
                f"{table.name} starts with labels ({table.header()}), and no header; {LAYOUTS}"
            )
    if twice := next((c for c in columns if c != c.strip()), None):
        raise HowsureError(f"{table.name} has two columns called {quoted(twice)}; {LAYOUTS}")


def check_not_counts(table: Table, columns: Sequence[str]) -> None:
    """Columns may be labels that hold their votes. One's gain is then another's loss."""
    if look_like_givers(columns):
        return
    cells = np.array([table.ids(column) for column in columns])
    if not (np.strings.isdecimal(cells) | (cells == "")).all():
        return
    are_labels = all(_CLASS.fullmatch(fold(column)) for column in columns)
    votes = np.where(cells == "", "0", cells).astype(float)
    totals = votes.sum(axis=0)
    full = (cells != "").all() and (votes == 0).any() and len(table) >= _FEWEST_COUNTED
    # Raters who agree make the rows' totals vary more than their columns do, and counts less.
    offset = totals.var() < votes.var(axis=1).sum() / 4 and (len(columns) > 2 or totals.min() > 1)
    if are_labels or (full and offset):
        raise HowsureError(
            f"{table.name} may count the votes for each label, or have a column for each rater. If "
            "it counts, give a row for each vote, with item and label; if those are raters, pass "
            f"--column rater={shlex.quote(','.join(columns[:12]))}"
        )


def _agreement(codes: Ints, groups: Ints) -> float:
    """The share of the pairs within a group that have the same label."""
    same = np.unique(groups * (codes.max() + 1) + codes, return_counts=True)[1]
    sizes = np.bincount(groups)
    return float((same * (same - 1)).sum() / max(1, (sizes * (sizes - 1)).sum()))


def check_way_round(table: Table, columns: Sequence[str], first: str | None) -> None:
    """Refuse where the columns are more likely items. Column `first` names the rows."""
    names = table.ids(first)[:100].tolist() if first else []
    by_name = (look_like_items(columns) and not look_like_items(names)) or (
        look_like_givers(names) and not look_like_givers(columns)
    )
    by_shape = by_labels = False
    if len(columns) > len(table):
        cells, rows, which = stacked(table, columns)
        by_shape = len(columns) > 10 and 4 * len(rows) >= len(table) * len(columns)
        if len(table) > 1 and len(rows) and not look_like_items(names):
            codes = cells.coded(LABEL)[0]
            by_labels = _agreement(codes, which.codes) > _agreement(codes, rows) + _CLEARLY_MORE
    if not (by_name or by_shape or by_labels):
        return
    mend = "turn it round, or if its rows are items, give a long table of item, rater and label"
    if first:
        first = shlex.quote(first)
        mend = (
            f"pass --column rater={first} if its rows are raters, or --column item={first} if "
            "they are items"
        )
    raise HowsureError(
        f"{table.name} has {count(len(table), 'row')} and {len(columns):,} columns; {mend}"
    )


def odd_columns(table: Table, columns: Sequence[str], scale: LabelScale) -> list[str]:
    """Those that hold another kind of value than the rest.

    That is words that no other column has, or numbers outside the range of most of the others.
    """
    cells, _, which = stacked(table, columns)
    codes, names = scale.labels_of(cells, LABEL)
    rated = np.array([name != "" for name in names], dtype=bool)[codes]
    codes, column, size = codes[rated], which.codes[rated], len(columns)
    values = scale.numbers_among(cells, LABEL, names)[codes]
    holders = np.bincount(np.unique(codes * size + column) // size)
    strange = np.isnan(values) & (holders[codes] == 1)
    if (numeric := ~np.isnan(values)).any():
        ends = np.full((2, size), np.inf)
        for end, sign in zip(ends, (1, -1), strict=True):
            np.minimum.at(end, column[numeric], sign * values[numeric])
        has = np.isfinite(ends[0])
        # Of two or more, the range that is next to the widest; with room for a strict rater.
        low, high = np.sort(ends[:, has], axis=1)[:, min(1, has.sum() - 1)] * [1, -1]
        room = max(1.0, (high - low) / 2)
        strange |= numeric if has.sum() == 1 else (values < low - room) | (values > high + room)
    filled, alone = (np.bincount(column, weights, size) for weights in (None, strange))
    odd = ((filled >= 8) & (2 * alone > filled)) | ((filled >= 3) & (alone == filled) & (size > 2))
    first = values[column == which.names.index(columns[0])]
    if (
        size > 2 and len(first) == len(table) > 3 and (np.diff(first) == 1).all()
    ):  # it counts the rows
        odd[which.names.index(columns[0])] = True
    return [name for name in columns if odd[which.names.index(name)] or _TIME.search(fold(name))]
