"""Signs that a table's numbers are not the scores that they were taken for."""

from collections.abc import Iterator, Sequence

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, count, listing
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.scores import Evidence, Scores
from howsure.readers.numbers import failure_mark
from howsure.readers.table import Table

_FEWEST_RATINGS = 5


def check_marks(table: Table, column: str, values: Floats) -> Iterator[Note]:
    """Programs write a failure as −1 or −999. Below a scale of ratings, that is no rating."""
    if (mark := failure_mark(values)) is None:
        return
    marked, rest = values == mark, values[values >= 0]
    said = (
        f"{table.name} has {mark:g} in {count(int(marked.sum()), 'row')} of column {column}, and "
        f"no other score {'below 0' if mark < 0 else 'above 10'}"
    )
    are_ratings = len(rest) >= _FEWEST_RATINGS and rest.min() >= 1 and rest.max() >= 3
    if mark < -1 or (mark < 0 and are_ratings):
        raise HowsureError(
            f"{said}, so it may mark a failure (first at {table.place(int(marked.argmax()))}); "
            f"empty those cells, or if it is a score, pass --bounds={mark:g},HIGHEST"
        )
    yield Note(
        "doubtful-score", f"{said}. It counts as a score; if it marks a failure, empty those cells."
    )


def check_assumed_columns(evidence: Sequence[Evidence]) -> None:
    """A column that is the same for every system is a fact about the items."""
    assumed = [e for e in evidence if e.column and e.column.assumed]
    for name, group in grouped(assumed, lambda e: e.column and e.column.name).items():
        tasks = grouped(group, lambda e: e.task).values()
        compared = [own for own in tasks if len(own) > 1]
        if compared and all(_are_equal(own[0], other) for own in compared for other in own[1:]):
            raise HowsureError(
                f"column {name} is the same for {listing(dict.fromkeys(e.system for e in group))}, "
                "so it may be no score; for predictions use howsure score, or confirm it with "
                "--column score=NAME"
            )


def _are_equal(one: Evidence, other: Evidence) -> bool:
    """On the items that both have."""
    if not (isinstance(one, Scores) and isinstance(other, Scores)):
        return getattr(one, "value", None) == getattr(other, "value", np.nan)
    if one.ids is not None and other.ids is not None:
        _, ours, theirs = np.intersect1d(one.ids, other.ids, True, return_indices=True)
        one, other = one.take(ours), other.take(theirs)
    return one.n > 0 and np.array_equal(one.rows, other.rows, equal_nan=True)
