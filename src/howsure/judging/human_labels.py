"""People's labels on answers that a judge saw, matched to its verdicts."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.names import fold
from howsure.core.notes import Note
from howsure.core.options import several
from howsure.core.values import single_spaced
from howsure.io import annotation_exports, label_studio
from howsure.io.coded_columns import Coded
from howsure.io.column_roles import Roles
from howsure.io.numbers import numbers
from howsure.io.table import Table, spelling_key
from howsure.io.table_reader import is_path, read_table
from howsure.judging.prompts import QUALITY
from howsure.judging.verdict_tables import (
    HEADER,
    KEY,
    VALUES,
    judgments_of,
    stated_scale,
    with_columns,
)
from howsure.judging.verdicts import BOUNDS, Judgment, Verdicts
from howsure.ranking.votes import outcomes_of


def read_human_labels(
    sources: Any, verdicts: Verdicts, roles: Roles
) -> tuple[Verdicts, list[Note]]:
    """Sheets from `judge sample`, or tables like the verdicts'; the labels on judged answers."""
    each = several(sources)
    each = each if each and all(map(is_path, each)) else (sources,)
    read = [_labels(source, verdicts, roles) for source in each]
    labels = replace(verdicts, rows=[row for rows, _ in read for row in rows])
    return labels, [note for _, notes in read for note in notes]


def _labels(source: Any, verdicts: Verdicts, roles: Roles) -> tuple[list[Judgment], list[Note]]:
    table = read_table(source, [KEY, *roles.names(*HEADER)], name="the human labels")
    table, notes = annotation_exports.as_given(table)
    if studio := label_studio.annotations_in(table, roles):
        table, roles, notes = _from_label_studio(studio, verdicts)
    roles = roles.within(table)
    notes += _other_criterion(table, verdicts)
    if table.find([KEY]) and not (table.find(["item"]) or "item" in roles.given):
        table, roles = _unblinded(table, verdicts, roles), Roles()
    elif verdicts.mode == "pairwise" and roles.find(table, "a") is None:
        table = _with_both_systems(table, verdicts, roles)
    elif (
        verdicts.mode != "pairwise"
        and roles.find(table, "system") is None
        and len(verdicts.systems) == 1
    ):
        table = with_columns(table, system=[verdicts.systems[0]] * len(table))
    systems = {spelling_key(name): name for name in verdicts.systems}
    criteria = {spelling_key(row.criterion): row.criterion for row in verdicts.about.values()}
    if len(criteria) == 1:
        criteria[""] = next(iter(criteria.values()))
    given = [
        replace(
            row,
            a=systems.get(spelling_key(row.a), row.a),
            b=systems.get(spelling_key(row.b), row.b),
            criterion=criteria.get(spelling_key(row.criterion), row.criterion),
            expected=None,
        )
        for row in judgments_of(table, roles, verdicts.mode, "human")
        if row.said is not None
    ]
    if not given:
        raise HowsureError(
            f"{table.name} has no labels yet; fill in its {VALUES[verdicts.mode]} column"
        )
    if verdicts.mode == "rate" and (scale := stated_scale(table)) not in (None, BOUNDS["rate"]):
        assert scale is not None
        message = (
            f"The ratings in {table.name}, from {scale[0]:g} to {scale[1]:g}, are stretched to the "
            "judge's 1 to 10."
        )
        notes.append(Note("rescaled", message))
    kept = [row for row in given if row.question in verdicts.about]
    for row in kept:
        if row.texts and verdicts.about[row.question].texts not in ("", row.texts):
            raise HowsureError(
                f"{table.name} has labels on other answers to item {quoted(row.item)} than the "
                "judge saw; give the outputs that the raters were shown"
            )
    if len(kept) < len(given):
        stray = next(row for row in given if row.question not in verdicts.about)
        names = listing(filter(None, (stray.a, stray.b, stray.criterion)))
        example = f"item {quoted(stray.item)}, {names}"
        if not kept:
            raise HowsureError(
                f"no label in {table.name} is of an answer that was judged (the first is of "
                f"{example}); check the ids and names"
            )
        message = (
            f"{table.name} has {count(len(given) - len(kept), 'label')} of answers that were not "
            f"judged, such as {example}. They are ignored."
        )
        notes.append(Note("extra-labels", message))
    return kept, notes


def _other_criterion(table: Table, verdicts: Verdicts) -> Iterator[Note]:
    """A note if the raters were asked something else. A checklist's labels go by criterion."""
    column = table.find(["criterion"])
    if verdicts.mode == "checklist" or verdicts.asked_by is None or column is None:
        return
    judged = {_wording(text) for text in verdicts.asked_by or [QUALITY]}
    stated = dict.fromkeys(table.ids(column).tolist())
    if others := [text for text in stated if text and _wording(text) not in judged]:
        asked = quoted(verdicts.asked_by[0]) if verdicts.asked_by else "no --criterion"
        yield Note(
            "different-settings",
            f"The labels in {table.name} are for the criterion {quoted(others[0])}, and the judge "
            f"was given {asked}. Calibrated figures estimate what people would say by the former.",
        )


def _wording(criterion: str) -> str:
    """Without case, layout, or the `'` that guards a spreadsheet."""
    return single_spaced(criterion.lstrip("'")).casefold()


def _from_label_studio(
    studio: label_studio.Annotations, verdicts: Verdicts
) -> tuple[Table, Roles, list[Note]]:
    """Its own numbers for tasks are not the items' ids, and it does not say how many stars."""
    table, notes = studio.table, list(studio.notes)
    if studio.ids == "Label Studio's":
        raise HowsureError(
            f"the tasks of {table.name} have no id in their data, so they cannot be matched to the "
            "judge's items; name the field with --column item=NAME"
        )
    if studio.ids == "either":
        message = (
            f"Column id of {table.name} is taken for the item, but Label Studio may have put its "
            "own numbers there. Its full JSON export keeps the two apart."
        )
        notes.append(Note("assumed-column", message))
    if verdicts.mode == "rate" and studio.is_rating and stated_scale(table) is None:
        most = np.nanmax(numbers(table, studio.roles.require(table, "label")))
        stars = "5" if most <= 5 else "10"
        table = with_columns(table, lowest=["1"] * len(table), highest=[stars] * len(table))
        message = (
            f"{table.name} does not give its scale, which is taken for 1 to {stars}. Fields lowest "
            "and highest in the tasks' data settle it."
        )
        notes.append(Note("assumed-scale", message))
    return table, studio.roles, notes


def _unblinded(table: Table, verdicts: Verdicts, roles: Roles) -> Table:
    """A sheet with its items and systems put back. Its winners can only be sides."""
    shown: Mapping[str, tuple[str, ...]] = {
        row.key(first): (row.item, first, second, row.criterion)
        for row in verdicts.about.values()
        for first, second in ((row.a, row.b), (row.b, row.a))
    }
    value = VALUES[verdicts.mode]
    column = table.require(
        roles.given.get("winner" if verdicts.mode == "pairwise" else "label", value)
    )
    if others := [
        c
        for c in table.columns
        if c != column and fold(c).startswith(f"{value}_") and not roles.given
    ]:
        raise HowsureError(
            f"{table.name} has labels in {others[0]} too; give each rater a copy of the sheet, or "
            "rows of their own"
        )
    table = table.take(np.flatnonzero(table.ids(column) != ""))
    if not len(table):
        raise HowsureError(f"{table.name} has no labels yet; fill in its {column} column")
    keys = table.ids(table.require(KEY)).tolist()
    if strange := [at for at, key in enumerate(keys) if key not in shown]:
        raise HowsureError(
            f"{table.place(strange[0])}: no judged answer has the key {quoted(keys[strange[0]])}, "
            "so the sheet is from other answers or systems' names. Pass it to the command that "
            "it was drawn from, which asks nothing twice"
        )
    item, first, second, criterion = zip(*map(shown.__getitem__, keys), strict=True)
    table = replace(table, columns={value: table.columns[column]})
    if verdicts.mode != "pairwise":
        return with_columns(table, item=item, system=first, criterion=criterion)
    sides = Coded(np.repeat([0, 1], len(table)), ["answer_a", "answer_b"])
    words = {1.0: "system_a", 0.0: "system_b", 0.5: "tie"}
    winners = [
        words.get(outcome, "") for outcome in outcomes_of(table, value, sides.names, sides).tolist()
    ]
    return with_columns(table, item=item, a=first, b=second, **{value: winners})


def _with_both_systems(table: Table, verdicts: Verdicts, roles: Roles) -> Table:
    """With no sides in the table, a winner can only be a name."""
    column = roles.require(table, "winner")
    known = {"", "tie", "draw", *map(spelling_key, verdicts.systems)}
    unknown = [
        at for at, word in enumerate(table.text(column).tolist()) if spelling_key(word) not in known
    ]
    if len(verdicts.systems) != 2 or unknown:
        place = table.place(unknown[0]) if unknown else table.name
        raise HowsureError(
            f"{place}: it is not clear which system won; add columns a and b with the systems' "
            "names"
        )
    ordered = sorted(verdicts.systems, key=str.casefold)
    return with_columns(table, a=[ordered[0]] * len(table), b=[ordered[1]] * len(table))
