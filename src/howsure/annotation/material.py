"""What there is to label: the items, the systems' outputs, and the cases made of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from howsure.analysis.sheet import pairs_of
from howsure.annotation.job import Answer, Question
from howsure.benchmarks import tabular
from howsure.benchmarks.predictions import table_of
from howsure.core.errors import HowsureError, unknown
from howsure.core.findings import Note
from howsure.core.task import Item, digest
from howsure.judging.answers import Answers, read_answers
from howsure.judging.checklists import Criterion, by_item, read_checklist
from howsure.readers.naming import named_sources, table_name
from howsure.readers.records import VALUE
from howsure.readers.roles import Roles
from howsure.readers.table import Table
from howsure.readers.tables import is_folder
from howsure.runs.sampling import sample

MOST_CASES = 1_000_000

Case = tuple[str, str, str]
"""What one screen shows: an item, and two systems in name order, one, or none."""


@dataclass(frozen=True, kw_only=True)
class Material:
    task: str
    items: Sequence[Item] = ()
    texts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By system, then by item."""
    criteria: Mapping[str, Sequence[Criterion]] = field(default_factory=dict)
    cases: Sequence[Case] = ()
    """In the order in which they are handed out."""
    gold: Mapping[Case, Answer] = field(default_factory=dict)
    checklist: Sequence[Criterion] = ()


def read_material(
    outputs: Sequence[Any], question: Question, roles: Roles, checklist: Any, notes: list[Note]
) -> Material:
    """Everything in the sources, with no cases yet."""
    if (checklist is None) == (question.mode == "checklist"):
        raise HowsureError(
            "--mode checklist and --checklist FILE go together; the file has a yes/no criterion "
            "on each line"
        )
    answers = _bare_texts(outputs, roles) if question.mode == "label" else None
    answers = answers or read_answers(outputs, roles, None, 0, notes)
    if question.mode == "pairwise" and len(answers.texts) < 2:
        raise HowsureError("--mode pairwise needs two systems' outputs; --mode rate takes one")
    items, listed = answers.items, [] if checklist is None else read_checklist(checklist)
    if question.mode == "label":  # a known label must not reach the rater
        items = [replace(item, references=None) for item in items]
    return Material(
        task=answers.task,
        items=items,
        texts=answers.texts,
        criteria=by_item(listed, [item.id for item in items], notes) if listed else {},
        checklist=listed,
    )


def _bare_texts(outputs: Sequence[Any], roles: Roles) -> Answers | None:
    """A table of texts to classify, in which no system has answered."""
    source, *others = named_sources(outputs)
    if others or is_folder(source.data):
        return None
    table = table_of(source.data, source.name, roles, "prompt")
    if len(table.columns) > 1 and roles.find(table, "prediction") not in (None, VALUE):
        return None
    found = tabular.items_of(
        table,
        ids=roles.id_columns(table),
        inputs=_text_columns(table, roles),
        references=None,
        labels=list(roles.labels),
    )
    items = [replace(item, inputs=("\n\n".join(item.inputs),)) for item in found]
    if not (items := [item for item in items if item.inputs[0].strip()]):
        raise HowsureError(f"{table.name} has no text to label")
    return Answers(table_name(source.data, "texts"), items, {})


def _text_columns(table: Table, roles: Roles) -> list[str]:
    spare = [column for column in table.columns if column not in roles.id_columns(table)]
    return roles.several(table, "prompt") or (
        spare if len(spare) == 1 else [roles.require(table, "prompt")]
    )


def with_cases(
    material: Material, question: Question, baseline: str | None, limit: int | None, seed: int
) -> Material:
    """Items go in random order, each with all its cases, so the labels so far are a fair sample."""
    systems = [name for name, own in material.texts.items() if not is_check(next(iter(own), ""))]
    if baseline is not None and not question.paired:
        raise HowsureError("--baseline is for --mode pairwise")
    if baseline is not None and baseline not in systems:
        raise unknown("--baseline", baseline, systems)
    shown = [(name, "") for name in systems or [""]]
    if question.paired:
        shown = [(min(pair), max(pair)) for pair in pairs_of(systems, baseline)]
    items = sample([item for item in material.items if not is_check(item.id)], limit, seed, None)
    if (size := len(items) * len(shown)) > MOST_CASES:
        raise HowsureError(
            f"that makes {size:,} screens to label, past the limit of {MOST_CASES:,}; pass "
            "--limit, or --baseline for only the pairs with one system"
        )

    def cases(item: str) -> Iterator[Case]:
        for a, b in sorted(shown, key=lambda pair: digest([seed, item, pair])):
            answered = all(item in material.texts[name] for name in (a, b) if name)
            if answered and (item, a, b) not in material.gold:
                yield item, a, b

    ids = [item.id for item in items if not material.checklist or material.criteria[item.id]]
    found = [case for item in sorted(ids, key=lambda i: digest([seed, i])) for case in cases(item)]
    if not found:
        raise HowsureError(
            "there is nothing to label: every item is gold, or no two systems answer the same "
            "item; check their ids"
        )
    used = {case[0] for case in (*found, *material.gold)}
    return replace(material, cases=found, items=[i for i in material.items if i.id in used])


def check_id(name: str) -> str:
    """The id of a gold item that has texts of its own. No id from a file starts with a space."""
    return f" gold {name}"


def is_check(item: str) -> bool:
    return item.startswith(check_id(""))
