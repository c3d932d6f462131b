"""The no-answer threshold of SQuAD 2.0: fixed, tuned on the scored set, and cross-fitted.

A system abstains where its no-answer score is above the threshold.
"""

import math
from dataclasses import replace

import numpy as np

from howsure.core.arrays import Floats, Ints, factorize, positions
from howsure.core.notes import Note
from howsure.core.scores import Scores

FOLDS = 50
NOTE = Note(
    "tuned-threshold",
    "threshold=tuned picks the no-answer threshold on the very questions that it scores, so it and "
    "its interval are optimistic. threshold=cross-fitted scores each article with a threshold "
    "tuned on the others; report that one, or a threshold fixed in advance.",
)


def best_threshold(no_answer: Floats, gains: Floats) -> float:
    """The threshold whose answers gain most over abstaining; −inf if that is to answer none.

    Equal scores fall on the same side of any threshold, so the order of items cannot matter.
    """
    levels, level = np.unique(no_answer, return_inverse=True)
    totals = np.concatenate([[0.0], np.bincount(level, weights=gains).cumsum()]).round(9)
    return float(np.concatenate([[-math.inf], levels])[totals.argmax()])


def threshold_variants(answering: Scores, abstaining: Floats, no_answer: Floats) -> list[Scores]:
    """The tuned and cross-fitted scores.

    `answering` has each item's score if the system answers, and `abstaining` if it does not.
    Both that and `no_answer` are repeats × items.
    """
    answered = answering.rows[:, :, 0]
    gains = (answered - abstaining) * (1 if answering.metric.higher_is_better else -1)
    tuned = np.array([best_threshold(*pair) for pair in zip(no_answer, gains, strict=True)])
    thresholds = {"tuned": tuned[:, None]}
    if len(folds := _folds(answering)) > 1:
        fitted = thresholds["cross-fitted"] = np.empty_like(no_answer)
        for fold in folds:
            others = np.delete(no_answer, fold, axis=1), np.delete(gains, fold, axis=1)
            fitted[:, fold] = [[best_threshold(*pair)] for pair in zip(*others, strict=True)]
    single = len(tuned) == 1 and math.isfinite(tuned[0])
    return [
        replace(
            answering,
            rows=np.where(no_answer > threshold, abstaining, answered)[:, :, None],
            variant=f"threshold={name}",
            details={"threshold": float(tuned[0]) if single and name == "tuned" else None},
        )
        for name, threshold in thresholds.items()
    ]


def _folds(scores: Scores) -> list[Ints]:
    """Whole clusters, dealt in the order of their names."""
    assert scores.ids is not None
    codes, names = factorize(scores.labels.get(scores.layout.cluster or "", scores.ids))
    return positions(np.argsort(np.argsort(names))[codes] % FOLDS)
