"""`--export`: predictions for the user to take away."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from howsure.benchmarks import submissions
from howsure.benchmarks.exam import Exam
from howsure.benchmarks.grading import Marked
from howsure.core.errors import HowsureError
from howsure.core.notes import Note
from howsure.readers.exports import CODE, NOTHING, NUMBER, PARSED_AS, WORDS
from howsure.runs.folder import safe_name
from howsure.system.disk import (
    TABLE_EXPORTS,
    check_replaceable,
    json_bytes,
    replacing,
    taken,
    writable,
    write_table,
)


def check_export(path: Path, exams: Sequence[Exam]) -> None:
    """Refuse what cannot be written, before any model time is spent."""
    suffix = path.suffix.lower()
    if suffix not in (".zip", ".json", ".jsonl", ".csv"):
        raise HowsureError(f"--export {path}: end the name in .zip (GLUE), .json, .jsonl or .csv")
    if path.exists() and any(
        os.path.exists(o := e.dataset.origin) and path.samefile(o) for e in exams
    ):
        raise HowsureError(
            f"--export {path} would replace the task's own data; choose another name"
        )
    if suffix in TABLE_EXPORTS:
        code = exams[0].task.ability == "program"
        check_replaceable(path, ["system", "task", "task_id" if code else "item", "repeat"])
    else:
        _check_earlier(path)
    if suffix == ".json" and len(exams) > 1:
        raise HowsureError(f"--export {path} holds one task; use .jsonl or .csv for several")
    if suffix == ".json" and exams[0].task.ability == "program":
        raise HowsureError(f"--export {path}: samples of code go a line each; use .jsonl")
    for exam in exams if suffix == ".zip" else ():
        if exam.task.name not in submissions.SETS:
            raise HowsureError(
                f"a zip is for GLUE, not {exam.task.name}; use .json, .jsonl or .csv"
            )
        if len(exam.items) < len(exam.dataset.items):
            raise HowsureError("the leaderboard's zip needs every item; leave out --limit")


def _check_earlier(path: Path) -> None:
    """Only a zip of GLUE's tables, or JSON laid out as it is here, is replaced."""
    if not path.is_file():
        return
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            ours = all(submissions.task_of(name) for name in archive.namelist())
    else:
        with writable(path), path.open("rb") as stream:
            ours = stream.read(3) in (b"", b'{\n"')
    if not ours:
        raise taken(path)


def export(path: Path, marked: Sequence[Marked]) -> tuple[list[str], list[Note]]:
    """The files written. A zip or `{id: answer}` file holds one run, so each run gets its own."""
    suffix = path.suffix.lower()
    if suffix in TABLE_EXPORTS:
        write_table(path, _rows(marked))
        return [str(path)], []
    runs = []
    for system in dict.fromkeys(m.graded.system for m in marked):
        tasks = [m.graded for m in marked if m.graded.system == system]
        seeds = dict.fromkeys(r for g in tasks for r in g.predictions if r) or {"": None}
        for seed in seeds:
            runs.append((system, seed, [g for g in tasks if {seed, ""} & g.predictions.keys()]))
    written, notes = [], []
    for system, seed, tasks in runs:
        tag = safe_name("-".join(filter(None, (system, seed))).replace("/", "__"))
        target = path if len(runs) == 1 else path.with_stem(f"{path.stem}-{tag}")
        _check_earlier(target)
        if suffix == ".zip":
            notes += submissions.write_zip(target, tasks, seed)
        else:
            answers = zip(tasks[0].items, tasks[0].predictions[seed], strict=True)
            with replacing(target) as stream:
                stream.write(json_bytes({item.id: answer for item, answer in answers}, indent=0))
        written.append(str(target))
    return written, notes


def _rows(marked: Sequence[Marked]) -> list[dict[str, Any]]:
    rows = []
    for each in marked:
        graded = each.graded
        for row in graded.rows([s for s in each.scores if s.metric.kind == "mean"]):
            scores, run = row.pop("scores"), {"system": graded.system, "task": graded.task}
            samples = row["prediction"]
            if isinstance(samples, list) and isinstance(
                samples[0], dict
            ):  # as OpenAI's scorer takes
                run.update(task_id=row["item"], repeat=row["repeat"])
                rows += [
                    {**run, "sample": at, **sample, PARSED_AS: CODE}
                    for at, sample in enumerate(samples)
                ]
            else:
                kind = NOTHING if samples is None else NUMBER if graded.numbers else WORDS
                rows.append({**run, **row, **scores, PARSED_AS: kind})
    return rows
