"""`howsure rank`."""

from dataclasses import replace

from howsure.api.reporting import Reports, reported
from howsure.core import defaults
from howsure.core.errors import check_range, unknown
from howsure.core.options import Data, Names, Options, several
from howsure.io.column_roles import Columns, Roles
from howsure.ranking.analysis import Anchor, parse_anchor, rank_table
from howsure.report.result import Result


@reported
def rank(
    votes: Data,
    *,
    anchor: Anchor = None,
    control: Names = None,
    column: Columns = None,
    by: Names = None,
    cluster: str | None = None,
    baseline: str | None = None,
    margin: float | str | None = None,
    fail_on: str | None = None,
    level: float = defaults.LEVEL,
    method: str = defaults.RANK_METHODS[0],
    correction: str = defaults.CORRECTION,
    resamples: int = defaults.RANK_RESAMPLES,
    seed: int = defaults.SEED,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """Bradley-Terry ratings on the Elo scale, from a file or table of votes: `a`, `b`, `winner`.

    `anchor` is `"NAME=RATING"` or `{name: rating}`. Each estimate has `rank_low` and `rank_high`,
    and each comparison a predicted `win_rate`, in its `details`. The other arguments are the
    command's options.
    """
    if method not in defaults.RANK_METHODS:
        raise unknown("--method", method, defaults.RANK_METHODS)
    if method == "bootstrap":
        check_range("--resamples", resamples, 1, defaults.MOST_RANK_RESAMPLES)
    options = Options.parse(
        {
            "by": by,
            "cluster": cluster,
            "baseline": baseline,
            "margin": margin,
            "fail_on": fail_on,
            "level": level,
            "correction": correction,
            "resamples": resamples if method == "bootstrap" else defaults.NO_RESAMPLING,
            "seed": seed,
        }
    )
    options = replace(options, method=method if method == "bootstrap" else None)
    fixed, controls = parse_anchor(anchor), list(dict.fromkeys(several(control)))
    roles = Roles.parse(column, options.labels)
    return rank_table(votes, roles, options, controls=controls, anchor=fixed)
