"""A saved run's scores as evidence: those that it holds, or others from its predictions."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from howsure.core.classes import Classes
from howsure.core.errors import HowsureError
from howsure.core.harness import SOURCE, is_task
from howsure.core.metric import Metric
from howsure.core.model import Output
from howsure.core.prompt import OPTION, placeholders
from howsure.core.scores import Scores
from howsure.io.spool import spooled
from howsure.metrics import harness, registry
from howsure.metrics.context import MetricContext
from howsure.metrics.mean import Mean
from howsure.metrics.precomputed import OnItsOwnScale
from howsure.metrics.registry import MetricSpec
from howsure.metrics.resampled import row_keys
from howsure.metrics.usage import Usage, usage_of
from howsure.runs.manifest import Manifest, StoredMetric
from howsure.runs.predictions import Predictions
from howsure.runs.probabilities import of_run
from howsure.runs.resamples import read_resamples
from howsure.runs.run import Record, Run, damage_reported
from howsure.runs.settings import parsing_of
from howsure.runs.traces import ItemOutputs, RunTraces, kept_traces

_MORE_THAN_ROWS = ("log_loss", "brier", "checks")
"""Means that have an interval, a diagram or slices of their own."""


def stored_scores(run: Run, names: Sequence[str], code: Mapping[str, MetricSpec]) -> list[Scores]:
    """All the run's scores, or the named ones.

    A metric that the run lacks is measured anew, and so is one whose `code` the user gave.
    """
    stored = {metric.name: metric for metric in run.manifest.metrics}
    if not (stored or any(name in registry.USAGE for name in names)):
        return []
    specs = {name: code.get(name) or _installed(name, stored.get(name)) for name in names or stored}
    kind = run.manifest.predictions
    specs = {name: spec and spec.for_predictions(kind) for name, spec in specs.items()}
    reads_chances = any(spec and spec.takes == "probabilities" for spec in specs.values())
    reads_usage = any(spec and spec.is_usage for spec in specs.values())
    reads_outputs = (
        reads_usage
        or reads_chances
        or any(
            spec and (not spec.built_in or (spec.reads_logprobs and name not in stored))
            for name, spec in specs.items()
        )
    )
    evidence = []
    with damage_reported(run.path):
        by_repeat, on_disk = _records(run, with_outputs=reads_outputs)
        predictions = _predictions(run, by_repeat)
        if reads_usage:
            usage = {name: _usage(run, group) for name, group in by_repeat.items()}
            predictions = replace(predictions, usage=usage)
        keeps_chances = any(record.probabilities for record in next(iter(by_repeat.values())))
        if (
            (reads_chances or keeps_chances)
            and (classes := predictions.context.classes)
            and kind == "class"
        ):
            found = {repeat: of_run(run, group, classes) for repeat, group in by_repeat.items()}
            chances = {repeat: own for repeat, own in found.items() if own is not None}
            predictions = replace(
                predictions, probabilities=chances if len(chances) == len(found) else {}
            )
        for name, spec in specs.items():
            if name in stored and name not in code:
                rows = [[record.scores[name] for record in group] for group in by_repeat.values()]
                evidence += _restored(run, predictions, stored[name], spec, np.array(rows, float))
            elif spec and _suits(spec, run, predictions):
                evidence += predictions.scores(registry.build([spec], predictions.context))
    traces = RunTraces(predictions, on_disk, run.failures)
    traces = traces if run.manifest.models else kept_traces(predictions, by_repeat)
    return [replace(scores, traces=traces.for_metric(scores.metric.name)) for scores in evidence]


def _records(
    run: Run, *, with_outputs: bool
) -> tuple[Mapping[str, Sequence[Record]], Mapping[str, ItemOutputs]]:
    """By repeat: the records, and the way to read each one's outputs later."""
    records, on_disk = dict[str, list[Record]](), dict[str, list[Iterable[Output]]]()
    for record, stored in run.each_record():
        whole = replace(record, outputs=spooled(stored)) if with_outputs else record
        records.setdefault(record.repeat, []).append(whole)
        on_disk.setdefault(record.repeat, []).append(stored)
    return records, on_disk


def _usage(run: Run, records: Sequence[Record]) -> list[Usage]:
    """An item that failed in any of its samples has no figure."""
    samples = run.manifest.samples_in(records[0].repeat)
    return [usage_of(r.outputs) if len(r.outputs) == samples else {} for r in records]


def _installed(name: str, stored: StoredMetric | None) -> MetricSpec | None:
    """The registered metric that a name stands for. A mean that is stored needs none."""
    if stored is None:
        return registry.registered(name) if registry.is_registered(name) else None
    is_more = stored.source in _MORE_THAN_ROWS or stored.source.startswith(("pass@", "pass^"))
    is_plain = stored.kind == "mean" and not (stored.built_in and is_more)
    if is_plain or not (stored.source and registry.is_registered(stored.source)):
        return None
    with suppress(HowsureError):  # a plug-in that no longer loads is as one that is gone
        spec = registry.registered(stored.source)
        if spec.built_in == stored.built_in:
            return replace(spec, name=name, settings=stored.settings)
    return None


def _suits(spec: MetricSpec, run: Run, predictions: Predictions) -> bool:
    predicts = run.manifest.predictions
    if spec.is_usage or not run.manifest.metrics or is_task(run.manifest.task):
        return spec.is_usage
    if spec.takes == "probabilities":
        return bool(predictions.probabilities)
    if spec.reads_logprobs:
        scored = parsing_of(run.manifest.raw).get("continuation", "")
        return OPTION in placeholders(scored) if spec.source == "accuracy_norm" else bool(scored)
    if spec.built_in and spec.takes == "program" and predicts in ("text", "class"):
        sources = [metric.source for metric in run.manifest.metrics]
        is_graded = any(source.startswith(("pass@", "pass^", "checks")) for source in sources)
        if spec.source == "checks":
            return bool(predictions.checked)
        return is_graded or len({model.get("sample") for model in run.manifest.models}) > 1
    return spec.takes == predicts or (spec.takes in (None, "json") and predicts != "loss")


def _restored(
    run: Run,
    predictions: Predictions,
    stored: StoredMetric,
    spec: MetricSpec | None,
    rows: np.ndarray,
) -> list[Scores]:
    rows = rows.reshape(*rows.shape[:2], -1)
    if stored.source == SOURCE:
        (scores,) = predictions.with_rows([(_of_harness(run, stored), rows)])
        return [replace(scores, weighting=stored.settings.get("weighting"))]
    if stored.kind == "mean" and spec is None:
        return predictions.with_rows([(Mean(**stored.metric_fields()), rows)])
    if spec is None:
        if stored.kind != "resampled":
            rows = row_keys([item.id for item in run.items], rows)
        return predictions.with_rows([(read_resamples(run.folder, stored), rows)])
    metric = spec.build(predictions.context)
    if spec.built_in:
        return predictions.with_rows([(metric, rows)])
    return predictions.scores([metric])  # the plug-in may have changed since


def _of_harness(run: Run, stored: StoredMetric) -> Metric:
    if stored.kind == "mean":
        return (Mean if stored.bounds else OnItsOwnScale)(**stored.metric_fields())
    if stored.kind == "resampled":
        return read_resamples(run.folder, stored)
    return harness.metric_for(stored.name, stored.settings["aggregation"], stored.settings["size"])


def stored_context(manifest: Manifest) -> MetricContext:
    flags = dict(manifest.raw["metric_settings"])
    if classes := flags.pop("classes"):
        classes = Classes(**{**classes, "names": tuple(classes["names"])})
    price = manifest.raw.get("price")
    return MetricContext(
        classes=classes,
        references=flags.pop("references"),
        tokenizer=flags.pop("tokenizer"),
        baseline=flags.pop("baseline", ""),
        price=price and tuple(price),
        flags=flags,
    )


def _predictions(run: Run, by_repeat: Mapping[str, Sequence[Record]]) -> Predictions:
    manifest, failures = run.manifest, run.failures
    return Predictions(
        system=manifest.system,
        task=manifest.task,
        items=run.items,
        by_repeat={repeat: [r.prediction for r in group] for repeat, group in by_repeat.items()},
        outputs={
            repeat: spooled(next(iter(record.outputs[record.sample :]), None) for record in records)
            for repeat, records in by_repeat.items()
            if all(record.outputs or record.item.id in failures for record in records)
        },
        checked={
            repeat: checked
            for repeat, records in by_repeat.items()
            if (checked := [record.checks for record in records if record.checks])
        },
        readings={
            repeat: [record.readings or {} for record in records]
            for repeat, records in by_repeat.items()
            if any(record.readings for record in records)
        },
        kind=manifest.predictions,
        layout=manifest.layout,
        context=stored_context(manifest),
        skipped=run.skipped,
        setup=manifest.raw,
        numbers=manifest.raw.get("numbers", False),
        math=manifest.raw.get("math", False),
        samples={
            repeat: [r.answers for r in records] if any(r.answers for r in records) else None
            for repeat, records in by_repeat.items()
            if manifest.samples_in(repeat) > 1 or any(record.answers for record in records)
        },
    )
