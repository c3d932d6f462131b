"""`howsure rank`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from howsure.core import defaults
from howsure.core.errors import HowsureError, check_range, quoted, unknown
from howsure.core.notes import Note
from howsure.core.options import Options, several
from howsure.ranking.analysis import rank_votes
from howsure.ranking.votes import read_votes
from howsure.readers.naming import table_name
from howsure.readers.roles import Columns, Roles
from howsure.report.result import Result
from howsure.verbs.reporting import Reports, reported

_HIGHEST_RATING = 1e9
Anchor = str | tuple[str, float] | Mapping[str, float] | None


@reported
def rank(
    votes: Any,
    *,
    anchor: Anchor = None,
    control: str | Sequence[str] | None = None,
    column: Columns = None,
    by: str | Sequence[str] | None = None,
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
    options, fixed = (
        replace(options, method=method if method == "bootstrap" else None),
        _anchor(anchor),
    )
    notes: list[Note] = []
    roles, controls = Roles.parse(column, options.labels), list(dict.fromkeys(several(control)))
    return rank_votes(
        read_votes(votes, table_name(votes, "votes"), roles, controls, notes), options, fixed, notes
    )


def _anchor(given: Anchor) -> tuple[str, float] | None:
    if given is None:
        return None
    try:
        ((name, rating),) = (
            given.items()
            if isinstance(given, Mapping)
            else [given.rsplit("=", 1) if isinstance(given, str) else given]
        )
        if abs(float(rating)) <= _HIGHEST_RATING:
            return str(name).strip(), float(rating)
    except (TypeError, ValueError):
        pass
    raise HowsureError(f"--anchor {quoted(given)}: write one system and its rating, as NAME=1000")
