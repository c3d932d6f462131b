"""Reader of lm-evaluation-harness's output, as written with `--log_samples`."""

import glob
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from howsure.core.arrays import Floats, groups, texts
from howsure.core.errors import HowsureError, count, listing
from howsure.core.grouping import grouped
from howsure.core.harness import FEWSHOT_SEED, PREFIX, SUBGROUP, decoding_of, questions_hash
from howsure.core.metric import Metric
from howsure.core.notes import Note, Subject
from howsure.core.scores import HARNESS, SUBTASK, Layout, Scores
from howsure.core.values import digest
from howsure.io.files import File
from howsure.io.json_reader import read_json, read_json_lines
from howsure.metrics import harness
from howsure.metrics.aggregations import TaskCode, Value, measured
from howsure.runs.settings import LOGGED

_LAST = (*harness.PERPLEXITIES, *harness.OF_TEXTS)
"""These are a log's main metric only if it has no other."""
_DATED = re.compile(r"_\d{4}-\d\d-\d\dT[\d.-]+$")


@dataclass(frozen=True)
class _Sample:
    subtask: str
    id: str
    content: str
    value: Any
    options: int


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


def read_lm_eval(
    path: Path, tasks: Collection[str], code: TaskCode | None
) -> tuple[list[Scores], list[Note]]:
    """A `results_*.json` file and the samples beside it. A group is one task, sliced by subtask.

    `tasks` may name subtasks that are wanted as tasks of their own.
    """
    log = read_json(File.at(path))
    evidence, notes, tasks = [], [], [task.removeprefix(PREFIX) for task in tasks]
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
        for key, having in _totals(log, task, leaves):
            scores = None
            if having and {sample.subtask for sample in samples.get(key, ())} == having:
                scores = _scores(log, task, key, samples[key], path.parent.name, code)
            if scores:
                evidence.append(scores)
            else:
                skipped.append(key.removesuffix(",none"))
        if skipped:
            message = (
                f"{task}'s {listing(skipped)} cannot be rebuilt from its samples, and is left out."
            )
            if code is None:
                message += " For an aggregation of its own, pass --task lm-eval:NAME_OR_FILE."
            notes.append(Note("skipped-metrics", message))
    return evidence, notes


def _keys(result: Mapping[str, Any]) -> list[str]:
    """The `metric,filter` keys of one task's results."""
    return [key for key in result if "," in key and "_stderr," not in key]


def _totals(log: Mapping[str, Any], task: str, leaves: Sequence[str]) -> list[tuple[str, set[str]]]:
    """The keys of its results, with the main one first, and the subtasks that have each."""
    keys = _keys(log["results"].get(task, {}))
    having = {key: {leaf for leaf in leaves if key in log["results"][leaf]} for key in keys}
    keys.sort(key=lambda k: (having[k] != set(leaves), _aggregation(log, leaves[0], k) in _LAST))
    return [(key, having[key]) for key in keys]


def _tasks(log: Mapping[str, Any], wanted: Collection[str]) -> dict[str, list[str]]:
    """The outermost groups that have a score of their own, each with the tasks at its leaves."""
    children = log.get("group_subtasks") or {}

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
    return {task: _leaves(log, task) for task in tasks}


def _leaves(log: Mapping[str, Any], name: str) -> list[str]:
    children = (log.get("group_subtasks") or {}).get(name, ())
    return [leaf for child in children for leaf in _leaves(log, child)] or [name]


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
                by_key.setdefault(key, {})[item] = _Sample(
                    task, item, content, row[metric], len(row.get("resps", ()))
                )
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
    log: Mapping[str, Any],
    task: str,
    key: str,
    samples: Sequence[_Sample],
    folder: str,
    code: TaskCode | None,
) -> Scores | None:
    """One metric's scores; None if they do not give the harness's own totals."""
    is_group = samples[0].subtask != task
    if not (rebuilt := _rebuilt(log, task, key, samples, code)):
        return None
    metric, rows, aggregation = rebuilt
    scores = Scores(
        system=log.get("model_name") or folder,
        task=task,
        metric=metric,
        rows=rows[None],
        ids=texts(f"{s.subtask}/{s.id}" if is_group else s.id for s in samples),  # ids restart
        labels=_labels(log, task, samples) if is_group else {},
        layout=Layout(strata=SUBTASK, slices=(SUBTASK,)) if is_group else Layout(),
        content={HARNESS: texts(sample.content for sample in samples)},
        setup={LOGGED: _settings(log, _leaves(log, task))},
    )
    return _as_the_log_has_it(scores, aggregation, log, key) if is_group else scores


def _settings(log: Mapping[str, Any], subtasks: Sequence[str]) -> dict[str, Any]:
    """Those that it records, as a run names them."""
    each_shots = map((log.get("n-shot") or {}).get, subtasks)
    shots = max((n for n in each_shots if n is not None), default=None)
    seed = log.get("config", {}).get("fewshot_seed")
    settings: dict[str, Any] = {} if shots is None else {"shots": shots}
    if shots and isinstance(seed, int):
        settings["model_seed"] = seed - FEWSHOT_SEED
    if "chat_template" in log:
        settings["chat"] = bool(log["chat_template"])
        settings["system_instruction"] = log.get("system_instruction") or "none"
    configs = [log.get("configs", {}).get(name, {}) for name in subtasks]
    if all("doc_to_text" in config for config in configs):
        settings["doc_to_text"] = questions_hash(config["doc_to_text"] for config in configs)
    generating = [config for config in configs if config.get("output_type") == "generate_until"]
    if generating and "generation_kwargs" in generating[0]:
        with suppress(TypeError, ValueError):
            decoding = decoding_of(generating[0]["generation_kwargs"])
            settings |= asdict(decoding if decoding.temperature else replace(decoding, top_p=1.0))
    return settings


def _rebuilt(
    log: Mapping[str, Any], task: str, key: str, samples: Sequence[_Sample], code: TaskCode | None
) -> tuple[Metric, Floats, str] | None:
    """With the name of its aggregation. The task's `code` is loaded only if it is needed."""
    name, _, filter_name = key.partition(",")
    leaf = samples[0].subtask
    others = (other.partition(",")[0] for other in _keys(log["results"][leaf]))
    label = harness.metric_name(name, filter_name, others)
    higher = (log.get("higher_is_better") or {}).get(leaf, {}).get(name)
    aggregation, options = _aggregation(log, leaf, key), max(s.options for s in samples)
    places = grouped(range(len(samples)), lambda place: samples[place].subtask)

    def gives_totals(metric: Metric, rows: Floats, aggregation: str) -> bool:
        for subtask, part in places.items():
            if len(part) == log.get("n-samples", {}).get(subtask, {}).get("effective"):
                value = harness.as_reported(aggregation, _value(metric, rows[part]))
                if not _is_close(value, log["results"][subtask][key]):
                    return False
        return True

    is_own = aggregation not in harness.AGGREGATIONS
    bare = [sample.value for sample in samples]
    is_named_class = aggregation in harness.OF_CLASSES and _has_texts(bare)
    if (
        (is_own or is_named_class)
        and code
        and (functions := code(task, name)).keys() >= places.keys()
    ):
        for read in (copy, _with_booleans):
            values = [Value(s.subtask, int(s.id), read(s.value)) for s in samples]
            with suppress(HowsureError):
                metric, rows, settings = measured(
                    label, values, functions, options=options, higher=higher, is_asked_for=False
                )
                if gives_totals(metric, rows, usual := settings.get("aggregation", "")):
                    return metric, rows, usual
        return None
    if aggregation == "median":
        return None
    # An aggregation of its own may yet be what the metric's name says, and a task's code may give
    # one number for each item under a name such as `f1`.
    for usual in (harness.default_aggregation(name) if is_own else aggregation, "mean"):
        with suppress(HowsureError, LookupError, TypeError, ValueError):
            metric, rows = _as_usual(label, usual, bare, options, higher)
            if gives_totals(metric, rows, usual):
                return metric, rows, usual
    return None


def _as_usual(
    name: str, aggregation: str, values: Sequence[Any], options: int, higher: bool | None
) -> tuple[Metric, Floats]:
    if aggregation in harness.OF_CLASSES and _has_texts(values):
        return harness.of_named_classes(name, aggregation, values)
    size = harness.size_of(aggregation, values, options)
    metric = harness.metric_for(name, aggregation, size, higher)
    rows = harness.rows_of(metric, aggregation, size, values)
    if metric.kind == "mean":
        metric = replace(metric, binary=bool(np.isin(rows, (0, 1)).all()))
    return metric, rows


def _has_texts(pairs: Sequence[Any]) -> bool:
    return any(isinstance(label, str) for p in pairs if isinstance(p, list) for label in p)


def _with_booleans(value: Any) -> Any:
    """A log has NumPy's as texts, which a task's value may also hold for themselves."""
    if isinstance(value, list):
        return list(map(_with_booleans, value))
    return value == "True" if value in ("True", "False") else value


def _aggregation(log: Mapping[str, Any], task: str, key: str) -> str:
    """Its name, or the source of the task's own function. A log may give a metric so too."""
    name = key.partition(",")[0]
    declared = log.get("configs", {}).get(task, {}).get("metric_list") or []
    is_it = re.compile(rf"{re.escape(name)}\Z|.*?\bdef {re.escape(name)}\(", re.DOTALL).match
    aggregations = (each.get("aggregation") for each in declared if is_it(str(each.get("metric"))))
    return next(aggregations, None) or harness.default_aggregation(name)


def _value(metric: Metric, rows: Floats) -> float:
    return metric.statistic(rows[~np.isnan(rows).any(axis=1)]).value()


def _is_close(value: float, reported: Any) -> bool:
    return math.isclose(value, float(reported), rel_tol=1e-6, abs_tol=1e-4)


def _labels(log: Mapping[str, Any], group: str, samples: Sequence[_Sample]) -> dict[str, Any]:
    labels = {SUBTASK: texts(sample.subtask for sample in samples)}
    members = log["group_subtasks"][group]
    holders = {leaf: member for member in members for leaf in _leaves(log, member)}
    if holders.keys() != set(members):
        labels[SUBGROUP] = texts(holders[sample.subtask] for sample in samples)
    return labels


def _as_the_log_has_it(
    scores: Scores, aggregation: str, log: Mapping[str, Any], key: str
) -> Scores:
    """A log does not say how a group weighs its subtasks, but its total may show it."""
    metric, rows, task = scores.metric, scores.rows[0], scores.task
    parts = groups(scores.labels[SUBTASK])
    sizes = [log.get("n-samples", {}).get(name, {}).get("effective", 0) for name in parts]
    is_whole, reported = sum(sizes) == len(rows), float(log["results"][task][key])
    if aggregation not in (*harness.MEANS, *harness.OF_CLASSES):
        values = [harness.as_reported(aggregation, _value(metric, rows[p])) for p in parts.values()]
        by_size = not is_whole or _is_close(float(np.average(values, weights=sizes)), reported)
        return replace(scores, weighting="size" if by_size else "equal")
    if not is_whole or _is_close(value := _value(metric, rows), reported):
        return scores
    message = (
        f"The harness reports {reported:.4g} for {task}'s {metric.name}, but all its items "
        f"together give {value:.4g}. If the group weighs its subtasks equally, read the "
        f"row macro over {SUBTASK}."
    )
    return replace(scores, notes=[Note("differs-from-log", message)])
