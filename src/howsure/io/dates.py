"""Parsing of table cells as dates."""

import re
import warnings
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from howsure.core.arrays import Texts, factorize, texts
from howsure.core.errors import HowsureError, quoted
from howsure.core.names import fold
from howsure.core.values import as_text
from howsure.io.column_roles import Roles
from howsure.io.table import Table

DATE = "date"

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{2}|\d{4})(?!\d)")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_SPREADSHEET_ZERO = datetime(1899, 12, 30)
_EPOCH = datetime(1970, 1, 1)


def item_labels(table: Table, column: str) -> Texts:
    """A column to cluster or slice by. One called `date` is read as dates."""
    return dates(table, column) if fold(column) == "date" else table.labels(column)


def with_date(table: Table, roles: Roles, labels: Collection[str]) -> Table:
    """The table with the column in the role of date also called `date`.

    Unless it is among the `labels` that were asked for, one that holds no dates is left out.
    """
    if (column := roles.find(table, DATE)) is None:
        return table
    others = {name: cells for name, cells in table.columns.items() if fold(name) != DATE}
    try:
        dates(table, column)
    except HowsureError:
        if DATE in labels:
            raise
        return replace(table, columns=others)
    if fold(column) == DATE:
        return table
    return replace(table, columns=others | {DATE: table.columns[column]})


def parse_day(given: object, option: str) -> str:
    """An option's date in ISO form. A month or year means its first day."""
    try:
        (iso,) = dates(Table(option, {DATE: texts([as_text(given)])}), DATE).tolist()
    except HowsureError:
        iso = ""
    if not iso:
        raise HowsureError(f"{option} {quoted(given)} is no clear date; write 2024-03-31")
    return f"{iso}-01-01"[:10]


def dates(table: Table, column: str) -> Texts:
    """A column as ISO dates, in UTC if they have a zone. A bare month or year stays one."""
    codes, cells = factorize(table.ids(column))

    def refuse(index: int, problem: str) -> HowsureError:
        place = table.place(int(np.argmax(codes == index)))
        return HowsureError(
            f"{place}: {quoted(cells[index])} in column {column} {problem}; write 2024-03-31"
        )

    numeric = {index: m for index, cell in enumerate(cells) if (m := _DAY_AND_MONTH.match(cell))}
    day_first = any(int(m[1]) > 12 or m[2] == "." for m in numeric.values())
    month_first = any(int(m[3]) > 12 for m in numeric.values())
    parsed = []
    for index, cell in enumerate(cells):
        match = numeric.get(index)
        if match and day_first == month_first and int(match[1]) != int(match[3]):
            raise refuse(index, "may have the day first or the month first")
        try:
            parsed.append(_iso(cell, day_first=bool(match) and day_first) if cell else "")
        except (OverflowError, ValueError, Warning):
            raise refuse(index, "is not a date") from None
    return texts(parsed)[codes]


def _iso(cell: str, *, day_first: bool) -> str:
    from dateutil import parser

    if _NUMBER.fullmatch(cell) and (number := float(cell)) >= 10_000 and not 1e5 <= number < 1e8:
        if number < 1e5:
            return (_SPREADSHEET_ZERO + timedelta(days=number)).date().isoformat()
        seconds = number / 1000 if number >= 1e11 else number
        return (_EPOCH + timedelta(seconds=seconds)).date().isoformat()
    # Parsed with two defaults, the parts that the cell leaves out are those that differ.
    with warnings.catch_warnings(action="error"):
        one = parser.parse(cell, default=datetime(2000, 1, 1), dayfirst=day_first)
        other = parser.parse(cell, default=datetime(2004, 3, 2), dayfirst=day_first)
    if one.year != other.year:
        raise ValueError(cell)
    iso: str = (one.astimezone(UTC) if one.tzinfo else one).date().isoformat()
    if one.month != other.month:
        return iso[:4]
    return iso[:7] if one.day != other.day else iso
