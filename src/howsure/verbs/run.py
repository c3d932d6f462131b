"""`howsure run`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Unpack

from howsure.analysis.analyse import analyse, check_request
from howsure.benchmarks import catalogue
from howsure.benchmarks.exam import Exam, exam_notes
from howsure.benchmarks.exporting import check_export
from howsure.benchmarks.exporting import export as export_predictions
from howsure.benchmarks.grading import Attempt, Marked, evidence_of, grade
from howsure.benchmarks.labelling import LabelMap, LabelRules, Labels
from howsure.core import defaults
from howsure.core.errors import HowsureError, count, quoted
from howsure.core.findings import Note
from howsure.core.model import Model
from howsure.core.options import Options, Statistics, several
from howsure.core.task import DataRequest
from howsure.metrics import registry
from howsure.metrics.settings import MetricSettings
from howsure.models.hf import Compute
from howsure.models.majority import Majority
from howsure.models.specs import System, parse_system
from howsure.readers.naming import split_label
from howsure.readers.roles import Columns, Roles
from howsure.report.result import Result
from howsure.runs.disk import DiskFullError
from howsure.runs.folder import RunFolder
from howsure.runs.loop import Answers, collect

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class _Job:
    """One system on one task: a model and a label map for each seed."""

    system: str
    exam: Exam
    models: Mapping[str, Model]
    labels: Mapping[str, LabelMap]
    folder: RunFolder | None


def run(
    *tasks: Any,
    model: Any,
    data: Any = None,
    split: str | None = None,
    limit: int | None = None,
    metric: registry.Metrics = None,
    labels: Labels = None,
    positive: str | None = None,
    column: Columns = None,
    no_answer_threshold: float | None = None,
    out: str | Path | None = defaults.OUT,
    export: str | Path | None = None,
    fresh: bool = False,
    device: str | None = None,
    dtype: str | None = None,
    batch_size: int | None = None,
    max_length: int | None = None,
    progress: Progress | None = None,
    **statistics: Unpack[Statistics],
) -> Result:
    """Run models on tasks, score them, and compare them.

    `model` is a spec such as `"hf:NAME"`, a function, what `howsure.hf` returns, or a list or
    `{name: model}` mapping of those. Outputs are kept under `out`, and the same call resumes from
    them; with `out=None` nothing is written. `progress` is called with a label, the items done
    and their total. The other arguments are the command's options.
    """
    options = Options.parse(statistics)
    compute = Compute(device=device, dtype=dtype, batch_size=batch_size, max_length=max_length)
    chosen = catalogue.resolve(tasks, split, registry.choose(metric))
    systems = _systems(model)
    request = DataRequest(
        split=split,
        data=data,
        alone=len(chosen) == 1,
        columns=Roles.parse(column).given,
        labels=options.labels,
    )
    settings = MetricSettings(positive=positive)
    exams = [
        Exam.prepare(task, request, options, limit=limit, settings=settings) for task in chosen
    ]
    registry.check_settings(settings, [metric for exam in exams for metric in exam.task.metrics])
    known_labels = [name for exam in exams for name in exam.items[0].labels]
    check_request([system.name for system in systems], known_labels, options)
    if no_answer_threshold is not None and not any(task.may_abstain for task in chosen):
        raise HowsureError("--no-answer-threshold is for squad/v2; leave it out")
    if export is not None:
        check_export(Path(export), exams)
    notes = exam_notes(exams, exported=export is not None)
    jobs = _plan(systems, exams, compute, LabelRules.parse(labels), out, notes)

    marked: list[Marked] = []
    work: list[dict[str, Any]] = []
    try:
        with ExitStack() as stack:
            for job in jobs:
                stack.enter_context(job.folder.locked() if job.folder else nullcontext())
            for job, following in zip(jobs, [*jobs[1:], None], strict=True):
                keep = list(following.models.values()) if following and len(job.models) == 1 else []
                answers = _ask(job, fresh, progress, keep)
                work.append(_account(job, answers))
                if unfinished := _unfinished(job, answers):
                    notes.append(unfinished)
                else:
                    marked.append(_grade(job, answers, no_answer_threshold or 0.0))
    except DiskFullError as error:
        notes.append(
            Note(
                "incomplete", f"The run stopped: {error}. Free some space, and repeat the command."
            )
        )

    complete = len(marked) == len(jobs)
    extra: dict[str, Any] = {"runs": work}
    notes += [note for each in marked for note in each.notes]
    if export is not None and complete:
        extra["exported"], more = export_predictions(Path(export), marked)
        notes += more
    result = analyse(
        evidence_of(marked), options, notes=notes, suites=catalogue.SUITES, complete=complete
    )
    return replace(result, extra=extra)


def _systems(model: Any) -> list[System]:
    pairs = model.items() if isinstance(model, Mapping) else map(split_label, several(model))
    systems = [parse_system(given, label) for label, given in pairs]
    if not systems:
        raise HowsureError("name a model, such as --model hf:NAME")
    names = [system.name.casefold() for system in systems]  # as some disks fold folder names
    for system in systems:
        if names.count(system.name.casefold()) > 1:
            raise HowsureError(
                f"two models are called {system.name}; name each with LABEL= in front"
            )
    return systems


def _plan(
    systems: Sequence[System],
    exams: Sequence[Exam],
    compute: Compute,
    rules: LabelRules,
    out: str | Path | None,
    notes: list[Note],
) -> list[_Job]:
    """Find and check every model before any is run."""
    majorities = [cache(partial(_majority, exam, notes)) for exam in exams]
    jobs = []
    for system in systems:
        for exam, majority in zip(exams, majorities, strict=True):
            models = system.models(exam.task, compute, majority)
            labels = {}
            for seed, model in models.items():
                model.check(exam.task, len(exam.items[0].inputs))
                if classes := exam.classes:
                    labels[seed] = rules.map_for(
                        system.name, exam.task, classes, model.class_names()
                    )
            folder = None if out is None else RunFolder.under(out, system.name, exam.folder_name)
            jobs.append(_Job(system.name, exam, models, labels, folder))
    rules.check_used()
    return jobs


def _majority(exam: Exam, notes: list[Note]) -> Model:
    """Fitted on the training split if that can be had, and else on the scored one."""
    task, request = exam.task, exam.request
    one_table = request.data is not None and not (request.path and request.path.is_dir())
    try:
        if "train" not in task.splits or one_table:
            raise HowsureError(f"baseline:majority has no training data for {task.name}")
        return Majority.fit(task, task.load(replace(request, split="train", labels=())).items)
    except HowsureError:
        if not exam.metrics:
            raise
    message = (
        "Where there is no training split to read, baseline:majority takes its answer from the "
        "scored split, which can only flatter it."
    )
    notes.append(Note("majority-from-scored-split", message))
    return Majority.fit(task, exam.dataset.items)


def _description(job: _Job) -> dict[str, Any]:
    models = [
        {"repeat": seed, **model.identity(), "fingerprint": model.fingerprint()}
        for seed, model in job.models.items()
    ]
    return {
        "system": job.system,
        "task": job.exam.task.name,
        **job.exam.description(),
        "models": models,
    }


def _ask(
    job: _Job, fresh: bool, progress: Progress | None, keep: Sequence[Model]
) -> dict[str, Answers]:
    """Each seed's outputs. A model stays in memory only if the next job needs it."""
    if job.folder:
        job.folder.begin(_description(job), job.exam.items)
    answers = {}
    with job.folder.journal() if job.folder else nullcontext() as journal:
        for seed, model in job.models.items():
            label = " ".join(filter(None, (job.system, job.exam.task.name, seed)))
            answers[seed] = collect(
                model,
                job.exam.task,
                job.exam.items,
                journal=journal,
                repeat=seed,
                fresh=fresh,
                progress=partial(progress or (lambda *_: None), label),
            )
            if not any(model is other for other in keep):
                model.release()
    return answers


def _account(job: _Job, answers: Mapping[str, Answers]) -> dict[str, Any]:
    reused = sum(each.reused for each in answers.values())
    answered = sum(output is not None for each in answers.values() for output in each.outputs)
    return {
        "system": job.system,
        "task": job.exam.task.name,
        "folder": job.folder and str(job.folder.path),
        "computed": answered - reused,
        "reused": reused,
    }


def _unfinished(job: _Job, answers: Mapping[str, Answers]) -> Note | None:
    failures = [failure for each in answers.values() for failure in each.failures]
    if not failures:
        return None
    item, reason = failures[0]
    resumes = job.folder and all(model.fingerprint() for model in job.models.values())
    mend = (
        "retries only what is missing" if resumes else "starts over, unless the model has a version"
    )
    return Note(
        "incomplete",
        f"{job.system} on {job.exam.task.name} is not scored, as it failed on "
        f"{count(len(failures), 'item')}, such as {quoted(item)}: {reason}. "
        f"The same command {mend}.",
    )


def _grade(job: _Job, answers: Mapping[str, Answers], threshold: float) -> Marked:
    attempts = {seed: Attempt(each.outputs, job.labels.get(seed)) for seed, each in answers.items()}
    marked = grade(job.exam, job.system, attempts, threshold)
    if job.folder:
        description = {**_description(job), **marked.graded.description(marked.scores)}
        job.folder.finish(description, marked.graded.rows(marked.scores))
    return marked
