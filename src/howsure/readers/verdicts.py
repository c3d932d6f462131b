"""A table of judges' verdicts, or of people's labels on the same answers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.core.arrays import Floats, texts
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.findings import Note
from howsure.core.judgments import Coded
from howsure.core.names import fold
from howsure.core.options import several
from howsure.core.verdicts import BOUNDS, Judgment, Mode, Verdicts
from howsure.readers import annotated
from howsure.readers.grouping import filled_column, grouping_column
from howsure.readers.numbers import numbers
from howsure.readers.roles import Roles, item_ids
from howsure.readers.table import Table, spelling_key
from howsure.readers.tables import is_path, read_table
from howsure.readers.votes import outcomes_of, sides_of

KEY = "key"
VALUES: dict[Mode, str] = {"pairwise": "winner", "rate": "rating", "checklist": "passed"}
"""The column of the verdict, as howsure writes it."""

_HEADER = ("item", "a", "b", "winner", "system", "rater", "label")


def read_verdicts(source: Any, task: str, roles: Roles, mode: Mode | None) -> Verdicts:
    table = read_table(source, roles.names(*_HEADER), name=task)
    table = annotated.as_given(table, [])
    held: Mode = (
        "pairwise"
        if roles.find(table, "a")
        else "checklist"
        if table.find(["criterion"])
        else "rate"
    )
    if mode not in (None, held):
        wanted = {
            "pairwise": "a, b and winner",
            "rate": "system and rating",
            "checklist": "system, criterion and passed",
        }
        raise HowsureError(
            f"{table.name} is no table of verdicts with item, {wanted[mode or held]} (it has "
            f"{table.header()}); to judge outputs, name a --judge"
        )
    rows = _judgments(table, roles, held, "judge")
    items = [row.item for row in rows]
    labels = {}
    for name in roles.labels:
        column = filled_column(table, grouping_column(table, roles, name))
        labels[name] = dict(
            zip(items, (column.names[code] for code in column.codes.tolist()), strict=True)
        )
    systems = dict.fromkeys(name for row in rows for name in (row.a, row.b) if name)
    return Verdicts(task=task, mode=held, rows=rows, systems=list(systems), labels=labels)


def _judgments(table: Table, roles: Roles, mode: Mode, nobody: str) -> list[Judgment]:
    ids = item_ids(table, roles.id_columns(table) or [roles.require(table, "item")])
    assert ids is not None
    who = roles.find(table, "rater", ["judge"] if nobody == "judge" else ())
    fields: dict[str, Sequence[Any]] = {
        "item": ids.tolist(),
        "judge": _names(filled_column(table, who)) if who else [nobody] * len(table),
    }
    if mode == "pairwise":
        columns, winner = (
            [roles.require(table, role) for role in ("a", "b")],
            roles.require(table, "winner"),
        )
        sides = sides_of(table, columns)
        names = _names(sides)
        fields.update(a=names[: len(table)], b=names[len(table) :])
        if same := [
            at for at, (a, b) in enumerate(zip(fields["a"], fields["b"], strict=True)) if a == b
        ]:
            raise HowsureError(
                f"{table.place(same[0])}: a and b are the same system; remove the row"
            )
        said = outcomes_of(table, winner, columns, sides)
        if all(lengths := [table.find([f"length_{side}"]) for side in "ab"]):
            pairs = zip(
                *(_within(table, str(column), 0, math.inf) for column in lengths), strict=True
            )
            fields["lengths"] = [None if None in pair else pair for pair in pairs]
    else:
        fields["a"] = _names(filled_column(table, roles.require(table, "system")))
        column = roles.find(table, "label", [VALUES[mode]]) or roles.require(table, "score")
        low, high = _scale(table) or BOUNDS[mode]
        said = np.array(_within(table, column, low, high), dtype=float)
        if (low, high) != BOUNDS[mode]:
            said = np.interp(said, (low, high), BOUNDS[mode])
    fields["said"] = _or_none(said)
    if column := table.find(["expected"]) or "":
        fields["expected"] = _within(table, column, *BOUNDS[mode])
    if mode == "checklist" and (column := table.find(["weight"]) or ""):
        fields["weight"] = [1.0 if w is None else w for w in _within(table, column, 0, math.inf)]
    for name in ("texts", *(("criterion", "group") if mode == "checklist" else ())):
        if column := table.find([name]) or "":
            fields[name] = table.ids(column).tolist()
    return [
        Judgment(**dict(zip(fields, cells, strict=True)))
        for cells in zip(*fields.values(), strict=True)
    ]


def _scale(table: Table) -> tuple[float, float] | None:
    """The ends of the scale that ratings were given on, where the table states them."""
    if not {"lowest", "highest"} <= table.columns.keys() or not len(table):
        return None
    lows, highs = (numbers(table, column) for column in ("lowest", "highest"))
    if not (np.ptp(lows) == np.ptp(highs) == 0 and lows[0] < highs[0]):
        raise HowsureError(
            f"{table.name}: columns lowest and highest must give one scale on every row"
        )
    return float(lows[0]), float(highs[0])


def _names(column: Coded) -> list[str]:
    return [column.names[code] for code in column.codes.tolist()]


def _or_none(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _within(table: Table, column: str, low: float, high: float) -> list[float | None]:
    if table.columns[column].dtype.kind not in "biuf":
        words = [
            {"y": "yes", "n": "no"}.get(cell.lower(), cell) for cell in table.ids(column).tolist()
        ]
        table = _with(table, **{column: words})
    values = numbers(table, column)
    if (outside := (values < low) | (values > high)).any():
        row = int(outside.argmax())
        allowed = f"from {low:g} to {high:g}" if math.isfinite(high) else f"{low:g} or more"
        raise HowsureError(
            f"{table.place(row)}: {values[row]:g} in column {column} is out of range; give "
            f"{allowed}"
        )
    return _or_none(values)


def read_human_labels(
    sources: Any, verdicts: Verdicts, roles: Roles, notes: list[Note]
) -> Verdicts:
    """Sheets from `judge sample`, or tables like the verdicts'; the labels on judged answers."""
    each = several(sources)
    each = each if each and all(map(is_path, each)) else (sources,)
    return replace(
        verdicts, rows=[row for source in each for row in _labels(source, verdicts, roles, notes)]
    )


def _labels(source: Any, verdicts: Verdicts, roles: Roles, notes: list[Note]) -> list[Judgment]:
    table = read_table(source, [KEY, *roles.names(*_HEADER)], name="the human labels")
    table = annotated.as_given(table, notes)
    roles = Roles(
        {role: name for role, name in roles.given.items() if table.find(name.split(",")[:1])}
    )
    if table.find([KEY]) and not (table.find(["item"]) or "item" in roles.given):
        table, roles = _unblinded(table, verdicts, roles), Roles()
    elif verdicts.mode == "pairwise" and roles.find(table, "a") is None:
        table = _with_both_systems(table, verdicts, roles)
    elif (
        verdicts.mode != "pairwise"
        and roles.find(table, "system") is None
        and len(verdicts.systems) == 1
    ):
        table = _with(table, system=[verdicts.systems[0]] * len(table))
    systems = {spelling_key(name): name for name in verdicts.systems}
    criteria = {spelling_key(row.criterion): row.criterion for row in verdicts.about.values()}
    if len(criteria) == 1:
        criteria[""] = next(iter(criteria.values()))
    given = [
        replace(
            row,
            **{
                side: systems.get(spelling_key(name), name)
                for side, name in (("a", row.a), ("b", row.b))
            },  # type: ignore[arg-type]
            criterion=criteria.get(spelling_key(row.criterion), row.criterion),
            expected=None,
        )
        for row in _judgments(table, roles, verdicts.mode, "human")
        if row.said is not None
    ]
    if not given:
        raise HowsureError(
            f"{table.name} has no labels yet; fill in its {VALUES[verdicts.mode]} column"
        )
    if verdicts.mode == "rate" and (scale := _scale(table)) not in (None, BOUNDS["rate"]):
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
        example = (
            f"item {quoted(stray.item)}, "
            f"{listing(filter(None, (stray.a, stray.b, stray.criterion)))}"
        )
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
    return kept


def _with(table: Table, **columns: Sequence[str]) -> Table:
    return replace(
        table, columns={**table.columns, **{name: texts(cells) for name, cells in columns.items()}}
    )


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
        return _with(table, item=item, system=first, criterion=criterion)
    sides = Coded(np.repeat([0, 1], len(table)), ["answer_a", "answer_b"])
    words = {1.0: "system_a", 0.0: "system_b", 0.5: "tie"}
    winners = [
        words.get(outcome, "") for outcome in outcomes_of(table, value, sides.names, sides).tolist()
    ]
    return _with(table, item=item, a=first, b=second, **{value: winners})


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
    return _with(table, a=[ordered[0]] * len(table), b=[ordered[1]] * len(table))
