"""An item's card: its question and reference, and beside them what each system made of it."""

from collections.abc import Sequence

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import count
from howsure.core.traces import Trace
from howsure.metrics.item_scores import ItemScores
from howsure.report.card_answers import AnswerLayout, final_text
from howsure.report.card_question import Question
from howsure.report.item_parts import Card, Outcome, Side
from howsure.report.side_by_side import SideBySide

MOST_SAMPLES = 8


def card_of(
    lineup: SideBySide, item: int, *, most: int | None = MOST_SAMPLES, with_texts: bool = True
) -> Card:
    """It has at `most` so many unlike samples, or seeds, of a system."""
    traces = [lineup.traces(side, item) if with_texts else [] for side in range(len(lineup.sides))]
    labels = {name: values[item] for name, values in lineup.labels.items() if values[item]}
    question = Question([trace for of_side in traces for trace in of_side] or [Trace(inputs={})])
    first, *others = (final_text(of_side[0]) if of_side else "" for of_side in traces)
    # The baseline is compared with the second system, and a lone one with the reference.
    compared_with = [others[0] if others else question.reference, *[first] * len(others)]
    sides = [
        _side(lineup, side, item, traces[side], AnswerLayout(question, other, most))
        for side, other in enumerate(compared_with)
    ]
    return Card(lineup.ids[item], question.start, list(question.parts()), sides, labels)


def _side(
    lineup: SideBySide, side: int, item: int, traces: Sequence[Trace], layout: AnswerLayout
) -> Side:
    scores, place = lineup.sides[side], lineup.places[side, item]
    score, by_repeat = "not scored" if traces else "not in this run", {}
    outcome: Outcome = ""
    if place >= 0 and lineup.scores:
        graded = lineup.scores[side]
        values = graded.values[:, place]
        score, outcome = _score(graded, values)
        by_repeat = {r: _score(graded, values[[row]])[0] for row, r in enumerate(scores.repeats)}
    elif place >= 0:
        score = ""
    parts = layout.of_seeds(traces, [by_repeat.get(trace.repeat, "") for trace in traces])
    return Side(scores.system, score, outcome, parts)


def _score(graded: ItemScores, values: Floats) -> tuple[str, Outcome]:
    """Of one item, from its value in each repeat."""
    if np.isnan(values).any():
        return "not scored", ""
    if not (graded.binary and np.isin(values, (0, 1)).all()):
        mean = float(values.mean())
        return f"{graded.label} {f'{100 * mean:.1f}' if graded.percent else f'{mean:.4g}'}", ""
    right = int(graded.is_best(values).sum())
    if 0 < right < len(values):
        return f"right in {right:,} of {count(len(values), 'seed')}", ""
    return ("right", "right") if right else ("wrong", "wrong")
