"""Pairing of runs of lm-evaluation-harness's tasks with that tool's own logs of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import groupby, product

import numpy as np

from howsure.analysis.pairing import shared
from howsure.core.arrays import groups
from howsure.core.errors import HowsureError
from howsure.core.grouping import grouped
from howsure.core.harness import PREFIX, SOURCE, is_task
from howsure.core.notes import Note, RunName
from howsure.core.scores import HARNESS, SUBTASK, Evidence, Scores
from howsure.metrics.aggregations import OwnAggregation, TaskCode
from howsure.metrics.resampled import Resampled
from howsure.runs.settings import LOGGED

_ROUNDING = 1e-4


def _is_logged(entry: Evidence) -> bool:
    return isinstance(entry, Scores) and LOGGED in entry.setup


def _is_bridged(entry: Evidence) -> bool:
    return isinstance(entry, Scores) and HARNESS in entry.content and not _is_logged(entry)


def with_one_name(evidence: Sequence[Evidence], asked: Mapping[str, str]) -> list[Evidence]:
    """A log's `NAME` is a run's `lm-eval:NAME`. Both go by the one that was asked for, if any."""
    prefixed = {entry.task for entry in evidence if is_task(entry.task)} | set(asked)
    built_in = {entry.task for entry in evidence if not _is_logged(entry)}
    named = []
    for entry in evidence:
        task, bare = entry.task, entry.task.removeprefix(PREFIX)
        if task not in asked and _is_logged(entry) and PREFIX + task in prefixed:
            task = PREFIX + task
        elif task not in asked and _is_bridged(entry) and bare in asked and bare not in built_in:
            task = bare
        named.append(replace(entry, task=task))
    return named


def as_the_runs_have_it(
    evidence: Sequence[Evidence], code: TaskCode | None
) -> tuple[list[Evidence], list[Note]]:
    """A run knows a metric's aggregation and a group's weights, where a log only hints at them."""
    runs = {(e.task, e.metric.name): e for e in evidence if _is_bridged(e)}
    kept, notes = list[Evidence](), []
    for entry in evidence:
        run = runs.get((entry.task, entry.metric.name))
        if not (isinstance(entry, Scores) and isinstance(run, Scores)):
            kept.append(entry)
        elif not _is_logged(entry):
            kept.append(_with_code(entry, code) if code else entry)
        elif entry.metric.kind == run.metric.kind:
            kept.append(replace(entry, weighting=run.weighting, notes=()))
        else:
            gist = (
                f"The log of {{}} does not say how to aggregate {entry.metric.name}, which is left "
                "out. Name the task as --task lm-eval:NAME_OR_FILE."
            )
            notes.append(RunName(entry.system, entry.task).note("skipped-metrics", gist))
    return _in_runs_order(kept, list(runs)), [*notes, *_about_rounding(kept)]


def _in_runs_order(evidence: Sequence[Evidence], order: list[tuple[str, str]]) -> list[Evidence]:
    """So that a log has the same main metric as a run of its task."""
    places = {key: place for place, key in enumerate(order)}
    ordered: list[Evidence] = []
    for (is_logged, *_), entries in groupby(evidence, lambda e: (_is_logged(e), e.system, e.task)):
        of_run = list(entries)
        if is_logged:
            of_run.sort(key=lambda entry: places.get((entry.task, entry.metric.name), len(places)))
        ordered += of_run
    return ordered


def _about_rounding(evidence: Sequence[Evidence]) -> Iterator[Note]:
    """The two tools round log-likelihoods differently, and steadily enough for a verdict."""
    scores = (entry for entry in evidence if isinstance(entry, Scores))
    for (task, metric), group in grouped(scores, lambda s: (s.task, s.metric.name)).items():
        for log, run in product(filter(_is_logged, group), filter(_is_bridged, group)):
            if log.metric.kind == "resampled" or log.rows.shape[2] != run.rows.shape[2]:
                continue
            theirs, ours = (scores.rows[:1] for scores in shared(log, run))
            if (ours != theirs).any() and np.allclose(ours, theirs, _ROUNDING, _ROUNDING / 10):
                yield Note(
                    "rounding-gap",
                    f"On every item of {task}, the {metric} of {run.system} is that of "
                    f"{log.system} but for rounding. A verdict on so small a gap says nothing of "
                    "the models; pass --margin.",
                )


def _with_code(scores: Scores, code: TaskCode) -> Scores:
    """A stored aggregation, which can then be taken of any items."""
    stored = scores.metric
    if type(stored) is not Resampled or stored.source != SOURCE:
        return scores
    task = scores.setup["task"].removeprefix(PREFIX)
    if not (functions := code(task, stored.name.partition(":")[0])):
        return scores
    settings = {field.name: getattr(stored, field.name) for field in fields(Resampled)}
    metric = replace(OwnAggregation(**settings, functions=functions), values={})
    parts = groups(scores.labels[SUBTASK]).values() if scores.weighting else [slice(None)]
    for rows in (scores.rows[0, part] for part in parts):
        rows = rows[~np.isnan(rows[:, 0])]
        if (
            len(rows)
            and not abs(metric.statistic(rows).value() - stored.statistic(rows).value()) < 1e-9
        ):
            raise HowsureError(
                f"the code of {PREFIX}{task} does not give the {stored.name} that the run of "
                f"{scores.system} holds; repeat that run, which asks nothing twice"
            )
    return replace(scores, metric=replace(metric, values=stored.values))
