"""Early stopping: `run --until-decided` takes the items in one random order, up to a verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from howsure.analysis.analyse import analyse
from howsure.analysis.early_stopping import ORDER_LABEL
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.model import Progress
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import SUBTASK
from howsure.evaluation.jobs import Job
from howsure.evaluation.model_jobs import ModelJob
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.score import ScoredRun, evidence_of
from howsure.metrics.padded import Padded
from howsure.report.result import Result

_FIRST_ROUND = 16
_GROWTH = 1.15


def in_random_order(prepared: PreparedTask, options: Options) -> PreparedTask:
    """The order in which `compare` would replay it. The run is kept apart from a whole one."""
    check_bounded_mean(prepared, "--pick-best" if options.pick_best else "--until-decided")
    items = sorted(prepared.items, key=lambda item: item.id)
    order = np.random.default_rng(options.seed).permutation(len(items)).tolist()
    turns = [
        replace(items[position], labels={**items[position].labels, ORDER_LABEL: str(turn)})
        for turn, position in enumerate(order)
    ]
    return replace(prepared, items=turns, layout=replace(prepared.layout, stopped_early=True))


def check_bounded_mean(prepared: PreparedTask, option: str) -> None:
    metric = prepared.metrics[0] if prepared.metrics else None
    is_bounded = metric and metric.bounds and math.isfinite(metric.bounds[1] - metric.bounds[0])
    if not (metric and metric.kind == "mean" and is_bounded) or isinstance(metric, Padded):
        mend = ", of a group that is weighted by size" if prepared.layout.strata == SUBTASK else ""
        raise HowsureError(
            f"{option} serves bounded means of one score for each item, which "
            f"{prepared.task.name}'s {metric.name if metric else 'main metric'} is not; choose a "
            f"--metric that is{mend}"
        )


def counted_on(progress: Progress | None, before: int, total: int) -> Progress | None:
    """A round's progress, as that through all the items."""
    return progress and (lambda label, done, _: progress(label, before + done, total))


def check_one_run_each(jobs: Sequence[ModelJob], option: str) -> None:
    if any(len(job.models) > 1 for job in jobs):
        raise HowsureError(f"{option} takes no account of seeds; give one run of each system")


def check_jobs(jobs: Sequence[ModelJob], options: Options) -> None:
    has_seeds = any(len(job.models) > 1 for job in jobs)
    if len({job.system for job in jobs}) < 2 or options.by or has_seeds:
        raise HowsureError(
            "--until-decided needs two or more systems, one run of each, and no --by"
        )


def run_until_decided(
    jobs: Sequence[Job],
    score: Callable[[Job], ScoredRun],
    options: Options,
) -> None:
    """Ask in growing rounds, and leave each job's task with the items that it was asked."""
    tasks = list(dict.fromkeys(job.prepared.task.name for job in jobs))
    # Every task has the same pairs, so each gets an equal share of α.
    level = 1 - options.alpha / (1 if options.correction == "none" else len(tasks))
    testing = replace(options, level=level, resamples=defaults.NO_RESAMPLING)
    for task in tasks:
        rivals = [
            job for job in jobs if isinstance(job, ModelJob) and job.prepared.task.name == task
        ]
        whole, done, progress = rivals[0].prepared, 0, rivals[0].options.progress
        for job in rivals:
            job.begin()
        while done < len(whole.items):
            end = max(done + _FIRST_ROUND, math.ceil(done * _GROWTH))
            for job in rivals:
                job.prepared = whole.with_items(whole.items[:end])
                shown = counted_on(progress, done, len(whole.items))
                job.ask(whole.items[done:end], shown, then=job.first_model)
            done = end
            if any(job.is_held_up for job in rivals):
                break
            so_far = analyse(evidence_of(list(map(score, rivals))), testing, complete=False)
            if all(comparison.details["decided"] for comparison in so_far.comparisons):
                break
        for job in rivals:
            job.ask([], None, then=None)


def with_savings(result: Result, sizes: Mapping[str, int], jobs: Sequence[Job]) -> Result:
    """Say how much of each task was never run."""
    comparisons = [
        replace(c, details={**c.details, "items_available": sizes[c.task]})
        for c in result.comparisons
    ]
    asked = sum(len(job.prepared.items) for job in jobs)
    whole = sum(sizes[job.prepared.task.name] for job in jobs)
    message = (
        f"The systems were run on {asked:,} items of {whole:,} between them, which saved "
        f"{1 - asked / whole:.0%}."
    )
    notes = (*result.notes, Note("saved", message))
    return replace(result, comparisons=tuple(comparisons), notes=notes)
