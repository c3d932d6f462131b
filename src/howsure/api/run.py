"""`howsure run`: resolve the tasks and models, plan the jobs, and evaluate them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from howsure.api.analysis import Analysis, read_history
from howsure.api.arguments import (
    Day,
    Judge,
    Prompts,
    RunArguments,
    Scheduler,
    Source,
    TaskLike,
    statistics_of,
)
from howsure.api.reporting import Reports, reported
from howsure.benchmarks import registry
from howsure.bridge.naming import resolve_tasks
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.harness import is_task
from howsure.core.model import Progress
from howsure.core.options import Data, Options, several
from howsure.core.task import DataRequest
from howsure.curves.positions import check_jobs_differ
from howsure.evaluation import early_stopping, exporting
from howsure.evaluation.dry_run import preview
from howsure.evaluation.infer import InferenceOptions
from howsure.evaluation.label_mapping import LabelRules, Labels
from howsure.evaluation.model_jobs import ModelJob, check_servers, on_cluster
from howsure.evaluation.pipeline import Pipeline
from howsure.evaluation.plan import Planner
from howsure.evaluation.prepare import check_metric_options, prepare
from howsure.evaluation.prompts import columns_of
from howsure.evaluation.suites import with_data
from howsure.evaluation.task_notes import task_notes
from howsure.evaluation.unit_tests import UnitTests
from howsure.io.column_roles import Columns, Roles
from howsure.io.dates import DATE, parse_day
from howsure.io.source_names import split_label
from howsure.judging.checks import ChecksJudge
from howsure.metrics.registry import Metrics
from howsure.models.options import GenerationOptions
from howsure.models.registry import Models, back_end_flags, with_threads
from howsure.report.result import Result
from howsure.runs.settings import different_settings
from howsure.selection import rounds
from howsure.selection.sweeps import Sweep, Vary

if TYPE_CHECKING:
    from howsure.history.reading import History


@reported
def run(
    *tasks: TaskLike,
    model: Models,
    prompt: Prompts | None = None,
    vary: Vary = None,
    data: Data | None = None,
    split: str | None = None,
    limit: int | None = None,
    after: Day | None = None,
    examples: Data | None = None,
    metric: Metrics = None,
    judge: Judge | None = None,
    labels: Labels = None,
    positive: str | None = None,
    column: Columns = None,
    no_answer_threshold: float | None = None,
    until_decided: bool = False,
    pick_best: bool = False,
    history: Source | None = None,
    finite: bool = False,
    dry_run: bool = False,
    out: str | Path | None = defaults.OUT,
    export: str | Path | None = None,
    fresh: bool = False,
    failed: str = defaults.FAILED[0],
    max_cost: float | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    progress: Progress | None = None,
    report: Reports = None,
    verbose: bool = False,
    **settings: Unpack[RunArguments],
) -> Result:
    """Run models on tasks, score them, and compare them.

    `model` is a spec such as `"hf:NAME(dtype=bfloat16)"`, a function, a `LanguageModel`, what
    `howsure.hf` returns, or a list or `{name: model}` mapping of those. `prompt` is likewise a
    file, a template, a `Prompt`, a task's own prompt's name, or several; in a mapping it may be a
    dict of a prompt file's keys. Outputs are kept under `out`, and the same call resumes from them;
    with `out=None` nothing is written. `progress` is called with a label, the items done and their
    total. `scheduler` may be a Dask `Client`. `judge` is the model that answers a task's judged
    checks. `vary` is `"KEY=A,B"`, a list of those, or `{key: values}`. `history` is a source as
    `compare` takes it. The rest are the command's options.
    """
    options = statistics_of(
        settings,
        RunArguments,
        until_decided=until_decided,
        pick_best=pick_best,
        has_history=history is not None,
        finite=finite,
    )
    flags, sweep = back_end_flags(settings), Sweep.parse(vary)
    planner = Planner(
        prompts=sweep.prompts(prompt),
        generation=GenerationOptions.of(settings),
        rules=LabelRules.parse(labels),
        out=out,
        inference=InferenceOptions.parse(
            out=out,
            failed=failed,
            max_cost=max_cost,
            fresh=fresh,
            dry_run=dry_run,
            progress=progress,
        ),
    )
    named = model.items() if isinstance(model, Mapping) else map(split_label, several(model))
    systems = sweep.systems([(str(label) if label else None, spec) for label, spec in named], flags)
    chosen = resolve_tasks(
        tasks,
        split,
        several(metric),
        has_data=not (data is None and examples is None and column is None),
    )
    request = DataRequest(
        split=split,
        data=data,
        alone=registry.share_data([task for task in chosen if not is_task(task.name)]),
        columns=Roles.parse(column).given,
        labels=options.labels if after is None else (*options.labels, DATE),
        inputs=tuple(columns_of(planner.prompts)),
        after=None if after is None else parse_day(after, "--after"),
        examples=examples,
    )
    samples = min((planner.options_of(system).samples for system in systems), default=1)
    optional = registry.only_in_suites(tasks)
    prepared, notes = with_data(
        list(map(planner.rules.with_tags, chosen)),
        optional,
        lambda task: prepare(task, request, options, limit=limit, positive=positive),
    )
    prepared = [each.with_samples(samples, metrics_chosen=bool(metric)) for each in prepared]
    checks_judge = ChecksJudge(judge, flags, planner.inference, out).for_tasks(prepared)
    systems = systems if checks_judge.is_served else with_threads(systems, flags)
    earlier = read_history(history, Roles())
    in_rounds = rounds.run_in_rounds if pick_best else early_stopping.run_until_decided
    pipeline = Pipeline(
        options=options,
        analysis=Analysis(options, history=earlier),
        rounds=in_rounds if options.stops_early else None,
        unit_tests=UnitTests.of(settings, workers, fresh, progress),
        no_answer_threshold=no_answer_threshold or 0.0,
        export=None if export is None else Path(export),
        judge=checks_judge,
    )
    if not dry_run:
        pipeline.unit_tests.check(prepared)
    check_metric_options(prepared, positive, {})
    if no_answer_threshold is not None and not any(task.may_abstain for task in chosen):
        raise HowsureError("--no-answer-threshold is for squad/v2; leave it out")
    if pipeline.export:
        exporting.check_export(pipeline.export, prepared)
    notes += list(task_notes(prepared, exported=export is not None))
    if options.stops_early:
        prepared = [early_stopping.in_random_order(task, options) for task in prepared]
    jobs, plan_notes = planner.plan(systems, prepared, options.baseline)
    priced = [(job.label, job.first_model, job.price) for job in jobs]
    planner.inference.check_prices([*priced, *checks_judge.models])
    pipeline.check(jobs, others=earlier.systems if earlier else ())
    _check_design(jobs, options, earlier)
    if dry_run:
        return preview(jobs, [*notes, *plan_notes], is_judged=bool(checks_judge.models))
    if scheduler is None:  # only the workers may be able to reach a server
        check_servers(jobs)
    with on_cluster(jobs, scheduler):
        result = pipeline.evaluate(jobs, [*notes, *plan_notes])
    # The command chose any other difference itself, but a model's window follows from its context.
    windows = different_settings(result.evidence, only="max_length")
    return replace(result, notes=(*result.notes, *windows))


def _check_design(jobs: Sequence[ModelJob], options: Options, history: "History | None") -> None:
    """Refuse what the analysis would, before any model is asked."""
    if options.until_decided:
        early_stopping.check_jobs(jobs, options)
    if options.pick_best:
        rounds.check_jobs(jobs, options)
    if history:
        from howsure.history.checks import check_jobs_sampled  # and with it every reader of scores

        check_jobs_sampled(jobs, history)
    if options.x:
        check_jobs_differ(jobs, options.x)
