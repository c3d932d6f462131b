"""`--against`: other measures of the same systems, from scores, votes or plain values."""

from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

from howsure.analysis import subtask_average
from howsure.analysis.pairing import without_gaps
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.findings import Findings
from howsure.core.grouping import grouped
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores
from howsure.core.task_names import UNNAMED_TASK
from howsure.io.column_roles import Roles
from howsure.io.files import File
from howsure.io.source_names import NamedSource, named_sources
from howsure.io.table_reader import is_folder, is_path, read_table
from howsure.ranking.analysis import rank_table
from howsure.sources.merging import merge_sources
from howsure.sources.reading import ReadOptions

Measures = Mapping[str, Mapping[str, float]]
"""By the name of another measure, each system's value of it, where more is better."""


def read_measures(against: Any, audited: Scores) -> Measures:
    """Those of one name are numbered, in the order given."""
    sources = against if isinstance(against, tuple) else () if against is None else (against,)
    measures = [measure for source in sources for measure in _measures(source, audited)]
    return {
        f"{name} ({at})" if len(namesakes) > 1 else name: values
        for name, namesakes in grouped(measures, lambda measure: measure[0]).items()
        for at, (_, values) in enumerate(namesakes, 1)
    }


def _measures(given: Any, audited: Scores) -> Iterator[tuple[str, dict[str, float]]]:
    if isinstance(given, dict) and all(isinstance(x, int | float) for x in given.values()):
        yield "the values given", {str(system): float(x) for system, x in given.items()}
        return
    sources = named_sources([given])
    name = sources[0].name if len(sources) == 1 and is_path(sources[0].data) else "the other scores"
    if len(sources) == 1 and _holds_votes(sources[0]):
        given = rank_table(sources[0].data, Roles(), Options(resamples=defaults.NO_RESAMPLING))
    if isinstance(given, Findings) and not any(
        isinstance(e, Scores) and not e.variant for e in given.evidence
    ):
        whole = [e for e in given.estimates if e.slice is None and e.value is not None]
        if not (whole and (first := [e for e in whole if e.place == whole[0].place])):
            raise HowsureError(f"--against {name} gives the systems no common scale")
        yield f"{whole[0].task} {whole[0].metric}", {e.system: e.value or 0.0 for e in first}
        return
    unnamed = [NamedSource(s.data, s.name) for s in sources] if len(sources) == 1 else sources
    evidence, _ = merge_sources(unnamed, ReadOptions(roles=Roles()))
    tasks = grouped(evidence, lambda entry: entry.task)
    if len(tasks) > 1:
        tasks.pop(audited.task, None)
    for task, entries in tasks.items():
        metric = entries[0].metric.name
        values = {e.system: _value(e) for e in entries if e.metric.name == metric}
        yield f"{name if task == UNNAMED_TASK else task} {metric}".removesuffix(" score"), values


def _holds_votes(source: NamedSource) -> bool:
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
    if entry.is_averaged:
        return sign * subtask_average.measure(without_gaps(entry)[0], Options()).items.value
    whole = [rows[(rows == rows).all(axis=1)] for rows in entry.rows]  # NaN is a missing score
    return sign * fmean(entry.metric.statistic(rows).value() for rows in whole)
