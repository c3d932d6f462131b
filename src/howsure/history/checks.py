"""What `run --history` refuses before any model is asked."""

from collections.abc import Sequence

from howsure.analysis.population import check_dated
from howsure.evaluation.early_stopping import check_bounded_mean, check_one_run_each
from howsure.evaluation.model_jobs import ModelJob
from howsure.history.reading import History


def check_jobs_sampled(jobs: Sequence[ModelJob], history: History) -> None:
    check_one_run_each(jobs, "--history")
    by_task = {job.prepared.task.name: job for job in jobs}
    for task, job in by_task.items():
        prepared = job.prepared
        check_bounded_mean(prepared, "--history")
        own = history.of_task(task, prepared.metrics[0].name, is_only=len(by_task) == 1)
        own.places([item.id for item in prepared.items], job.system)
        check_dated(job.system, prepared.description, own.size)
