"""Detection of a table's orientation: whether its rows or its columns are the items."""

import re
from collections.abc import Collection
from dataclasses import replace

from howsure.core.errors import count, listing
from howsure.core.notes import Note
from howsure.io.table import Table, objects

_ITEM = re.compile(
    r"(q|i|id|item|ex|example|sample|question|problem|task|doc|prompt|case|unit|text|row|sentence"
    r"|test)[\W_]?\d+|[\w-]+/\d+|[0-9a-f-]{16,}",
    re.IGNORECASE,
)
_GIVER = re.compile(
    r"(model|system|run|seed|ckpt|checkpoint|step|rater|annotator|worker|judge|coder|reviewer"
    r"|expert|human|gpt|llama|claude|qwen|mistral|gemini)(?![a-z]).*|[rv]\d+"
    r"|old|new|base|baseline|before|after|candidate|control|ours",
    re.IGNORECASE,
)
_MANY_NUMBERS = 10


def look_like_items(names: Collection[str]) -> bool:
    """Whether most names are like items' ids, such as `q1, q2`."""
    return 2 * sum(bool(_ITEM.fullmatch(name)) for name in names) > len(names)


def look_like_givers(names: Collection[str]) -> bool:
    """Whether they name those who give scores or labels: `old, new`, or `rater 1, rater 2`."""
    return 2 * sum(bool(_GIVER.fullmatch(name)) for name in names) > len(names)


def outer_are_items(outer: Collection[str], inner: Collection[str]) -> bool:
    """Whether the outer keys of `{outer: {inner: score}}` are items: by name, or by number."""

    def merit(keys: Collection[str]) -> int:
        numbered = all(map(str.isdigit, keys)) and ("0" in keys or len(keys) >= _MANY_NUMBERS)
        return int(numbered or look_like_items(keys)) - int(look_like_givers(keys))

    return (merit(outer), len(outer)) >= (merit(inner), len(inner))


def by_items(table: Table) -> tuple[Table, Note]:
    """An object of objects, none of whose keys is a known column, with a row for each item."""
    outer, inner = table.ids("item").tolist(), [name for name in table.columns if name != "item"]
    side, items = "outer", outer
    if not outer_are_items(outer, inner):
        side, items = "inner", inner
        rows = zip(*(table.columns[name].tolist() for name in inner), strict=True)
        columns = {name: objects(list(row)) for name, row in zip(outer, rows, strict=True)}
        table = replace(table, columns={"item": objects(inner), **columns})
    message = (
        f"The {count(len(items), f'{side} key')} of {table.name} ({listing(items, most=2)}) are "
        "read as items. If they are systems, name them with --column score=A,B."
    )
    return table, Note("table-layout", message)
