"""`run --pick-best`: the systems that are still in take the items in rounds that grow."""

import math
from collections.abc import Callable, Iterator, Sequence

from howsure.core.errors import HowsureError
from howsure.core.options import Options
from howsure.evaluation.early_stopping import check_one_run_each, counted_on
from howsure.evaluation.jobs import Job
from howsure.evaluation.model_jobs import ModelJob
from howsure.evaluation.score import ScoredRun, evidence_of
from howsure.selection.lineup import Lineup, check_request

_FIRST_ROUND, _GROWTH = 32, 1.25
_FIRST_LOADED_ROUND, _MOST_LOADS = 64, 6


def check_jobs(jobs: Sequence[ModelJob], options: Options) -> None:
    tasks = dict.fromkeys(job.prepared.task.name for job in jobs)
    main = jobs[0].prepared.metrics[0]
    check_request(tasks, {job.system for job in jobs}, main, options)
    check_one_run_each(jobs, "--pick-best")
    if jobs[0].failed == "skip":
        raise HowsureError(
            "--pick-best cannot know which of the unasked items would fail, and so cannot leave "
            "them out; pass --failed wrong"
        )
    for job in jobs:
        if main.name not in (metric.name for metric in job.prepared.metrics):
            raise HowsureError(
                f"{job.system} has no {main.name}; choose a --metric that every system has"
            )


def round_end(done: int, items: int, *, reloads: bool) -> int:
    """Where models take turns in memory, rounds at least double, so that there are few."""
    if not reloads:
        return min(items, max(done + _FIRST_ROUND, math.ceil(done * _GROWTH)))
    growth = max(2.0, (items / _FIRST_LOADED_ROUND) ** (1 / (_MOST_LOADS - 1)))
    end = max(_FIRST_LOADED_ROUND, math.ceil(done * growth))
    return items if end * _GROWTH > items else end


def run_in_rounds(jobs: Sequence[Job], score: Callable[[Job], ScoredRun], options: Options) -> None:
    """It leaves each job's task with the items that it was asked."""
    rivals = [job for job in jobs if isinstance(job, ModelJob)]
    whole = {job.system: job.prepared for job in rivals}
    items, scored = rivals[0].prepared.items, dict[str, ScoredRun]()
    for job in rivals:
        job.begin()
    order, alive, end = rivals, rivals, 0
    try:
        while end < len(items):
            reloads = len({id(job.weights) for job in alive if job.weights}) > 1
            end = round_end(end, len(items), reloads=reloads)
            for job, following in _with_following(alive):
                done = len(job.prepared.items) if job.system in scored else 0
                job.prepared = whole[job.system].with_items(items[:end])
                progress = counted_on(job.options.progress, done, len(items))
                job.ask(items[done:end], progress, then=following.first_model)
            if any(job.is_held_up for job in alive):
                return
            scored |= {job.system: score(job) for job in alive}
            runs = [scored[job.system] for job in rivals]
            race = Lineup.of(evidence_of(runs), (), options).race(options)
            if race.outcome != "undecided":
                return
            # The next round starts with the model that is in memory.
            order, kept = order[::-1], {rivals[place].system for place in race.kept}
            last, alive = alive[-1], [job for job in order if job.system in kept]
            last.release_unless(alive[0].first_model)
    finally:
        for job in rivals:
            job.release_unless(None)


def _with_following(jobs: Sequence[ModelJob]) -> Iterator[tuple[ModelJob, ModelJob]]:
    return zip(jobs, [*jobs[1:], jobs[-1]], strict=True)
