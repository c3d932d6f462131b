"""Worst-case sensitivity check: whether a verdict holds if missing items count as failures.

Items are seldom lost at random. A system that crashes or times out on those it would have failed
is compared on the rest alone, and looks better than it is.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from howsure.analysis import pairing, verdicts
from howsure.analysis.gate import failing
from howsure.analysis.macro_average import AVERAGE, add_average
from howsure.analysis.measurement_table import MeasurementTable, Pair, RowKey, row_name
from howsure.core.arrays import Floats
from howsure.core.errors import count
from howsure.core.findings import Comparison
from howsure.core.notes import Note, Subject
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores, Suite
from howsure.core.task_names import is_named, on_task

Measure = Callable[
    [MeasurementTable, RowKey, Mapping[str, Scores], Sequence[Pair]], Sequence[Note] | None
]
"""Puts scores and some pairs' contrasts in a table: of a task, its slices and their average."""
CAUSES = ("missing-scores", "different-items")
"""The codes of the notes that report missing items. With none, there is nothing to check."""


@dataclass(frozen=True)
class _Loss:
    items: int
    filled: Mapping[str, Scores] | None
    """The two systems, once the items are counted as the worst. None if there is no worst."""


def checked_for_missing(
    table: MeasurementTable,
    rows: Mapping[RowKey, Sequence[Evidence]],
    comparisons: Sequence[Comparison],
    *,
    measure: Measure,
    suites: Sequence[Suite],
    options: Options,
) -> tuple[list[Comparison], list[Note]]:
    """The table's comparisons with `survives_missing` on those that missing items may have made."""
    checked, notes = list(comparisons), list[Note]()
    systems = {}
    for row, group in rows.items():
        itemised = [entry for entry in group if isinstance(entry, Scores)]
        if row.slice is None and itemised:
            aligned, _ = pairing.aligned(itemised, options)
            systems[row] = {scores.system: scores for scores in aligned}
    fails = failing(comparisons, options)
    for side, favoured in enumerate(("better", "worse")):
        gated = [bool(options.fail_on) and side == 0 and not failed for failed in fails]
        won = [c.verdict in (favoured, "equivalent") for c in comparisons]
        sources = {
            index: [(row, (c.system, c.baseline)) for row in systems if feeds(row, c, suites)]
            for index, c in enumerate(comparisons)
            if gated[index] or won[index]
        }
        needed = dict.fromkeys(chain.from_iterable(sources.values()))
        losses = {}
        for row, pair in needed:
            if loss := _loss(systems[row], pair, side, options):
                losses[row, pair] = loss
        if not losses:
            continue
        filled = {key: loss.filled for key, loss in losses.items()}
        worst_table = remeasured(table, filled, measure, suites, options)
        worst_cases = verdicts.comparisons_of(worst_table, options)
        would_fail = failing(worst_cases, options)
        for index, keys in sources.items():
            if not (relevant := [losses[key] for key in keys if key in losses]):
                continue
            c = checked[index]
            worst = worst_cases[index] if all(loss.filled for loss in relevant) else None
            if won[index] and worst and c.details.get("survives_missing", True):
                details = {**c.details, "survives_missing": worst.verdict == c.verdict}
                checked[index] = replace(c, details=details)
            gate_turns = gated[index] and would_fail[index]
            verdict_turns = worst is not None and worst.verdict != c.verdict
            if gate_turns or (won[index] and (verdict_turns or c.slice is None)):
                lost = sum(loss.items for loss in relevant)
                notes.append(_note(c, worst, side, lost, gate_turns=gate_turns))
    return checked, notes


def feeds(row: RowKey, c: Comparison, suites: Sequence[Suite]) -> bool:
    """Whether a comparison is made from the scores of this task and metric."""
    averaged = (s.metrics.get(row.task) for s in suites if (s.name, AVERAGE) == (c.task, c.metric))
    return (row.task, row.metric) == (c.task, c.metric) or row.metric in averaged


def _loss(systems: Mapping[str, Scores], pair: Pair, side: int, options: Options) -> _Loss | None:
    if not systems.keys() >= set(pair):
        return None
    scores = systems[pair[side]]
    rival, _ = pairing.without_gaps(systems[pair[1 - side]])
    if not options.unpaired:
        scores = _on_items_of(scores, rival)
    if not (items := int(pairing.unscored(scores).sum())):
        return None
    if (worst := _worst(scores, rival)) is None:
        return _Loss(items, None)
    scores = replace(scores, rows=np.where(np.isnan(scores.rows), worst, scores.rows))
    return _Loss(items, {scores.system: scores, rival.system: rival})


def remeasured(
    table: MeasurementTable,
    filled: Mapping[tuple[RowKey, Pair], Mapping[str, Scores] | None],
    measure: Measure,
    suites: Sequence[Suite],
    options: Options,
) -> MeasurementTable:
    """The same contrasts in the same order, with those of the filled scores in their places."""
    changed = table.with_contrasts(lambda contrast: contrast)
    for (row, pair), systems in filled.items():
        if systems:
            scratch = MeasurementTable()
            measure(scratch, row, systems, [pair])
            for place, _, contrast in scratch.contrasts():
                if place in changed.rows and pair in changed.rows[place].contrasts:
                    changed.rows[place].contrasts[pair] = contrast
    for suite in suites:
        add_average(changed, suite, options)
    return changed


def _on_items_of(scores: Scores, rival: Scores) -> Scores:
    """The scores on the rival's items, with NaN for each that they lack."""
    assert scores.ids is not None
    assert rival.ids is not None
    _, ours, theirs = np.intersect1d(scores.ids, rival.ids, True, return_indices=True)
    rows = np.full((len(scores.rows), rival.n, scores.rows.shape[2]), np.nan)
    rows[:, theirs] = scores.rows[:, ours]
    unplaced: dict[str, Any] = {"content": {}, "by_check": {}, "places": None}
    return replace(scores, rows=rows, ids=rival.ids, labels=rival.labels, **unplaced)


def _worst(scores: Scores, rival: Scores) -> Floats | float | None:
    """What a missing item's row would be at its worst, if that can be said without its text."""
    metric = scores.metric
    if metric.kind == "confusion" and np.array_equal(scores.names(), rival.names()):
        gold = rival.rows[0, :, 0]
        return np.column_stack([gold, np.where(gold == 0, 1.0, 0.0)])
    if metric.kind != "mean":
        return None
    low, high = metric.bounds or (-np.inf, np.inf)
    bound, extreme = (low, np.nanmin) if metric.higher_is_better else (high, np.nanmax)
    if np.isfinite(bound):
        return bound
    return float(extreme([extreme(scores.rows), extreme(rival.rows)]))


def _note(
    c: Comparison, worst: Comparison | None, side: int, lost: int, *, gate_turns: bool
) -> Note:
    system, rival = (c.system, c.baseline) if side == 0 else (c.baseline, c.system)
    place = c.task if c.main else f"{c.task} ({', '.join(filter(None, (c.metric, c.slice)))})"
    if not (c.main or is_named(c.task)):
        place = row_name(c)
    if worst is None:
        outcome = f"{c.metric} has no worst score to give them, so the verdict is unchecked."
        gist = "Missing items can make a win, and there is no worst score to check it with: {}."
    elif worst.verdict == c.verdict and not gate_turns:
        outcome = "The verdict survives counting them as its worst."
        gist = "Missing items can make a win, but these survive counting them as the worst: {}."
    else:
        turns = ["the gate would fail"] if gate_turns else []
        if worst.verdict != c.verdict:
            turns.insert(0, f"{c.system} against {c.baseline} would be {worst.verdict}")
        outcome = f"The result does not survive counting them as its worst: {', and '.join(turns)}."
        gist = (
            "Missing items can make a win, and these do not survive counting them as the worst: {}."
        )
    message = (
        f"{system} lacks {count(lost, 'item')}{on_task(c.task, 'of')}. If they were its failures, "
        f"that alone can make it look good against {rival}{'' if c.main else f' on {place}'}. "
        f"{outcome}"
    )
    return Note("missing-items", message, Subject(gist, f"{system} against {rival}", place))
