"""Cells as dates, however people write them."""

import re
import warnings
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np

from howsure.core.arrays import Texts, factorize, texts
from howsure.core.errors import HowsureError, quoted
from howsure.core.names import fold
from howsure.readers.roles import Roles
from howsure.readers.table import Table, as_text

DATE = "date"

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{2}|\d{4})(?!\d)")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_SPREADSHEET_ZERO = datetime(1899, 12, 30)
_EPOCH = datetime(1970, 1, 1)


def item_labels(table: Table, column: str) -> Texts:
    """A column to cluster or slice by. One called `date` is read as dates."""
    return dates(table, column) if fold(column) == "date" else table.labels(column)


def with_date(table: Table, roles: Roles, labels: Collection[str]) -> Table:
    """The column in the role of date, called that too.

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
    return (
        table
        if fold(column) == DATE
        else replace(table, columns=others | {DATE: table.columns[column]})
    )


def day(given: object, option: str) -> str:
    """An option's date in ISO form. A month or year means its first day."""
    try:
        (found,) = dates(Table(option, {DATE: texts([as_text(given)])}), DATE).tolist()
    except HowsureError:
        found = ""
    if not found:
        raise HowsureError(f"{option} {quoted(given)} is no clear date; write 2024-03-31")
    return f"{found}-01-01"[:10]


def dates(table: Table, column: str) -> Texts:
    """A column as ISO dates, in UTC if they have a zone. A bare month or year stays one."""
    codes, cells = factorize(table.ids(column))

    def refuse(which: int, problem: str) -> HowsureError:
        place = table.place(int(np.argmax(codes == which)))
        return HowsureError(
            f"{place}: {quoted(cells[which])} in column {column} {problem}; write 2024-03-31"
        )

    numeric = {at: m for at, cell in enumerate(cells) if (m := _DAY_AND_MONTH.match(cell))}
    day_first = any(int(m[1]) > 12 or m[2] == "." for m in numeric.values())
    month_first = any(int(m[3]) > 12 for m in numeric.values())
    found = []
    for which, cell in enumerate(cells):
        match = numeric.get(which)
        if match and day_first == month_first and int(match[1]) != int(match[3]):
            raise refuse(which, "may have the day first or the month first")
        try:
            found.append(_iso(cell, day_first=bool(match) and day_first) if cell else "")
        except (OverflowError, ValueError, Warning):
            raise refuse(which, "is not a date") from None
    return texts(found)[codes]


def _iso(cell: str, *, day_first: bool) -> str:
    from dateutil import parser

    if _NUMBER.fullmatch(cell) and (number := float(cell)) >= 10_000 and not 1e5 <= number < 1e8:
        if number < 1e5:
            return (_SPREADSHEET_ZERO + timedelta(days=number)).date().isoformat()
        return (
            (_EPOCH + timedelta(seconds=number / (1000 if number >= 1e11 else 1)))
            .date()
            .isoformat()
        )
    # Parsed with two defaults, the parts that the cell leaves out are those that differ.
    with warnings.catch_warnings(action="error"):
        one, other = (
            parser.parse(
                cell, default=datetime(2000 + 4 * at, 1 + 2 * at, 1 + at), dayfirst=day_first
            )
            for at in (0, 1)
        )
    if one.year != other.year:
        raise ValueError(cell)
    day: date = (one.astimezone(UTC) if one.tzinfo else one).date()
    return day.isoformat()[: 4 if one.month != other.month else 7 if one.day != other.day else 10]
