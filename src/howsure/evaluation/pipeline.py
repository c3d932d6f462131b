"""The pipeline of `run` and `score`: infer, parse, score, save and analyse, in that order.

What only `run` needs is imported where it is used, so that `score` starts quickly.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from howsure.analysis.analyse import analyse, check_request
from howsure.analysis.floors import check_floors
from howsure.core.errors import HowsureError, StoppedError
from howsure.core.metric import OfParts
from howsure.core.model import scored_in_windows
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.prompt import Prompt
from howsure.core.scores import Evidence, Scores
from howsure.evaluation.checking import CheckJudge, with_checks
from howsure.evaluation.failures import stopped_note
from howsure.evaluation.jobs import Job
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.score import ScoredRun, evidence_of, score_outputs
from howsure.evaluation.sections import ExportSection, RunsSection
from howsure.evaluation.unit_tests import UnitTests
from howsure.io.records import flat
from howsure.report.result import Result
from howsure.report.sections import Section
from howsure.runs.probabilities import LOGIT_CLASSES
from howsure.runs.resamples import as_resampled

Analyser = Callable[[Sequence[Evidence], Sequence[Note], bool], Result]
"""From the evidence, the notes so far, and whether the work is complete."""
Rounds = Callable[[Sequence[Job], Callable[[Job], ScoredRun], Options], None]
"""Asks the jobs for only as many items as it needs, given the way to score one."""


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    options: Options
    analysis: Analyser
    unit_tests: UnitTests
    no_answer_threshold: float | None
    export: Path | None = None
    judge: CheckJudge | None = None
    rounds: Rounds | None = None

    def check(self, jobs: Sequence[Job], others: Collection[str] = ()) -> None:
        """Refuse what would otherwise fail only after the work was done.

        `others` are systems that are not run, and may still be the baseline.
        """
        systems = list(dict.fromkeys(job.system for job in jobs))
        if self.options.baseline not in (None, *systems):
            systems += sorted(others)
        labels = [name for job in jobs for name in job.prepared.items[0].labels]
        labels += [m.part for job in jobs for m in job.prepared.metrics if isinstance(m, OfParts)]
        labels += [m.breakdown for job in jobs for m in job.prepared.metrics if m.breakdown]
        fields = (name for job in jobs for name, _ in flat(job.prepared.items[0].fields))
        check_request(systems, labels, self.options, fields)
        if self.options.floors:
            metrics = [metric for job in jobs for metric in job.prepared.metrics]
            check_floors(
                self.options, metrics, (name for job in jobs for name in job.check_names())
            )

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
            notes.append(stopped_note(error))
        runs, complete = list(scored.values()), len(scored) == len(jobs)
        accounts = []
        for position, job in enumerate(jobs):
            run = scored.get(position)
            accounts.append({**job.account(run), **(run.account if run else {})})
            notes += [*(job.result_notes() if run else ()), *job.notes()]
        if self.judge:
            judges, judges_notes = self.judge.finish()
            accounts, notes = [*accounts, *judges], [*notes, *judges_notes]
        sections: list[Section] = [RunsSection(accounts)]
        notes += [note for run in runs for note in run.notes]
        if self.export and complete:
            from howsure.evaluation.exporting import export

            written, export_notes = export(self.export, runs)
            sections.append(ExportSection(written))
            notes += export_notes
        if self.options.stops_early and not complete:
            return Result(notes=tuple(notes), complete=False, sections=tuple(sections))
        result = self.analysis(evidence_of(runs), notes, complete)
        if self.options.until_decided:
            from howsure.evaluation.early_stopping import with_savings

            result = with_savings(result, sizes, jobs)
        return result.with_sections(*sections)

    def _work(self, jobs: Sequence[Job]) -> Iterator[ScoredRun | Note]:
        with ExitStack() as locks:
            for job in jobs:
                if job.folder:
                    locks.enter_context(job.folder.locked())
            for job in jobs:
                job.start()
            if self.rounds:
                self.rounds(jobs, self._score, self.options)
            complete = True
            for job, following in zip(jobs, [*jobs[1:], None], strict=True):
                outcome = job.infer(following) or self._score_and_save(job)
                complete &= isinstance(outcome, ScoredRun)
                yield outcome
            for job in jobs if complete else ():
                job.finish()

    def _score_and_save(self, job: Job) -> ScoredRun | Note:
        """Scores that are withheld are saved too, for `show` and `score` to read."""
        scored = self._score(job)
        why, note = job.withheld(scored) or ("", None)
        job.save(replace(scored, resampled=self._resampled(job, scored)), why)
        return note or scored

    def _score(self, job: Job) -> ScoredRun:
        prepared, outputs = job.graded, job.outputs()
        if prepared.runs_code:
            scored = self.unit_tests.score(prepared, job.system, outputs, job.folder)
        elif prepared.has_checks:
            outputs = with_checks(prepared, job.system, outputs, self.judge)
            scored = score_outputs(prepared, job.system, outputs, None)
        else:
            scored = job.score(self.no_answer_threshold)
        parsing = _parsing(prepared, next(iter(outputs.values())).prompt, scored)
        by_logit = {r: list(o.labels.by_logit) for r, o in outputs.items() if o.labels}
        parsing |= {LOGIT_CLASSES: by_logit} if any(by_logit.values()) else {}
        setup = {"parsing": parsing, **job.description(), "items": len(prepared.items)}
        first = next(iter(next(iter(outputs.values())).calls), {})
        if scored_in_windows(first):
            setup |= {"window": first["window"], "stride": first["stride"]}
        left_out = job.failures if len(prepared.items) < len(job.prepared.items) else {}
        shared: dict[str, Any] = {
            "setup": setup,
            "skipped": [i for i in job.prepared.items if i.id in left_out] if left_out else [],
        }
        predictions = replace(scored.predictions, **shared)
        traces = job.traces(predictions, outputs)
        scores = [
            replace(each, **shared, traces=traces.for_metric(each.metric.name))
            for each in scored.scores
        ]
        return replace(scored, predictions=predictions, scores=scores, traces=traces)

    def _resampled(self, job: Job, scored: ScoredRun) -> list[Scores]:
        """So that a user's corpus metric reopens without its code, as asked for and by default."""
        kept = as_resampled(scored.scores, scored.predictions.specs) if job.folder else []
        alone = replace(
            self.options.ungated,
            baseline=None,
            margin=None,
            until_decided=False,
            pick_best=False,
            has_history=False,
            finite=False,
        )
        for scores in kept:
            for options in dict.fromkeys([Options(), alone]):
                with suppress(HowsureError):  # the analysis proper says what is wrong
                    analyse([scores], options)
        return kept


def _parsing(prepared: PreparedTask, prompt: Prompt | None, scored: ScoredRun) -> dict[str, Any]:
    """What run.json records of how the outputs were read."""
    described = prompt.description() if prompt else {}
    keys = ("parser", "words", "stop", "continuation")
    parsing = {key: described[key] for key in keys if described.get(key)}
    if prepared.task.type.has_own_parser:
        parsing["by_task"] = True
    if scored.variants:
        parsing["no_answer_threshold"] = scored.scores[0].details["threshold"]
    return parsing
