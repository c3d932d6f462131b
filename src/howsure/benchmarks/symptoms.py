"""Signs in a system's predictions that its score does not mean what it seems to."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from howsure.core.classes import Classes
from howsure.core.errors import listing, quoted
from howsure.core.findings import Note


def constant_prediction(
    who: str, predictions: Sequence[Any], gold: Sequence[Any]
) -> Iterator[Note]:
    given = Counter(prediction for prediction in predictions if prediction is not None)
    if given.total() < 2:
        return
    answer, times = given.most_common(1)[0]
    share, due = times / given.total(), sum(each == answer for each in gold) / len(gold)
    if (share == 1 and due < 1) or (share >= 0.95 and due < share - 0.2):
        yield Note(
            "constant-prediction",
            f"{who} answers {quoted(answer, 30)} to {times:,} of {len(predictions):,} items, so "
            "its score reflects how the answers are spread, not skill.",
        )


def label_order(
    who: str, predictions: Sequence[Any], gold: Sequence[Any], classes: Classes
) -> Iterator[Note]:
    """A note if renaming the predicted classes would raise accuracy by far more than chance."""
    table = Counter(zip(predictions, gold, strict=True))
    best: dict[str, str] = {}
    for (said, due), _ in table.most_common():
        best.setdefault(said, due)
    renamed = [best.get(name, name) for name in classes.names]
    if len(set(renamed)) < len(renamed):
        return
    now = sum(table[name, name] for name in classes.names) / len(gold)
    then = sum(table[pair] for pair in zip(classes.names, renamed, strict=True)) / len(gold)
    if then - now > max(0.1, 2.5 / math.sqrt(len(gold))):
        moves = (f"{a} as {b}" for a, b in zip(classes.names, renamed, strict=True) if a != b)
        yield Note(
            "label-order",
            f"{who} is right on {now:.1%} of items, and would be on {then:.1%} if its labels were "
            f"read another way ({listing(moves)}). If its classes are numbered in another order, "
            f"pass --labels {','.join(renamed)}.",
        )
