"""Reader of the scores in Inspect AI's logs."""

import math
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from howsure.core.arrays import texts
from howsure.core.call import InputFile
from howsure.core.errors import HowsureError
from howsure.core.notes import Note
from howsure.core.scores import LOGGED_ITEMS, MADE_WITH, Layout, Scores
from howsure.core.values import as_text, digest
from howsure.metrics.precomputed import given
from howsure.sources.inspect_files import load
from howsure.sources.inspect_traces import InspectTraces

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0, "none": math.nan}
_KEPT = ("id", "epoch", "input", "scores", "metadata")
ByItem = dict[str, list[float]]


def read_log(path: Path) -> tuple[list[Scores], list[Note]]:
    """A `Scores` for each score, and each way in which the log reduced an item's epochs."""
    log = load(path, lambda sample: {key: sample.get(key) for key in _KEPT})
    samples: dict[str, Mapping[str, Any]] = {}
    for sample in log.get("samples") or ():
        samples.setdefault(str(sample["id"]), sample)
    epochs, notes = _epochs(log, path)
    if log.get("status") != "success":
        message = f"{path.name} has the status {log.get('status')}, so it may lack items."
        notes.append(Note("partial-log", message))
    metadata = [sample.get("metadata") or {} for sample in samples.values()]
    keys = dict.fromkeys(
        k for fields in metadata for k in fields if isinstance(fields[k], str | int)
    )
    shared: dict[str, Any] = {
        "system": log["eval"]["model"],
        "task": log["eval"]["task"],
        "ids": texts(samples),
        "traces": InspectTraces(InputFile.at(str(path))),
        "setup": {
            LOGGED_ITEMS: (log["eval"].get("dataset") or {}).get("samples") or 0,
            MADE_WITH: _made_with(log),
        },
        "labels": {key: texts(as_text(fields.get(key)) for fields in metadata) for key in keys},
        "content": {"inspect": texts(digest(_question(s["input"])) for s in samples.values())},
    }
    evidence = []
    reducers = log["eval"].get("config", {}).get("epochs_reducer") or ["mean"]
    for ((scorer, key), by_item), reducer in product(epochs.items(), reducers):
        if reducer != "mean" and not (by_item := _reduced(log, scorer, key, reducer)):
            message = f"{path.name} lacks each item's {reducer} of {key}, which is left out."
            notes.append(Note("skipped-metrics", message))
            continue
        rows = np.array([np.mean(by_item.get(item, math.nan)) for item in samples])
        reported = _reported(log, scorer, key, reducer)
        name = key if sum(key == other for _, other in epochs) == 1 else f"{scorer}.{key}"
        name = "accuracy" if "accuracy" in reported and len(epochs) == 1 else name
        name += "" if reducer == "mean" else f":{reducer}"
        stated = reported.get("accuracy", reported.get("mean", {})).get("value")
        if stated is not None and not math.isclose(np.nanmean(rows), stated, abs_tol=1e-6):
            message = (
                f"{path.name} reports {stated:.4g} for {name}, but its samples give "
                f"{np.nanmean(rows):.4g}."
            )
            notes.append(Note("differs-from-log", message))
        clusters = ((metric.get("params") or {}).get("cluster") for metric in reported.values())
        layout = Layout(cluster=next((label for label in clusters if label in keys), None))
        binary = all(number in (0, 1) for numbers in by_item.values() for number in numbers)
        metric = given(name, binary=binary)
        evidence.append(Scores(metric=metric, rows=rows.reshape(1, -1, 1), layout=layout, **shared))
    if not evidence:
        raise HowsureError(f"{path} has not reduced its epochs; let the run finish")
    return evidence, notes


def _made_with(log: Mapping[str, Any]) -> dict[str, Any]:
    about, plan = log["eval"], log.get("plan") or {}
    return {
        "model": about["model"],
        **(about.get("model_generate_config") or {}),
        **(plan.get("config") or {}),
        **(about.get("task_args") or {}),
        "solver": [step.get("solver") for step in plan.get("steps") or ()],
        "epochs": about.get("config", {}).get("epochs") or 1,
        "task_version": about.get("task_version"),
        **(about.get("packages") or {}),
    }


def _epochs(log: Mapping[str, Any], path: Path) -> tuple[dict[tuple[str, str], ByItem], list[Note]]:
    """Each epoch's score, by scorer and name. One that is ever no number is left out whole."""
    scores: dict[tuple[str, str], ByItem] = {}
    unread: dict[tuple[str, str], str] = {}
    for sample in log.get("samples") or ():
        for scorer, score in (sample.get("scores") or {}).items():
            for name, value in _named(scorer, score["value"]).items():
                if (number := _number(value)) is None:
                    unread.setdefault((scorer, name), f"{name} has the score {value!r:.60}")
                elif not math.isnan(number):
                    by_item = scores.setdefault((scorer, name), {})
                    by_item.setdefault(str(sample["id"]), []).append(number)
    scores = {key: by_item for key, by_item in scores.items() if key not in unread}
    faults = [f"{path}: {problem}, which is no number" for problem in unread.values()]
    if not scores:
        empty = f"{path} holds no scored samples; run inspect with its samples logged"
        raise HowsureError(faults[0] if faults else empty)
    return scores, [Note("skipped-metrics", f"{fault}, so it is left out.") for fault in faults]


def _reduced(log: Mapping[str, Any], scorer: str, key: str, reducer: str) -> ByItem:
    return {
        str(sample["sample_id"]): [number]
        for reduction in log.get("reductions") or ()
        if reduction["scorer"] == scorer and reduction.get("reducer") in (reducer, None)
        for sample in reduction["samples"]
        if (number := _number(_named(scorer, sample["value"]).get(key))) is not None
        and not math.isnan(number)
    }


def _named(scorer: str, value: Any) -> dict[str, Any]:
    """A scorer's scores by name: it may give several in a dict."""
    return value if isinstance(value, dict) else {scorer: value}


def _number(value: Any) -> float | None:
    try:
        return float(_GRADES.get(text := str(value), _WORDS.get(text.lower(), text)))
    except ValueError:
        return None


def _reported(log: Mapping[str, Any], scorer: str, key: str, reducer: str) -> dict[str, Any]:
    """The log's own metrics for one score."""
    for score in (log.get("results") or {}).get("scores") or ():
        identity = score["name"], score.get("scorer") or scorer, score.get("reducer") or reducer
        if identity == (key, scorer, reducer):
            return dict(score["metrics"])
    return {}


def _question(prompt: Any) -> Any:
    """A prompt without its messages' ids, which differ from run to run."""
    return prompt if isinstance(prompt, str) else [message.get("content") for message in prompt]
