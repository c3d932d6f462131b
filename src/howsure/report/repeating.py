"""What it takes to get a result again: the call, its files, the data and the models."""

import hashlib
import platform
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from howsure.core.call import InputFile
from howsure.core.findings import Findings
from howsure.core.scores import Scores
from howsure.core.version import __version__
from howsure.report.parts import Block, Table, Text, say

_LARGEST_HASHED, _MOST_ROWS = 256 << 20, 60


def recipe(findings: Findings) -> Block:
    if not (call := findings.call):
        return []
    rows = [
        *((file.name, _contents(file)) for file in call.files[:_MOST_ROWS]),
        *(
            (name, f"hash {own}")
            for name, own in findings.extra.get("study", {}).get("inputs", {}).items()
        ),
        *dict.fromkeys(_setups(findings)),
    ]
    software = f"howsure {__version__}, Python {platform.python_version()}, NumPy {np.__version__}"
    shown = [*rows[:_MOST_ROWS], ("Analysed", f"on {call.day} with {software}")]
    rest = "The run folders' run.json files have the rest." * (len(rows) > _MOST_ROWS)
    return [Text(call.text, "literal"), Table(shown, "<<"), *say(rest)]


def _contents(file: InputFile) -> str:
    size = f"{file.stamp[0]:,} bytes"
    with suppress(OSError):
        if file.stamp[0] <= _LARGEST_HASHED and InputFile.at(str(file.path)).stamp == file.stamp:
            with file.path.open("rb") as stream:
                return f"{size}, SHA-256 {hashlib.file_digest(stream, 'sha256').hexdigest()[:16]}"
    return size


def _setups(findings: Findings) -> Iterator[tuple[str, str]]:
    for scores in findings.evidence:
        setup = scores.setup if isinstance(scores, Scores) else {}
        if data := setup.get("data"):
            version = f"task version {setup['task_version']}, data hash {data['hash'][:16]}"
            yield scores.task, ", ".join(filter(None, (data["origin"], version)))
        for model in setup.get("models", ()):
            known = [
                f"{key} {model[key]}" for key in ("revision", "version", "dtype") if model.get(key)
            ]
            yield model.get("name", scores.system), ", ".join([model.get("spec", ""), *known])
        if packages := setup.get("packages"):
            yield "Run with", ", ".join(f"{name} {own}" for name, own in packages.items())
