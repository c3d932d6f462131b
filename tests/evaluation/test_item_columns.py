"""Probabilities and tags are scored by column, as an object for each item is slow to make."""

import pytest

import howsure
from howsure.core.item_columns import ItemColumns

SIZE = 2000


@pytest.mark.parametrize(
    ("metric", "said", "gold"),
    [
        ("auroc", [0.2, 0.7, 0.6, 0.4], [0, 1, 0, 1]),
        ("span_f1", [["B-X", "O"], ["O", "O"]], [["B-X", "O"], ["O", "B-X"]]),
    ],
)
def test_few_items_are_made(monkeypatch, metric, said, gold):
    made, make = [], ItemColumns._item
    monkeypatch.setattr(ItemColumns, "_item", lambda self, at: made.append(at) or make(self, at))
    times = SIZE // len(said)
    result = howsure.score(said * times, references=gold * times, metric=metric)
    assert result.estimates[0].n == SIZE
    assert len(made) < SIZE / 10
