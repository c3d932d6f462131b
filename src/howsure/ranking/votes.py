"""Votes between two systems, and reading a table of them."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import length_hint
from typing import Any, Self

import numpy as np

from howsure.core.arrays import Floats, Ints
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.grouping import grouped
from howsure.core.names import fold
from howsure.core.notes import Note
from howsure.io import annotation_exports, label_studio
from howsure.io.coded_columns import Coded, filled_column, grouping_column
from howsure.io.column_roles import ROLES, Roles
from howsure.io.numbers import counts, numbers
from howsure.io.table import Table, spelling_key
from howsure.io.table_reader import read_table

POSITION = "position"
"""The style that needs no columns: being shown first."""


_TIES = (
    "tie",
    "tie_(bothbad)",
    "tie_(both_bad)",
    "draw",
    "equal",
    "both_bad",
    "bothbad",
    "both_are_bad",
    "both_good",
    "both_are_good",
    "both",
    "neither",
)
_NO_VOTE = ("", "null", "nan", "na", "n/a", "skip", "skipped", "unparsed")
_WINS = ("wins_a", "a_wins", "winner_model_a", "wins", "win")
_LOSSES = ("wins_b", "b_wins", "winner_model_b", "losses", "loss")
_TIED = re.compile(
    r"(winner_|n_|num_|is_)?((ties?|tied|draws?)(_\(?both_?bad\)?)?|both_?(bad|good))"
)
_MAY_COUNT = ("n", "weight", "weights", "total", "freq", "size", "0")
_MOST_VOTES = 10**12


@dataclass(frozen=True, kw_only=True, eq=False)
class Votes:
    task: str
    sides: Coded
    """The system shown first in each vote, and then the one shown second in each."""
    outcome: Floats
    """1 where the first won, 0 where the second did, and ½ for a tie."""
    count: Floats
    styles: Mapping[str, Floats] = field(default_factory=dict)
    """How much more of each the first answer has, from −1 to 1."""
    labels: Mapping[str, Coded] = field(default_factory=dict)
    """To cluster and slice by; and the `rater` and `prompt`, where they are known."""

    cluster: str | None = None
    """The label by which the votes are known not to be independent."""

    @property
    def systems(self) -> Sequence[str]:
        return self.sides.names

    @property
    def a(self) -> Ints:
        return self.sides.codes[: len(self.outcome)]

    @property
    def b(self) -> Ints:
        return self.sides.codes[len(self.outcome) :]

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            sides=self.sides.take(np.concatenate([rows, rows + len(self.outcome)])),
            outcome=self.outcome[rows],
            count=self.count[rows],
            styles={name: values[rows] for name, values in self.styles.items()},
            labels={name: column.take(rows) for name, column in self.labels.items()},
        )


def read_votes(
    source: Any, task: str, roles: Roles, controls: Sequence[str]
) -> tuple[Votes, list[Note]]:
    if (
        isinstance(source, list | np.ndarray)
        and len(source)
        and not isinstance(source[0], Mapping | str)
    ):
        if set(map(length_hint, source)) != {3}:  # 0 for a lone value
            raise HowsureError("give each vote as (a, b, winner), or a table with named columns")
        source = dict(zip(("a", "b", "winner"), zip(*source, strict=True), strict=True))
    table = read_table(source, roles.names("a", "b", "winner"), name=task)
    table, notes = annotation_exports.as_given(table)
    if studio := label_studio.annotations_in(table, roles):
        table, roles, notes = studio.table, studio.roles, studio.notes
    side_columns = [roles.find(table, role) for role in ("a", "b")]
    winner_first = not any(side_columns) and table.find(["loser"]) is not None
    columns = [column for column in side_columns if column]
    if winner_first:
        columns = [roles.require(table, "winner"), table.require("loser")]
    if len(columns) < 2:
        raise HowsureError(
            f"{table.name} does not name the two systems (it has {table.header()}); name their "
            f"{'fields of the data' if studio else 'columns'} with --column a=NAME --column b=NAME"
        )
    notes += roles.assumed(table, "winner")
    sides = sides_of(table, columns)
    outcome, number, unused = _results(table, roles, columns, sides, winner_first=winner_first)
    notes += [*unused, *lookalike_names(sides.names)]
    rows = np.tile(np.arange(len(table)), len(outcome) // len(table))
    labels = {
        role: Coded.sorted(*table.coded(column))
        for role, column in (
            ("rater", roles.find(table, "rater")),
            ("prompt", roles.find(table, "prompt", ["prompt_id"]) or roles.find(table, "item")),
        )
        if column
    }
    # howsure's judges give each pair in both orders, and those are no two votes.
    by_item = {"item", "judge", "expected", "texts"} <= table.columns.keys()
    if by_item:
        labels = {"item": labels["prompt"]}
    elif studio or annotation_exports.is_export(table):  # nor are raters' votes on one item
        items = filled_column(table, roles.several(table, "item")[0] if studio else "item")
        if by_item := len(items.names) < len(table):
            labels = {"item": items}
    for name in roles.labels:
        labels[name] = filled_column(table, grouping_column(table, roles, name))
    everything = Votes(
        task=task,
        sides=sides,
        outcome=outcome[: len(table)],
        count=number[: len(table)],
        styles={name: _style(table, name, columns, winner_first=winner_first) for name in controls},
        labels=labels,
        cluster="item" if by_item else None,
    )
    usable = number > 0
    for unusable, code, why in (
        (np.isnan(outcome), "missing-votes", "with no winner"),
        ((everything.a == everything.b)[rows], "self-votes", "between a system and itself"),
    ):
        if left_out := int(number[unusable & usable].sum()):
            notes.append(Note(code, f"Left out of {table.name}: {count(left_out, 'vote')} {why}."))
        usable &= ~unusable
    if not usable.any():
        raise HowsureError(f"{table.name} has no vote between two systems")
    votes = replace(everything.take(rows[usable]), outcome=outcome[usable], count=number[usable])
    return votes, notes


def _results(
    table: Table, roles: Roles, columns: Sequence[str], sides: Coded, *, winner_first: bool
) -> tuple[Floats, Floats, list[Note]]:
    """Outcomes and their counts. Where a row counts several outcomes, a run of rows for each."""
    counted = roles.find(table, "count")
    wins, losses = table.find(_WINS), table.find(_LOSSES)
    ties = [_counts(table, c) for c in table.columns if _TIED.fullmatch(fold(c))]
    if wins and losses and "winner" not in roles.given:
        each = np.array(
            [_counts(table, wins), _counts(table, losses), sum(ties, np.zeros(len(table)))]
        )
        _check_not_mirrored(table, sides, each)
        if counted and (each.sum(axis=0) == 1).all():  # a mark for the outcome, and not a count
            each *= _counts(table, counted, empty=math.nan)
        return np.repeat([1.0, 0.0, 0.5], len(table)), each.ravel(), []
    notes = []
    if not counted and (unread := table.find(_MAY_COUNT)):
        message = (
            f"Each row is one vote. If column {unread} counts votes, pass --column count={unread}."
        )
        notes.append(Note("unused-column", message))
    outcome = np.ones(len(table))
    if not winner_first:
        outcome = outcomes_of(table, roles.require(table, "winner"), columns, sides)
    if ties and np.max(ties) <= 1:
        outcome[np.any(ties, axis=0)] = 0.5
    number = _counts(table, counted, empty=math.nan) if counted else np.ones(len(table))
    return outcome, number, notes


def _check_not_mirrored(table: Table, sides: Coded, each: Floats) -> None:
    """A table of all pairs often gives each from both sides."""
    rows = {
        (a, b, *counted)
        for a, b, *counted in zip(*sides.codes.reshape(2, -1).tolist(), *each.tolist(), strict=True)
        if a != b
    }
    if (
        each.max() > 1
        and rows
        and all((b, a, lost, won, tied) in rows for a, b, won, lost, tied in rows)
    ):
        raise HowsureError(
            f"{table.name} has each pair's counts twice, once from each side; keep one row for "
            "each pair"
        )


def sides_of(table: Table, columns: Sequence[str]) -> Coded:
    """Spellings that differ in case or spacing are one system, in either column."""
    each = [filled_column(table, column) for column in columns]
    names = {spelling_key(name): name for side in reversed(each) for name in side.names}
    place = {key: at for at, key in enumerate(names)}
    codes = [
        np.array([place[spelling_key(name)] for name in side.names])[side.codes] for side in each
    ]
    return Coded.sorted(np.concatenate(codes), list(names.values()))


def lookalike_names(names: Iterable[str]) -> Iterator[Note]:
    """Of systems that differ only by a space or a last full stop, which may be a slip."""
    spellings = dict.fromkeys(names)
    for alike in grouped(spellings, lambda name: _bare(spelling_key(name))).values():
        if len(set(map(spelling_key, alike))) > 1:
            yield Note(
                "doubtful-label",
                f"{listing(map(quoted, alike))} count as different systems. If they are one, "
                "spell them alike.",
            )


def _bare(name: str) -> str:
    return name.replace(" ", "").rstrip(".")


def outcomes_of(table: Table, column: str, columns: Sequence[str], sides: Coded) -> Floats:
    """A winner is a side, a tie, or one of the row's two systems. NaN where the cell is empty."""
    codes, words = table.coded(column)
    meanings = dict.fromkeys(_TIES, 0.5)
    meanings |= dict.fromkeys((*ROLES["a"], "first"), 1.0)
    meanings |= dict.fromkeys((*ROLES["b"], "second"), 0.0)
    meanings |= {
        f"{noun}_{side}": outcome
        for noun in ("response", "answer", "output", "option")
        for side, outcome in (("a", 1.0), ("1", 1.0), ("b", 0.0), ("2", 0.0))
    }
    if fold(columns[0]) in ROLES["b"]:  # the user has turned the sides round
        meanings = {word: 1 - outcome for word, outcome in meanings.items()}
    meanings |= {fold(columns[0]): 1.0, fold(columns[1]): 0.0}
    meanings |= {
        f"{word}_{verb}": outcome
        for word, outcome in meanings.items()
        for verb in ("is_better", "wins")
    }
    by_side = np.array([meanings.get(fold(word), np.nan) for word in words])[codes]
    systems = {spelling_key(name): at for at, name in enumerate(sides.names)}
    named: Ints = np.array([systems.get(spelling_key(word), -1) for word in words])[codes]
    a, b = sides.codes.reshape(2, -1)
    by_name = np.where(named == a, 1.0, np.where(named == b, 0.0, np.nan))
    given = np.array([fold(word) not in _NO_VOTE for word in words])[codes] | (named >= 0)

    def refuse(rows: Any, problem: str) -> HowsureError:
        row = int(rows.argmax())
        return HowsureError(
            f"{table.place(row)}: {quoted(words[codes[row]])} in column {column} {problem}"
        )

    if (unread := given & np.isnan(by_side) & np.isnan(by_name)).any():
        raise refuse(
            unread, "is no winner; write a, b, tie, or the name of one of the row's two systems"
        )
    # Among systems called A and B, a reading is ruled out by any row that it cannot explain.
    decided = given & (by_side != 0.5)
    sides_hold, names_hold = (not np.isnan(own[decided]).any() for own in (by_side, by_name))
    if not {*words} & {*sides.names} and all(word == word.lower() for word in words):
        names_hold = names_hold and not sides_hold  # a and b, where the systems are A and B
    clash = (np.abs(by_side - by_name) > 0) & (a != b)
    if sides_hold == names_hold and clash.any():
        raise refuse(
            clash,
            "may be a side or a system's name; write left and right for the sides, or rename the "
            "system",
        )
    first, second = (by_name, by_side) if names_hold else (by_side, by_name)
    return np.where(np.isnan(first), second, first)


def _counts(table: Table, column: str, empty: float = 0.0) -> Floats:
    found = np.nan_to_num(counts(table, column), nan=empty)
    if (wrong := (found < 0) | (found > _MOST_VOTES) | (found % 1 != 0)).any():
        row = int(wrong.argmax())
        raise HowsureError(
            f"{table.place(row)}: {quoted(table.text(column)[row])} in column {column} is no count "
            "of votes; give a whole number, 0 or more"
        )
    return found


def _style(table: Table, name: str, sides: Sequence[str], *, winner_first: bool) -> Floats:
    """(a − b)/(a + b), so that a few huge answers cannot set the effect."""
    if name == POSITION:
        if winner_first:
            raise HowsureError(
                f"{table.name} does not say which answer came first; leave out --control {name}"
            )
        return np.ones(len(table))
    amounts = []
    for letter, side, own in zip("ab", ("left", "right"), sides, strict=True):
        spellings = [f"{x}_{y}" for s in (letter, side, own) for x, y in ((name, s), (s, name))]
        if (column := table.find(spellings)) is None:
            raise HowsureError(
                f"--control {name} needs columns {name}_a and {name}_b, and {table.name} has "
                f"{table.header()}"
            )
        amounts.append(numbers(table, column))
        if (wrong := ~(amounts[-1] >= 0)).any():
            raise HowsureError(
                f"{table.place(int(wrong.argmax()))}: column {column} must hold a number, 0 or more"
            )
    total = amounts[0] + amounts[1]
    style: Floats = (amounts[0] - amounts[1]) / np.where(total > 0, total, 1)
    return style
