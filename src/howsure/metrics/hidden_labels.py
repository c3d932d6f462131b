"""The note on references of −1, with which data sets on the hub mark a hidden label."""

from collections.abc import Iterator, Sequence
from typing import Any

from howsure.core.arrays import distinct
from howsure.core.metric import Caution, References

_HIDDEN = {"-1", "-1.0"}


def hidden_labels(
    predictions: Sequence[Any], references: Sequence[References]
) -> Iterator[Caution]:
    """−1 is a real answer where the system gives it too, or beside other negative numbers."""
    labels = {str(gold) for golds in distinct(references) for gold in golds}
    negative = {label for label in labels if label.startswith("-")}
    if negative and negative <= _HIDDEN and _HIDDEN.isdisjoint(map(str, distinct(predictions))):
        gist = (
            "A reference of -1 counts as a class, which is never predicted by {}. If it marks a "
            "hidden label, remove those items."
        )
        yield Caution("doubtful-label", gist)
