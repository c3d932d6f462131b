"""`howsure power`."""

from collections.abc import Sequence

from howsure.api.arguments import Source
from howsure.api.compare import compare
from howsure.api.reporting import Reports, reported
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.options import Margin, Names, Options, check_padded
from howsure.io.column_roles import Columns
from howsure.metrics.precomputed import parse_bounds
from howsure.power_analysis.analysis import Goal, from_pilot, from_stated
from howsure.power_analysis.pilots import stated_noise
from howsure.report.result import Result


@reported
def power(
    *sources: Source,
    effect: float | None = None,
    n: int | None = None,
    power: float | None = None,
    margin: float | str | None = None,
    sd: float | None = None,
    paired: bool = False,
    agreement: float | None = None,
    comparisons: int = 1,
    level: float = defaults.LEVEL,
    method: str | None = None,
    metric: str | None = None,
    task: str | None = None,
    system: Names = None,
    baseline: str | None = None,
    column: Columns = None,
    bounds: str | Sequence[float] | None = None,
    cluster: str | None = None,
    unpaired: bool = False,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """Solve for whichever of `n`, `effect` and `power` is left out; see `result.extra["power"]`.

    The noise comes from `sd` (of a score, or with `paired` of a difference), from `agreement`
    (the share of items on which two systems are both right or both wrong), or from pilot `sources`
    as `compare` takes them. With a `margin`, the goal is to show no loss beyond it.
    """
    check_padded(method)
    options = Options(
        level=level,
        method=method,
        margin=Margin.parse(margin),
        baseline=baseline,
        cluster=cluster,
        unpaired=unpaired,
    )
    goal = Goal(n=n, effect=effect, power=power, comparisons=comparisons)
    if paired and unpaired:
        raise HowsureError("give one of --paired and --unpaired")
    if sum((bool(sources), sd is not None, agreement is not None)) != 1:
        raise HowsureError("give one of --sd (with --paired or not), --agreement, or pilot sources")
    if not sources:
        stated = parse_bounds(bounds)
        noise = stated_noise(sd, agreement, stated, effect, options, paired=paired)
        paired = paired or agreement is not None
        return from_stated(goal, noise, options, margin, paired=paired, bounded=bool(stated))
    pilot = compare(
        *sources,
        metric=metric,
        task=task,
        system=system,
        baseline=baseline,
        column=column,
        bounds=bounds,
        cluster=cluster,
        unpaired=unpaired,
        level=level,
        method=method,
    )
    return from_pilot(goal, pilot, options)
