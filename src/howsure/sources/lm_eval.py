"""Reader of lm-evaluation-harness's output, as written with `--log_samples`."""

import glob
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from howsure.core.arrays import texts
from howsure.core.call import InputFile
from howsure.core.errors import HowsureError, count, listing
from howsure.core.harness import FEWSHOT_SEED, PREFIX, SUBGROUP, decoding_of, questions_hash
from howsure.core.notes import Note, Subject
from howsure.core.scores import HARNESS, LOGGED_ITEMS, MADE_WITH, SUBTASK, Layout, Scores
from howsure.core.traces import BY_LENGTH
from howsure.core.values import digest
from howsure.io.files import File
from howsure.io.json_reader import read_json, read_json_lines
from howsure.metrics import harness
from howsure.metrics.aggregations import TaskCode
from howsure.runs.settings import LOGGED
from howsure.sources.lm_eval_metrics import (
    Sample,
    aggregation_of,
    as_the_log_has_it,
    rebuilt_metric,
    result_keys,
)
from howsure.sources.lm_eval_traces import HarnessTraces, SamplesFile

_LAST = (*harness.PERPLEXITIES, *harness.OF_TEXTS)
"""These are a log's main metric only if it has no other."""
_MOST_SEARCHED = 1 << 24
_DATED = re.compile(r"_\d{4}-\d\d-\d\dT[\d.-]+$")


def is_results_file(path: Path) -> bool:
    """Whether it is `results_DATE.json`, or `NAME_DATE.json` from a run given a file's name."""
    named = path.name.startswith("results") or _DATED.search(path.stem)
    if not (named and path.suffix == ".json" and path.is_file()):
        return False
    with File(str(path)).open() as stream:
        if b'"results"' in (start := stream.read(100)):
            return True
        start += stream.read(_MOST_SEARCHED)  # its keys may have been sorted
    return all(key in start for key in (b'"results"', b'"configs"', b'"n-shot"'))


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
    if not any(map(result_keys, log["results"].values())):
        raise HowsureError(
            f"{path} has no score under a key such as acc,none, which lm-evaluation-harness writes "
            "from 0.4 on; run that with --log_samples, or give a table of system, task, metric, "
            "score and se"
        )
    evidence, notes, tasks = [], [], [task.removeprefix(PREFIX) for task in tasks]
    for task, leaves in _tasks(log, tasks).items():
        if tasks and task not in tasks:
            continue
        samples: dict[str, list[Sample]] = {}
        files: dict[str, SamplesFile] = {}
        for leaf in leaves:
            file = _samples_file(path, leaf)
            files["" if leaf == task else f"{leaf}/"] = SamplesFile(InputFile.at(str(file)))
            by_key, sample_notes = _samples(file, log, leaf)
            notes += sample_notes
            for key in by_key:
                samples.setdefault(key, []).extend(by_key[key])
        skipped = []
        for key, having in _totals(log, task, leaves):
            scores = None
            if having and {sample.subtask for sample in samples.get(key, ())} == having:
                scores = _scores(log, task, key, samples[key], path.parent.name, code)
            if scores:
                by_length = scores.metric.name.startswith(BY_LENGTH)
                traces = HarnessTraces(files, key.partition(",")[2], by_length)
                evidence.append(replace(scores, traces=traces))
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


def _totals(log: Mapping[str, Any], task: str, leaves: Sequence[str]) -> list[tuple[str, set[str]]]:
    """The keys of its results, with the main one first, and the subtasks that have each."""
    keys = result_keys(log["results"].get(task, {}))
    having = {key: {leaf for leaf in leaves if key in log["results"][leaf]} for key in keys}
    keys.sort(key=lambda k: (having[k] != set(leaves), aggregation_of(log, leaves[0], k) in _LAST))
    return [(key, having[key]) for key in keys]


def _tasks(log: Mapping[str, Any], wanted: Collection[str]) -> dict[str, list[str]]:
    """The outermost groups that have a score of their own, each with the tasks at its leaves."""
    children = log.get("group_subtasks") or {}

    def outermost(name: str) -> Iterator[str]:
        if result_keys(log["results"].get(name, {})):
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


def _samples_file(path: Path, task: str) -> Path:
    dated = _DATED.search(path.stem)
    ending = dated[0] if dated else path.stem.removeprefix("results")
    file = path.with_name(f"samples_{task}{ending}.jsonl")
    if not file.is_file():
        raise HowsureError(f"{path} has no {file.name} beside it; run lm_eval with --log_samples")
    return file


def _samples(
    file: Path, log: Mapping[str, Any], task: str
) -> tuple[dict[str, list[Sample]], list[Note]]:
    """One task's samples, by `metric,filter`."""
    keys = result_keys(log["results"][task])
    by_key: dict[str, dict[str, Sample]] = {}
    for _, row in read_json_lines(File.at(file)):
        item, content = str(row["doc_id"]), row.get("doc_hash") or digest(row.get("doc"))
        for key in keys:
            metric, _, filter_name = key.partition(",")
            if metric in row and row.get("filter", filter_name) == filter_name:
                by_key.setdefault(key, {})[item] = Sample(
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
    subject = Subject(gist, log.get("model_name") or file.parent.name, task, due - n, due)
    return samples, [Note("partial-log", message, subject)]


def _scores(
    log: Mapping[str, Any],
    task: str,
    key: str,
    samples: Sequence[Sample],
    folder: str,
    code: TaskCode | None,
) -> Scores | None:
    """One metric's scores; None if they do not give the harness's own totals."""
    is_group = samples[0].subtask != task
    if not (rebuilt := rebuilt_metric(log, task, key, samples, code)):
        return None
    metric, rows, aggregation = rebuilt
    leaves = _leaves(log, task)
    sizes = (log.get("n-samples", {}).get(leaf, {}).get("original", 0) for leaf in leaves)
    made_with = {"model": log.get("model_name"), "lm-eval": log.get("lm_eval_version")}
    scores = Scores(
        system=log.get("model_name") or folder,
        task=task,
        metric=metric,
        rows=rows[None],
        ids=texts(f"{s.subtask}/{s.id}" if is_group else s.id for s in samples),  # ids restart
        labels=_labels(log, task, samples) if is_group else {},
        layout=Layout(strata=SUBTASK, slices=(SUBTASK,)) if is_group else Layout(),
        content={HARNESS: texts(sample.content for sample in samples)},
        setup={LOGGED: _settings(log, leaves), LOGGED_ITEMS: sum(sizes), MADE_WITH: made_with},
    )
    return as_the_log_has_it(scores, aggregation, log, key) if is_group else scores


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


def _labels(log: Mapping[str, Any], group: str, samples: Sequence[Sample]) -> dict[str, Any]:
    labels = {SUBTASK: texts(sample.subtask for sample in samples)}
    members = log["group_subtasks"][group]
    holders = {leaf: member for member in members for leaf in _leaves(log, member)}
    if holders.keys() != set(members):
        labels[SUBGROUP] = texts(holders[sample.subtask] for sample in samples)
    return labels
