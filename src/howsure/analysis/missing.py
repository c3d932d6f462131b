"""Whether a verdict survives counting a system's missing items as its worst.

Items are seldom lost at random. A system that crashes or times out on those it would have failed
is compared on the rest alone, and looks better than it is.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from howsure.analysis import pairing, verdicts
from howsure.analysis.gate import failing
from howsure.analysis.sheet import Pair, Row, Sheet
from howsure.analysis.suites import AVERAGE, add_average
from howsure.core.arrays import Floats
from howsure.core.errors import count
from howsure.core.findings import Comparison
from howsure.core.notes import Note, Subject
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores, Suite

Measure = Callable[[Sheet, Row, Mapping[str, Scores], Sequence[Pair]], None]
"""Puts some pairs' contrasts on a sheet: of a whole task, its slices and their average."""
_CAUSES = ("missing-scores", "different-items")


@dataclass(frozen=True)
class _Loss:
    items: int
    filled: Mapping[str, Scores] | None
    """The two systems, once the items are counted as the worst. None if there is no worst."""


def checked_for_missing(
    sheet: Sheet,
    rows: Mapping[Row, Sequence[Evidence]],
    comparisons: Sequence[Comparison],
    *,
    measure: Measure,
    suites: Sequence[Suite],
    options: Options,
) -> tuple[list[Comparison], list[Note]]:
    """The sheet's comparisons with `survives_missing` on those that missing items may have made."""
    done, notes = list(comparisons), list[Note]()
    if not any(note.code in _CAUSES for note in sheet.notes):
        return done, notes
    systems = {
        row: {s.system: s for s in pairing.aligned(itemised, options, [])}
        for row, group in rows.items()
        if row.slice is None and (itemised := [e for e in group if isinstance(e, Scores)])
    }
    fails = failing(comparisons, options)
    for side, favoured in enumerate(("better", "worse")):
        gated = [bool(options.fail_on) and side == 0 and not failed for failed in fails]
        won = [c.verdict in (favoured, "equivalent") for c in comparisons]
        sources = {
            at: [(row, (c.system, c.baseline)) for row in systems if _feeds(row, c, suites)]
            for at, c in enumerate(comparisons)
            if gated[at] or won[at]
        }
        losses = {
            (row, pair): loss
            for row, pair in dict.fromkeys(key for own in sources.values() for key in own)
            if (loss := _loss(systems[row], pair, side, options))
        }
        if not losses:
            continue
        otherwise = verdicts.comparisons_of(
            _at_worst(sheet, losses, measure, suites, options), options
        )
        would_fail = failing(otherwise, options)
        for at, keys in sources.items():
            if not (own := [losses[key] for key in keys if key in losses]):
                continue
            c, other = done[at], otherwise[at] if all(loss.filled for loss in own) else None
            if won[at] and other and c.details.get("survives_missing", True):
                details = {**c.details, "survives_missing": other.verdict == c.verdict}
                done[at] = replace(c, details=details)
            gate_turns = gated[at] and would_fail[at]
            turns = gate_turns or (won[at] and other and other.verdict != c.verdict)
            if turns or (won[at] and c.slice is None):
                lost = sum(loss.items for loss in own)
                notes.append(_note(c, other, side, lost, gate_turns=gate_turns))
    return done, notes


def _feeds(row: Row, c: Comparison, suites: Sequence[Suite]) -> bool:
    """Whether a comparison is made from the scores of this task and metric."""
    averaged = (s.metrics.get(row.task) for s in suites if (s.name, AVERAGE) == (c.task, c.metric))
    return (row.task, row.metric) == (c.task, c.metric) or row.metric in averaged


def _loss(systems: Mapping[str, Scores], pair: Pair, side: int, options: Options) -> _Loss | None:
    if not systems.keys() >= set(pair):
        return None
    own, rival = systems[pair[side]], pairing.without_gaps(systems[pair[1 - side]], [])
    if not options.unpaired:
        own = _on_items_of(own, rival)
    if not (items := int(np.isnan(own.rows).any(axis=(0, 2)).sum())):
        return None
    if (worst := _worst(own, rival)) is None:
        return _Loss(items, None)
    own = replace(own, rows=np.where(np.isnan(own.rows), worst, own.rows))
    return _Loss(items, {scores.system: scores for scores in (own, rival)})


def _at_worst(
    sheet: Sheet,
    losses: Mapping[tuple[Row, Pair], _Loss],
    measure: Measure,
    suites: Sequence[Suite],
    options: Options,
) -> Sheet:
    """The same contrasts in the same order, with those of the filled scores in their places."""
    changed = sheet.with_contrasts(lambda _, __, contrast: contrast)
    for (row, pair), loss in losses.items():
        if loss.filled:
            measure(scratch := Sheet(), row, loss.filled, [pair])
            for place, _, contrast in scratch.contrasts():
                if place in changed.rows and pair in changed.rows[place].contrasts:
                    changed.rows[place].contrasts[pair] = contrast
    for suite in suites:
        add_average(changed, suite, options)
    return changed


def _on_items_of(own: Scores, rival: Scores) -> Scores:
    """With a gap for each of the rival's items that it lacks."""
    assert own.ids is not None
    assert rival.ids is not None
    _, ours, theirs = np.intersect1d(own.ids, rival.ids, True, return_indices=True)
    rows = np.full((len(own.rows), rival.n, own.rows.shape[2]), np.nan)
    rows[:, theirs] = own.rows[:, ours]
    return replace(own, rows=rows, ids=rival.ids, labels=rival.labels, content={}, places=None)


def _worst(own: Scores, rival: Scores) -> Floats | float | None:
    """What a missing item's row would be at its worst, if that can be said without its text."""
    metric = own.metric
    if metric.kind == "confusion" and np.array_equal(own.names(), rival.names()):
        gold = rival.rows[0, :, 0]
        return np.column_stack([gold, np.where(gold == 0, 1.0, 0.0)])
    if metric.kind != "mean":
        return None
    end = 0 if metric.higher_is_better else 1
    if metric.bounds and np.isfinite(metric.bounds[end]):
        return metric.bounds[end]
    pick = (np.nanmin, np.nanmax)[end]
    return float(pick([pick(own.rows), pick(rival.rows)]))


def _note(
    c: Comparison, other: Comparison | None, side: int, lost: int, *, gate_turns: bool
) -> Note:
    who, rival = (c.system, c.baseline) if side == 0 else (c.baseline, c.system)
    place = c.task if c.main else f"{c.task} ({', '.join(filter(None, (c.metric, c.slice)))})"
    if other is None:
        outcome = f"{c.metric} has no worst score to give them, so the verdict is unchecked."
        gist = "Missing items can make a win, and there is no worst score to check it with: {}."
    elif other.verdict == c.verdict and not gate_turns:
        outcome = "The verdict survives counting them as its worst."
        gist = "Missing items can make a win, but these survive counting them as the worst: {}."
    else:
        turns = ["the gate would fail"] if gate_turns else []
        if other.verdict != c.verdict:
            turns.insert(0, f"{c.system} against {c.baseline} would be {other.verdict}")
        outcome = f"The result does not survive counting them as its worst: {', and '.join(turns)}."
        gist = (
            "Missing items can make a win, and these do not survive counting them as the worst: {}."
        )
    message = (
        f"{who} lacks {count(lost, 'item')} of {c.task}. If they were its failures, that alone can "
        f"make it look good against {rival}{'' if c.main else f' on {place}'}. {outcome}"
    )
    return Note("missing-items", message, Subject(gist, f"{who} against {rival}", place))
