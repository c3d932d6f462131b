"""Python's types check what they are given."""

import numpy as np
import pytest

import howsure
from howsure import Dataset, HowsureError, Item, Task
from tests.kit import codes


def task(items, **given):
    fields = {"ability": "answer", "metrics": ("exact_match",), "load": lambda _: Dataset(items)}
    return Task(name="t", **fields | given)


@pytest.mark.parametrize("form", [str, lambda text: [text], lambda text: np.array([text])])
def test_one_text_is_one_input_or_reference(form):
    items = [Item(word, form(word), form(word.upper())) for word in ("yes", "no")]
    result = howsure.run(task(items, metrics="exact_match", splits="test"), model=str.upper)
    assert (result.estimates[0].value, result.estimates[0].split) == (1, "test")


def test_numbers_as_references_and_a_list_of_classes():
    items = [Item(n, str(n), np.int64(n % 2)) for n in range(6)]
    load = lambda _: Dataset(iter(items), classes=[0, 1])  # noqa: E731
    parity = task(items, load=load, ability="classify", metrics=["accuracy", "mcc", "f1"])
    result = howsure.run(parity, model=lambda n: int(n) % 2)
    assert [e.value for e in result.estimates] == [1, 1, 1]


def test_built_in_metrics_take_a_number_as_a_model_writes_it():
    items = [Item(str(n), str(n), n % 2) for n in range(40)]
    for ability, metric in (("answer", "exact_match"), ("classify", "accuracy")):
        flipped = task(items, ability=ability, metrics=metric)
        assert (
            howsure.run(flipped, model=lambda n: int(n) % 2 ^ (int(n) > 3)).estimates[0].value
            == 0.1
        )
    with pytest.raises(HowsureError, match="needs a number"):
        howsure.run(task([Item("1", "q", "yes")], ability="regress", metrics="pearson"), model=len)


def test_references_that_are_absent_are_told_of():
    assert "empty-references" in codes(howsure.run(task([Item("1", "q")]), model=str))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Item("1", {"question": max}, "a"), "inputs takes texts.*builtin_function"),
        (lambda: Item("1", ("q", None)), "inputs takes texts.*None"),
        (lambda: Item("1", {"p", "q"}), "inputs takes texts.*in order.*set"),
        (lambda: Item("1", "q", {"text": {"a"}}), "references takes.*set"),
        (lambda: Item("1", "q", [[float("nan")]]), "references takes.*nan"),
        (lambda: Item("1", "q", "a", "law"), "labels is a dict"),
        (lambda: Item(("q",), ("a",)), "id is a text"),
        (lambda: Dataset([{"id": "1"}]), "items takes Items"),
        (lambda: Dataset([Item("1", "q"), Item("2", ("q", "r"))]), "item 2 has 2 inputs"),
        (lambda: Dataset([Item("1", "q")], inputs=("a", "b")), "item 1 has 1 input"),
        (lambda: Dataset([], classes="ab"), "classes is a list"),
        (lambda: task([], ability="clasify"), "did you mean classify"),
        (lambda: task([], metrics=[1]), "metrics takes"),
        (lambda: task([], splits=()), "splits is empty"),
        (lambda: task([], prompts="Say {input1}"), "prompt="),
        (lambda: howsure.run(task([], load=lambda _: []), model=str), "returns a howsure.Dataset"),
        (lambda: howsure.run(task([], load=Dataset([])), model=str), "must be a function"),
        (lambda: howsure.function("name"), "takes a function"),
        (lambda: howsure.metric("bleu"), "takes a function"),
        (lambda: howsure.metric(max, higher_is_better="no"), "True or False"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(HowsureError, match=message):
        make()
