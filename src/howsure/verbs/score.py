"""`howsure score`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from howsure.analysis.analyse import analyse
from howsure.benchmarks import catalogue, submissions
from howsure.benchmarks.exam import Exam, exam_notes
from howsure.benchmarks.grading import Attempt, Marked, grade
from howsure.benchmarks.labelling import LabelRules, Labels
from howsure.benchmarks.predictions import (
    Predictions,
    add_no_answer_scores,
    outputs_for,
    read_predictions,
)
from howsure.core.errors import HowsureError, count, listing, unknown
from howsure.core.findings import Note
from howsure.core.metric import Metric
from howsure.core.options import Options, Statistics, several
from howsure.core.task import DataRequest
from howsure.metrics.registry import MetricSettings
from howsure.readers.naming import Source, named_sources
from howsure.readers.roles import Columns, Roles
from howsure.report.result import Result
from howsure.runs.folder import RunFolder


def score(
    *predictions: Any,
    task: Any = None,
    data: Any = None,
    split: str | None = None,
    metric: str | Metric | Sequence[str | Metric] | None = None,
    labels: Labels = None,
    positive: str | None = None,
    column: Columns = None,
    no_answer_scores: Any = None,
    no_answer_threshold: float | None = None,
    out: str | Path | None = None,
    **statistics: Unpack[Statistics],
) -> Result:
    """Score predictions that were made elsewhere, and compare the systems.

    A prediction source is a file, a list, a data frame or `{id: answer}`; several are given one
    after another, or as `{name: source}`. The other arguments are the command's options.
    """
    options, roles = Options.parse(statistics), Roles.parse(column)
    sources = named_sources(predictions)
    settings = MetricSettings(positive=positive)
    if task is None:
        raise HowsureError("say what to score against with --task")
    tasks = catalogue.resolve(catalogue.flattened([task]), split, several(metric))
    names = dict.fromkeys(each.name for each in tasks)
    runs = _runs([run for source in sources for run in read_predictions(source, names, roles)])
    # The prediction's roles are the predictions' own, and the rest describe the task's data.
    columns = {role: name for role, name in roles.given.items() if role in ("prompt", "reference")}
    request = DataRequest(
        split="", data=data, alone=len(tasks) == 1, columns=columns, labels=options.labels
    )
    exams = {
        each.name: Exam.prepare(
            each,
            replace(request, split=catalogue.split_name(each, split)),
            options,
            settings=settings,
        )
        for each in tasks
        if any(name == each.name for _, name in runs)
    }
    if not exams:
        raise HowsureError(f"there are no predictions for {listing(names)}; check --task")
    notes = exam_notes(list(exams.values()), exported=True)
    if absent := [name for name in names if name not in exams]:
        notes.append(Note("missing-tasks", f"There are no predictions for {listing(absent)}."))
    odds = _no_answer_sources(no_answer_scores, sources)
    rules = LabelRules.parse(labels)
    marked = []
    for (system, name), repeats in sorted(
        runs.items(), key=lambda run: list(names).index(run[0][1])
    ):
        attempts = _attempts(exams[name], repeats, roles, rules, odds.get(system, ()), notes)
        marked.append(grade(exams[name], system, attempts, no_answer_threshold))
    rules.check_used()
    if (odds or no_answer_threshold is not None) and not any(each.variants for each in marked):
        raise HowsureError(
            "a no-answer threshold needs squad/v2 and a score for each question; "
            "pass --task squad/v2 and --no-answer-scores FILE"
        )
    notes += [note for each in marked for note in each.notes]
    evidence = [scores for each in marked for scores in (*each.scores, *each.variants)]
    result = analyse(evidence, options, notes=notes, suites=catalogue.SUITES)
    return replace(
        result, extra={"runs": [_save(each, exams[each.graded.task], out) for each in marked]}
    )


def _runs(found: Sequence[Predictions]) -> dict[tuple[str, str], dict[str, Predictions]]:
    """By system and task, then by repeat. Files that were given one label are its repeats."""
    grouped: dict[tuple[str, str], list[Predictions]] = {}
    for run in found:
        grouped.setdefault((run.system, run.task), []).append(run)
    runs = {}
    for key, group in grouped.items():
        named = len({run.repeat for run in group}) == len(group)
        runs[key] = {run.repeat if named else str(at): run for at, run in enumerate(group, 1)}
    return runs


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
        outputs = outputs_for(exam, run.table, roles, notes)
        if odds:
            add_no_answer_scores(exam, outputs, odds[at])
        classes = exam.settings.classes
        labels = rules.map_for(run.system, exam.task, classes, None) if classes else None
        attempts[repeat] = Attempt(outputs, labels)
    return attempts


def _save(marked: Marked, exam: Exam, out: str | Path | None) -> dict[str, Any]:
    graded = marked.graded
    folder = None if out is None else RunFolder.under(out, graded.system, exam.folder_name)
    if folder:
        description = {**graded.description(marked.scores), **exam.description(), "models": []}
        with folder.locked():
            folder.begin(description, graded.items)
            folder.finish(description, graded.rows(marked.scores))
    read = sum(p is not None for predictions in graded.predictions.values() for p in predictions)
    return {
        "system": graded.system,
        "task": graded.task,
        "folder": folder and str(folder.path),
        "read": read,
    }
