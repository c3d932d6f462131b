"""A win rate as it would be if both answers were of one length."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from howsure.core.arrays import Floats, Ints
from howsure.ranking.bradley_terry import Contests, NoFitError, chance, fit, styles_are_apart
from howsure.stats.inference import Inference, student

METHOD = "logistic regression on length"


def at_equal_length(wins: Floats, leads: Floats, clusters: Ints, level: float) -> Inference:
    """σ(α), where an item's share of the win has the mean σ(α + γ · tanh(lead/s)).

    A lead is one answer's length less the other's, and s is their root mean square; after Dubois et
    al. (2024). Some must lie on each side of 0, or at it. The interval is the sandwich's on the
    log-odds, after half a win and half a loss are added on each side, which keeps it finite if
    length decides every item. The p-value is for ½.
    """
    style = np.tanh(leads / (np.sqrt(np.mean(leads**2)) or 1))
    n, reach = len(wins), float(np.sqrt(np.mean(style**2))) or 1.0
    x, y = np.append(style, [-reach, -reach, reach, reach]), np.append(wins, [0, 1, 0, 1])
    weights = np.append(np.ones(n), [0.5] * 4)
    rows = Contests(
        np.zeros(n + 4, dtype=np.int64), np.ones(n + 4, dtype=np.int64), x[:, None] / reach, 2
    )
    try:
        theta = fit(rows, weights * y, weights)
    except NoFitError:
        return Inference(value=math.nan, method=METHOD)
    p, design = chance(rows.logits(theta)), np.column_stack([np.ones(n + 4), rows.styles])
    bread = np.linalg.inv(design.T * (weights * p * (1 - p)) @ design)
    leverage = weights * p * (1 - p) * ((design @ bread) * design).sum(axis=1)
    pulls = design @ bread[0] * (y - p) / np.sqrt(1 - leverage)
    sums, units = np.bincount(clusters, pulls[:n]), len(np.unique(clusters))
    variance = (
        max(pulls[:n] @ pulls[:n], sums @ sums * units / max(1, units - 1))
        + pulls[n:] @ pulls[n:] / 2
    )
    odds = student(theta[0] - theta[1], math.sqrt(variance), units - 1, level, METHOD, "Wald")
    value, low, high = (float(chance(logit)) for logit in (odds.value, odds.low, odds.high))
    real = rows.take(np.arange(n))
    with suppress(NoFitError):
        if styles_are_apart(real, weights[:n]):
            strengths = fit(real, wins, weights[:n])
            if low <= (unpadded := float(chance(strengths[0] - strengths[1]))) <= high:
                value = unpadded
    return replace(
        odds,
        value=value,
        low=min(low, value),
        high=max(high, value),
        se=odds.se * value * (1 - value),
    )
