"""`howsure audit`."""

from collections.abc import Sequence
from pathlib import Path

from howsure.api.arguments import Day, Source
from howsure.api.reporting import Reports, reported
from howsure.auditing.analysis import audit_items
from howsure.auditing.item_analysis import ItemScores
from howsure.auditing.other_measures import read_measures
from howsure.contamination.store import stored_statuses
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.options import Names, Options, several
from howsure.io.column_roles import Columns, Roles
from howsure.io.dates import DATE, parse_day
from howsure.io.source_names import named_sources
from howsure.metrics.precomputed import parse_bounds
from howsure.report.result import Result
from howsure.sources.directions import stated_direction
from howsure.sources.merging import merge_sources
from howsure.sources.reading import ReadOptions

_MOST_TOP = 100


@reported
def audit(
    *sources: Source,
    against: Source | None = None,
    overlap: str | Path | None = None,
    split_date: Day | None = None,
    top: int = defaults.TOP,
    metric: str | None = None,
    task: Names = None,
    system: Names = None,
    column: Columns = None,
    bounds: str | Sequence[float] | None = None,
    lower_is_better: bool = False,
    higher_is_better: bool = False,
    cluster: str | None = None,
    level: float = defaults.LEVEL,
    correction: str = defaults.CORRECTION,
    seed: int = defaults.SEED,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """Say whether a benchmark is worth using, from many systems' scores on each of its items.

    `sources` are as for `compare`. `against` is another measure of the same systems: such a
    source, a table of votes, a `Result`, or `{system: value}`; or a tuple of those. The figures
    about the benchmark are the first estimates, and `extra["audit"]` has the rest.
    """
    options = Options(cluster=cluster, level=level, correction=correction, seed=seed)
    if not 2 <= top <= _MOST_TOP:
        raise HowsureError(f"--top is {top}; give from 2 to {_MOST_TOP}")
    read_options = ReadOptions(
        roles=Roles.parse(
            column, options.labels if split_date is None else (*options.labels, DATE)
        ),
        metrics=several(metric),
        tasks=several(task),
        bounds=parse_bounds(bounds),
        higher_is_better=stated_direction(
            lower_is_better=lower_is_better, higher_is_better=higher_is_better
        ),
    )
    evidence, notes = merge_sources(named_sources(sources), read_options, several(system))
    table = ItemScores.of(evidence, options)
    return audit_items(
        table,
        top=top,
        against=read_measures(against, table.first),
        statuses=None if overlap is None else stored_statuses(overlap, table.first.task),
        day=None if split_date is None else parse_day(split_date, "--split-date"),
        notes=notes,
    )
