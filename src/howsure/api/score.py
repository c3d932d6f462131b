"""`howsure score`: match predictions to a task's items, plan the jobs, and evaluate them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import EllipsisType
from typing import Any, Unpack

from howsure.api.analysis import Analysis
from howsure.api.arguments import (
    Judge,
    MetricArguments,
    ScoreArguments,
    TaskLike,
    only,
    statistics_of,
)
from howsure.api.reporting import Reports, reported
from howsure.benchmarks.registry import resolve, share_data
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.model import Progress
from howsure.core.options import Data, several
from howsure.core.task import DataRequest
from howsure.evaluation import plan_files
from howsure.evaluation.checking import CheckJudge
from howsure.evaluation.jobs import Job
from howsure.evaluation.label_mapping import LabelRules, Labels
from howsure.evaluation.pipeline import Pipeline
from howsure.evaluation.plan_stored import Regrading, stored_runs
from howsure.evaluation.prepare import PreparedTask, check_metric_options, prepare
from howsure.evaluation.reference_files import ReferenceTasks
from howsure.evaluation.score import no_answer_scores as stored_no_answer_scores
from howsure.evaluation.task_notes import task_notes
from howsure.evaluation.unit_tests import UnitTests
from howsure.io.column_roles import Columns, Roles
from howsure.io.source_names import named_sources
from howsure.metrics import registry
from howsure.report.result import Result


@reported
def score(
    *predictions: Data,
    task: TaskLike | None = None,
    data: Data | None = None,
    split: str | None = None,
    metric: registry.Metrics = None,
    parser: str | Callable[[str], Any] | None = None,
    failed: str | None = None,
    judge: Judge | None = None,
    references: Data | None = None,
    meta: Data | None = None,
    column: Columns = None,
    labels: Labels = None,
    positive: str | None = None,
    no_answer_scores: Data | Sequence[Data] | None = None,
    no_answer_threshold: float | None = None,
    workers: int | None = None,
    fresh: bool = False,
    out: str | Path | EllipsisType | None = ...,
    progress: Progress | None = None,
    report: Reports = None,
    verbose: bool = False,
    **settings: Unpack[ScoreArguments],
) -> Result:
    """Score predictions on a `task`, or by a `metric` against `references`; and compare systems.

    A prediction source is a file, a list, a data frame or `{id: answer}`; several are given one
    after another, or as `{name: source}`. `references` is a file, a list of files, or a list with
    each item's reference or list of references. A metric is a name such as `"bleu(tokenize=zh)"`,
    a function of a prediction and its reference, or what `howsure.metric` makes. Unless `out` says
    otherwise, only runs of code are saved, under `runs`, so that they resume; with `out=None`
    nothing is. Run folders are graded again from what they hold, by another `metric` or `parser`.
    The other arguments are the command's options.
    """
    options = statistics_of(settings, ScoreArguments)
    roles, metrics = Roles.parse(column, options.labels), several(metric)
    flags = registry.checked_flags(only(MetricArguments, settings))
    sources = named_sources(
        [_named(entry, references, metrics, n) for n, entry in enumerate(predictions, 1)]
    )
    rules = LabelRules.parse(labels)
    pipeline = Pipeline(
        options=options,
        analysis=Analysis(options),
        unit_tests=UnitTests.of(settings, workers, fresh, progress),
        no_answer_threshold=no_answer_threshold,
    )
    runs, notes = stored_runs(sources, [getattr(each, "name", each) for each in several(task)])
    if runs:
        of_files: dict[str, Any] = {"data": data, "split": split, "references": references}
        of_files |= {"meta": meta, "judge": judge}
        of_files |= {"column": column, "labels": labels, "no-answer-scores": no_answer_scores}
        if given := [name for name, value in of_files.items() if value is not None]:
            raise HowsureError(f"a run keeps its own items and outputs; leave out --{given[0]}")
        regrading = Regrading(metrics, parser, failed, positive, flags, None if out is ... else out)
        return regrading.evaluate(runs, pipeline, notes)
    if failed is not None:
        raise HowsureError("--failed is for runs; in a file, a missing prediction counts as wrong")
    if task is None:
        if not metrics or data is not None or split is not None:
            raise HowsureError(
                "say how to score: --task (with any --data and --split), or --metric"
            )
        by_metric = ReferenceTasks(references, meta, metrics, roles, options.labels, rules)
        work = list(by_metric.tasks(sources))
    elif references is not None or meta is not None:
        raise HowsureError(
            "a --task has its own references and labels; leave out --references and --meta"
        )
    else:
        tasks = list(map(rules.with_tags, resolve([task], split, metrics)))
        work, notes = plan_files.tables_by_task(tasks, sources, roles)
    # The roles of items and predictions are the predictions' own; these describe a task's data.
    columns = {role: name for role, name in roles.given.items() if role in ("prompt", "reference")}
    alone = share_data([chosen for chosen, _ in work]) and not notes
    request = DataRequest(
        split=split, data=data, alone=alone, columns=columns, labels=options.labels
    )
    planner = plan_files.FilePlanner(
        roles=roles,
        rules=rules,
        no_answer=plan_files.no_answer_sources(no_answer_scores, sources),
        metrics_chosen=bool(metrics),
        parser=parser,
        out=out,
    )
    prepared = []
    for chosen, tables in work:
        whole = prepare(chosen, request, options, positive=positive, flags=flags)
        if whole.scores_documents or not whole.specs:
            raise HowsureError(
                f"{chosen.name} has no metric of predictions; use howsure run, or --metric"
            )
        prepared.append(plan_files.on_exported_items(whole, tables, roles))
    check_metric_options(prepared, positive, flags)
    pipeline.unit_tests.check(prepared)
    jobs: list[Job] = []
    for prepared_task, (_, tables) in zip(prepared, work, strict=True):
        task_jobs, reading_notes = planner.plan(prepared_task, tables)
        jobs += task_jobs
        notes += reading_notes
    planner.rules.check_used()
    if (planner.no_answer or no_answer_threshold is not None) and all(
        stored_no_answer_scores(job.prepared, job.outputs()) is None for job in jobs
    ):
        raise HowsureError(
            "a no-answer threshold needs squad/v2 and a score for each question; "
            "pass --task squad/v2 and --no-answer-scores FILE"
        )
    if judge is not None or any(each.has_checks for each in prepared):
        pipeline = replace(pipeline, judge=_checks_judge(judge, prepared, out, fresh, progress))
    pipeline.check(jobs)
    return pipeline.evaluate(jobs, [*notes, *task_notes(prepared, exported=True)])


def _checks_judge(
    judge: Any, tasks: Sequence[PreparedTask], out: Any, fresh: bool, progress: Progress | None
) -> CheckJudge:
    """Its replies are kept unless `out` is None, as they are paid for."""
    from howsure.evaluation.infer import InferenceOptions
    from howsure.judging.checks import ChecksJudge

    out = defaults.OUT if out is ... else out
    inference = InferenceOptions.parse(
        out=out, failed="retry", max_cost=None, fresh=fresh, dry_run=False, progress=progress
    )
    return ChecksJudge(judge, {}, inference, out).for_tasks(tasks)


def _named(entry: Any, references: Any, metrics: registry.Metrics, number: int) -> Any:
    """`{id: list}` beside references with those ids is one system's, and not several systems."""
    if not (isinstance(entry, Mapping) and isinstance(references, Mapping)):
        return entry
    specs = registry.choose(metrics)
    has_lists = any(isinstance(value, list | tuple | set) for value in references.values())
    if not (registry.column_kind(specs) or (registry.may_take_label_sets(specs) and has_lists)):
        return entry
    has_ids = (entry.keys() & references.keys()) - {"item", "id", "task"}
    is_nested = all(isinstance(value, list | tuple | set | Mapping) for value in entry.values())
    are_columns = references.keys() & Roles().names("reference", "item")
    return {f"system{number}": entry} if has_ids and is_nested and not are_columns else entry
