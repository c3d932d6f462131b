"""Raters' labels as the steps of a scale."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from howsure.core import defaults
from howsure.core.arrays import Floats, Ints, factorize, texts
from howsure.core.errors import HowsureError, listing, quoted, unknown
from howsure.core.names import natural
from howsure.core.notes import Note
from howsure.core.options import Names, several
from howsure.core.values import as_text
from howsure.io.coded_columns import Coded
from howsure.io.numbers import failure_mark, numbers
from howsure.io.table import Table, spelling_key

_NUMERIC = re.compile(r"(?!0\d)[^a-z]*\d[^a-z]*(e[+-]?\d+)?")
"""Not `yes`, which is 1 as a score; nor `007`, which is a code."""
_NULLS = ("null", "nan", "#n/a")
"""What programs write in an empty cell. People may mean the next ones as labels."""
_LOOKS_MISSING = ("na", "n/a", "none", "-", "?", ".", "_")


@dataclass(frozen=True, kw_only=True)
class LabelScale:
    """What the user said of the labels."""

    scale: str | None = None
    order: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()

    @classmethod
    def parse(cls, scale: str | None, order: str | Sequence[Any] | None, missing: Names) -> Self:
        steps = order.split(",") if isinstance(order, str) else () if order is None else order
        return cls(
            scale=scale,
            order=tuple(as_text(step).strip() for step in steps),
            missing=tuple(map(as_text, several(missing))),
        )

    def __post_init__(self) -> None:
        if self.scale is not None and self.scale not in defaults.SCALES:
            raise unknown("--scale", self.scale, defaults.SCALES)
        if self.order and self.scale not in (None, "ordinal"):
            raise HowsureError(
                f"--order is for ordinal labels; leave out it or --scale {self.scale}"
            )
        if self.order and not 2 <= len(set(map(spelling_key, self.order))) == len(self.order):
            raise HowsureError(
                "--order takes each label once, from the lowest to the highest: low,medium,high"
            )

    def labels_of(self, table: Table, column: str) -> tuple[Ints, list[str]]:
        """Codes and names, with one name for each label, and the empty one for no rating."""
        codes, spellings = table.coded(column)
        keys = list(map(label_key, spellings))
        known = set(keys) - {""}  # a label that was typed with a full stop is still that label
        keys = [key[:-1] if key.endswith(".") and key[:-1] in known else key for key in keys]
        if {"0", "1"} & known:
            keys = [{"false": "0", "true": "1"}.get(key, key) for key in keys]
        absent = {*map(label_key, self.missing or _NULLS)} - {*map(label_key, self.order)}
        names: dict[str, str] = {}
        for key, name in zip(keys, spellings, strict=True):
            names.setdefault(key, "" if key in absent else key if _NUMERIC.fullmatch(key) else name)
        merged, distinct = factorize(texts(names[key] for key in keys))
        return merged[codes], distinct

    @staticmethod
    def numbers_among(table: Table, column: str, names: list[str]) -> Floats:
        """Each label's number, or NaN."""
        cells = texts(name if _NUMERIC.fullmatch(name.lower()) else "" for name in names)
        try:
            return numbers(replace(table, columns={column: cells}, lines=None, rows=None), column)
        except HowsureError:
            return np.full(len(names), np.nan)

    def read(self, table: Table, column: str) -> tuple[Ints, Coded, Floats | None, list[Note]]:
        """The rows that hold a rating, their labels in order, and the labels' numbers."""
        cells, notes = Coded(*self.labels_of(table, column)), []
        filled = np.flatnonzero(
            np.array([name != "" for name in cells.names], dtype=bool)[cells.codes]
        )
        if not len(filled):
            raise HowsureError(f"{table.name} has no labels: every cell is empty")
        if len(filled) < len(table) and not self.missing:
            gaps = table.ids(column)[np.setdiff1d(np.arange(len(table)), filled)].tolist()
            if null := next(filter(None, gaps), None):
                message = (
                    f'{quoted(null)} is read as no rating. If it is a label, pass --missing "".'
                )
                notes.append(Note("missing-ratings", message))
        cells = cells.take(filled)
        table = replace(table, columns={column: table.columns[column]}).take(filled)
        codes, names = cells.codes, list(cells.names)
        if self.order:
            places = self._places(table, column, codes, names)
            return filled, Coded(places[codes], self.order), None, notes
        values = self.numbers_among(table, column, names)
        words = np.isnan(values)
        if words.any() and self.scale not in (None, "nominal"):
            row = int(words[codes].argmax())
            mend = "give the labels' --order" if self.scale == "ordinal" else "mend it"
            if all(_NUMERIC.fullmatch(name.lower()) for name in names):
                numbers(table, column)  # which says what is wrong with them
            raise HowsureError(
                f"{table.place(row)}: {quoted(names[codes[row]])} is not a number, as --scale "
                f"{self.scale} needs; {mend}, or name it with --missing"
            )
        stray = words & (words[codes].mean() < 0.2) & (self.scale is None)
        if doubtful := [
            n for n, odd in zip(names, stray, strict=True) if odd or label_key(n) in _LOOKS_MISSING
        ]:
            message = (
                f"{quoted(doubtful[0])} counts as a label, so all are taken as words. If it marks "
                "a missing one, name it with --missing."
            )
            notes.append(Note("doubtful-label", message))
        if words.any():
            order = sorted(range(len(names)), key=lambda at: (natural(names[at]), names[at]))
            return filled, Coded(np.argsort(order)[codes], [names[at] for at in order]), None, notes
        if self.scale == "ratio" and values.min() < 0:
            place = table.place(int((values[codes] < 0).argmax()))
            raise HowsureError(
                f"{place}: a ratio scale has no negative numbers; use --scale interval"
            )
        if (mark := failure_mark(values)) is not None and values.max() > 1:
            message = (
                f"{mark:g} lies off the scale of the other labels, and counts as a rating. If "
                f"it marks a missing one, pass --missing={mark:g}."
            )
            notes.append(Note("doubtful-label", message))
        steps, step = np.unique(values, return_inverse=True)
        return filled, Coded(step[codes], list(map(as_text, steps.tolist()))), steps, notes

    def _places(self, table: Table, column: str, codes: Ints, names: list[str]) -> Ints:
        known = {label_key(name): at for at, name in enumerate(self.order)}
        places = np.array([known.get(label_key(name), -1) for name in names])
        if (places < 0).any():
            row = int((places[codes] < 0).argmax())
            raise HowsureError(
                f"{table.place(row)}: {quoted(names[codes[row]])} is not in --order "
                f"({listing(self.order, most=10)}); add it, or name it with --missing"
            )
        return places


def label_key(label: str) -> str:
    """Without letter case and stray spaces; and 3.0 is 3, as a data frame turns one into it."""
    return re.sub(r"^([-+]?\d+)[.,]0{1,2}$", r"\1", spelling_key(label))
