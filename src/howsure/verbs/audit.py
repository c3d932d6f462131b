"""`howsure audit`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from howsure.analysis.analyse import check_request
from howsure.auditing.analysis import audit_items
from howsure.auditing.item_analysis import ItemScores
from howsure.contamination.store import stored_statuses
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.findings import Findings
from howsure.core.grouping import grouped
from howsure.core.options import Names, Options, several
from howsure.core.scores import Evidence, Scores
from howsure.metrics.given import parse_bounds
from howsure.readers.dates import DATE, day
from howsure.readers.files import File
from howsure.readers.naming import Source, named_sources
from howsure.readers.roles import Columns, Roles
from howsure.readers.tables import is_folder, is_path, read_table
from howsure.report.result import Result
from howsure.runs.directions import stated_direction
from howsure.runs.gathering import UNNAMED_TASK, gather
from howsure.runs.sources import Reading
from howsure.verbs.rank import rank
from howsure.verbs.reporting import Reports, reported

_MOST_TOP = 100


@reported
def audit(
    *sources: Any,
    against: Any = None,
    overlap: str | Path | None = None,
    split_date: Any = None,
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
    reading = Reading(
        roles=Roles.parse(column, (*options.labels, *[DATE] * (split_date is not None))),
        metrics=several(metric),
        tasks=several(task),
        bounds=parse_bounds(bounds),
        higher_is_better=stated_direction(
            lower_is_better=lower_is_better, higher_is_better=higher_is_better
        ),
    )
    evidence = gather(named_sources(sources), reading, several(system))
    check_request(
        [], [name for e in evidence if isinstance(e, Scores) for name in e.labels], options
    )
    table = ItemScores.of(evidence, options, reading.notes)
    others = against if isinstance(against, tuple) else () if against is None else (against,)
    return audit_items(
        table,
        top=top,
        against=_told_apart([each for other in others for each in _measures(other, table.first)]),
        statuses=None if overlap is None else stored_statuses(overlap, table.first.task),
        day=None if split_date is None else day(split_date, "--split-date"),
        notes=reading.notes,
    )


def _told_apart(measures: Sequence[tuple[str, dict[str, float]]]) -> dict[str, dict[str, float]]:
    """Those of one name are numbered, in the order given."""
    return {
        f"{name} ({at})" if len(own) > 1 else name: values
        for name, own in grouped(measures, lambda measure: measure[0]).items()
        for at, (_, values) in enumerate(own, 1)
    }


def _measures(given: Any, audited: Scores) -> Iterator[tuple[str, dict[str, float]]]:
    if isinstance(given, dict) and all(isinstance(x, int | float) for x in given.values()):
        yield "the values given", {str(system): float(x) for system, x in given.items()}
        return
    sources = named_sources([given])
    name = sources[0].name if len(sources) == 1 and is_path(sources[0].data) else "the other scores"
    if len(sources) == 1 and _holds_votes(sources[0]):
        given = rank(sources[0].data)
    if isinstance(given, Findings) and not any(
        isinstance(e, Scores) and not e.variant for e in given.evidence
    ):
        whole = [e for e in given.estimates if e.slice is None and e.value is not None]
        if not (whole and (first := [e for e in whole if e.place == whole[0].place])):
            raise HowsureError(f"--against {name} gives the systems no common scale")
        yield f"{whole[0].task} {whole[0].metric}", {e.system: e.value or 0.0 for e in first}
        return
    unnamed = [Source(s.data, s.name) for s in sources] if len(sources) == 1 else sources
    evidence = gather(unnamed, Reading(roles=Roles()))
    tasks = grouped(evidence, lambda entry: entry.task)
    if len(tasks) > 1:
        tasks.pop(audited.task, None)
    for task, own in tasks.items():
        metric = own[0].metric.name
        values = {e.system: _value(e) for e in own if e.metric.name == metric}
        yield f"{name if task == UNNAMED_TASK else task} {metric}".removesuffix(" score"), values


def _holds_votes(source: Source) -> bool:
    data = source.data
    if is_folder(data) or isinstance(data, Findings):
        return False
    if is_path(data) and File(str(data)).suffix in (".eval", ".json"):
        return False
    roles = Roles()
    table = read_table(data, roles.names("a", "b", "winner", "system"), name=source.name)
    sides = all(roles.find(table, side) for side in ("a", "b")) or table.find(["loser"])
    return bool(
        sides
        and not roles.find(table, "system")
        and len(table.columns) > 1 + (not table.find(["loser"]))
    )


def _value(entry: Evidence) -> float:
    """Turned so that more is better."""
    sign = 1 if entry.metric.higher_is_better else -1
    if not isinstance(entry, Scores):
        return sign * entry.value
    whole = [rows[(rows == rows).all(axis=1)] for rows in entry.rows]  # NaN is a missing score
    return sign * fmean(entry.metric.statistic(rows).value() for rows in whole)
