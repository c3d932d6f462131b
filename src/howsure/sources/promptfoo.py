"""Reader of promptfoo's results, as `promptfoo eval --output` writes them in JSON or JSON Lines."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from howsure.core.checked import CheckedItem, CheckedSample, CheckResult
from howsure.core.errors import HowsureError, count, quoted
from howsure.core.grouping import grouped
from howsure.core.metric import Metric
from howsure.core.model import Output
from howsure.core.notes import Note, RunName
from howsure.core.scores import Layout, Scores
from howsure.core.task import Item
from howsure.core.values import as_text, digest, single_spaced
from howsure.io.files import File
from howsure.io.json_reader import read_json, read_json_lines
from howsure.metrics import registry
from howsure.metrics.context import MetricContext
from howsure.runs.check_scores import flaky_notes
from howsure.runs.predictions import Predictions
from howsure.runs.traces import RunTraces

Row = Mapping[str, Any]
TASK = "promptfoo"
_START = re.compile(
    rb'\W*(?:evalId"\s*:\s*(?:"[^"]*"|null)\s*,\s*")?results"\s*:\s*\{\s*"version"\s*:\s*\d'
)
_REORDERED_START = re.compile(rb'\W*(?:author|config|evalId|metadata|results|shareableUrl)"\s*:')
"""As after `jq --sort-keys`. Other tools' files start so too, and lack the keys of its rows."""
_RESULTS = re.compile(rb'"results"\s*:\s*\{')
_ROW_KEYS = (b'"promptIdx"', b'"testIdx"', b'"success"', b'"testCase"')
_MOST_SEARCHED = 1 << 22
_ERROR = 2
"""The `failureReason` of a test whose provider failed."""
_LONGEST_NAME = 40


def is_results_file(path: Path) -> bool:
    suffix = File(path.name).suffix
    if suffix not in (".json", ".jsonl") or not path.is_file():
        return False
    with File(str(path)).open() as stream:
        if suffix == ".jsonl":
            return _has_row_keys(stream.readline(_MOST_SEARCHED))
        if _START.match(start := stream.read(500)):
            return True
        if not _REORDERED_START.match(start):
            return False
        start += stream.read(_MOST_SEARCHED)
    return _has_row_keys(start) and bool(_RESULTS.search(start))


def _has_row_keys(text: bytes) -> bool:
    return all(key in text for key in _ROW_KEYS)


def read_results(path: Path, metrics: Sequence[str]) -> tuple[list[Scores], list[Note]]:
    """Each prompt and provider is a system. The repeats of a test are samples of one item."""
    file = File.at(path)
    if file.suffix == ".jsonl":
        rows = [row for _, row in read_json_lines(file)]
    else:
        rows = read_json(file)["results"]["results"]
    if not rows or not all("testCase" in row for row in rows):
        raise HowsureError(
            f"{path} holds no results with their tests; write it with a newer promptfoo"
        )
    rows.sort(key=lambda row: (row["promptIdx"], row["testIdx"]))
    columns = grouped(rows, lambda row: row["promptIdx"])
    ids, evidence, notes = _ids(rows), [], list[Note]()
    for system, column in zip(
        _names([column[0] for column in columns.values()]), columns.values(), strict=True
    ):
        by_test = {ids[key]: tries for key, tries in grouped(column, _test_key).items()}
        predictions = _predictions(system, by_test)
        outputs = [list(map(_output, tries)) for tries in by_test.values()]
        traces = RunTraces(predictions, {"": outputs}, _failures(by_test))
        measured = predictions.scores(_metrics(metrics, min(map(len, by_test.values()))))
        evidence += [replace(scores, traces=traces) for scores in measured]
        notes += _notes(RunName(system or path.name), column, predictions)
    return evidence, notes


def _test_key(row: Row) -> str:
    """promptfoo numbers each repeat as a new test, and its numbers move when one is added."""
    return digest([_variables(row), row["testCase"].get("description"), _grading(row)])


def _grading(row: Row) -> str:
    """Its options may name the grader, or change the output first."""
    return digest([row["testCase"].get(key) or None for key in ("assert", "threshold", "options")])


def _ids(rows: Sequence[Row]) -> dict[str, str]:
    """A test's description or variables, and their hash, so that no other test bears on it.

    Tests that differ only in their assertions are numbered.
    """
    ids, times = {}, Counter[str]()
    for key, (row, *_) in sorted(grouped(rows, _test_key).items()):
        given, description = _variables(row), row["testCase"].get("description")
        words = single_spaced(description or " ".join(map(as_text, given.values()))) or "test"
        times[name := f"{words[:_LONGEST_NAME]} #{digest([given, description])[:6]}"] += 1
        ids[key] = name if times[name] == 1 else f"{name} ({times[name]})"
    return ids


def _variables(row: Row) -> dict[str, Any]:
    given = row["testCase"].get("vars") or {}
    return {name: given[name] for name in sorted(given) if not name.startswith("__")}


def _names(firsts: Sequence[Row]) -> list[str]:
    """By what differs among them. A lone one goes by its file."""
    providers = [row["provider"].get("label") or row["provider"]["id"] for row in firsts]
    labels = [str(row["prompt"].get("label") or "") for row in firsts]
    numbers = {label: n for n, label in enumerate(dict.fromkeys(labels), 1)}
    prompts = [_prompt_name(label) or f"prompt{numbers[label]}" for label in labels]
    parts = [part for part in (providers, prompts) if len(set(part)) > 1]
    names = ["/".join(part) for part in zip(*parts, strict=True)] or [""] * len(firsts)
    if len(set(names)) < len(names):
        return [f"{name or providers[n - 1]} ({n})" for n, name in enumerate(names, 1)]
    return names


def _prompt_name(label: str) -> str:
    """A prompt with no label of its own has its text as one, after any file's name."""
    name = re.split(r": |\n", label, maxsplit=1)[0] if re.match(r"\S+\.\w+: ", label) else label
    return name if len(name) <= _LONGEST_NAME and "{{" not in name and "\n" not in name else ""


def _predictions(system: str, tests: Mapping[str, Sequence[Row]]) -> Predictions:
    items, checked = [], []
    for name, tries in tests.items():
        test = tries[0]["testCase"]
        plain = {
            k: v
            for k, v in (test.get("metadata") or {}).items()
            if isinstance(v, str | int | float)
        }
        shown = "\n".join(f"{key}: {as_text(value)}" for key, value in _variables(tries[0]).items())
        items.append(Item(name, (shown,), (), {key: as_text(v) for key, v in plain.items()}))
        checked.append(CheckedItem(list(map(_sample, tries)), _grading(tries[0])[:12]))
    replies = [_output(tries[0])["prediction"] for tries in tests.values()]
    return Predictions(
        system=system,
        task=TASK,
        items=items,
        by_repeat={"": replies},
        kind="text",
        layout=Layout(unit="test"),
        context=MetricContext(),
        checked={"": checked},
        usage={"": list(map(_usage, tests.values()))},
    )


def _output(row: Row) -> Output:
    reply = as_text((row.get("response") or {}).get("output"))
    return {"prompt": row["prompt"].get("raw"), "prediction": reply}


def _failures(tests: Mapping[str, Sequence[Row]]) -> dict[str, str]:
    return {
        name: as_text(row.get("error")) or "it failed"
        for name, tries in tests.items()
        for row in tries
        if row.get("failureReason") == _ERROR
    }


def _usage(tries: Sequence[Row]) -> dict[str, float]:
    """A reply from promptfoo's cache has no time of its own. A cost of 0 is one that it lacks."""
    timed = (r for r in tries if r.get("response") and not r["response"].get("cached"))
    times = [row["latencyMs"] / 1000 for row in timed if row.get("latencyMs") is not None]
    usage = {"latency": float(np.mean(times))} if times else {}
    counts = [(row.get("response") or {}).get("tokenUsage") or {} for row in tries]
    if all(tokens.get("prompt") for tokens in counts):
        usage["prompt_tokens"] = sum(tokens["prompt"] for tokens in counts)
        usage["output_tokens"] = sum(tokens.get("completion") or 0 for tokens in counts)
    if all(row.get("cost") for row in tries):
        usage["cost"] = sum(row["cost"] for row in tries)
    return usage


def _sample(row: Row) -> CheckedSample:
    """promptfoo's own verdict stands, as a threshold may pass a test that fails an assertion."""
    graded = row.get("gradingResult") or {}
    results = list(_results(graded.get("componentResults") or ()))
    if not (results or row["success"]):  # its provider failed, and so do all its assertions
        why = as_text(row.get("error") or graded.get("reason") or "it failed")
        names = dict.fromkeys(map(_check_name, row["testCase"].get("assert") or [{}]))
        results = [CheckResult(name, False, why) for name in names]
    is_unexplained = not row["success"] and all(result.passed for result in results)
    if is_unexplained or row["testCase"].get("threshold") is not None:
        why = "" if row["success"] else as_text(graded.get("reason") or row.get("error"))
        results.append(CheckResult("threshold", bool(row["success"]), why))
    return CheckedSample(results, overall=bool(row["success"]))


def _results(components: Sequence[Row]) -> Iterator[CheckResult]:
    """A set's members are listed again after it, and count only through it."""
    members = 0
    for component in components:
        if members:
            members -= 1
            continue
        is_set = component.get("metadata", {}).get("assertionSet")
        members = len(component.get("componentResults") or ()) if is_set else 0
        name, passed = _check_name(component.get("assertion") or is_set or {}), component["pass"]
        reason = "" if passed else as_text(component.get("reason"))
        yield CheckResult(name, bool(passed), reason)


def _check_name(assertion: Row) -> str:
    return str(assertion.get("metric") or assertion.get("type") or "test")


def _metrics(names: Sequence[str], samples: int) -> list[Metric]:
    usual = ["checks", f"pass^{samples}"] if samples > 1 else ["checks"]
    suited = [n for n in names if re.fullmatch(r"checks|latency|pass[@^][1-9]\d{0,8}", n)]
    return registry.build(registry.choose(suited or usual), MetricContext())


def _notes(who: RunName, rows: Sequence[Row], predictions: Predictions) -> Iterator[Note]:
    if errors := [row for row in rows if row.get("failureReason") == _ERROR]:
        yield Note(
            "failed-requests",
            f"{who} ended in an error {count(len(errors), 'time')}, such as "
            f"{quoted(errors[0].get('error'))}. Those count as failed, as in promptfoo.",
            who.about("Errors count as failed, as in promptfoo: {}.", len(errors), len(rows)),
        )
    if bare := sum(not item.names for item in predictions.checked[""]):
        gist = "Tests with no assertion pass whatever is said, as in promptfoo: {}."
        yield who.note("no-checks", gist, bare, len(predictions.items))
    yield from flaky_notes(who, predictions.items, predictions.checked)
