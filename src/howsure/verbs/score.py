"""`howsure score`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import EllipsisType
from typing import Any, Unpack

from howsure.analysis.analyse import analyse, check_request
from howsure.benchmarks import catalogue, submissions
from howsure.benchmarks.exam import Exam, exam_notes
from howsure.benchmarks.grading import Marked, evidence_of, grade
from howsure.benchmarks.labelling import LabelRules, Labels
from howsure.benchmarks.parsing import Attempt
from howsure.benchmarks.predictions import Predictions, add_no_answer_scores, read_predictions
from howsure.benchmarks.prompt_checks import check_golds
from howsure.benchmarks.prompts import reading_prompt
from howsure.benchmarks.referenced import Scoring
from howsure.benchmarks.samples import samples_for
from howsure.benchmarks.sections import RunsSection
from howsure.benchmarks.testing import Tester
from howsure.core import defaults
from howsure.core.errors import HowsureError, count, listing, unknown
from howsure.core.model import Progress
from howsure.core.notes import Note
from howsure.core.options import Options, Statistics
from howsure.core.prompt import Prompt
from howsure.core.task import DataRequest, Task
from howsure.metrics import registry
from howsure.metrics.settings import MetricSettings, parse_weights
from howsure.readers.exports import CODE, NUMBER
from howsure.readers.naming import Source, named_sources
from howsure.readers.roles import Columns, Roles
from howsure.report.result import Result
from howsure.runs.folder import OUTPUTS, RunFolder
from howsure.system.sandbox import Sandbox
from howsure.verbs.reporting import Reports, reported


@reported
def score(
    *predictions: Any,
    task: Any = None,
    data: Any = None,
    split: str | None = None,
    metric: registry.Metrics = None,
    references: Any = None,
    meta: Any = None,
    column: Columns = None,
    labels: Labels = None,
    positive: str | None = None,
    normalize: bool = False,
    lowercase: bool = False,
    tokenize: str | None = None,
    smooth: str | None = None,
    smooth_value: float | None = None,
    bleu_order: int | None = None,
    bleu_weights: str | Sequence[float] | None = None,
    chrf_order: int | None = None,
    chrf_beta: float | None = None,
    stem: bool = False,
    rouge_ascii: bool = False,
    multi_reference: str | None = None,
    no_answer_scores: Any = None,
    no_answer_threshold: float | None = None,
    time_limit: float = defaults.TIME_LIMIT,
    memory_limit: int = defaults.MEMORY_LIMIT,
    workers: int | None = None,
    unsafe_no_sandbox: bool = False,
    fresh: bool = False,
    out: str | Path | EllipsisType | None = ...,
    progress: Progress | None = None,
    report: Reports = None,
    verbose: bool = False,
    **statistics: Unpack[Statistics],
) -> Result:
    """Score predictions on a `task`, or by a `metric` against `references`; and compare systems.

    A prediction source is a file, a list, a data frame or `{id: answer}`; several are given one
    after another, or as `{name: source}`. `references` is a file, a list of files, or a list with
    each item's reference or list of references. A metric is a name, or a function of a prediction
    and its reference. Unless `out` says otherwise, only runs of code are saved, under `runs`, so
    that they resume; with `out=None` nothing is. The other arguments are the command's options.
    """
    options = Options.parse(statistics)
    roles, metrics = Roles.parse(column, options.labels), registry.choose(metric)
    settings = MetricSettings(
        positive=positive,
        normalize=normalize,
        lowercase=lowercase,
        tokenize=tokenize,
        smooth=smooth,
        smooth_value=smooth_value,
        bleu_order=bleu_order,
        bleu_weights=parse_weights(bleu_weights),
        chrf_order=chrf_order,
        chrf_beta=chrf_beta,
        stem=stem,
        rouge_ascii=rouge_ascii,
        multi_reference=multi_reference,
    )
    sources = named_sources(predictions)
    notes: list[Note] = []
    if task is None:
        if not metrics or data is not None or split is not None:
            raise HowsureError(
                "say how to score: --task (with any --data and --split), or --metric"
            )
        scoring = Scoring(
            references=references, meta=meta, metrics=metrics, roles=roles, labels=options.labels
        )
        work = list(
            scoring.tasks([run for s in sources for run in read_predictions(s, None, roles)])
        )
    elif references is not None or meta is not None:
        raise HowsureError(
            "a --task has its own references and labels; leave out --references and --meta"
        )
    else:
        work = _by_task(catalogue.resolve([task], split, metrics), sources, roles, notes)
    # The roles of items and predictions are the predictions' own; these describe a task's data.
    columns = {role: name for role, name in roles.given.items() if role in ("prompt", "reference")}
    alone = len(work) == 1 and not notes
    request = DataRequest(
        split=split, data=data, alone=alone, columns=columns, labels=options.labels
    )
    odds, rules = _no_answer_sources(no_answer_scores, sources), LabelRules.parse(labels)
    marked: list[tuple[Exam, Marked]] = []
    exams = [
        _as_exported(Exam.prepare(each, request, options, settings=settings), runs, roles)
        for each, runs in work
    ]
    for exam in exams:
        if exam.task.ability == "likelihood" or not exam.task.metrics:
            raise HowsureError(
                f"{exam.task.name} has no metric of predictions; use howsure run, or --metric"
            )
    registry.check_settings(settings, [m for exam in exams for m in exam.task.metrics])
    sandbox = Sandbox(
        time_limit=time_limit, memory_limit=memory_limit, unsafe_no_sandbox=unsafe_no_sandbox
    )
    tester = Tester(sandbox=sandbox, workers=workers, fresh=fresh, progress=progress)
    tester.check(exams)
    for exam, (_, runs) in zip(exams, work, strict=True):
        systems = {
            system: _attempts(exam, repeats, roles, rules, odds.get(system, ()), notes)
            for system, repeats in _by_system(runs).items()
        }
        if exam.task.ability != "program":
            marked += [(exam, grade(exam, *each, no_answer_threshold)) for each in systems.items()]
            continue
        check_request(list(systems), list(exam.items[0].labels), options)
        fewest = min(attempt.fewest for own in systems.values() for attempt in own.values())
        exam = exam.with_samples(fewest, metrics_chosen=bool(metrics))
        for system, attempts in systems.items():
            folder = _folder(exam, system, out)
            with folder.locked() if folder else nullcontext():
                marked.append((exam, tester.grade(exam, system, attempts, folder)))
    rules.check_used()
    if (odds or no_answer_threshold is not None) and not any(each.variants for _, each in marked):
        raise HowsureError(
            "a no-answer threshold needs squad/v2 and a score for each question; "
            "pass --task squad/v2 and --no-answer-scores FILE"
        )
    notes += [
        *exam_notes(exams, exported=True),
        *(note for _, each in marked for note in each.notes),
    ]
    evidence = evidence_of([each for _, each in marked])
    result = analyse(evidence, options, notes=notes, suites=catalogue.SUITES)
    return result.with_sections(RunsSection([_save(exam, each, out) for exam, each in marked]))


def _by_task(
    tasks: Sequence[Task], sources: Sequence[Source], roles: Roles, notes: list[Note]
) -> list[tuple[Task, list[Predictions]]]:
    names = [task.name for task in tasks]
    runs = [run for source in sources for run in read_predictions(source, names, roles)]
    work = [(task, [run for run in runs if run.task == task.name]) for task in tasks]
    if not runs:
        raise HowsureError(f"there are no predictions for {listing(names)}; check --task")
    if absent := [task.name for task, own in work if not own]:
        notes.append(Note("missing-tasks", f"There are no predictions for {listing(absent)}."))
    return [(task, own) for task, own in work if own]


def _as_exported(exam: Exam, runs: Sequence[Predictions], roles: Roles) -> Exam:
    """Runs that were made on a sample of the items are scored on that sample."""
    if not all(run.parsed_as for run in runs):
        return exam
    ids = {
        name for run in runs for name in run.table.ids(roles.require(run.table, "item")).tolist()
    }
    return replace(exam, items=[item for item in exam.items if item.id in ids] or exam.items)


def _by_system(runs: Sequence[Predictions]) -> dict[str, dict[str, Predictions]]:
    """By system, then by repeat. Files that were given one label are its repeats."""
    systems = {}
    for system in dict.fromkeys(run.system for run in runs):
        own = [run for run in runs if run.system == system]
        named = len({run.repeat for run in own}) == len(own)
        systems[system] = {run.repeat if named else str(at): run for at, run in enumerate(own, 1)}
    return systems


def _no_answer_sources(given: Any, sources: Sequence[Source]) -> dict[str, list[Source]]:
    """By system: as labelled, or else in the order of the predictions."""
    if given is None or (isinstance(given, list | tuple) and not given):
        return {}
    files = named_sources(catalogue.flattened([given]))
    if not all(file.labelled for file in files):
        if len(files) != len(sources):
            raise HowsureError(
                f"there are {count(len(sources), 'prediction file')} and {len(files)} of "
                "--no-answer-scores; write LABEL=FILE to say whose they are"
            )
        files = [
            replace(file, name=source.name) for file, source in zip(files, sources, strict=True)
        ]
    systems = dict.fromkeys(source.name for source in sources)
    for file in files:
        if file.name not in systems:
            raise unknown("system", file.name, systems, place="--no-answer-scores")
    return {system: [file for file in files if file.name == system] for system in systems}


def _attempts(
    exam: Exam,
    repeats: Mapping[str, Predictions],
    roles: Roles,
    rules: LabelRules,
    odds: Sequence[Source],
    notes: list[Note],
) -> dict[str, Attempt]:
    if odds and len(odds) != len(repeats):
        raise HowsureError(
            f"give --no-answer-scores for each of {odds[0].name}'s {len(repeats)} runs"
        )
    attempts = {}
    for at, (repeat, run) in enumerate(repeats.items()):
        if run.mark and run.mark != submissions.inputs_mark(exam.items):
            raise HowsureError(
                f"{run.table.name} was made for other items than {exam.dataset.origin} holds; "
                "give the same --data, and --split test if it is a test submission"
            )
        samples = samples_for(exam, run.table, roles, notes)
        if odds:
            add_no_answer_scores(exam, samples[0], odds[at])
        labels = rules.map_for(run.system, exam.task, exam.classes, None) if exam.classes else None
        prompt, exported = reading_prompt(exam), bool(run.parsed_as - {CODE})
        if exported:
            prompt = Prompt(template="", parser="number") if NUMBER in run.parsed_as else None
        check_golds(exam, prompt)
        attempts[repeat] = Attempt(samples, labels, prompt, exported)
    return attempts


def _folder(exam: Exam, system: str, out: str | Path | EllipsisType | None) -> RunFolder | None:
    if isinstance(out, EllipsisType):
        out = defaults.OUT if exam.task.ability == "program" else None
    return None if out is None else RunFolder.under(out, system, exam.folder_name)


def _save(exam: Exam, marked: Marked, out: str | Path | EllipsisType | None) -> dict[str, Any]:
    graded = marked.graded
    folder = _folder(exam, graded.system, out)
    if folder and out is ... and (folder.path / OUTPUTS).exists():
        folder = None  # a model's own run is there, which only --out may replace
    if folder:
        description = {
            **graded.description(marked.scores),
            **exam.description,
            "models": [],
            **marked.account,
        }
        with folder.locked():
            folder.begin(description, graded.items)
            folder.finish(description, graded.rows(marked.scores))
    read = sum(p is not None for predictions in graded.predictions.values() for p in predictions)
    return {
        "system": graded.system,
        "task": graded.task,
        "folder": folder and str(folder.path),
        "read": read,
        **marked.account,
    }
