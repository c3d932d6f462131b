"""A run's task, made again from its folder alone."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from howsure.applications.cases import CONVERSATION
from howsure.benchmarks.registry import registered_task, with_metrics
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError
from howsure.core.harness import is_task
from howsure.core.metric import Metric
from howsure.core.options import Options
from howsure.core.settings import written
from howsure.core.structured_types import STRUCTURED
from howsure.core.task import DataRequest, Dataset, Task
from howsure.core.task_types import MathAnswer
from howsure.evaluation.prepare import PreparedTask, prepare
from howsure.metrics import registry
from howsure.metrics.pass_at_k import MEAN_ACCURACY
from howsure.metrics.registry import MetricLike
from howsure.runs.manifest import Manifest, StoredMetric
from howsure.runs.run import Run
from howsure.runs.stored_scores import stored_context

_ABILITIES: dict[str | None, str] = {
    "class": "classify",
    "number": "regress",
    "text": "answer",
    "json": "json",
    "loss": "likelihood",
    "program": "program",
    **{kind: own.name for kind, own in STRUCTURED.items()},
}
"""By what a prediction is."""


def stored_task(
    run: Run,
    metrics: Sequence[MetricLike],
    options: Options,
    *,
    positive: str | None,
    flags: Mapping[str, Any],
) -> PreparedTask:
    """With these metrics, or else the run's own. It has the items that failed, too."""
    manifest, context = run.manifest, stored_context(run.manifest)
    if is_task(manifest.task):
        raise HowsureError(
            f"{run.path} is graded by lm-evaluation-harness; change the task's filters or metrics "
            "in its YAML file and repeat its run, which asks nothing twice"
        )
    task = _installed(manifest) or _bare(manifest, metrics)
    if manifest.raw.get("converses"):
        task = replace(task, ability=CONVERSATION)
    if manifest.raw.get("math") and manifest.predictions == "text":
        task = replace(task, ability=MathAnswer())
    if not metrics:
        metrics = [_again(run, task, stored) for stored in manifest.metrics]
        flags = {**registry.checked_flags(context.flags), **flags}
    if not (specs := registry.choose(with_metrics(task, metrics).metrics if metrics else ())):
        raise HowsureError(f"{run.path} was not scored by any metric; name one with --metric")
    classes, items = context.classes, run.all_items
    if classes is None and any(spec.takes == "class" for spec in specs):
        classes = Classes.of(str(gold) for item in items for gold in item.references or ())
    dataset = Dataset(items, manifest.data_origin, classes, tuple(manifest.raw.get("inputs", ())))
    task = replace(with_metrics(task, metrics), load=lambda _: dataset, layout=manifest.layout)
    request = DataRequest(split=manifest.layout.split, labels=options.labels)
    prepared = prepare(task, request, options, positive=positive, flags=flags)
    if prepared.layout.stopped_early:
        raise HowsureError(
            f"{run.path} stopped early, so it is no benchmark score; name a whole run, such as "
            f"its folder without @until-decided"
        )
    return prepared


def _installed(manifest: Manifest) -> Task | None:
    """The built-in task, or plug-in's, that the run was made on, if it was."""
    with suppress(HowsureError):
        task = registered_task(manifest.task)
        facts = task.version, task.type.predicts, manifest.layout.split in task.splits
        if facts == (manifest.task_version, manifest.predictions, True):
            return task
    return None


def _bare(manifest: Manifest, metrics: Sequence[MetricLike]) -> Task:
    """A table's type of task follows from its metric, so a new metric may change that."""
    kind, wanted = manifest.predictions, {spec.takes for spec in registry.choose(metrics)}
    if kind == "class" and "text" in wanted:
        kind = "text"
    elif kind == "text" and "number" in wanted:
        kind = "number"
    sources = [(stored.name, stored.source) for stored in manifest.metrics]
    return Task(
        name=manifest.task,
        load=lambda _: Dataset([]),
        ability=_ABILITIES[kind],
        metrics=(MEAN_ACCURACY,) if ("accuracy", "pass@1") in sources else (),
        version=manifest.task_version,
        splits=(manifest.layout.split or "",),
        in_words=True,
    )


def _again(run: Run, task: Task, stored: StoredMetric) -> MetricLike:
    """A metric of the run's. Code that a folder names is never imported."""
    for metric in task.metrics:
        if isinstance(metric, Metric) and metric.name == stored.name:
            return metric
    is_at_hand = stored.source and registry.is_registered(stored.source)
    if not is_at_hand or registry.is_built_in(stored.source) != stored.built_in:
        raise HowsureError(
            f"{run.path} was scored by {stored.name}, whose code is not at hand; pass --metric "
            f"{'module:name' if is_at_hand or not stored.source else stored.source}"
        )
    return f"{stored.source}({written(stored.settings)})" if stored.settings else stored.source
