"""Reader of Inspect AI's logs, as `.json` files or `.eval` archives."""

import io
import math
import re
import struct
import zipfile
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyzstd

from howsure.core.arrays import texts
from howsure.core.errors import HowsureError, cause
from howsure.core.notes import Note
from howsure.core.scores import LOGGED_ITEMS, Layout, Scores
from howsure.core.values import as_text, digest
from howsure.io.files import File, readable
from howsure.io.json_reader import parse, read_json
from howsure.metrics.precomputed import given

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0, "none": math.nan}
_ZSTD = 93
_LARGEST_MEMBER = 2_000_000_000
_KEPT = ("id", "epoch", "input", "scores", "metadata")
ByItem = dict[str, list[float]]


def is_log(path: Path) -> bool:
    if path.suffix != ".json" or not path.is_file():
        return path.suffix == ".eval"
    with File(str(path)).open() as stream:
        return bool(re.match(rb'\W*version"\s*:\s*\d+\s*,\s*"(status|eval)"', stream.read(200)))


def read_log(path: Path) -> tuple[list[Scores], list[Note]]:
    """A `Scores` for each score, and each way in which the log reduced an item's epochs."""
    log = _archive(path) if path.suffix == ".eval" else read_json(File.at(path))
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
        "setup": {LOGGED_ITEMS: (log["eval"].get("dataset") or {}).get("samples") or 0},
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


def _archive(path: Path) -> dict[str, Any]:
    try:
        with readable(str(path)), zipfile.ZipFile(path) as archive:
            # A member that was written again is listed twice, and the later one counts.
            members = {member.filename: member for member in archive.infolist()}

            def read(name: str) -> Any:
                where = f"{path}:{name}"
                return parse(File(where, _member(archive, members[name])).text(), where)

            log = dict(read("header.json" if "header.json" in members else "_journal/start.json"))
            names = [n for n in members if n.startswith("samples/") and n.endswith(".json")]
            log["samples"] = [{key: row.get(key) for key in _KEPT} for row in map(read, names)]
            log["reductions"] = read("reductions.json") if "reductions.json" in members else ()
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise HowsureError(f"cannot read {path} as an Inspect log: {cause(error)}") from None
    return log


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > _LARGEST_MEMBER:
        raise HowsureError(f"{member.filename} in {archive.filename} is past the limit of 2 GB")
    if member.compress_type != _ZSTD:
        return archive.read(member)
    # zipfile reads zstd only from Python 3.14. The data follow the member's local header.
    assert archive.fp is not None
    archive.fp.seek(member.header_offset + 26)
    archive.fp.seek(sum(struct.unpack("<HH", archive.fp.read(4))), io.SEEK_CUR)
    packed = archive.fp.read(member.compress_size)
    with pyzstd.open(io.BytesIO(packed)) as stream:
        return stream.read(member.file_size)
