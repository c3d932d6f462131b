"""A checklist of yes/no criteria: reading one, and reading a judge's draft of one."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from howsure.core.errors import HowsureError, count, quoted
from howsure.core.notes import Note
from howsure.core.thinking import after_thinking
from howsure.io.column_roles import refuse_totals
from howsure.io.files import File
from howsure.io.numbers import numbers
from howsure.io.records import VALUE
from howsure.io.table import Table, spelling_key
from howsure.io.table_reader import TABLE_SUFFIXES, is_path, read_table
from howsure.io.toml_reader import read_toml

_NAMES = ("criterion", "criteria", "question", "text", VALUE)
_BULLET = re.compile(r"\s*(?:[-*•+]\s+(?:\[[ x]\]\s+)?|\d{1,3}[.)]\s+)")


@dataclass(frozen=True)
class Criterion:
    text: str
    weight: float = 1.0
    group: str = ""
    item: str = ""
    """Empty for one that every item must meet."""


def read_checklist(source: Any) -> list[Criterion]:
    """A table, a TOML file's `criteria`, a list, or text with a line each and `# groups`."""
    if is_path(source) and File.at(source).suffix == ".toml":
        if not (listed := read_toml(Path(source)).get("criteria")):
            raise HowsureError(
                f"{source} has no criteria; add a list of texts, or [[criteria]] tables"
            )
        found = _of_table(read_table(listed, _NAMES, name=str(source)))
    elif is_path(source) and File.at(source).suffix not in TABLE_SUFFIXES:
        found, group = [], ""
        for line in filter(None, map(str.strip, File.at(source).text().split("\n"))):
            if line.startswith("#"):
                group = line.lstrip("# ")
            else:
                found.append(Criterion(_unmarked(line), group=group))
    else:
        found = _of_table(read_table(source, _NAMES, name="the checklist"))
    if not any(criterion.weight for criterion in found):
        raise HowsureError(
            "the checklist has no criterion with any weight; write a question on each line"
        )
    return found


def _of_table(table: Table) -> list[Criterion]:
    if (column := table.find(_NAMES)) is None:
        raise HowsureError(
            f"{table.name} has no criterion column (it has {table.header()}); add that header"
        )
    if table.find(["weight"]):
        refuse_totals(table, table.ids(column))
    weighed, grouped, own = (
        table.find(names) for names in (["weight"], ["group"], ["item", "item_id"])
    )
    weights = numbers(table, weighed).tolist() if weighed else [1.0] * len(table)
    groups = table.labels(grouped).tolist() if grouped else [""] * len(table)
    items = table.ids(own).tolist() if own else [""] * len(table)
    found = []
    for row, (text, weight) in enumerate(zip(table.ids(column).tolist(), weights, strict=True)):
        if not text or weight < 0:
            raise HowsureError(
                f"{table.place(row)}: a criterion needs a text, and a weight of 0 or more; word a "
                "fault so that yes is good"
            )
        found.append(
            Criterion(text, 1.0 if math.isnan(weight) else weight, groups[row], items[row])
        )
    return found


def by_item(
    checklist: Sequence[Criterion], items: Collection[str]
) -> tuple[dict[str, list[Criterion]], list[Note]]:
    found: dict[str, dict[str, Criterion]] = {item: {} for item in items}
    for criterion in checklist:
        for item in [criterion.item] if criterion.item else items:
            if (
                item in found
                and found[item].setdefault(spelling_key(criterion.text), criterion) != criterion
            ):
                raise HowsureError(
                    f"the checklist has {quoted(criterion.text)} twice, with other settings; keep "
                    "one"
                )
    bare = [item for item, own in found.items() if not own]
    if bare and len(bare) == len(found):
        raise HowsureError(
            f"the checklist's items, such as {quoted(checklist[0].item)}, are not the outputs', "
            f"such as {quoted(bare[0])}"
        )
    message = f"The checklist has nothing for {count(len(bare), 'item')}, which go unjudged."
    notes = [Note("no-criteria", message)] if bare else []
    return {item: list(own.values()) for item, own in found.items()}, notes


def drafted(reply: str) -> list[str]:
    """The questions in a judge's list."""
    lines = (
        _unmarked(line).replace("**", "") for line in (after_thinking(reply) or "").split("\n")
    )
    return list(dict.fromkeys(line for line in lines if line.endswith(("?", "？"))))


def _unmarked(line: str) -> str:
    return line[bullet.end() if (bullet := _BULLET.match(line)) else 0 :].strip()
