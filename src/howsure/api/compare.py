"""`howsure compare`: read the sources' scores, and analyse them."""

from collections.abc import Sequence
from typing import Unpack

from howsure.analysis.temporal_split import by_date
from howsure.api.analysis import Analysis, read_history
from howsure.api.arguments import Day, Source
from howsure.api.reporting import Reports, reported
from howsure.bridge.naming import named_with_code
from howsure.core.errors import HowsureError, listing
from howsure.core.options import Names, Options, Statistics, several
from howsure.io.column_roles import Columns, Roles
from howsure.io.dates import DATE, parse_day
from howsure.io.source_names import NamedSource, named_sources
from howsure.io.table_reader import is_folder
from howsure.metrics.precomputed import parse_bounds, standard_name
from howsure.metrics.registry import Metrics
from howsure.report.result import Result
from howsure.sources.directions import stated_direction
from howsure.sources.merging import merge_sources
from howsure.sources.metric_names import names_and_code
from howsure.sources.reading import ReadOptions


@reported
def compare(
    *sources: Source,
    metric: Metrics = None,
    task: Names = None,
    system: Names = None,
    column: Columns = None,
    bounds: str | Sequence[float] | None = None,
    lower_is_better: bool = False,
    higher_is_better: bool = False,
    unpaired: bool = False,
    until_decided: bool = False,
    pick_best: bool = False,
    history: Source | None = None,
    finite: bool = False,
    split_date: Day | None = None,
    report: Reports = None,
    verbose: bool = False,
    **statistics: Unpack[Statistics],
) -> Result:
    """Estimate and compare systems from scores that already exist.

    A source is a run folder or a folder of them, another tool's log, a table, a list or array of
    per-item scores, a data frame, or a `Result`. Several are given one after another, or as
    `{name: source}`. A `metric` that is code, or has settings, is measured anew on a run's
    predictions. `history` is a source too, or a list of paths. The other arguments are the
    command's options.
    """
    options = Options.parse(
        statistics,
        unpaired=unpaired,
        until_decided=until_decided,
        pick_best=pick_best,
        has_history=history is not None,
        finite=finite,
    )
    named = named_sources(sources)
    if split_date is not None and options.floors:
        raise HowsureError(
            f"--split-date compares two periods; leave out {options.floors[0].option}"
        )
    labels = options.labels if split_date is None else (*options.labels, DATE)
    read_options = read_options_for(
        named,
        Roles.parse(column, labels),
        metric=metric,
        task=task,
        bounds=bounds,
        lower_is_better=lower_is_better,
        higher_is_better=higher_is_better,
        x=options.x,
    )
    evidence, notes = merge_sources(named, read_options, several(system))
    systems = list(dict.fromkeys(entry.system for entry in evidence))
    unordered = len(named) == 1 and is_folder(named[0].data) and len(systems) > 1
    if unordered and options.fail_on and options.baseline is None and split_date is None:
        raise HowsureError(
            f"a folder does not say which of {listing(systems)} is the baseline, and --fail-on "
            "depends on it; pass --baseline"
        )
    if split_date is not None:
        return by_date(evidence, parse_day(split_date, "--split-date"), options, notes)
    asked = list(map(standard_name, read_options.metrics))
    earlier = read_history(history, read_options.roles, read_options.tasks)
    return Analysis(options, asked, earlier)(evidence, notes)


def read_options_for(
    sources: Sequence[NamedSource],
    roles: Roles,
    *,
    metric: Metrics,
    task: Names,
    bounds: str | Sequence[float] | None,
    lower_is_better: bool,
    higher_is_better: bool,
    x: str | None = None,
) -> ReadOptions:
    names, code = names_and_code(metric, of_runs=any(is_folder(own.data) for own in sources))
    tasks, task_code = named_with_code(several(task))
    return ReadOptions(
        roles=roles,
        metrics=names,
        code=code,
        tasks=tasks,
        task_code=task_code,
        x=x,
        bounds=parse_bounds(bounds),
        higher_is_better=stated_direction(
            lower_is_better=lower_is_better, higher_is_better=higher_is_better
        ),
    )
