"""Detection of a score table's layout: which columns hold the ids, the keys and the scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from howsure.core.arrays import Ints, factorize, positions
from howsure.core.errors import HowsureError, listing
from howsure.core.metric import Metric
from howsure.core.names import fold, words
from howsure.core.notes import Note
from howsure.core.scores import Column
from howsure.io.column_roles import Roles, refuse_totals
from howsure.io.folds import count_combinations, folds_divide_items, is_fold
from howsure.io.metadata_columns import is_bookkeeping, is_covariate
from howsure.io.numbers import mostly_numbers
from howsure.io.orientation import look_like_items
from howsure.io.table import UNNAMED, Table
from howsure.metrics.direction import QUALIFIERS, is_cost, metric_words, names_metric
from howsure.metrics.precomputed import UNNAMED_METRIC, given, is_known, standard_name
from howsure.sources.column_checks import (
    GRADES,
    is_binary,
    no_scores,
    refuse_doubtful,
    refuse_predictions,
    refuse_unread_rows,
)

_KEYS = ("system", "task", "metric", "repeat", "sample")
_OTHERS = ("prompt", "prediction", "reference", "date", "n", "se", "sd", "seeds")
_SYSTEM_WORDS = {
    *("model", "system", "variant", "provider", "arm", "condition", "config", "experiment"),
    *("method", "version", "checkpoint", "engine", "llm", "approach"),
}
_LONGEST_LEADERBOARD = 1000
_OUT_OF_FOLD = "Give each item's out-of-fold score instead, with its id."
POSITION = "x"
"""The key of the column that `--x` names."""
RUN_KEYS = ("task", "metric", "system", POSITION)
ROLES_OF_SCORES = ("item", "score", *_KEYS)


@dataclass(frozen=True)
class Key:
    """A key column, such as the system or the task: each row's code, and the codes' names."""

    codes: Ints
    names: Sequence[str]

    def of(self, row: int) -> str:
        return self.names[int(self.codes[row])]


@dataclass(frozen=True)
class ScoreColumn:
    column: Column
    metric: str
    system: str | None = None
    """Set in a wide table, where each column is a system."""
    measure: str | None = None
    """The words that say what it measures, if those are not its whole name."""

    @property
    def name(self) -> str:
        return self.column.name

    def metric_of(self, stated: str, *, binary: bool = False) -> Metric:
        """The column's metric. `stated` is a row's own name for it, if a column gives those."""
        measure = self.name if self.measure is None else self.measure
        return given(stated or self.metric, binary=binary, column=measure)


@dataclass(frozen=True)
class TableLayout:
    ids: list[str]
    scores: list[ScoreColumn]
    columns: dict[str, str]
    """The column in each other role that the table has."""
    keys: dict[str, Key]
    """For system, task, metric, repeat, sample and x. One that the table lacks is all empty."""
    spare: list[str]
    """The columns in no role, but perhaps that of the scores."""
    notes: list[Note]
    """What was assumed."""

    def combined(self, *roles: str) -> Ints:
        """A code for each combination of these keys, in order of the keys' own codes."""
        code = self.keys[roles[0]].codes
        for role in roles[1:]:
            if len((key := self.keys[role]).names) > 1:
                code = np.unique(code * len(key.names) + key.codes, return_inverse=True)[1]
        return code

    def groups(self) -> list[Ints]:
        """The rows of each task, metric and system, and of each x that it has."""
        return positions(self.combined(*RUN_KEYS))

    def position(self, row: int) -> float | None:
        return float(text) if (text := self.keys[POSITION].of(row)) else None


def layout_of(table: Table, roles: Roles, metrics: Sequence[str]) -> TableLayout:
    columns = {role: name for role in (*_KEYS, *_OTHERS) if (name := roles.find(table, role))}
    ids, unnamed_notes = roles.id_columns(table), []
    if ids == [UNNAMED] and _is_leaderboard(table, columns):
        ids, columns["system"] = [], UNNAMED
        message = (
            f"Each row of {table.name} has a standard error, so its first column is taken for the "
            "systems. If it holds tasks or items, head it task or item."
        )
        unnamed_notes.append(Note("assumed-column", message))
    if ids and "task" not in columns and (task := Roles(roles.given).find(table, "task")):
        ids = [task, *ids]  # --by makes the tasks slices of one, and their ids may restart
    keys = {}
    for role in (*_KEYS, POSITION):
        keys[role] = _no_key(table)
        if role in columns:
            key = keys[role] = Key(*table.coded(columns[role]))
            if role == "repeat":
                refuse_totals(table, table.ids(columns[role]))
            if "" in key.names and role in ("system", "task", "metric"):
                place = table.place(int(np.argmax(key.codes == key.names.index(""))))
                raise HowsureError(
                    f"{place}: column {columns[role]} is empty; fill it, or remove the row"
                )
    taken = set(map(fold, (*ids, *roles.labels, *columns.values(), UNNAMED, *roles.names("item"))))
    free = [name for name in table.columns if fold(name) not in taken]
    scores, notes = _score_columns(table, roles, metrics, free, is_long="system" in columns)
    if measure := series_measure(table):
        scores = [replace(score, measure=measure) for score in scores]
    if is_fold(roles, columns.get("repeat")) and _folds_divide_table(table, ids, keys):
        keys["repeat"] = _no_key(table)
        del columns["repeat"]
    notes += _about_folds(table, roles, ids, columns, keys)
    notes += unnamed_notes
    if ids == [UNNAMED] and "item" not in roles.given and "system" not in columns:
        notes += _names_as_items(table, scores)
    notes += [*roles.assumed(table, "system", "task"), *_assumed_runs(roles, columns, keys)]
    if not (ids or "system" in columns):
        notes += _pooled_systems(table, [c for c in free if c not in (s.name for s in scores)])
    spare = [name for name in table.columns if name not in (*ids, *columns.values())]
    return TableLayout(ids, scores, columns, keys, spare, notes)


def _no_key(table: Table) -> Key:
    return Key(np.zeros(len(table), dtype=np.int64), [""])


def _is_leaderboard(table: Table, columns: Mapping[str, str]) -> bool:
    """Whether a data frame's index names whole runs, as the standard errors beside it suggest."""
    return "se" in columns and "system" not in columns and _has_named_rows(table)


def _has_named_rows(table: Table) -> bool:
    return not (
        mostly_numbers(table, UNNAMED) or look_like_items(table.ids(UNNAMED)[:100].tolist())
    )


def _names_as_items(table: Table, scores: Sequence[ScoreColumn]) -> Iterator[Note]:
    """A note for what may be a leaderboard, where no standard error shows it."""
    if table.bare or len(table) > _LONGEST_LEADERBOARD or not _has_named_rows(table):
        return
    if not all(is_binary(table, score.name) for score in scores):
        yield Note(
            "assumed-column",
            f"The rows of {table.name} ({listing(table.ids(UNNAMED).tolist(), most=2)}) are taken "
            "for items. If they are systems, head the first column system; if items, item.",
        )


def series_measure(table: Table) -> str:
    """A series' name, if all of it says what is measured. `focal_loss` may be a system's name."""
    name = table.series_name
    measures = metric_words(name)
    is_plain = all(metric_words(word) or QUALIFIERS.fullmatch(word) for word in words(name))
    return name if measures and is_plain else ""


def _folds_divide_table(table: Table, ids: Sequence[str], keys: Mapping[str, Key]) -> bool:
    item = [*(factorize(table.ids(name))[0] for name in ids), *(keys[r].codes for r in RUN_KEYS)]
    return bool(ids) and folds_divide_items(item, keys["repeat"].codes)


def _about_folds(
    table: Table,
    roles: Roles,
    ids: Sequence[str],
    columns: Mapping[str, str],
    keys: Mapping[str, Key],
) -> Iterator[Note]:
    """A note for folds that are read as seeds, or beside seeds as items."""
    column = table.find(["fold"])
    are_seeds = is_fold(roles, columns.get("repeat"))
    is_spare = not ids and column not in columns.values() and "fold" not in map(fold, roles.labels)
    if column is None or not (are_seeds or is_spare):
        return
    folds, names = table.coded(column)
    if len(names) < 2:
        return
    runs = [keys[role].codes for role in (*RUN_KEYS, "repeat")]
    are_totals = not ids and count_combinations([*runs, folds]) == len(table)
    if are_seeds and are_totals:
        message = (
            f"Column {column} is taken for seeds, so the folds are not paired between systems; "
            f"and folds share training data. {_OUT_OF_FOLD}"
        )
    elif are_totals:
        message = (
            f"Each {column} is taken for one item, though folds share training data, so intervals "
            f"may be far off. {_OUT_OF_FOLD}"
        )
    elif are_seeds:
        message = (
            f"Column {column} is taken for seeds, as if every fold had the same items. If each has "
            "its own, give each item an id that no other fold has."
        )
    else:
        return
    yield Note("assumed-column", message)


def _pooled_systems(table: Table, free: Sequence[str]) -> Iterator[Note]:
    """Notes for columns that may tell systems apart, where no repeated ids would show it."""
    for name in free:
        if _SYSTEM_WORDS & set(words(name)) and len(table.coded(name)[1]) > 1:
            yield Note(
                "assumed-column",
                f"All rows are taken for one system's. If column {name} tells systems apart, pass "
                f"--column system={name}.",
            )


def _assumed_runs(
    roles: Roles, columns: Mapping[str, str], keys: Mapping[str, Key]
) -> Iterator[Note]:
    """Notes for an `epoch` or `run` column that is averaged, but may tell systems apart."""
    for role, name, noun in (("sample", "epoch", "samples"), ("repeat", "run", "seeds")):
        names = keys[role].names
        is_guess = role not in roles.given and fold(columns.get(role, "")).startswith(name)
        if not is_guess or len(names) < 2:
            continue
        if role == "sample" or not ("system" in columns or all(map(str.isdigit, names))):
            yield Note(
                "assumed-column",
                f"Column {columns[role]} is taken for the {noun} of one system, which are "
                f"averaged. If they are systems, pass --column system={columns[role]}.",
            )


def _score_columns(
    table: Table, roles: Roles, metrics: Sequence[str], free: Sequence[str], *, is_long: bool
) -> tuple[list[ScoreColumn], list[Note]]:
    """The columns that hold the scores. `free` are those that play no other role.

    In order: those that were asked for; the one in the role `score`; those that bear a metric's
    name; those with a metric's word in their name; and last any other numbers, which is a guess.
    """
    unnamed = metrics[0] if len(metrics) == 1 else UNNAMED_METRIC
    if "score" in roles.given:
        return _as_scores(table, roles.several(table, "score"), unnamed, is_long=is_long), []
    by_name = {fold(standard_name(name.removeprefix("scores."))): name for name in free}
    if asked := [ScoreColumn(Column(by_name[fold(m)]), m) for m in metrics if fold(m) in by_name]:
        return asked, []
    if chosen := roles.several(table, "score"):
        refuse_predictions(table, roles, chosen, unnamed, assumed=False)
        return _as_scores(table, chosen, unnamed), roles.assumed(table, "score")
    numeric = [name for name in free if mostly_numbers(table, name)]
    named = [name for name in numeric if is_known(name) or name.startswith("scores.")]
    measures = [name for name in numeric if name in named or not is_bookkeeping(table, name)]
    chosen = named or _without_asides(table, measures)
    if chosen and all(map(is_cost, chosen)):
        refuse_unread_rows(table)
    if not chosen:
        raise no_scores(table, roles, numeric)
    assumed = not all(map(names_metric, chosen)) and not named
    refuse_predictions(table, roles, chosen, unnamed, assumed=assumed)
    if assumed:
        refuse_doubtful(table, chosen, is_long=is_long)
    columns = _as_scores(table, chosen, unnamed, is_long=is_long, assumed=assumed)
    rivals = numeric if assumed else [name for name in measures if not is_covariate(name)]
    rivals += [name for name in free if name not in numeric and GRADES & set(words(name))]
    left_out = [name for name in rivals if name not in chosen]
    return columns, [_assumption(columns, left_out)] if assumed or left_out else []


def _as_scores(
    table: Table, chosen: list[str], unnamed: str, *, is_long: bool = False, assumed: bool = False
) -> list[ScoreColumn]:
    """The chosen columns as scores. Several are either one system's metrics, or several systems."""
    columns = [Column(table.require(name), assumed) for name in chosen]
    known = all(is_known(name) or name.startswith("scores.") for name in chosen)
    if len(chosen) == 1 and not known:
        return [ScoreColumn(columns[0], unnamed)]
    if len(chosen) > 1 and not is_long:
        stems = [name.rpartition("_") for name in chosen]
        one_end = len({end for _, _, end in stems}) == 1 and is_known(stems[0][2])
        starts = [start for start, _, _ in stems]
        if one_end and all(start and not QUALIFIERS.fullmatch(fold(start)) for start in starts):
            pairs = zip(columns, stems, strict=True)  # as in old_loss, new_loss
            return [ScoreColumn(column, end, start, end) for column, (start, _, end) in pairs]
        if not known and (not all(map(names_metric, chosen)) or _are_one_metric(chosen)):
            # A word that only some have, as in `baseline, focal_loss`, is part of a system's name.
            shared = _shared_words(chosen)
            measure = "_".join(word for word in words(chosen[0]) if word in shared)
            return [ScoreColumn(column, unnamed, column.name, measure) for column in columns]
    return [ScoreColumn(column, column.name.removeprefix("scores.")) for column in columns]


def _shared_words(names: Sequence[str]) -> set[str]:
    return set.intersection(*(set(words(name)) for name in names))


def _are_one_metric(names: Sequence[str]) -> bool:
    """Whether names share a metric: `loss_old, loss_new` do, and `train/loss, eval/loss` not."""
    shared = _shared_words(names)
    unshared = {word for name in names for word in words(name)} - shared
    one_metric = len({tuple(metric_words(name)) for name in names}) == 1
    return one_metric and not all(QUALIFIERS.fullmatch(w) or metric_words(w) for w in unshared)


def _without_asides(table: Table, names: list[str]) -> list[str]:
    """The columns but lengths, confidences and constants, unless those are all that there is."""

    def varies(name: str) -> bool:
        cells = set(table.ids(name).tolist())
        return len(cells) > 1 or len(table) < 5 or is_binary(table, name)

    others = [name for name in names if names_metric(name) or not is_covariate(name)] or names
    return [name for name in others if varies(name)] or others


def _assumption(columns: Sequence[ScoreColumn], left_out: Sequence[str]) -> Note:
    names = listing((column.name for column in columns), most=4)
    guess = f"Column {names} is taken for the scores"
    if len(columns) > 1:
        role = "a system" if columns[0].system else "a metric"
        guess = f"Each of the columns {names} is taken for {role}"
    rest = f", and not {listing(left_out, most=3)}" if left_out else ""
    return Note("assumed-column", f"{guess}{rest}. --column score=NAME settles it.")
