"""The default interval for a metric that is any function of the items."""

import math

import numpy as np

from howsure.analysis.estimand import Estimand
from howsure.core import defaults
from howsure.core.options import Options
from howsure.metrics.resampled import Resampled
from howsure.stats import bootstrap_intervals, resampling
from howsure.stats.distributions import critical
from howsure.stats.inference import Inference, student

_LEAST_DEFINED = 0.95
"""If the metric is undefined on more resamples than that allows, so is the interval."""
_WITHOUT_REPEATS = math.sqrt(math.e - 1)
"""A resample holds 1 − 1/e of the items, and a function of those alone varies this much less."""


def bootstrap_interval(quantity: Estimand, options: Options) -> Inference:
    """A t interval from the bootstrap's standard error, widened for any skew in the resamples.

    Nothing is assumed of the function: the jackknife would fail on a median. It is widened to hold
    the percentile interval, and the t interval moved by Johnson's (1978) term for skew.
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
    if isinstance(quantity.metric, Resampled) and quantity.metric.ignores_repeats:
        drawn = drawn.mean() + _WITHOUT_REPEATS * (drawn - drawn.mean())
    percentile = bootstrap_intervals.percentile(value, drawn, level, name)
    df = max(1.0, units - 1)
    se = percentile.se * math.sqrt(units / df)
    interval = student(value, se, df, level, name, test)
    if not se > 0:
        return interval
    skew = np.clip(np.mean(((drawn - drawn.mean()) / drawn.std()) ** 3), -1, 1)
    shift = float(se * skew * (2 * critical(level, math.inf) ** 2 + 1) / 6)
    interval = interval.widened(student(value + shift, se, df, level, name, test), level)
    return interval.widened(bootstrap_intervals.with_normal_tail(percentile, len(drawn)), level)
