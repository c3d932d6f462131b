"""Whether a verdict survives counting a system's missing items as its worst.

Items are seldom lost at random. A system that crashes or times out on those it would have failed
is compared on the rest alone, and looks better than it is.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from howsure.analysis import pairing, verdicts
from howsure.analysis.gate import failing
from howsure.analysis.measuring import Contrast
from howsure.analysis.sheet import Pair, Row, Sheet
from howsure.core.arrays import Floats
from howsure.core.errors import count
from howsure.core.findings import Comparison
from howsure.core.metric import Metric
from howsure.core.notes import Note, Subject
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores

Measure = Callable[[Row, Mapping[str, Scores], Pair], Contrast]
_CAUSES = ("missing-scores", "different-items")


def checked_for_missing(
    sheet: Sheet,
    rows: Mapping[Row, Sequence[Evidence]],
    comparisons: Sequence[Comparison],
    measure: Measure,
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
        lost: dict[int, int] = {}
        filled: dict[tuple[Row, Pair], Contrast] = {}
        for at, (row, pair, _) in enumerate(sheet.contrasts()):
            passes = side == 0 and options.fail_on == "worse" and not fails[at]
            helped = passes or comparisons[at].verdict in (favoured, "equivalent")
            if not (helped and systems.get(row, {}).keys() >= set(pair)):
                continue
            own, rival = systems[row][pair[side]], systems[row][pair[1 - side]]
            rival = pairing.without_gaps(rival, [])
            if not options.unpaired:
                own = _on_items_of(own, rival)
            if gaps := int(np.isnan(own.rows).any(axis=(0, 2)).sum()):
                lost[at] = gaps
                if (worst := _worst(own, rival)) is not None:
                    own = replace(own, rows=np.where(np.isnan(own.rows), worst, own.rows))
                    filled[row, pair] = measure(row, {s.system: s for s in (own, rival)}, pair)
        if not lost:
            continue
        changed = sheet.with_contrasts(lambda *key, own=filled: own.get(key[:2], key[2]))
        otherwise = verdicts.comparisons_of(changed, options)
        would_fail, entries = failing(otherwise, options), sheet.contrasts()
        for at, gaps in lost.items():
            c, other = done[at], otherwise[at] if entries[at][:2] in filled else None
            gate_turns = options.fail_on == "worse" and would_fail[at] and not fails[at]
            at_stake = c.verdict in (favoured, "equivalent")
            if at_stake and other and c.details.get("survives_missing", True):
                details = {**c.details, "survives_missing": other.verdict == c.verdict}
                done[at] = replace(c, details=details)
            if at_stake or gate_turns:
                notes.append(_note(c, other, side, gaps, gate_turns=gate_turns))
    return done, notes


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
    metric: Metric = own.metric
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
    c: Comparison, other: Comparison | None, side: int, gaps: int, *, gate_turns: bool
) -> Note:
    who, rival = (c.system, c.baseline) if side == 0 else (c.baseline, c.system)
    place = c.task if c.main else f"{c.task} ({c.metric})"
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
        f"{who} lacks {count(gaps, 'item')} on {place}. If they were its failures, that alone can "
        f"make it look good against {rival}. {outcome}"
    )
    return Note("missing-items", message, Subject(gist, f"{who} against {rival}", place))
