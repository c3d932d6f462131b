"""The Berkeley Function Calling Leaderboard (Yan et al., 2024), version 1: five of its sets."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from howsure.applications import bfcl_rules
from howsure.applications.call_matching import ExpectedCall
from howsure.applications.cases import CONVERSATION, Case
from howsure.applications.checks import OWN_RULE, Check
from howsure.core.errors import HowsureError, NoDataError, cause
from howsure.core.prompt import Prompt
from howsure.core.task import DataRequest, Dataset, Task, TaskCard
from howsure.core.tool_calls import Tool
from howsure.io.files import File
from howsure.io.json_reader import read_json_lines
from howsure.metrics.pass_at_k import MEAN_ACCURACY

_SETS = {
    "simple": ("simple", 400, "one call of the one tool"),
    "multiple": ("multiple_function", 200, "one call, of one of several tools"),
    "parallel": ("parallel_function", 200, "several calls of the one tool"),
    "parallel-multiple": ("parallel_multiple_function", 200, "several calls of several tools"),
    "relevance": ("relevance", 240, "no call, as no tool suits"),
}
"""Each one's name in BFCL's files, its size, and what is right."""
_ANSWERS = "possible_answer"
_FILE = r"(?:gorilla_openfunctions_v1_test_)?{}\.jsonl?(?:\.gz|\.zst)?"
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
_SOURCE = "berkeley-function-call-leaderboard/data in ShishirPatil/gorilla, at commit de8307b4"


def _file(folders: Sequence[Path], stem: str) -> Path | None:
    name = re.compile(_FILE.format(stem))
    files = (path for folder in folders for path in sorted(folder.glob("*")))
    return next((path for path in files if name.fullmatch(path.name)), None)


def _rows(path: Path) -> dict[str, tuple[str, Any]]:
    """By id, each with its place."""
    rows: dict[str, tuple[str, Any]] = {}
    for line, row in read_json_lines(File.at(path)):
        if not (isinstance(row, dict) and "id" in row):
            raise HowsureError(f"{path} line {line} has no id; BFCL's files are in {_SOURCE}")
        if rows.setdefault(str(row["id"]), (f"{path} line {line}", row))[1] != row:
            raise HowsureError(f"{path} line {line}: {row['id']} is given twice; keep one")
    return rows


def _load(part: str, request: DataRequest) -> Dataset:
    name, stem, root = f"bfcl/{part}", _SETS[part][0], request.path
    if root is None:
        raise NoDataError(f"the hub has other versions of {name}; pass --data with {_SOURCE}")
    if root.is_file() and request.alone:
        questions: Path | None = root
        homes = [root.parent, root.parent.parent]
    else:
        homes = [root, root / "bfcl", root / "data"]
        questions = _file([*homes, *(home / "questions" for home in homes)], stem)
    answers = _file([home / _ANSWERS for home in homes], stem)
    if not questions or not (answers or part == "relevance"):
        lacking = f"{_ANSWERS}/{stem}.json" if questions else f"{stem}.json"
        raise NoDataError(f"{root} holds no {lacking} for {name}; its version 1 is in {_SOURCE}")
    right = _rows(answers) if answers else None
    cases = []
    for item_id, (place, row) in _rows(questions).items():
        if not item_id.startswith(f"{stem}_") or not isinstance(row.get("question"), str):
            raise HowsureError(f"{place} is not of version 1 of {name}, which is in {_SOURCE}")
        if right is not None and item_id not in right:
            raise HowsureError(f"{answers} has no answer for {item_id}; add it")
        try:
            cases.append(_case(item_id, row, right[item_id][1]["ground_truth"] if right else {}))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise HowsureError(
                f"{place}, or its answer, is not in BFCL's layout ({type(error).__name__}: "
                f"{cause(error)})"
            ) from None
    return Dataset(cases, str(questions), inputs=("question",), id_column="id")


def _case(item_id: str, row: Mapping[str, Any], truth: Mapping[str, Any]) -> Case:
    functions = row["function"] if isinstance(row["function"], list) else [row["function"]]
    expected = list(_expected(functions, truth))
    rule = partial(bfcl_rules.reason_against, expected)
    return Case(
        item_id,
        (row["question"],),
        (dict(truth),) if truth else (),
        fields=row,
        tools=list(map(_tool, functions)),
        checks=[Check(name="calls", kind=OWN_RULE, value=dict(truth), function=rule)],
    )


def _expected(functions: Sequence[Any], truth: Mapping[str, Any]) -> Iterator[ExpectedCall]:
    """A tool that is called several times has a number after its name."""
    for key, allowed in truth.items():
        named = [function for function in functions if function["name"] in key]
        named = list(functions) if len(functions) == 1 else named
        if named:
            yield bfcl_rules.expected_call(max(named, key=lambda f: len(f["name"])), allowed)
        else:  # a slip in one of BFCL's answers, which no model can then get right
            yield ExpectedCall(name=key, allowed={})


def _tool(function: Mapping[str, Any]) -> Tool:
    declared = {**function, "parameters": _as_json_schema(function["parameters"])}
    return {"type": "function", "function": declared}


def _as_json_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    converted = {key: value for key, value in schema.items() if key != "optional"}
    converted["type"] = _JSON_TYPES.get(schema["type"], schema["type"])
    if "properties" in schema:
        converted["properties"] = {k: _as_json_schema(v) for k, v in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = _as_json_schema(schema["items"])
    return converted


def result_files(path: Path, tasks: Sequence[str]) -> dict[str, Path]:
    """By task: those of a model's folder, or the one that is named, that hold BFCL's results."""
    known = {f"bfcl/{part}": f"{stem}_result" for part, (stem, *_) in _SETS.items()}
    stems = {task: known[task] for task in tasks if task in known}
    if path.is_dir():
        return {task: file for task, stem in stems.items() if (file := _file([path], stem))}
    return {t: path for t, stem in stems.items() if re.fullmatch(_FILE.format(stem), path.name)}


TASKS = [
    Task(
        name=f"bfcl/{part}",
        about=f"BFCL: {right}",
        load=partial(_load, part),
        ability=CONVERSATION,
        metrics=(MEAN_ACCURACY,),
        splits=("test",),
        prompts={"standard": Prompt(template="{question}", max_tokens=1200)},
        example_split="",
        in_words=True,
        card=TaskCard(
            source="ShishirPatil/gorilla on GitHub, by way of --data",
            revision="de8307b4",
            part=stem,
            authors="Yan, Mao, Ji, Zhang, Patil, Stoica and Gonzalez, 2024",
            licence="Apache 2.0",
            size=size,
        ),
    )
    for part, (stem, size, right) in _SETS.items()
]
