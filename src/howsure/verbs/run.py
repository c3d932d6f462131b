"""`howsure run`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from howsure.analysis.analyse import analyse, check_request
from howsure.benchmarks import catalogue, exporting, racing
from howsure.benchmarks.exam import Exam, exam_notes
from howsure.benchmarks.grading import Marked, evidence_of
from howsure.benchmarks.jobs import Job
from howsure.benchmarks.labelling import LabelRules, Labels
from howsure.benchmarks.planner import Planner
from howsure.benchmarks.prompts import Asking, columns_of, parse_prompts
from howsure.benchmarks.sections import DryRunSection, ExportSection, RunsSection
from howsure.benchmarks.testing import Tester
from howsure.core import defaults
from howsure.core.errors import HowsureError, StoppedError
from howsure.core.model import Progress
from howsure.core.notes import Note
from howsure.core.options import Options, Statistics, several
from howsure.core.task import DataRequest
from howsure.metrics import registry
from howsure.metrics.settings import MetricSettings
from howsure.models.api import Connection
from howsure.models.hf import Compute
from howsure.models.remote import Engines, RemoteModel
from howsure.models.specs import Setup, parse_system
from howsure.readers.dates import DATE, day
from howsure.readers.naming import split_label
from howsure.readers.roles import Columns, Roles
from howsure.report.result import Result
from howsure.report.sections import Section
from howsure.system.cluster import connected
from howsure.system.sandbox import Sandbox
from howsure.verbs.reporting import Reports, reported


@reported
def run(
    *tasks: Any,
    model: Any,
    prompt: Any = None,
    data: Any = None,
    split: str | None = None,
    limit: int | None = None,
    after: Any = None,
    examples: Any = None,
    metric: registry.Metrics = None,
    labels: Labels = None,
    positive: str | None = None,
    column: Columns = None,
    no_answer_threshold: float | None = None,
    shots: int | None = None,
    chat: bool | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    top_p: float = 1.0,
    samples: int = 1,
    repeats: int = 1,
    model_seed: int = 0,
    stride: int | None = None,
    until_decided: bool = False,
    dry_run: bool = False,
    out: str | Path | None = defaults.OUT,
    export: str | Path | None = None,
    fresh: bool = False,
    device: str | None = None,
    dtype: str | None = None,
    batch_size: int | None = None,
    max_length: int | None = None,
    concurrency: int = defaults.CONCURRENCY,
    timeout: float = defaults.TIMEOUT,
    retries: int = defaults.RETRIES,
    time_limit: float = defaults.TIME_LIMIT,
    memory_limit: int = defaults.MEMORY_LIMIT,
    workers: int | None = None,
    unsafe_no_sandbox: bool = False,
    scheduler: Any = None,
    progress: Progress | None = None,
    report: Reports = None,
    verbose: bool = False,
    **statistics: Unpack[Statistics],
) -> Result:
    """Run models on tasks, score them, and compare them.

    `model` is a spec such as `"hf:NAME"`, a function, what `howsure.hf` returns, or a list or
    `{name: model}` mapping of those. `prompt` is likewise a file, a template, a task's own prompt's
    name, or several; in a mapping it may be a dict of a prompt file's keys. Outputs are kept under
    `out`, and the same call resumes from them; with `out=None` nothing is written. `progress` is
    called with a label, the items done and their total. `scheduler` may be a Dask `Client`. The
    rest are the command's options.
    """
    options = Options.parse(statistics, until_decided=until_decided)
    setup = Setup(
        Compute(device=device, dtype=dtype, batch_size=batch_size, max_length=max_length),
        Connection(concurrency=concurrency, timeout=timeout, retries=retries),
        chat,
    )
    asking = Asking(
        shots=shots,
        max_tokens=max_tokens,
        temperature=temperature,
        top_p=top_p,
        samples=samples,
        repeats=repeats,
        model_seed=model_seed,
        stride=stride,
    )
    chosen, prompts = (
        catalogue.resolve(tasks, split, registry.choose(metric)),
        parse_prompts(prompt),
    )
    named = model.items() if isinstance(model, Mapping) else map(split_label, several(model))
    systems = [parse_system(given, label and str(label), setup) for label, given in named]
    request = DataRequest(
        split=split,
        data=data,
        alone=len(chosen) == 1,
        columns=Roles.parse(column).given,
        labels=(*options.labels, *[DATE] * (after is not None)),
        inputs=tuple(columns_of(prompts)),
        after=None if after is None else day(after, "--after"),
        examples=examples,
    )
    settings = MetricSettings(positive=positive)
    exams = [
        Exam.prepare(task, request, options, limit=limit, settings=settings) for task in chosen
    ]
    exams = [exam.with_samples(samples, metrics_chosen=bool(metric)) for exam in exams]
    sandbox = Sandbox(
        time_limit=time_limit, memory_limit=memory_limit, unsafe_no_sandbox=unsafe_no_sandbox
    )
    tester = Tester(sandbox=sandbox, workers=workers, fresh=fresh, progress=progress)
    if not dry_run:
        tester.check(exams)
    registry.check_settings(settings, [metric for exam in exams for metric in exam.task.metrics])
    if no_answer_threshold is not None and not any(task.may_abstain for task in chosen):
        raise HowsureError("--no-answer-threshold is for squad/v2; leave it out")
    if export is not None:
        exporting.check_export(Path(export), exams)
    notes = exam_notes(exams, exported=export is not None)
    if until_decided:
        exams = [racing.in_random_order(exam, options.seed) for exam in exams]
    planner = Planner(
        prompts=prompts,
        asking=asking,
        rules=LabelRules.parse(labels),
        tester=tester,
        out=out,
        notes=notes,
    )
    jobs = planner.jobs(systems, exams)
    _check_jobs(jobs, options)
    if dry_run:
        previews = [job.preview(fresh) for job in jobs]
        return Result(notes=tuple(notes), sections=(DryRunSection(previews),))

    with ExitStack() as stack:
        if scheduler is not None:
            engines = Engines(stack.enter_context(connected(scheduler)))
            for job in jobs:
                job.models = {
                    repeat: [RemoteModel(each, engines) for each in own]
                    for repeat, own in job.models.items()
                }
        marked = _work(jobs, options, no_answer_threshold or 0.0, fresh, progress, notes)
    complete = len(marked) == len(jobs)
    sections: tuple[Section, ...] = (RunsSection([job.account() for job in jobs]),)
    notes += [note for each in marked for note in each.notes]
    if export is not None and complete:
        exported, more = exporting.export(Path(export), marked)
        sections += (ExportSection(exported),)
        notes += more
    if until_decided and not complete:
        return Result(notes=tuple(notes), complete=False, sections=sections)
    result = analyse(
        evidence_of(marked), options, notes=notes, suites=catalogue.SUITES, complete=complete
    )
    return replace(
        racing.with_savings(result, exams, jobs) if until_decided else result, sections=sections
    )


def _check_jobs(jobs: Sequence[Job], options: Options) -> None:
    """Refuse what would otherwise fail only after the models had run."""
    if not jobs:
        raise HowsureError("name a model, such as --model hf:NAME")
    places = [(job.system.casefold(), job.exam.task.name) for job in jobs]  # some disks fold names
    for job, place in zip(jobs, places, strict=True):
        if places.count(place) > 1:
            raise HowsureError(
                f"two models are called {job.system}; name each with LABEL= in front"
            )
    systems = list(dict.fromkeys(job.system for job in jobs))
    check_request(systems, [name for job in jobs for name in job.exam.items[0].labels], options)
    if options.until_decided and (
        len(systems) < 2 or options.by or any(len(job.models) > 1 for job in jobs)
    ):
        raise HowsureError(
            "--until-decided needs two or more systems, one run of each, and no --by"
        )


def _work(
    jobs: Sequence[Job],
    options: Options,
    threshold: float,
    fresh: bool,
    progress: Progress | None,
    notes: list[Note],
) -> list[Marked]:
    """The jobs that finished. A note says what stopped any other."""
    marked = []
    try:
        with ExitStack() as stack:
            for job in jobs:
                stack.enter_context(job.folder.locked() if job.folder else nullcontext())
            if options.until_decided:
                racing.race(jobs, options, threshold, fresh, progress)
            for job, following in zip(jobs, [*jobs[1:], None], strict=True):
                job.begin()
                if not options.until_decided:
                    job.ask(job.exam.items, fresh, progress, then=following)
                if job.failures:
                    notes.append(job.unfinished())
                    continue
                graded = job.grade(threshold)
                job.save(graded)
                marked.append(graded)
    except StoppedError as error:
        message = f"The run stopped: {error}. The same command resumes it."
        notes.append(Note("incomplete", message))
    return marked
