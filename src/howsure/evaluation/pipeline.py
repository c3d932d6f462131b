"""The pipeline of `run` and `score`: infer, parse, score, save and analyse, in that order."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from howsure.analysis.analyse import analyse, check_request
from howsure.benchmarks.registry import SUITES
from howsure.core.errors import HowsureError, StoppedError
from howsure.core.model import Progress
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.evaluation import early_stopping, exporting
from howsure.evaluation.infer import has_later_requests
from howsure.evaluation.jobs import Job, ModelJob
from howsure.evaluation.score import ScoredRun, evidence_of, score_outputs
from howsure.evaluation.sections import DryRunSection, ExportSection, RunsSection
from howsure.evaluation.unit_tests import UnitTests
from howsure.report.result import Result
from howsure.report.sections import Section
from howsure.runs.resamples import as_resampled, write_resamples


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    options: Options
    unit_tests: UnitTests
    no_answer_threshold: float | None
    fresh: bool
    progress: Progress | None
    export: Path | None = None

    def check(self, jobs: Sequence[Job]) -> None:
        """Refuse what would otherwise fail only after the work was done."""
        systems = list(dict.fromkeys(job.system for job in jobs))
        labels = [name for job in jobs for name in job.prepared.items[0].labels]
        check_request(systems, labels, self.options)
        has_seeds = any(isinstance(job, ModelJob) and len(job.models) > 1 for job in jobs)
        if self.options.until_decided and (len(systems) < 2 or self.options.by or has_seeds):
            raise HowsureError(
                "--until-decided needs two or more systems, one run of each, and no --by"
            )

    def preview(self, jobs: Sequence[ModelJob], notes: Sequence[Note]) -> Result:
        """`--dry-run`."""
        notes = list(notes)
        for job in jobs:
            task = job.prepared.task
            items = job.prepared.items if task.type.has_own_requests else ()
            if any(has_later_requests(job.first_model, task, item) for item in items):
                message = (
                    f"{task.name} makes further requests that depend on the replies. Only each "
                    "item's next one is counted."
                )
                notes.append(Note("later-requests", message))
        section = DryRunSection([job.preview(self.fresh) for job in jobs])
        return Result(notes=tuple(notes), sections=(section,))

    def evaluate(self, jobs: Sequence[Job], notes: Sequence[Note]) -> Result:
        """Each job is saved as it finishes. A note says what stopped any that did not."""
        sizes = {job.prepared.task.name: len(job.prepared.items) for job in jobs}
        notes = list(notes)
        scored: dict[int, ScoredRun] = {}
        try:
            for position, outcome in enumerate(self._work(jobs)):
                if isinstance(outcome, Note):
                    notes.append(outcome)
                else:
                    scored[position] = outcome
        except StoppedError as error:
            message = f"The run stopped: {error}. The same command resumes it."
            notes.append(Note("incomplete", message))
        runs, complete = list(scored.values()), len(scored) == len(jobs)
        accounts = []
        for position, job in enumerate(jobs):
            run = scored.get(position)
            accounts.append({**job.account(run), **(run.account if run else {})})
        sections: list[Section] = [RunsSection(accounts)]
        notes += [note for run in runs for note in run.notes]
        if self.export and complete:
            written, export_notes = exporting.export(self.export, runs)
            sections.append(ExportSection(written))
            notes += export_notes
        if self.options.until_decided and not complete:
            return Result(notes=tuple(notes), complete=False, sections=tuple(sections))
        evidence = evidence_of(runs)
        result = analyse(evidence, self.options, notes=notes, suites=SUITES, complete=complete)
        if self.options.until_decided:
            result = early_stopping.with_savings(result, sizes, jobs)
        return replace(result, sections=tuple(sections))

    def _work(self, jobs: Sequence[Job]) -> Iterator[ScoredRun | Note]:
        model_jobs = [job for job in jobs if isinstance(job, ModelJob)]
        with ExitStack() as locks:
            for job in jobs:
                if job.folder:
                    locks.enter_context(job.folder.locked())
            if self.options.until_decided:
                early_stopping.run_until_decided(
                    model_jobs, self._score, self.options, self.fresh, self.progress
                )
            for job, following in zip(jobs, [*jobs[1:], None], strict=True):
                if isinstance(job, ModelJob):
                    job.begin()
                    if not self.options.until_decided:
                        then = following.first_model if isinstance(following, ModelJob) else None
                        job.ask(job.prepared.items, self.fresh, self.progress, then)
                    if job.failures:
                        yield job.unfinished()
                        continue
                scored = self._score(job)
                self._keep_resamples(job, scored)
                job.save(scored)
                yield scored

    def _score(self, job: Job) -> ScoredRun:
        prepared, outputs = job.prepared, job.outputs()
        if prepared.runs_code:
            scored = self.unit_tests.score(prepared, job.system, outputs, job.folder)
        else:
            scored = score_outputs(prepared, job.system, outputs, self.no_answer_threshold)
        setup = job.description()
        return replace(scored, scores=[replace(scores, setup=setup) for scores in scored.scores])

    def _keep_resamples(self, job: Job, scored: ScoredRun) -> None:
        """So that a user's corpus metric reopens without its code, as asked for and by default."""
        if job.folder is None:
            return
        kept = as_resampled(scored.scores, job.prepared.specs)
        alone = replace(self.options, baseline=None, fail_on=None, margin=None, until_decided=False)
        for scores in kept:
            for options in dict.fromkeys([Options(), alone]):
                with suppress(HowsureError):  # the analysis proper says what is wrong
                    analyse([scores], options)
        write_resamples(job.folder, kept)


@contextmanager
def on_cluster(jobs: Sequence[ModelJob], scheduler: Any) -> Iterator[None]:
    """Have the jobs' models answer on a Dask cluster, if one is named."""
    if scheduler is None:
        yield
        return
    from howsure.models.dask_proxy import Engines, RemoteModel
    from howsure.parallel.dask_cluster import connect_cluster

    with connect_cluster(scheduler) as workers:
        engines = Engines(workers)
        for job in jobs:
            job.models = {
                repeat: [RemoteModel(model, engines) for model in samples]
                for repeat, samples in job.models.items()
            }
        yield
