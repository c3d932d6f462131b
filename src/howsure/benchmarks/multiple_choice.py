"""Items that each have their own options: reading, lettering and shuffling those."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase as LETTERS
from typing import Any

from howsure.benchmarks import splits
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, listing, quoted
from howsure.core.item_columns import place_of
from howsure.core.prompt import Prompt, lettered
from howsure.core.task import DataRequest, Dataset, Item
from howsure.core.values import as_text, digest
from howsure.io.table import Table


def prompts(template: str, asked: str = "Question: {question}") -> dict[str, Prompt]:
    """The usual one, which scores each option after `template`; and one that lists them."""
    return {
        "continuation": Prompt(template=template, continuation="{option}"),
        "lettered": Prompt(template=asked + "\n{choices}\nAnswer:"),
    }


def option_lists(table: Table, name: str) -> list[list[str]]:
    """Each row's options. One that has no text is a space, as an empty input is no option."""
    options = [[as_text(option) or " " for option in row] for row in splits.lists(table, name)]
    for row, texts in enumerate(options):
        if not 2 <= len(texts) <= len(LETTERS):
            raise HowsureError(
                f"{table.place(row)}: {name} is a list of {len(texts):,}; give from 2 to "
                f"{len(LETTERS)} options, in a CSV as JSON"
            )
    return options


def by_letter(options: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    """A column for each letter, which is empty where an item has fewer options."""
    return {
        letter: [texts[place] if place < len(texts) else "" for texts in options]
        for place, letter in enumerate(LETTERS[: max(map(len, options))])
    }


def places(table: Table, column: str, names: Sequence[Sequence[Any]]) -> list[int]:
    """Where each row's right answer stands among the `names` of its options."""
    positions = []
    answers = table.ids(table.require(column)).tolist()
    for row, (answer, own) in enumerate(zip(answers, names, strict=True)):
        known = [as_text(name).strip().upper() for name in own]
        if (key := answer.upper().removesuffix(".0")) not in known:
            mend = f"is not one of {listing(known)}; fix it, or remove the row"
            if answer in ("", "-1"):
                mend = "marks an item with no label; use a labelled split, or remove the row"
            raise HowsureError(f"{table.place(row)}: {quoted(answer)} in column {column} {mend}")
        positions.append(known.index(key))
    return positions


def numbered(
    table: Table, column: str, options: Sequence[Sequence[str]], first: int = 0
) -> list[int]:
    """As `places`, where the options count from `first`."""
    return places(table, column, [range(first, first + len(texts)) for texts in options])


def labelled_places(table: Table, name: str, gold: str) -> list[int] | None:
    """As `places`, if the options have labels beside their texts, as `choices.label` is."""
    try:
        labels = splits.lists(table, f"{name.rpartition('.')[0]}.label")
        return places(table, gold, labels)
    except HowsureError:
        return None


def dataset_of(
    table: Table,
    origin: str,
    request: DataRequest,
    *,
    inputs: Mapping[str, Sequence[str]],
    options: Sequence[Sequence[str]],
    right: Sequence[int] | Sequence[Sequence[int]],
    **more: Any,
) -> Dataset:
    """`right` has the place of each item's right option, or of several."""
    columns = by_letter(options)
    golds = [[LETTERS[p] for p in ([own] if isinstance(own, int) else own)] for own in right]
    dataset = splits.dataset_of(
        table, origin, request, inputs={**inputs, **columns}, references=golds, **more
    )
    return replace(dataset, classes=Classes(tuple(columns)))


def check_golds(dataset: Dataset) -> None:
    for item in dataset.items:
        options = lettered(dict(zip(dataset.inputs, item.inputs, strict=True)))
        if beyond := [gold for gold in item.references or () if gold not in options]:
            raise HowsureError(
                f"{place_of(item)}: the right answer is option {beyond[0]}, and there are "
                f"{len(options)}; mend it, or remove the row"
            )


def shuffled(dataset: Dataset, seed: int) -> Dataset:
    """Each item's options in an order that only the seed and its own texts decide."""
    orders: dict[str, list[str]] = {}

    def reordered(item: Item) -> Item:
        inputs = dict(zip(dataset.inputs, item.inputs, strict=True))
        options = lettered(inputs)
        drawn = sorted(options, key=lambda old: digest([seed, item.inputs[0], options[old]]))
        new_letter = dict(zip(drawn, options, strict=True))
        inputs.update({new_letter[old]: text for old, text in options.items()})
        orders[item.id] = [new_letter[old] for old in options]
        golds = item.references and tuple(sorted(new_letter[old] for old in item.references))
        return replace(item, inputs=tuple(inputs.values()), references=golds)

    return replace(dataset, items=list(map(reordered, dataset.items)), shuffled=orders)
