"""`--fail-on`: whether any comparison should stop a merge."""

from collections.abc import Sequence
from dataclasses import replace

from howsure.core.errors import HowsureError
from howsure.core.findings import Comparison, Estimate, Gate
from howsure.core.options import Options


def gate_of(
    estimates: Sequence[Estimate],
    comparisons: Sequence[Comparison],
    uncompared: Sequence[str],
    options: Options,
) -> Gate:
    """`uncompared` says which tasks some system lacks. Nothing is proven of what is left out."""
    if not comparisons or options.fail_on is None:
        raise HowsureError("--fail-on needs a baseline and another system on the same task")
    failures = [failure for c in comparisons if (failure := _failure(c, options.fail_on))]
    if options.fail_on == "unproven":
        sizes = {(e.system, e.task, e.metric): e.n for e in estimates if e.slice is None}
        failures += uncompared
        for c in () if options.until_decided else comparisons:
            if c.main and c.paired and (lacks := sizes[c.baseline, c.task, c.metric] - c.n):
                failures.append(f"{c.task}: {c.system} lacks {lacks:,} of {c.baseline}'s items.")
    return Gate(options.fail_on, tuple(failures))


def _failure(c: Comparison, fail_on: str) -> str | None:
    margin = c.margin or 0.0
    where = ", ".join(filter(None, (c.task, c.metric, c.slice)))
    if earlier := c.details.get("baseline_slice"):
        who = c.system if c.system == c.baseline else f"{c.system}'s lead over {c.baseline}"
        c = replace(c, system=who, baseline=f"on {earlier}")
    beyond = f" by more than {margin:.4g}" if margin else ""
    interval = "no interval"
    if c.low is not None and c.high is not None:
        worst, best = (c.low, c.high) if c.higher_is_better else (-c.high, -c.low)
        interval = f"difference {c.value:+.4g} [{c.low:.4g}, {c.high:.4g}]"
        if best < -margin:
            return f"{where}: {c.system} is worse than {c.baseline}{beyond}; {interval}."
        if worst > -margin:
            return None
    elif c.slice is None:  # as when a model has collapsed to one answer
        return (
            f"{where}: {c.system} cannot be judged against {c.baseline}, as there is no interval."
        )
    if fail_on == "worse":
        return None
    return (
        f"{where}: the data are too few to show that {c.system} is not worse than "
        f"{c.baseline}{beyond}; {interval}, n = {c.n:,}."
    )
