"""Reader of lm-evaluation-harness's output, as written with `--log_samples`."""

import glob
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from howsure.core.arrays import texts
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, count, listing
from howsure.core.metric import Metric
from howsure.core.notes import Note, Subject
from howsure.core.scores import Layout, Scores
from howsure.core.values import digest
from howsure.io.files import File
from howsure.io.json_reader import read_json, read_json_lines
from howsure.metrics import registry
from howsure.metrics.context import MetricContext
from howsure.metrics.precomputed import given, standard_name

SUBTASK = "subtask"
_PAIRED = ("f1", "mcc")
_DATED = re.compile(r"_\d{4}-\d\d-\d\dT[\d.-]+$")


@dataclass(frozen=True)
class _Sample:
    subtask: str
    id: str
    content: str
    value: Any


def is_results_file(path: Path) -> bool:
    """Whether it is `results_DATE.json`, or `NAME_DATE.json` from a run given a file's name."""
    named = path.name.startswith("results") or _DATED.search(path.stem)
    if not (named and path.suffix == ".json" and path.is_file()):
        return False
    with File(str(path)).open() as stream:
        return b'"results"' in stream.read(100)


def is_samples_file(path: Path) -> bool:
    beside = path.parent.glob(f"*_{glob.escape(path.stem.rpartition('_')[2])}.json")
    return path.name.startswith("samples_") and any(map(is_results_file, beside))


def read_lm_eval(path: Path, tasks: Collection[str]) -> tuple[list[Scores], list[Note]]:
    """A `results_*.json` file and the samples beside it. A group is one task, sliced by subtask.

    `tasks` may name subtasks that are wanted as tasks of their own.
    """
    log = read_json(File.at(path))
    evidence, notes = [], []
    for task, leaves in _tasks(log, tasks).items():
        if tasks and task not in tasks:
            continue
        samples: dict[str, list[_Sample]] = {}
        for leaf in leaves:
            by_key, sample_notes = _samples(path, log, leaf)
            notes += sample_notes
            for key in by_key:
                samples.setdefault(key, []).extend(by_key[key])
        skipped = []
        for key in _keys(log["results"].get(task, {})):
            scores = None
            if {sample.subtask for sample in samples.get(key, ())} == set(leaves):
                scores, score_notes = _scores(log, task, key, samples[key], path.parent.name)
                notes += score_notes
            if scores:
                evidence.append(scores)
            else:
                skipped.append(key.removesuffix(",none"))
        if skipped:
            message = (
                f"{task}'s {listing(skipped)} cannot be rebuilt from its samples, and is left out."
            )
            notes.append(Note("skipped-metrics", message))
    return evidence, notes


def _keys(result: Mapping[str, Any]) -> list[str]:
    """The `metric,filter` keys of one task's results."""
    return [key for key in result if "," in key and "_stderr," not in key]


def _tasks(log: Mapping[str, Any], wanted: Collection[str]) -> dict[str, list[str]]:
    """The outermost groups that have a score of their own, each with the tasks at its leaves."""
    children = log.get("group_subtasks") or {}

    def leaves(name: str) -> list[str]:
        return [leaf for child in children.get(name, ()) for leaf in leaves(child)] or [name]

    def outermost(name: str) -> Iterator[str]:
        if _keys(log["results"].get(name, {})):
            yield name
        else:
            for child in children.get(name, ()):
                yield from outermost(child)

    inner = {child for names in children.values() for child in names}
    roots = [name for name in {**log["results"], **children} if name not in inner]
    tasks = [task for root in roots for task in outermost(root)]
    tasks += [name for name in wanted if name in inner]
    return {task: leaves(task) for task in tasks}


def _samples(
    path: Path, log: Mapping[str, Any], task: str
) -> tuple[dict[str, list[_Sample]], list[Note]]:
    """One task's samples, by `metric,filter`."""
    dated = _DATED.search(path.stem)
    ending = dated[0] if dated else path.stem.removeprefix("results")
    file = path.with_name(f"samples_{task}{ending}.jsonl")
    if not file.is_file():
        raise HowsureError(f"{path} has no {file.name} beside it; run lm_eval with --log_samples")
    keys = _keys(log["results"][task])
    by_key: dict[str, dict[str, _Sample]] = {}
    for _, row in read_json_lines(File.at(file)):
        item, content = str(row["doc_id"]), row.get("doc_hash") or digest(row.get("doc"))
        for key in keys:
            metric, _, filter_name = key.partition(",")
            if metric in row and row.get("filter", filter_name) == filter_name:
                by_key.setdefault(key, {})[item] = _Sample(task, item, content, row[metric])
    n = max(map(len, by_key.values()), default=0)
    due = log.get("n-samples", {}).get(task, {}).get("effective", n)
    samples = {key: list(by_item.values()) for key, by_item in by_key.items()}
    if n == due:
        return samples, []
    message = (
        f"{file} holds {count(n, 'item')} of the run's {due:,}, so the scores are not the log's."
    )
    gist = "The logs lack some items, so the scores are not theirs: {}."
    subject = Subject(gist, log.get("model_name") or path.parent.name, task, due - n, due)
    return samples, [Note("partial-log", message, subject)]


def _scores(
    log: Mapping[str, Any], task: str, key: str, samples: Sequence[_Sample], folder: str
) -> tuple[Scores | None, list[Note]]:
    """One metric's scores; None if it is not what the harness's own name for it says."""
    name, _, filter_name = key.partition(",")
    leaf = samples[0].subtask
    measured = _measured(log, leaf, name, filter_name, [sample.value for sample in samples])
    if measured is None:
        return None, []
    metric, rows = measured
    grouped, notes = leaf != task, []
    sizes = (log.get("n-samples", {}).get(name, {}) for name in {s.subtask for s in samples})
    if len(rows) == sum(size.get("effective", 0) for size in sizes):
        reported, value = float(log["results"][task][key]), metric.statistic(rows).value()
        if not math.isclose(value, reported, abs_tol=1e-4):
            if not grouped:
                return None, []
            message = (
                f"The harness reports {reported:.4g} for {task}'s {metric.name}, but all its items "
                f"together give {value:.4g}. If the group weighs its subtasks equally, read the "
                f"row macro over {SUBTASK}."
            )
            notes.append(Note("differs-from-log", message))
    scores = Scores(
        system=log.get("model_name") or folder,
        task=task,
        metric=metric,
        rows=rows[None],
        ids=texts(f"{s.subtask}/{s.id}" if grouped else s.id for s in samples),  # ids restart
        labels={SUBTASK: texts(sample.subtask for sample in samples)} if grouped else {},
        layout=Layout(strata=SUBTASK, slices=(SUBTASK,)) if grouped else Layout(),
        content={"harness": texts(sample.content for sample in samples)},
    )
    return scores, notes


def _measured(
    log: Mapping[str, Any], task: str, name: str, filter_name: str, values: Sequence[Any]
) -> tuple[Metric, Any] | None:
    if name in _PAIRED and filter_name == "none" and all(isinstance(v, list) for v in values):
        classes = Classes.of([0, 1, *(gold for gold, _ in values)])
        (metric,) = registry.build(registry.choose(name), MetricContext(classes=classes))
        predictions = [prediction for _, prediction in values]
        return metric, metric.measure(predictions, [(gold,) for gold, _ in values])
    declared = log.get("configs", {}).get(task, {}).get("metric_list") or []
    aggregations = (entry.get("aggregation") for entry in declared if entry.get("metric") == name)
    if next(aggregations, None) in ("perplexity", "weighted_perplexity", "bits_per_byte", "median"):
        return None
    try:
        numbers = np.array([{"True": 1, "False": 0}.get(str(v), v) for v in values], dtype=float)
    except (TypeError, ValueError):
        return None
    if numbers.ndim > 1:
        return None
    label = standard_name(name) + ("" if filter_name == "none" else f":{filter_name}")
    higher = (log.get("higher_is_better") or {}).get(task, {}).get(name)
    binary = bool(np.isin(numbers, (0, 1)).all())
    return given(label, binary=binary, higher_is_better=higher), numbers[:, None]
