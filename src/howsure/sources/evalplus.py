"""Reader of EvalPlus's `eval_results.json`: pass@k on the plus tests, and on the original ones."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from howsure.core.arrays import texts
from howsure.core.call import InputFile
from howsure.core.errors import HowsureError, quoted
from howsure.core.scores import Layout, Scores
from howsure.core.traces import FileTraces, Reason, SampleTrace, Trace, lone_reply
from howsure.core.values import as_text
from howsure.io.files import File
from howsure.io.json_reader import read_json
from howsure.metrics.pass_at_k import USUAL_K, pass_at_k

_NAME = re.compile(r"(.*?)[._-]?eval_results\.json(?:\.gz)?")
_TASKS = {"humaneval": ("humaneval+", "humaneval"), "mbpp": ("mbpp+", "mbpp+/base")}
"""MBPP+ has other problems than `mbpp`, so its original tests are no score on that."""
_PASSED, _FAILED = ("pass", "success"), ("fail", "failed", "timeout", "timed out")


def is_results_file(path: Path) -> bool:
    """By its content, as transformers' Trainer also writes an `eval_results.json`."""
    if not (File(path.name).suffix == ".json" and path.is_file()):
        return False
    with File(str(path)).open() as stream:
        start = stream.read(500)
    return bool(re.search(rb'"eval"\s*:\s*\{\s*"(?i:HumanEval|Mbpp)/\d+"', start))


def read_results(path: Path, metrics: Sequence[str]) -> list[Scores]:
    problems = {name: _samples(entry) for name, entry in read_json(File.at(path))["eval"].items()}
    families = {name.partition("/")[0].lower() for name in problems}
    if len(families) > 1 or not all(problems.values()):
        raise HowsureError(f"{path} must hold samples of each problem, and of one benchmark")
    for name, samples in problems.items():
        for status in (status for base, plus in samples for status in (base, plus or base)):
            if status not in (*_PASSED, *_FAILED):
                raise HowsureError(f"{path}: {name} has the status {quoted(status)}; mend it")
    named = _NAME.fullmatch(path.name)
    system = (named[1] or path.resolve().parent.name) if named else path.name.partition(".")[0]
    fewest = min(map(len, problems.values()))
    asked = [int(name[5:]) for name in metrics if re.fullmatch(r"pass@[1-9]\d{0,8}", name)]
    ks = asked or [k for k in USUAL_K if k <= fewest]
    evidence = []
    for task, sets in zip(_TASKS[families.pop()], (2, 1), strict=True):
        statuses = [[sample[:sets] for sample in samples] for samples in problems.values()]
        if all(sample[-1] is None for samples in statuses for sample in samples):
            continue  # as after --base-only
        outcomes = [list(map(_outcome, samples)) for samples in statuses]
        evidence += [
            Scores(
                system=system,
                task=task,
                metric=metric,
                rows=metric.measure(outcomes, ())[None],
                ids=texts(problems),
                layout=Layout(split="test", unit="problem"),
                traces=_Solutions(InputFile.at(str(path)), sets),
            )
            for metric in (pass_at_k(k=k) for k in ks)
        ]
    return evidence


@dataclass(frozen=True, eq=False)
class _Solutions(FileTraces):
    file: InputFile
    sets: int
    """Of tests: the original ones, and perhaps the plus ones."""

    @cached_property
    def entries(self) -> Mapping[str, Any]:
        return dict(read_json(File.at(self.file.unchanged()))["eval"])

    def read(self, item: str) -> Sequence[Trace]:
        if not isinstance(entry := self.entries.get(item), list):  # the older layout has no code
            return []
        samples = [
            SampleTrace(messages=lone_reply(sample.get("solution")), reasons=self._reasons(sample))
            for sample in entry
        ]
        return [Trace(inputs={}, kind="program", samples=samples)]

    def _reasons(self, sample: Mapping[str, Any]) -> list[Reason]:
        reasons = []
        for name in ("base", "plus")[: self.sets]:
            status, inputs = sample.get(f"{name}_status"), sample.get(f"{name}_fail_tests")
            text = f"It fails on {as_text(inputs)}" if inputs else ""
            reasons.append(Reason(f"{name} tests: {status}", text, status in _PASSED))
        return reasons


def _samples(entry: Any) -> list[tuple[str | None, str | None]]:
    """Each sample's status on the original tests and on the plus ones, in either layout."""
    if isinstance(entry, list):
        return [(sample["base_status"], sample.get("plus_status")) for sample in entry]
    plus = entry.get("plus") or [[None]] * len(entry["base"])
    return [(one[0], other[0]) for one, other in zip(entry["base"], plus, strict=True)]


def _outcome(statuses: Sequence[str | None]) -> dict[str, str]:
    return {"outcome": "passed" if all(status in _PASSED for status in statuses) else "failed"}
