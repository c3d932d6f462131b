"""The items to label: their texts, the systems' outputs, and the cases made of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from howsure.analysis.measurement_table import pairs_of
from howsure.annotation.job import Answer, Question
from howsure.benchmarks import table_items
from howsure.core.errors import HowsureError, listing, unknown
from howsure.core.names import fold
from howsure.core.notes import Note
from howsure.core.task import Item
from howsure.core.values import digest
from howsure.evaluation.prediction_files import table_of
from howsure.evaluation.sampling import sample
from howsure.io.column_roles import ROLES, Roles
from howsure.io.records import VALUE
from howsure.io.source_names import NamedSource, named_sources, table_name
from howsure.io.table import UNNAMED, Table, spelling_key
from howsure.io.table_reader import is_folder
from howsure.judging.answers import SystemAnswers, read_answers
from howsure.judging.checklists import Criterion, by_item, read_checklist

MOST_CASES = 1_000_000

Case = tuple[str, str, str]
"""What one screen shows: an item, and two systems in name order, one, or none."""


@dataclass(frozen=True, kw_only=True)
class JobItems:
    task: str
    items: Sequence[Item] = ()
    texts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By system, then by item."""
    criteria: Mapping[str, Sequence[Criterion]] = field(default_factory=dict)
    cases: Sequence[Case] = ()
    """In the order in which they are handed out."""
    gold: Mapping[Case, Answer] = field(default_factory=dict)
    checklist: Sequence[Criterion] = ()


def read_items(
    outputs: Sequence[Any], question: Question, roles: Roles, checklist: Any
) -> tuple[JobItems, list[Note]]:
    """Everything in the sources, with no cases yet."""
    if (checklist is None) == (question.mode == "checklist"):
        raise HowsureError(
            "--mode checklist and --checklist FILE go together; the file has a yes/no criterion "
            "on each line"
        )
    bare = _bare_texts(outputs, roles) if question.mode == "label" else None
    answers, notes = bare or read_answers(outputs, roles, None, 0)
    if question.mode == "pairwise" and len(answers.texts) < 2:
        raise HowsureError("--mode pairwise needs two systems' outputs; --mode rate takes one")
    names = [spelling_key(name) for name in answers.texts]
    if len(set(names)) < len(names) or (question.paired and {"left", "right", "tie"} & {*names}):
        raise HowsureError(
            f"in a table of votes, the names {listing(answers.texts)} would be taken for sides or "
            "for each other; rename them with LABEL= in front"
        )
    items, listed = answers.items, [] if checklist is None else read_checklist(checklist)
    if question.mode == "label" or _slices_by_reference(roles):  # a rater must not see the label
        items = [replace(item, references=None) for item in items]
    criteria, unjudged = by_item(listed, [item.id for item in items]) if listed else ({}, [])
    read = JobItems(
        task=answers.task, items=items, texts=answers.texts, criteria=criteria, checklist=listed
    )
    return read, [*notes, *unjudged]


def _slices_by_reference(roles: Roles) -> bool:
    """Whether `--by` names a column that is also taken, by its name alone, for the reference."""
    names = map(fold, roles.labels)
    return "reference" not in roles.given and any(name in ROLES["reference"] for name in names)


def _bare_texts(outputs: Sequence[Any], roles: Roles) -> tuple[SystemAnswers, list[Note]] | None:
    """A table of texts to classify, in which no system has answered."""
    source, *others = named_sources(outputs)
    if isinstance(outputs[0], Mapping) and outputs[0].keys() & set(roles.names("prompt")):
        source, others = NamedSource(outputs[0], "texts"), []
    if others or is_folder(source.data):
        return None
    table = table_of(source.data, source.name, roles, "prompt")
    if len(table.columns) > 1 and roles.find(table, "prediction") not in (None, VALUE):
        return None
    columns, notes = _text_columns(table, roles)
    found = table_items.items_of(
        table,
        ids=roles.id_columns(table),
        inputs=columns,
        references=None,
        labels=list(roles.labels),
    )
    items = [replace(item, inputs=("\n\n".join(item.inputs),)) for item in found]
    if not (items := [item for item in items if item.inputs[0].strip()]):
        raise HowsureError(f"{table.name} has no text to label")
    return SystemAnswers(table_name(source.data, "texts"), items, {}), notes


def _text_columns(table: Table, roles: Roles) -> tuple[list[str], list[Note]]:
    """Unless the user names them, the one with a usual name, which must also have most text."""
    if "prompt" in roles.given:
        return roles.several(table, "prompt"), []
    taken = (*roles.id_columns(table), *roles.several(table, "reference"), *roles.labels, UNNAMED)
    sizes = {c: sum(map(len, table.text(c).tolist())) for c in table.columns if c not in taken}
    column = next(iter(sizes)) if len(sizes) == 1 else roles.require(table, "prompt")
    if sizes.get(column, 0) < max(sizes.values(), default=1):
        raise HowsureError(
            f"it is not clear which columns of {table.name} raters should see (it has "
            f"{table.header()}); name them with --column prompt=A,B"
        )
    message = f"Raters see only column {column}. --column prompt=A,B shows them others."
    return [column], [Note("table-layout", message)] if len(sizes) > 1 else []


def with_cases(
    job_items: JobItems, question: Question, baseline: str | None, limit: int | None, seed: int
) -> JobItems:
    """Items go in random order, each with all its cases, so the labels so far are a fair sample."""
    systems = [name for name, own in job_items.texts.items() if not is_check(next(iter(own), ""))]
    if baseline is not None and not question.paired:
        raise HowsureError("--baseline is for --mode pairwise")
    if baseline is not None and baseline not in systems:
        raise unknown("--baseline", baseline, systems)
    shown = [(name, "") for name in systems or [""]]
    if question.paired:
        shown = [(min(pair), max(pair)) for pair in pairs_of(systems, baseline)]
    items = sample([item for item in job_items.items if not is_check(item.id)], limit, seed, None)
    if (size := len(items) * len(shown)) > MOST_CASES:
        raise HowsureError(
            f"that makes {size:,} screens to label, past the limit of {MOST_CASES:,}; pass "
            "--limit, or --baseline for only the pairs with one system"
        )

    def cases(item: str) -> Iterator[Case]:
        for a, b in sorted(shown, key=lambda pair: digest([seed, item, pair])):
            answered = all(item in job_items.texts[name] for name in (a, b) if name)
            if answered and (item, a, b) not in job_items.gold:
                yield item, a, b

    ids = [item.id for item in items if not job_items.checklist or job_items.criteria[item.id]]
    found = [case for item in sorted(ids, key=lambda i: digest([seed, i])) for case in cases(item)]
    if not found:
        raise HowsureError(
            "there is nothing to label: every item is gold, or no two systems answer the same "
            "item; check their ids"
        )
    used = {case[0] for case in (*found, *job_items.gold)}
    return replace(job_items, cases=found, items=[i for i in job_items.items if i.id in used])


def check_id(name: str) -> str:
    """The id of a gold item that has texts of its own. No id from a file starts with a space."""
    return f" gold {name}"


def is_check(item: str) -> bool:
    return item.startswith(check_id(""))
