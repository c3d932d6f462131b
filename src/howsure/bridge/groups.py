"""What a group of the harness's says of its totals, and notes on those that howsure's are not."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from howsure.bridge.grading import Key, own_name
from howsure.bridge.loading import is_group
from howsure.core.arrays import groups
from howsure.core.errors import listing
from howsure.core.notes import Note
from howsure.core.scores import SUBTASK, Scores, Weighting


def weighting_of(group: Any, key: Key) -> Weighting | None:
    """None if it has no total of this metric and filter, or is no group."""
    metric, filter_name = key
    for total in getattr(group, "aggregate_metric_list", None) or ():
        takes_filter = total.filter_list is None or filter_name in total.filter_list
        if own_name(total.metric) == metric and takes_filter:
            return "size" if total.weight_by_size else "equal"
    return None


def group_notes(
    group: Any, task: str, scored: Mapping[Key, str], *, is_all: bool
) -> Iterator[Note]:
    """`scored` has the name of each metric that has a score; `is_all`, unless some were chosen."""
    if untotalled := [name for key, name in scored.items() if not weighting_of(group, key)]:
        yield Note(
            "group-total",
            f"The harness gives no total of {listing(untotalled)} for {task}. Here the subtasks "
            "are weighted by their sizes.",
        )
    totalled = {own_name(total.metric) for total in group.aggregate_metric_list}
    if is_all and (lacking := sorted(totalled - {metric for metric, _ in scored})):
        message = f"The file of {task} totals {listing(lacking)}, which has no score."
        yield Note("group-total", message)

    def is_slice(inner: Any) -> bool:
        weights = ((weighting_of(inner, key), weighting_of(group, key) or "size") for key in scored)
        is_member = any(member is inner for member in group if is_group(member))
        return is_member and all(own in (None, outer) for own, outer in weights)

    inner_groups = (inner for inner in group.get_all_groups() if inner.has_aggregation)
    if unlike := [inner.name for inner in inner_groups if not is_slice(inner)]:
        yield Note(
            "group-total",
            f"The slices of {task} are its own members, weighted as it is. For the harness's "
            f"totals of {listing(unlike)}, run those by name, which asks nothing twice.",
        )


def gap_notes(evidence: Sequence[Scores], graded: set[str]) -> Iterator[Note]:
    """Where a mean by size pools the items that have a value, and only some of a subtask's do."""
    uneven = []
    for pooled in (each for each in evidence if not each.is_averaged):
        scores = pooled.without(set(pooled.names()) - graded)
        gaps = np.isnan(scores.rows.sum(axis=(0, 2)))
        shares = {gaps[part].mean() for part in groups(scores.labels[SUBTASK]).values()}
        uneven += [scores.metric.name] if len(shares - {1}) > 1 else []
    if uneven:
        yield Note(
            "group-total",
            f"For {listing(uneven)}, the subtasks of {evidence[0].task} are weighted by the items "
            "that have a value. The harness may count those with none too, and give another total.",
        )
