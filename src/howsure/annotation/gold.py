"""Gold items: cases whose right answer is known, mixed in to check the raters."""

from dataclasses import replace
from typing import Any

import numpy as np

from howsure.agreement.scales import label_key
from howsure.annotation.items import Case, JobItems, check_id
from howsure.annotation.job import PASSED, Answer, Question, mirrored
from howsure.core.errors import HowsureError, listing, quoted, unknown
from howsure.core.task import Item
from howsure.io.coded_columns import Coded
from howsure.io.column_roles import Roles, item_ids
from howsure.io.table import Table, spelling_key
from howsure.io.table_reader import read_table
from howsure.judging.answers import as_judged
from howsure.ranking.votes import outcomes_of

_SIDES = (" gold a", " gold b")
_YES_AND_NO = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}


def with_gold(job_items: JobItems, source: Any, question: Question, roles: Roles) -> JobItems:
    """A row names an item of the outputs, or has its own `prompt` and answers."""
    table = read_table(
        source, roles.names("item", "prompt", "winner", "label"), name="the gold", indents=True
    )
    roles = roles.within(table)
    answers = [["answer_a"], ["answer_b"]] if question.paired else [["answer", "prediction"]]
    own = [table.find(names) for names in answers]
    ids = item_ids(table, roles.id_columns(table))
    named = ids is not None and {item.id for item in job_items.items} >= set(ids.tolist())
    if roles.find(table, "prompt") and (all(own) or not (job_items.texts or named)):
        job_items, cases = _own_cases(job_items, table, roles, list(filter(None, own)))
    elif ids is None:
        raise HowsureError(
            f"{table.name} needs an item column, or texts of its own in columns prompt and "
            f"{listing(names[0] for names in answers)}; it has {table.header()}"
        )
    else:
        cases = _named_cases(job_items, table, roles, question)
    gold: dict[Case, Answer] = {}
    for row, ((item, a, b), choice) in enumerate(
        zip(cases, _choices(table, roles, question, cases), strict=True)
    ):
        if b and a > b:
            a, b, choice = b, a, str(mirrored([choice])[0])
        points = [spelling_key(each.text) for each in job_items.criteria.get(item, ())]
        at = 0
        if question.mode == "checklist":
            said = table.ids(table.require("criterion"))[row]
            if spelling_key(said) not in points:
                raise unknown("criterion", spelling_key(said), points, place=table.place(row))
            at = points.index(spelling_key(said))
        answer = gold.setdefault((item, a, b), [None] * max(1, len(points)))
        if answer[at] not in (None, choice):
            raise HowsureError(f"{table.place(row)}: an earlier row has another answer; keep one")
        answer[at] = choice
    if not gold:
        raise HowsureError(f"{table.name} has no rows")
    return replace(job_items, gold=gold)


def _own_cases(
    job_items: JobItems, table: Table, roles: Roles, columns: list[str]
) -> tuple[JobItems, list[Case]]:
    """Rows with the same texts are one case, as a checklist's are."""
    shown = [table.text(c).tolist() for c in (roles.require(table, "prompt"), *columns)]
    shown[1:] = [list(map(as_judged, answers)) for answers in shown[1:]]
    rows = list(zip(*shown, strict=True))
    if "" in (prompts := [prompt.strip() for prompt in shown[0]]):
        raise HowsureError(f"{table.place(prompts.index(''))}: the prompt is empty; fill it")
    references = dict.fromkeys(rows, ("",))
    if all(item.references for item in job_items.items):
        if (column := table.find(["reference"])) is None:
            raise HowsureError(
                f"raters see a reference with every other item, so they could tell the gold; add "
                f"a reference column to {table.name}"
            )
        references.update(zip(rows, zip(table.text(column).tolist()), strict=True))
    ids = {texts: check_id(str(at)) for at, texts in enumerate(dict.fromkeys(rows), 1)}
    sides = _SIDES[: len(columns)]
    shared = [criterion for criterion in job_items.checklist if not criterion.item]
    job_items = replace(
        job_items,
        items=[
            *job_items.items,
            *(Item(name, texts[:1], references[texts]) for texts, name in ids.items()),
        ],
        texts={
            **job_items.texts,
            **{s: {name: own[at] for own, name in ids.items()} for at, s in enumerate(sides, 1)},
        },
        criteria={**job_items.criteria, **dict.fromkeys(ids.values(), shared)},
    )
    a, b = (*sides, "", "")[:2]
    return job_items, [(ids[texts], a, b) for texts in rows]


def _named_cases(job_items: JobItems, table: Table, roles: Roles, question: Question) -> list[Case]:
    ids = item_ids(table, roles.id_columns(table) or [roles.require(table, "item")])
    assert ids is not None
    systems, wanted = sorted(job_items.texts), ("a", "b") if question.paired else ("system",)
    if len(systems) > len(wanted) or (systems and roles.find(table, wanted[0])):
        names = [table.ids(roles.require(table, role)).tolist() for role in wanted]
    else:
        names = [[name] * len(table) for name in systems]
    known, cases = {item.id for item in job_items.items}, []
    for row, (item, *named) in enumerate(zip(ids.tolist(), *names, strict=True)):
        for name in named:
            if name not in systems:
                raise unknown("system", name, systems, place=table.place(row))
        if item not in known or any(item not in job_items.texts[name] for name in named):
            raise HowsureError(f"{table.place(row)}: the outputs have no item {quoted(item)}")
        if len(set(named)) < len(named):
            raise HowsureError(f"{table.place(row)}: a and b are the same system; mend the row")
        a, b = (*named, "", "")[:2]
        cases.append((item, a, b))
    return cases


def _choices(table: Table, roles: Roles, question: Question, cases: list[Case]) -> list[str]:
    if question.paired:
        return _winners(table, roles, cases)
    column = roles.require(table, "label", ["label", "rating", "passed", "score"])
    known = {label_key(choice): choice for choice in question.choices}
    known |= _YES_AND_NO if question.choices == PASSED else {}
    cells = table.ids(column).tolist()
    for row, cell in enumerate(cells):
        if label_key(cell) not in known:
            raise HowsureError(
                f"{table.place(row)}: {quoted(cell)} in column {column} is not one of "
                f"{listing(question.choices, most=11)}"
            )
    return [known[label_key(cell)] for cell in cells]


def _winners(table: Table, roles: Roles, cases: list[Case]) -> list[str]:
    """With no sides in the table, a winner can only be a name."""
    column = roles.require(table, "winner")
    names, codes = np.unique([case[side] for side in (1, 2) for case in cases], return_inverse=True)
    found = outcomes_of(table, column, ["answer_a", "answer_b"], Coded(codes, names.tolist()))
    sided = roles.find(table, "a") or tuple(names) == _SIDES
    for row, (outcome, cell) in enumerate(zip(found, table.ids(column).tolist(), strict=True)):
        named = spelling_key(cell) in map(spelling_key, names.tolist())
        if np.isnan(outcome) or not (sided or named or outcome == 0.5):
            raise HowsureError(
                f"{table.place(row)}: it is not clear which answer is the better; write the "
                "system's name or tie, or add columns a and b"
            )
    return [{1.0: "a", 0.0: "b", 0.5: "tie"}[outcome] for outcome in found.tolist()]
