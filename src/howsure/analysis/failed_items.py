"""`--failed skip`: leaving failed items out for every system, and whether a verdict rests on that.

A request seldom fails at random: a filter refuses one topic, and a deadline the hard problems. So
each pair is measured twice more, with those items as they could most help and most hurt a system.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from math import inf, isfinite

import numpy as np

from howsure.analysis import pairing, verdicts
from howsure.analysis.gate import failing
from howsure.analysis.measurement_table import MeasurementTable, Pair, RowKey
from howsure.analysis.missing_items import Measure, feeds, remeasured
from howsure.core.arrays import Floats, texts
from howsure.core.errors import count, listing
from howsure.core.findings import Comparison
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores, Suite
from howsure.core.task_names import on_task

TURNS = "The verdict could turn on them"
GATE_UNPROVEN = "The gate could fail on the items that were left out."


def skipped_ids(evidence: Sequence[Evidence]) -> dict[str, set[str]]:
    """By task, the items that any system failed on."""
    skipping = [entry for entry in evidence if isinstance(entry, Scores) and entry.skipped]
    return {
        task: {item.id for scores in group for item in scores.skipped}
        for task, group in grouped(skipping, lambda scores: scores.task).items()
    }


def without_failed(evidence: Sequence[Evidence]) -> list[Evidence]:
    ids = skipped_ids(evidence)
    return [
        entry.without(ids.get(entry.task, ())) if isinstance(entry, Scores) else entry
        for entry in evidence
    ]


def checked_for_failed(
    table: MeasurementTable,
    rows: Mapping[RowKey, Sequence[Evidence]],
    comparisons: Sequence[Comparison],
    *,
    measure: Measure,
    suites: Sequence[Suite],
    options: Options,
) -> tuple[list[Comparison], list[Note], list[str]]:
    """The comparisons with `survives_missing`, a note, and why any gate is unproven.

    `rows` has the scores with nothing left out.
    """
    ids = skipped_ids(list(chain.from_iterable(rows.values())))
    both: dict[tuple[RowKey, Pair], tuple[Scores, Scores]] = {}
    for row, pair, _ in table.contrasts():
        systems = {e.system: e for e in rows.get(row, ()) if isinstance(e, Scores)}
        if row.task in ids and systems.keys() >= set(pair):
            both[row, pair] = systems[pair[0]], systems[pair[1]]
    extremes, unchecked = [], set[RowKey]()
    for favoured in (0, 1):
        filled = {key: _filled_pair(pair, favoured, options) for key, pair in both.items()}
        unchecked |= {row for (row, _), pair in filled.items() if pair is None}
        extreme = remeasured(table, filled, measure, suites, options)
        extremes.append(verdicts.comparisons_of(extreme, options))
    checked, turning, doubtful = list(comparisons), [], []
    for index, c in enumerate(comparisons):
        sources = {row for row, _ in both if feeds(row, c, suites)}
        if sources & unchecked:
            doubtful.append(c.metric)
        elif sources:
            others = {extreme[index].verdict for extreme in extremes} - {c.verdict}
            holds = not others and c.details.get("survives_missing", True)
            checked[index] = replace(c, details={**c.details, "survives_missing": holds})
            turning += [(c, others)] if others else []
    passes = options.fail_on and not any(failing(comparisons, options))
    gate_turns = bool(passes and any(any(failing(extreme, options)) for extreme in extremes))
    tasks = dict.fromkeys(row.task for row, _ in both)
    left_out = [count(len(ids[task]), "item") + on_task(task, "of") for task in tasks]
    outcome = turning_sentences(turning, doubtful, gate_turns=gate_turns)
    notes = [left_out_note(left_out, outcome)] if both else []
    return checked, notes, [GATE_UNPROVEN] if gate_turns else []


def left_out_note(left_out: Sequence[str], outcome: str) -> Note:
    message = f"What failed for any system is left out for all: {listing(left_out)}. {outcome}"
    return Note("missing-items", message)


def turning_sentences(
    turning: Sequence[tuple[Comparison, Collection[str]]],
    doubtful: Sequence[str] = (),
    *,
    gate_turns: bool = False,
) -> str:
    """`turning` has comparisons' other possible verdicts; `doubtful`, the unchecked metrics."""
    cases = []
    for c, others in sorted(turning, key=lambda pair: not pair[0].main):
        place = " ".join(filter(None, (c.task, "" if c.main else c.metric, c.slice)))
        cases.append(
            f"{c.system} against {c.baseline} on {place} could be {' or '.join(sorted(others))}"
        )
    cases += ["the gate could fail"] if gate_turns else []
    sentences = [f"{TURNS}: {listing(cases, most=3)}."] if cases else []
    if doubtful:
        names = listing(dict.fromkeys(doubtful))
        sentences.append(f"A verdict on {names} could turn on them, as that has no worst score.")
    if not cases:
        sentences.append(f"No {'other ' if doubtful else ''}verdict could turn on them.")
    return " ".join(sentences)


def _filled_pair(
    pair: tuple[Scores, Scores], favoured: int, options: Options
) -> dict[str, Scores] | None:
    """One with all that it failed on right, and the other with all of its own wrong."""
    filled = []
    for side, scores in enumerate(pair):
        if scores.skipped:
            if (rows := _extreme_rows(scores, best=side == favoured)) is None:
                return None
            scores = with_skipped(scores, rows)
        filled.append(scores)
    return {scores.system: scores for scores in pairing.align_items(filled, options)[0]}


def _extreme_rows(scores: Scores, *, best: bool) -> Floats | None:
    """The skipped items' rows at their best or worst, if the metric has such."""
    metric, references = scores.metric, [item.references or () for item in scores.skipped]
    if metric.kind == "mean":
        bound = (metric.bounds or (-inf, inf))[best == metric.higher_is_better]
        return np.full((len(references), 1), bound) if isfinite(bound) else None
    if metric.kind in ("confusion", "corpus") and all(references):
        with suppress(Exception):  # a user's metric may need more than a reference
            predictions = [golds[0] if best else None for golds in references]
            rows = np.asarray(metric.measure(predictions, references), dtype=float)
            return rows.reshape(len(references), scores.rows.shape[2])
    return None


def with_skipped(scores: Scores, rows: Floats) -> Scores:
    """With its skipped items put back, as these rows."""
    items, in_every_repeat = scores.skipped, np.broadcast_to(rows, (len(scores.rows), *rows.shape))
    return replace(
        scores,
        rows=np.concatenate([scores.rows, in_every_repeat], axis=1),
        ids=texts([*scores.names(), *(item.id for item in items)]),
        labels={
            name: texts([*values.tolist(), *(item.labels.get(name, "") for item in items)])
            for name, values in scores.labels.items()
        },
        content={},
        by_check={},
        places=None,
    )
