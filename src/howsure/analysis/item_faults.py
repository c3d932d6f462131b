"""Signs that a benchmark's items are at fault: wrong labels, duplicates, and a lopsided key."""

import math
from collections import Counter
from typing import Any

import numpy as np
import scipy

from howsure.analysis.field import Field
from howsure.analysis.verdicts import figures
from howsure.core.findings import Estimate
from howsure.core.grouping import grouped
from howsure.stats.corrections import adjust
from howsure.stats.reliability import rank_correlations, spearman_interval

_INPUTS = ("prompt", "harness", "inspect")


def suspects(field: Field) -> list[dict[str, Any]]:
    """Items on which systems do worse the better they do on the rest, the clearest first.

    Were an item unrelated to the rest, its correlation would have a variance of 1/(systems − 1).
    """
    matrix, options = field.matrix, field.options
    found = rank_correlations(matrix, matrix.sum(axis=1, keepdims=True) - matrix)
    p = scipy.special.ndtr(found * math.sqrt(len(matrix) - 1))
    adjusted, names = adjust(p, options.correction), field.first.names()
    means = matrix.mean(axis=0) * (1 if field.metric.higher_is_better else -1)
    return [
        {
            "item": names[at],
            "score": float(means[at]),
            **figures(spearman_interval(float(found[at]), len(matrix), options.level)),
            "p": float(p[at]),
            "p_adjusted": float(adjusted[at]),
        }
        for at in sorted(np.flatnonzero(found < -1e-12).tolist(), key=lambda at: found[at])
    ]


def _texts(field: Field) -> tuple[list[Any] | None, list[str] | None]:
    """Each item's input, or a hash of it, and its answer, as far as the sources have them."""
    if scores := next((s for s in field.systems if s.shown), None):
        assert scores.shown is not None
        items = [found[0] for name in scores.names() if (found := scores.shown.about(name))]
        if len(items) == scores.n:
            inputs = [tuple(" ".join(str(text).split()) for text in item.inputs) for item in items]
            answers = [str(item.references[0]) if item.references else "" for item in items]
            return inputs if any(map(any, inputs)) else None, answers
    held = {kind: own.tolist() for s in field.systems[::-1] for kind, own in s.content.items()}
    return next((held[kind] for kind in _INPUTS if kind in held), None), held.get("reference")


def repeats_and_balance(field: Field) -> tuple[list[Estimate], list[dict[str, Any]] | None]:
    """The figures, and each set of items with one input; None where the inputs are unknown."""
    (inputs, answers), names = _texts(field), field.first.names()
    found, sets = [], None
    if inputs is not None:
        same = [own for own in grouped(range(len(names)), inputs.__getitem__).values() if own[1:]]
        again = np.isin(np.arange(len(names)), [at for own in same for at in own[1:]])
        found.append(field.share("duplicates", again))
        sets = [
            {
                "items": [names[at] for at in own],
                "conflicting": answers and len({answers[at] for at in own}) > 1,
            }
            for own in same
        ]
    if answers is not None:
        times = Counter(answers)
        commonest = times.most_common(1)[0][0]
        marks = np.array([answer == commonest for answer in answers])
        found.append(
            field.share("commonest_answer", marks, answer=commonest[:200], answers=len(times))
        )
    return found, sets
