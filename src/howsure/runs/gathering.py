"""Bringing several sources together: one name for each system, task and metric."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.core.errors import HowsureError, listing, unknown
from howsure.core.notes import Note, Subject
from howsure.core.scores import OTHER_ID, Column, Evidence, Scores
from howsure.metrics.given import UNNAMED_METRIC, standard_name, with_scale
from howsure.metrics.resampled import sharing_records
from howsure.readers.naming import Source
from howsure.runs.directions import directed
from howsure.runs.score_checks import check_assumed_columns
from howsure.runs.sources import Reading, read_source

UNNAMED_TASK = "scores"


def gather(
    sources: Sequence[Source], reading: Reading, systems: Sequence[str] = ()
) -> list[Evidence]:
    """`reading.tasks` keeps only those tasks; `NAME=OTHER` there reads OTHER as NAME."""
    aliases = {
        other: names[0] for task in reading.tasks for names in [task.split("=")] for other in names
    }
    reading = replace(
        reading, tasks=list(aliases), metrics=list(map(standard_name, reading.metrics))
    )
    named = [_named(source, read_source(source, reading)) for source in sources]
    evidence = _with_task_and_metric(_told_apart(sources, named), aliases)
    evidence = _chosen(evidence, "task", set(aliases.values()), lambda entry: entry.task)
    evidence = _chosen(evidence, "system", systems, lambda entry: entry.system)
    evidence = _chosen(evidence, "metric", reading.metrics, lambda entry: entry.metric.name)
    check_assumed_columns(evidence)
    evidence = sharing_records(evidence)
    evidence = directed(evidence, reading.higher_is_better)
    groups: dict[tuple[str, str], dict[str, list[Evidence]]] = {}
    for entry in evidence:
        groups.setdefault((entry.task, entry.metric.name), {}).setdefault(entry.system, []).append(
            entry
        )
    order = {system: at for at, system in enumerate(dict.fromkeys(e.system for e in evidence))}
    gathered: list[Evidence] = []
    for key in groups:
        merged = [_as_repeats(runs) for runs in groups[key].values()]
        itemised = [entry for entry in merged if isinstance(entry, Scores)]
        gathered += with_scale(itemised, reading.bounds) if itemised else []
        gathered += [entry for entry in merged if not isinstance(entry, Scores)]
        reading.notes.extend([*_unverified(itemised), *_unlike_scales(itemised)])
    if len(order) > 1 and len(sources) > 1 and all(len(group) == 1 for group in groups.values()):
        held = listing(
            dict.fromkeys(f"{e.system} has {e.task} {e.metric.name}" for e in evidence), most=4
        )
        raise HowsureError(
            f"the systems share no task and metric ({held}); if two tasks are one, pass --task "
            "ONE=OTHER"
        )
    tasks = {task: at for at, task in enumerate(dict.fromkeys(entry.task for entry in evidence))}
    return sorted(gathered, key=lambda entry: (tasks[entry.task], order[entry.system]))


def _named(source: Source, parts: dict[str, list[Evidence]]) -> list[Evidence]:
    """A label names every run of its source. Without one, runs of one name get their files'."""
    if source.labelled:
        for found in parts.values():
            if len(own := dict.fromkeys(entry.system for entry in found)) > 1:
                raise HowsureError(
                    f"{source.name}= names one system, but its source holds {listing(own)}; "
                    "leave the label out, or pick a column with --column score=NAME"
                )
        return [replace(entry, system=source.name) for found in parts.values() for entry in found]
    twice = _repeated([entry for found in parts.values() for entry in found])
    return [
        replace(
            entry,
            system=f"{entry.system} ({part})"
            if entry.system in twice
            else entry.system or source.name,
        )
        for part, found in parts.items()
        for entry in found
    ]


def _repeated(evidence: Sequence[Evidence]) -> set[str]:
    """The systems that have two scores for one thing."""
    times = Counter((entry.system, entry.task, entry.metric.name) for entry in evidence)
    return {system for (system, _, _), seen in times.items() if seen > 1}


def _told_apart(sources: Sequence[Source], named: Sequence[list[Evidence]]) -> list[Evidence]:
    """Unlabelled sources that hold one system, as before/ and after/ do, lend it their names."""
    twice = _repeated(
        [e for s, found in zip(sources, named, strict=True) if not s.labelled for e in found]
    )
    wide = (e for found in named for e in found if e.column and e.column.assumed)
    if columns := dict.fromkeys(
        e.system for e in wide if e.system in twice and e.column == Column(e.system, True)
    ):
        raise HowsureError(
            f"several sources have the columns {listing(columns)}, which may be systems or "
            "metrics; pick one with --column score=NAME, or name each with --metric"
        )
    evidence = []
    for place, (source, found) in enumerate(zip(sources, named, strict=True), 1):
        name = (
            source.name
            if sum(s.name == source.name for s in sources) == 1
            else f"{source.name} ({place})"
        )
        alone = len({entry.system for entry in found}) == 1
        for entry in found:
            clashes = entry.system in twice and not source.labelled
            evidence.append(
                replace(entry, system=name if alone else f"{name}/{entry.system}")
                if clashes
                else entry
            )
    return evidence


def _with_task_and_metric(evidence: Sequence[Evidence], aliases: dict[str, str]) -> list[Evidence]:
    """A table that names no task or metric is about the one that the other sources name."""
    evidence = [replace(entry, task=aliases.get(entry.task, entry.task)) for entry in evidence]
    tasks = dict.fromkeys(aliases.values() or (entry.task for entry in evidence if entry.task))
    if len(tasks) > 1 and (bare := [entry.system for entry in evidence if not entry.task]):
        raise HowsureError(
            f"{bare[0]}'s scores name no task; pick one of {listing(tasks)} with --task"
        )
    evidence = [replace(e, task=e.task or next(iter(tasks), UNNAMED_TASK)) for e in evidence]
    main = {
        entry.task: entry.metric
        for entry in reversed(evidence)
        if entry.metric.name != UNNAMED_METRIC and entry.metric.kind == "mean"
    }
    return [
        replace(entry, metric=replace(entry.metric, name=main[entry.task].name))
        if entry.metric.name == UNNAMED_METRIC and entry.task in main
        else entry
        for entry in evidence
    ]


def _chosen(
    evidence: list[Evidence], what: str, wanted: Collection[str], name: Callable[[Evidence], str]
) -> list[Evidence]:
    known = dict.fromkeys(map(name, evidence))
    if not known:
        raise HowsureError(
            "the sources hold no scores of that kind; check --metric, and their split"
        )
    for each in wanted:
        if each not in known:
            raise unknown(what, each, known)
    return [entry for entry in evidence if not wanted or name(entry) in wanted]


def _as_repeats(runs: Sequence[Evidence]) -> Evidence:
    """Runs that were given one label are that system's seeds."""
    if len(runs) == 1:
        return runs[0]
    itemised = [run.in_id_order() for run in runs if isinstance(run, Scores)]
    who = f"the runs labelled {runs[0].system}"
    if len(itemised) < len(runs):
        raise HowsureError(f"{who} have no items; put their scores in one table with a seed column")
    first = itemised[0]
    for other in itemised[1:]:
        kinds = (_proofs(first) & _proofs(other)) - {"prompt"}
        proofs: list[Any] = [(first.content[kind], other.content[kind]) for kind in kinds]
        proofs += [(first.n, other.n), (first.ids, other.ids)]
        if not all(np.array_equal(*pair) for pair in proofs):
            raise HowsureError(
                f"{who} do not have the same items on {first.task}; give each its own label"
            )
        if first.metric.signature != other.metric.signature:
            raise HowsureError(f"{who} were scored with different settings; score all alike")
    rows = np.concatenate([run.rows for run in itemised])
    metric = replace(first.metric, binary=all(run.metric.binary for run in itemised))
    return replace(
        first, metric=metric, rows=rows, repeats=tuple(map(str, range(1, len(rows) + 1)))
    )


def _unlike_scales(group: Sequence[Scores]) -> list[Note]:
    tops = {scores.system: float(np.nanmax(scores.rows)) for scores in group}
    if not (tops and 0 < min(tops.values()) <= 1 and 50 <= max(tops.values()) <= 100):
        return []
    low, high = (pick(tops, key=tops.__getitem__) for pick in (min, max))
    message = (
        f"{low}'s scores reach 1 at most, and {high}'s {tops[high]:g}. Are only some percentages?"
    )
    return [Note("different-scales", message)]


def _proofs(scores: Scores) -> set[str]:
    return {kind for kind in scores.content if not kind.startswith(OTHER_ID)}


def _unverified(group: Sequence[Scores]) -> list[Note]:
    kinds = list(map(_proofs, group))
    if len(group) < 2 or not any(kinds) or set.intersection(*kinds):
        return []
    message = (
        f"The sources for {group[0].task} come from different tools, so items are paired on their "
        "ids alone. Check that the tools number the items alike."
    )
    gist = "The sources for {} come from different tools, so items are paired on their ids alone."
    return [Note("unverified-items", message, Subject(gist, task=group[0].task))]
