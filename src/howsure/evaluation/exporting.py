"""`--export`: predictions as a table, as `{id: answer}`, or as a GLUE submission."""

import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from howsure.core.checked import CheckedItem
from howsure.core.errors import HowsureError
from howsure.core.grouping import grouped
from howsure.core.model import logprobs_of
from howsure.core.notes import Note
from howsure.core.prompt import lettered
from howsure.core.scores import CHECKS
from howsure.core.values import is_structured
from howsure.evaluation import glue_submission
from howsure.evaluation.option_files import sorted_letters
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.score import ScoredRun
from howsure.io.exports import CODE, JSON, MATH, NOTHING, NUMBER, ORDER, PARSED_AS, WORDS
from howsure.io.probability_columns import PROBABILITIES
from howsure.io.writing import (
    TABLE_EXPORTS,
    check_replaceable,
    file_exists_error,
    json_bytes,
    replacing,
    writable,
    write_table,
)
from howsure.metrics.pass_at_k import PassAtK
from howsure.runs.folder import safe_name
from howsure.runs.predictions import Predictions


def check_export(path: Path, tasks: Sequence[PreparedTask]) -> None:
    """Refuse what cannot be written, before any model time is spent."""
    suffix = path.suffix.lower()
    if suffix not in (".zip", ".json", ".jsonl", ".csv"):
        raise HowsureError(f"--export {path}: end the name in .zip (GLUE), .json, .jsonl or .csv")
    origins = (prepared.dataset.origin for prepared in tasks)
    if path.exists() and any(os.path.exists(o) and path.samefile(o) for o in origins):
        raise HowsureError(
            f"--export {path} would replace the task's own data; choose another name"
        )
    if suffix in TABLE_EXPORTS:
        id_column = "task_id" if tasks[0].runs_code else "item"
        check_replaceable(path, ["system", "task", id_column, "repeat"])
    else:
        _check_earlier(path)
    if suffix == ".json" and len(tasks) > 1:
        raise HowsureError(f"--export {path} holds one task; use .jsonl or .csv for several")
    if suffix == ".json" and tasks[0].runs_code:
        raise HowsureError(f"--export {path}: samples of code go a line each; use .jsonl")
    if suffix != ".zip":
        return
    for prepared in tasks:
        if prepared.task.name not in glue_submission.SETS:
            raise HowsureError(
                f"a zip is for GLUE, not {prepared.task.name}; use .json, .jsonl or .csv"
            )
        if len(prepared.items) < len(prepared.dataset.items):
            raise HowsureError("the leaderboard's zip needs every item; leave out --limit")


def _check_earlier(path: Path) -> None:
    """Only a zip of GLUE's tables, or JSON laid out as it is here, is replaced."""
    if not path.is_file():
        return
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            is_export = all(glue_submission.task_of(name) for name in archive.namelist())
    else:
        with writable(path), path.open("rb") as stream:
            is_export = stream.read(3) in (b"", b'{\n"')
    if not is_export:
        raise file_exists_error(path)


def export(path: Path, scored: Sequence[ScoredRun]) -> tuple[list[str], list[Note]]:
    """The files written. A zip or `{id: answer}` file holds one run, so each run gets its own."""
    suffix = path.suffix.lower()
    if suffix in TABLE_EXPORTS:
        write_table(path, [row for run in scored for row in _rows(run, as_csv=suffix == ".csv")])
        return [str(path)], []
    runs = []
    for system, tasks in grouped((s.predictions for s in scored), lambda p: p.system).items():
        seeds = dict.fromkeys(repeat for task in tasks for repeat in task.by_repeat if repeat)
        for seed in seeds or [""]:
            runs.append((system, seed, [t for t in tasks if {seed, ""} & t.by_repeat.keys()]))
    written, notes = [], []
    for system, seed, tasks in runs:
        tag = safe_name("-".join(filter(None, (system, seed))).replace("/", "__"))
        target = path if len(runs) == 1 else path.with_stem(f"{path.stem}-{tag}")
        _check_earlier(target)
        if suffix == ".zip":
            notes += glue_submission.write_zip(target, tasks, seed)
        else:
            answers = zip(tasks[0].items, tasks[0].by_repeat[seed], strict=True)
            with replacing(target) as stream:
                stream.write(json_bytes({item.id: answer for item, answer in answers}, indent=0))
        written.append(str(target))
    return written, notes


def _rows(run: ScoredRun, *, as_csv: bool) -> Iterator[dict[str, Any]]:
    predictions = run.predictions
    names = {"system": predictions.system, "task": predictions.task}
    places = {item.id: place for place, item in enumerate(predictions.items)}
    for row in predictions.rows([scores for scores in run.scores if scores.metric.kind == "mean"]):
        scores, prediction, answers = row.pop("scores"), row["prediction"], row.pop("answers", ())
        checked = CheckedItem.read(row.pop(CHECKS)) if CHECKS in row else None
        if row.get(PROBABILITIES) and (classes := predictions.context.classes):
            by_class = dict(zip(classes.names, row[PROBABILITIES], strict=True))
            row[PROBABILITIES] = json.dumps(by_class, ensure_ascii=False) if as_csv else by_class
        row |= _of_options(predictions, row["repeat"], places[row["item"]], as_csv=as_csv)
        kind = MATH if predictions.math else NUMBER if predictions.numbers else WORDS
        if prediction and predictions.kind == "program":  # a line a sample, for OpenAI's scorer
            problem = {**names, "task_id": row["item"], "repeat": row["repeat"]}
            for number, sample in enumerate(prediction):
                yield {**problem, "sample": number, **sample, PARSED_AS: CODE}
        elif answers and any(isinstance(each.metric, PassAtK) for each in run.scores):
            for number, answer in enumerate(answers):
                marked = {"sample": number, PARSED_AS: NOTHING if answer is None else kind}
                marked |= _of_checks(checked, number, as_csv=as_csv)
                yield {**names, **row, "prediction": answer, **marked}
        elif (is_structured(prediction) and predictions.kind != "loss") or (
            predictions.kind == "json" and isinstance(prediction, int | float)
        ):
            cell = json.dumps(prediction, ensure_ascii=False) if as_csv else prediction
            yield {**names, **row, "prediction": cell, **scores, PARSED_AS: JSON}
        else:
            row |= _of_checks(checked, 0, as_csv=as_csv)
            yield {**names, **row, **scores, PARSED_AS: NOTHING if prediction is None else kind}
    # Without them, a floor would take the rest for a sample, and pass a system that often fails.
    for item, repeat in product(predictions.skipped, predictions.checked):
        yield {**names, "item": item.id, "repeat": repeat, "prediction": None, PARSED_AS: NOTHING}


def _of_checks(checked: CheckedItem | None, sample: int, *, as_csv: bool) -> dict[str, Any]:
    """A sample's tool calls, which `score` reads back, and why it failed."""
    if checked is None:
        return {}
    own = checked.samples[sample]
    failed = (f"{r.name}: {r.reason}" for r in own.results if r.passed is False)
    calls = json.dumps(own.tool_calls, ensure_ascii=False) if as_csv else own.tool_calls
    return {"tool_calls": calls, "failed_checks": "; ".join(failed)}


def _of_options(run: Predictions, repeat: str, place: int, *, as_csv: bool) -> dict[str, Any]:
    """What `score` needs of an item's options: their order, and any log-probabilities."""
    cells: dict[str, Any] = {}
    inputs = dict(zip(run.setup.get("inputs", ()), run.items[place].inputs, strict=False))
    if order := sorted_letters(lettered(inputs)):
        cells[ORDER] = order
    outputs = run.outputs.get(repeat) if any(spec.reads_logprobs for spec in run.specs) else None
    if outputs and (logprobs := logprobs_of(outputs[place] or {})):
        cells["logprobs"] = json.dumps(logprobs) if as_csv else logprobs
    return cells
