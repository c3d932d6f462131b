"""Merging of several sources' scores, with one name for each system, task and metric."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from howsure.core.errors import HowsureError, listing, unknown
from howsure.core.grouping import grouped
from howsure.core.notes import Note, RunName, Subject
from howsure.core.scores import OTHER_ID, Column, Evidence, Scores
from howsure.core.task_names import UNNAMED_TASK, is_named
from howsure.core.traces import RepeatedTraces
from howsure.io.source_names import NamedSource
from howsure.io.table_reader import is_path
from howsure.io.toml_reader import read_toml
from howsure.metrics.precomputed import UNNAMED_METRIC, standard_name, with_scale
from howsure.metrics.resampled import sharing_records
from howsure.report.privacy import is_private
from howsure.runs.check_scores import check_as_metric
from howsure.runs.selection import sample_note
from howsure.runs.settings import different_settings
from howsure.sources import bridged
from howsure.sources.axis_column import named_by_position
from howsure.sources.column_checks import check_assumed_columns
from howsure.sources.directions import with_directions
from howsure.sources.reading import Parts, ReadOptions, read_source


def merge_sources(
    sources: Sequence[NamedSource], options: ReadOptions, systems: Sequence[str] = ()
) -> tuple[list[Evidence], list[Note]]:
    """Read and merge sources. `options.tasks` keeps those tasks; `NAME=OTHER` renames OTHER."""
    aliases = task_aliases(list(map(_task_name, options.tasks)))
    metrics = list(map(standard_name, options.metrics))
    options = replace(options, tasks=list(aliases), metrics=metrics)
    named, notes = [], []
    for source in sources:
        parts, source_notes = read_source(source, options)
        parts = {name: [_marked(e, source, name) for e in part] for name, part in parts.items()}
        named.append(with_systems(source, parts))
        notes += source_notes
    evidence = _told_apart(sources, named)
    _refuse_checks(sources, evidence, options)
    evidence = _with_task_and_metric(bridged.with_one_name(evidence, aliases), aliases, options.x)
    notes += _dropped(sources, named, evidence, options, set(aliases.values()))
    evidence = _chosen(evidence, "task", set(aliases.values()), lambda entry: entry.task)
    evidence = _chosen(evidence, "system", systems, lambda entry: entry.system)
    has_x = options.metrics and any(entry.metric.name == options.x for entry in evidence)
    metrics = [*options.metrics, str(options.x)] if has_x else metrics
    evidence = _chosen(evidence, "metric", metrics, lambda entry: entry.metric.name)
    evidence = named_by_position(evidence, options.x) if options.x else evidence
    check_assumed_columns(evidence)
    evidence, unlike = bridged.as_the_runs_have_it(evidence, options.task_code)
    notes += [*unlike, *_on_runs(evidence)]
    evidence = sharing_records(evidence)
    evidence = with_directions(evidence, options.higher_is_better)
    groups = grouped(evidence, lambda entry: (entry.task, entry.metric.name)).values()
    by_system = [grouped(group, lambda entry: entry.system) for group in groups]
    order = _ranks(entry.system for entry in evidence)
    gathered: list[Evidence] = []
    for group in by_system:
        merged = [_as_repeats(runs) for runs in group.values()]
        itemised = [entry for entry in merged if isinstance(entry, Scores)]
        gathered += with_scale(itemised, options.bounds) if itemised else []
        gathered += [entry for entry in merged if not isinstance(entry, Scores)]
        notes += [*_unverified(itemised), *_unlike_scales(itemised)]
    if len(order) > 1 and len(sources) > 1 and all(len(group) == 1 for group in by_system):
        contents = dict.fromkeys(f"{e.system} has {e.task} {e.metric.name}" for e in evidence)
        raise HowsureError(
            f"the systems share no task and metric ({listing(contents, most=4)}); if two tasks are "
            "one, pass --task ONE=OTHER, and if the metrics differ, name one with --metric"
        )
    tasks = _ranks(entry.task for entry in evidence)
    return sorted(gathered, key=lambda entry: (tasks[entry.task], order[entry.system])), notes


def _marked(entry: Evidence, source: NamedSource, part: str) -> Evidence:
    """Before its task can be renamed. One that names no task goes by its file."""
    file = Path(source.data).name if is_path(source.data) else ""
    name = entry.task if is_named(entry.task) else f"{file} {part}"
    return replace(entry, private=True) if isinstance(entry, Scores) and is_private(name) else entry


def _task_name(task: str) -> str:
    """A task's TOML file stands for the name that its runs have."""
    path = Path(task)
    if path.suffix == ".toml" and path.expanduser().is_file():
        return str(read_toml(path.expanduser()).get("name", path.stem))
    return task


def _refuse_checks(
    sources: Sequence[NamedSource], evidence: Sequence[Evidence], options: ReadOptions
) -> None:
    """A metric that no source has may be the name of a check, which is a slice of `checks`."""
    held = {entry.metric.name for entry in evidence}
    lacking = [name for name in options.metrics if name not in held]
    if not lacking or UNNAMED_METRIC in held:
        return
    every_metric = list(evidence)
    with suppress(HowsureError):
        for source in sources:
            if is_path(source.data) and Path(source.data).expanduser().is_dir():
                parts, _ = read_source(source, replace(options, metrics=(), code={}))
                every_metric += chain(*parts.values())
    for name in lacking:
        if any(isinstance(entry, Scores) and name in entry.by_check for entry in every_metric):
            raise check_as_metric(name)


def task_aliases(tasks: Sequence[str]) -> dict[str, str]:
    """For each name in `NAME` or `NAME=OTHER`, the first."""
    return {name: task.split("=")[0] for task in tasks for name in task.split("=")}


def _dropped(
    sources: Sequence[NamedSource],
    named: Sequence[Sequence[Evidence]],
    evidence: Sequence[Evidence],
    options: ReadOptions,
    tasks: Collection[str],
) -> Iterator[Note]:
    """On each source that has nothing of the tasks and metrics. `evidence` is `named`, in a row."""
    entries = iter(evidence)
    for source, size in zip(sources, map(len, named), strict=True):
        of_source = list(islice(entries, size))
        of_task = [entry for entry in of_source if not tasks or entry.task in tasks]
        if any(not options.metrics or entry.metric.name in options.metrics for entry in of_task):
            continue
        lacking = listing(options.metrics if of_task else sorted(tasks))
        if lacking and (of_source or tasks):
            who = RunName(str(source.data) if is_path(source.data) else source.name)
            gist = f"With no score for {lacking}, {{}} is left out."
            yield who.note("dropped-source", gist)


def _on_runs(evidence: Sequence[Evidence]) -> Iterator[Note]:
    """What was saved with the runs that are kept, and how they were made."""
    for scores in (entry for entry in evidence if isinstance(entry, Scores)):
        yield from scores.notes
        if "data" in scores.setup:
            yield from sample_note(RunName(scores.system, scores.task), scores.setup)
    yield from different_settings(evidence)


def _ranks(names: Iterable[str]) -> dict[str, int]:
    """Each name's place in the order of first appearance."""
    return {name: rank for rank, name in enumerate(dict.fromkeys(names))}


def with_systems(source: NamedSource, parts: Parts) -> list[Evidence]:
    """A source's scores under its label; without one, runs of one name also get their files'."""
    evidence = [entry for entries in parts.values() for entry in entries]
    if source.labelled:
        for entries in parts.values():
            if len(systems := dict.fromkeys(entry.system for entry in entries)) > 1:
                raise HowsureError(
                    f"{source.name}= names one system, but its source holds {listing(systems)}; "
                    "leave the label out, or pick a column with --column score=NAME"
                )
        return [replace(entry, system=source.name) for entry in evidence]
    repeated, named = _repeated(evidence), []
    for part, entries in parts.items():
        for entry in entries:
            name = f"{entry.system} ({part})" if entry.system in repeated else entry.system
            named.append(replace(entry, system=name or source.name))
    return named


def _repeated(evidence: Sequence[Evidence]) -> set[str]:
    """The systems that have two scores for one thing."""
    counts = Counter((e.system, e.task, e.metric.name, e.position) for e in evidence)
    return {system for (system, *_), count in counts.items() if count > 1}


def _told_apart(sources: Sequence[NamedSource], named: Sequence[list[Evidence]]) -> list[Evidence]:
    """The scores, with clashing systems named for their sources, such as before/ and after/."""
    parts = list(zip(sources, named, strict=True))
    repeated = _repeated([e for source, entries in parts if not source.labelled for e in entries])
    guessed = (e.system for e in chain(*named) if e.column == Column(e.system, assumed=True))
    if columns := dict.fromkeys(system for system in guessed if system in repeated):
        raise HowsureError(
            f"several sources have the columns {listing(columns)}, which may be systems or "
            "metrics; pick one with --column score=NAME, or name each with --metric"
        )
    evidence = []
    for number, (source, entries) in enumerate(parts, 1):
        is_unique = sum(other.name == source.name for other in sources) == 1
        name = source.name if is_unique else f"{source.name} ({number})"
        alone = len({entry.system for entry in entries}) == 1
        for entry in entries:
            if entry.system in repeated and not source.labelled:
                entry = replace(entry, system=name if alone else f"{name}/{entry.system}")
            evidence.append(entry)
    return evidence


def _with_task_and_metric(
    evidence: Sequence[Evidence], aliases: dict[str, str], x: str | None
) -> list[Evidence]:
    """The scores, with a missing task or metric name taken from the other sources."""
    evidence = [replace(entry, task=aliases.get(entry.task, entry.task)) for entry in evidence]
    tasks = dict.fromkeys(aliases.values() or (entry.task for entry in evidence if entry.task))
    if len(tasks) > 1 and (bare := [entry.system for entry in evidence if not entry.task]):
        raise HowsureError(
            f"{bare[0]}'s scores name no task; pick one of {listing(tasks)} with --task"
        )
    evidence = [replace(e, task=e.task or next(iter(tasks), UNNAMED_TASK)) for e in evidence]
    main_metrics: dict[str, str] = {}
    for entry in evidence:
        if entry.metric.name not in (UNNAMED_METRIC, x) and entry.metric.kind == "mean":
            main_metrics.setdefault(entry.task, entry.metric.name)
    named = []
    for entry in evidence:
        if entry.metric.name == UNNAMED_METRIC and entry.task in main_metrics:
            entry = replace(entry, metric=replace(entry.metric, name=main_metrics[entry.task]))
        named.append(entry)
    return named


def _chosen(
    evidence: list[Evidence], kind: str, wanted: Collection[str], name_of: Callable[[Evidence], str]
) -> list[Evidence]:
    known = dict.fromkeys(map(name_of, evidence))
    if not known:
        raise HowsureError(
            "the sources hold no scores of that kind; check --metric, and their split. "
            "howsure score RUN --metric NAME grades a run's replies anew"
        )
    for choice in wanted:
        if choice not in known:
            raise unknown(kind, choice, known)
    return [entry for entry in evidence if not wanted or name_of(entry) in wanted]


def _as_repeats(runs: Sequence[Evidence]) -> Evidence:
    """Runs that were given one label, as one system's seeds."""
    if len(runs) == 1:
        return runs[0]
    itemised = [run.in_id_order() for run in runs if isinstance(run, Scores)]
    skipped = {item.id: item for run in itemised for item in run.skipped}
    itemised = [run.without(skipped) for run in itemised]
    named = f"the runs labelled {runs[0].system}"
    if len(itemised) < len(runs):
        raise HowsureError(
            f"{named} have no items; put their scores in one table with a seed column"
        )
    first = itemised[0]
    for other in itemised[1:]:
        kinds = (_content_kinds(first) & _content_kinds(other)) - {"prompt"}
        checks: list[Any] = [(first.content[kind], other.content[kind]) for kind in kinds]
        checks += [(first.n, other.n), (first.ids, other.ids)]
        if not all(np.array_equal(*pair) for pair in checks):
            raise HowsureError(
                f"{named} do not have the same items on {first.task}; give each its own label"
            )
        if first.metric.signature != other.metric.signature:
            raise HowsureError(f"{named} were scored with different settings; score all alike")
    rows = np.concatenate([run.rows for run in itemised])
    metric = replace(first.metric, binary=all(run.metric.binary for run in itemised))
    repeats = tuple(map(str, range(1, len(rows) + 1)))
    names = (name for name in first.by_check if all(name in run.by_check for run in itemised))
    by_check = {name: np.concatenate([run.by_check[name] for run in itemised]) for name in names}
    merged = replace(first, metric=metric, rows=rows, repeats=repeats, by_check=by_check)
    seeds = [(run.traces, repeat) for run in itemised for repeat in run.repeats]
    traces = RepeatedTraces(seeds) if any(run.traces for run in itemised) else None
    return replace(merged, skipped=[*skipped.values()], traces=traces)


def _unlike_scales(group: Sequence[Scores]) -> list[Note]:
    maxima = {scores.system: float(np.nanmax(scores.rows)) for scores in group}
    if not (maxima and 0 < min(maxima.values()) <= 1 and 50 <= max(maxima.values()) <= 100):
        return []
    low, high = min(maxima, key=maxima.__getitem__), max(maxima, key=maxima.__getitem__)
    message = (
        f"{low}'s scores reach 1 at most, and {high}'s {maxima[high]:g}. Are only some percentages?"
    )
    return [Note("different-scales", message)]


def _content_kinds(scores: Scores) -> set[str]:
    return {kind for kind in scores.content if not kind.startswith(OTHER_ID)}


def _unverified(group: Sequence[Scores]) -> list[Note]:
    kinds = list(map(_content_kinds, group))
    if len(group) < 2 or not any(kinds) or set.intersection(*kinds):
        return []
    message = (
        f"The sources for {group[0].task} come from different tools, so items are paired on their "
        "ids alone. Check that the tools number the items alike."
    )
    gist = "The sources for {} come from different tools, so items are paired on their ids alone."
    return [Note("unverified-items", message, Subject(gist, task=group[0].task))]
