"""Parsing of table cells as numbers: decimal commas, thousands, percentages and booleans."""

import math
import re
import unicodedata
from dataclasses import replace

import numpy as np

from howsure.core.arrays import Floats, factorize, texts
from howsure.core.errors import HowsureError, quoted
from howsure.io.table import Table

_WORDS = {
    **dict.fromkeys(("true", "yes", "pass", "passed", "correct"), 1.0),
    **dict.fromkeys(("false", "no", "fail", "failed", "incorrect", "wrong"), 0.0),
    "": math.nan,
}
_POINT = re.compile(r"[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{3})+")
_MARKS = (-1, -99, -100, -999, -9999)
_HIGHEST_RATING = 10
_SWAP = str.maketrans(".,", ",.")
_GROUP_GAP = re.compile(r"(?<=\d)[ '](?=\d{3}(?!\d))")


def numbers(table: Table, column: str) -> Floats:
    """A column's numbers, with NaN for an empty cell. True is 1, and 85% is 0.85."""
    cells = table.columns[column]
    if cells.dtype.kind in "biuf" and not np.isinf(cells).any():
        return cells.astype(float)
    text = table.text(column)
    if not table.decimal_comma:
        try:
            plain = text.astype(float)
        except ValueError:
            pass
        else:
            if np.isfinite(plain).all():
                return plain
    codes, spellings = factorize(text)

    def refuse(index: int, problem: str) -> HowsureError:
        place = table.place(int(np.argmax(codes == index)))
        return HowsureError(f"{place}: {quoted(spellings[index])} in column {column} {problem}")

    readings = np.empty((len(spellings), 2))
    for index, spelling in enumerate(spellings):
        if (reading := _readings(spelling)) is None:
            raise refuse(index, "is not a number; fix it or leave the cell empty")
        readings[index] = reading
    point, comma = readings.T
    needs_point, needs_comma = np.isinf(comma), np.isinf(point)
    differ = ~needs_point & ~needs_comma & (point != comma) & ~np.isnan(point)
    if differ.any() and needs_point.any() == needs_comma.any():
        # Nothing else in the column says which mark is the decimal one.
        for index in np.flatnonzero(differ).tolist():
            if ("," in spellings[index]) != table.decimal_comma:
                raise refuse(
                    index,
                    f"may be {point[index]:g} or {comma[index]:g}; "
                    "write it with no mark for thousands, or with another number of decimals",
                )
        use_comma = table.decimal_comma
    else:
        use_comma = bool(needs_comma.any())
    values = np.where(needs_comma | (use_comma & ~needs_point), comma, point)
    percent = np.array(["%" in spelling or "％" in spelling for spelling in spellings])
    if percent.any() and (bare := ~percent & (np.abs(values) > 1)).any():
        raise refuse(int(np.argmax(bare)), "has no % where other cells have one; write all alike")
    return np.where(percent, values / 100, values)[codes]


def counts(table: Table, column: str) -> Floats:
    """A column of whole numbers, in which a mark before three digits parts thousands.

    Not so if every cell ends in `.000`, as when a program wrote them with three decimals.
    """
    cells = table.ids(column).tolist()
    if not all(cell.endswith(",000" if table.decimal_comma else ".000") for cell in cells if cell):
        cells = [re.sub("[.,]", "", cell) if _THOUSANDS.fullmatch(cell) else cell for cell in cells]
    return numbers(replace(table, columns={column: texts(cells)}), column)


def _readings(cell: str) -> tuple[float, float] | None:
    """The value if a point marks decimals and if a comma does: infinite where it cannot be so."""
    text = unicodedata.normalize("NFKC", cell).strip().casefold().replace("−", "-")
    if text in _WORDS:
        return _WORDS[text], _WORDS[text]
    text = _GROUP_GAP.sub("", text.removesuffix("%").strip())
    point, comma = (
        float(form.replace(",", "")) if _POINT.fullmatch(form) else math.inf
        for form in (text, text.translate(_SWAP))
    )
    return None if math.isinf(point) and math.isinf(comma) else (point, comma)


def is_number(cell: str) -> bool:
    return bool(cell.strip()) and _readings(cell) is not None and any(map(str.isdigit, cell))


def failure_mark(values: Floats) -> float | None:
    """A −1 or −99 that is the only value below 0, or a 99 that is the only one above 10.

    Beside +1 alone, −1 is a loss.
    """
    below, above = np.unique(values[values < 0]), np.unique(values[values > _HIGHEST_RATING])
    if len(below) == 1 and below[0] in _MARKS and set(np.unique(values[values >= 0])[:2]) != {1}:
        return float(below[0])
    is_beyond = len(above) == 1 and above[0] in (99, 999, 9999) and (values < above[0]).any()
    return float(above[0]) if is_beyond and not len(below) else None


def mostly_numbers(table: Table, column: str) -> bool:
    """Whether a column is meant as numbers, even if a few cells are at fault."""
    cells = table.columns[column]
    if cells.dtype.kind in "biuf":
        return True
    sample = table.take(np.arange(0, len(cells), max(1, len(cells) // 200))).text(column).tolist()
    readable = [len(cell) < 50 and _readings(cell) is not None for cell in sample if cell.strip()]
    return 2 * sum(readable) >= len(readable) > 0
