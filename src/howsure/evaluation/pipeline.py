"""The pipeline of `run` and `score`: infer, parse, score, save and analyse, in that order.

What only `run` needs is imported where it is used, so that `score` starts quickly.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from howsure.analysis.analyse import analyse, check_request
from howsure.benchmarks.registry import SUITES
from howsure.core.errors import HowsureError, StoppedError
from howsure.core.model import Progress
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.evaluation.jobs import Job
from howsure.evaluation.score import ScoredRun, evidence_of, score_outputs
from howsure.evaluation.sections import ExportSection, RunsSection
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
            from howsure.evaluation.exporting import export

            written, export_notes = export(self.export, runs)
            sections.append(ExportSection(written))
            notes += export_notes
        if self.options.until_decided and not complete:
            return Result(notes=tuple(notes), complete=False, sections=tuple(sections))
        evidence = evidence_of(runs)
        result = analyse(evidence, self.options, notes=notes, suites=SUITES, complete=complete)
        if self.options.until_decided:
            from howsure.evaluation.early_stopping import with_savings

            result = with_savings(result, sizes, jobs)
        return replace(result, sections=tuple(sections))

    def _work(self, jobs: Sequence[Job]) -> Iterator[ScoredRun | Note]:
        with ExitStack() as locks:
            for job in jobs:
                if job.folder:
                    locks.enter_context(job.folder.locked())
            if self.options.until_decided:
                from howsure.evaluation.early_stopping import run_until_decided

                run_until_decided(jobs, self._score, self.options, self.fresh, self.progress)
            for job, following in zip(jobs, [*jobs[1:], None], strict=True):
                if unfinished := job.infer(self.fresh, self.progress, following):
                    yield unfinished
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
