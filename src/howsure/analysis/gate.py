"""`--fail-on`: whether any comparison should stop a merge."""

from collections.abc import Sequence

from howsure.core.errors import HowsureError
from howsure.core.findings import Comparison, Gate


def gate_of(comparisons: Sequence[Comparison], uncompared: Sequence[str], fail_on: str) -> Gate:
    """`uncompared` says which tasks some system lacks. Nothing is proven there."""
    if not comparisons:
        raise HowsureError("--fail-on needs a baseline and another system on the same task")
    failures = [failure for c in comparisons if (failure := _failure(c, fail_on))]
    return Gate(fail_on, (*failures, *(uncompared if fail_on == "unproven" else ())))


def _failure(c: Comparison, fail_on: str) -> str | None:
    margin = c.margin or 0.0
    where = ", ".join(filter(None, (c.task, c.metric, c.slice)))
    beyond = f" by more than {margin:.4g}" if margin else ""
    interval = "no interval"
    if c.low is not None and c.high is not None:
        worst, best = (c.low, c.high) if c.higher_is_better else (-c.high, -c.low)
        interval = f"difference {c.value:+.4g} [{c.low:.4g}, {c.high:.4g}]"
        if best < -margin:
            return f"{where}: {c.system} is worse than {c.baseline}{beyond}; {interval}."
        if worst > -margin:
            return None
    if fail_on == "worse":
        return None
    return (
        f"{where}: the data are too few to show that {c.system} is not worse than "
        f"{c.baseline}{beyond}; {interval}, n = {c.n:,}."
    )
