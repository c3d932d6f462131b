"""The default interval for a metric that is any function of the items."""

import math
from dataclasses import replace

import numpy as np

from howsure.analysis.quantity import Quantity
from howsure.core import defaults
from howsure.core.options import Options
from howsure.stats import draws, resampling
from howsure.stats.inference import Inference, student

_LEAST_DEFINED = 0.95
"""If the metric is undefined on more resamples than that allows, so is the interval."""


def bootstrap_interval(quantity: Quantity, options: Options) -> Inference:
    """The percentile interval, widened to hold a t interval from the bootstrap's standard error.

    Nothing is assumed of the function: the jackknife would fail on a median. The percentiles
    follow a skew, and t makes up for their being too narrow on few items or clusters.
    """
    resamples = options.resamples
    if resamples == defaults.RESAMPLES:
        resamples = max(defaults.FUNCTION_RESAMPLES, math.ceil(4 / options.alpha))
    statistic, design, level = quantity.statistic, quantity.design, options.level
    name = "bootstrap with t" if design.clusters is None else "cluster bootstrap with t"
    test = "" if quantity.baseline is None else name
    value, units = statistic.value(), quantity.effective_units
    drawn = resampling.bootstrap(statistic, design, resamples, np.random.default_rng(options.seed))
    drawn = drawn[np.isfinite(drawn)]
    if len(drawn) < _LEAST_DEFINED * resamples or design.units(quantity.n) < 2:
        return Inference(value=value, method=name, test=test)
    percentile = draws.percentile(value, drawn, level, name)
    df = max(1.0, units - 1)
    t = student(value, percentile.se * math.sqrt(units / df), df, level, name, test)
    if not percentile.se > 0:
        return t
    percentile = draws.with_normal_tail(percentile, len(drawn))
    return replace(t.widened(percentile, level), method=name, test=test)
