"""What becomes of the cases on which a judge's request failed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from howsure.analysis.failed_items import left_out_note, turning_sentences
from howsure.analysis.gate import failing
from howsure.core.errors import HowsureError, count
from howsure.core.findings import Comparison
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.judging.loop import JudgeLoop
from howsure.judging.settings import JudgeConfig
from howsure.judging.system_scores import system_scores
from howsure.judging.verdicts import BOUNDS, METRICS, Judgment, Verdicts


def without_failures(
    verdicts: Verdicts, loops: Sequence[JudgeLoop], settings: JudgeConfig
) -> tuple[Verdicts, list[Note]]:
    """`verdicts` has each loop's rows in turn."""
    size = len(loops[0].cases)
    failed = {number * size + at for number, loop in enumerate(loops) for at in loop.failures}
    fate = "count as unparsed" if settings.skip_failed else "are left out, with their items"
    fate = "get the lowest verdict" if settings.failed == "wrong" else fate
    notes = [
        Note("failed-requests", f"{loop.failed_on()}. They {fate}.")
        for loop in loops
        if loop.failures
    ]
    if settings.skip_failed or not failed:
        return verdicts, notes
    if settings.failed == "wrong":
        return _filled(verdicts, failed, favoured=""), notes
    items = {verdicts.rows[at].item for at in failed}
    kept = replace(verdicts, rows=[row for row in verdicts.rows if row.item not in items])
    if not kept.rows:
        raise HowsureError("a request failed for every item; --skip-failed keeps the others")
    if len(verdicts.systems) > 1:
        turning, gate_turns = _turning(kept, verdicts, failed, settings.options)
        outcome = turning_sentences(turning, gate_turns=gate_turns)
        notes.append(left_out_note([count(len(items), "item")], outcome))
        kept = replace(kept, could_turn=bool(turning) or gate_turns)
    return kept, notes


def _turning(
    kept: Verdicts, whole: Verdicts, failed: Collection[int], options: Options
) -> tuple[list[tuple[Comparison, Collection[str]]], bool]:
    """The verdicts that differ if all that failed went one system's way, and whether a gate
    that passes would then fail."""

    def compared(verdicts: Verdicts) -> dict[tuple[str, str, str | None], Comparison]:
        comparisons = system_scores(verdicts, None, options)[1] if verdicts.scores else []
        main = (c for c in comparisons if c.metric == METRICS[verdicts.mode])
        return {(c.system, c.baseline, c.slice): c for c in main}

    def fails(comparisons: Mapping[Any, Comparison]) -> bool:
        return any(failing(list(comparisons.values()), options))

    actual = compared(kept)
    extremes = {system: compared(_filled(whole, failed, system)) for system in whole.systems}
    turning: list[tuple[Comparison, Collection[str]]] = []
    for key, c in actual.items():
        sides = extremes[c.system], extremes[c.baseline]
        if others := {side[key].verdict for side in sides if key in side} - {c.verdict}:
            turning.append((c, others))
    return turning, not fails(actual) and any(map(fails, extremes.values()))


def _filled(verdicts: Verdicts, failed: Collection[int], favoured: str) -> Verdicts:
    """Each failed case at its best for one system, and at its worst for the others."""
    low, high = BOUNDS[verdicts.mode]

    def filled(row: Judgment) -> Judgment:
        is_aside = row.b and favoured not in (row.a, row.b)
        return replace(row, said=0.5 if is_aside else high if row.a == favoured else low)

    rows = [filled(row) if at in failed else row for at, row in enumerate(verdicts.rows)]
    return replace(verdicts, rows=rows)
