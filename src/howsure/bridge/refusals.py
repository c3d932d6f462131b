"""Why a task of the harness's cannot be run, as its file and its code show."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from howsure.core.errors import listing

RUNS_CODE = "runs model-written code with no sandbox"
LIMITS = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
"""The names for the longest reply, in the order in which the harness takes them."""
_TAKEN = (*LIMITS, "until", "do_sample", "temperature", "top_p")
_WITHOUT_EFFECT = {"num_beams": 1, "repetition_penalty": 1, "num_return_sequences": 1}
_GRADING = ("process_results", "metric_list", "filter_list", "class")


def refusal(name: str, config: Mapping[str, Any]) -> str:
    """The rest of a sentence that starts with the task's name; empty if it can be run."""
    grading = [config.get(key) for key in _GRADING]
    used = {word for function in _functions(grading) for word in _words_reached(*function)}
    # A file that says it is safe may evaluate texts of its own; code_eval only runs a model's.
    evaluates = used & {"exec()", "eval()"} and "unsafe_code" not in config
    if config.get("unsafe_code") or "code_eval" in used or "'code_eval'" in str(grading):
        return f"{RUNS_CODE}; {_instead(name, config)}"
    if evaluates:
        return (
            f"calls exec or eval as it grades, and so perhaps {RUNS_CODE}; if it does not, write "
            "unsafe_code: false in its file"
        )
    if config.get("doc_to_image") or "MultiModal" in str(config.get("class")):
        return "needs images, and howsure's models take only text"
    if config.get("doc_to_audio"):
        return "needs sound, and howsure's models take only text"
    settings = config.get("generation_kwargs")
    generates = config.get("output_type", "generate_until") == "generate_until"
    return unusable_settings(settings) if generates and isinstance(settings, Mapping) else ""


def unusable_settings(settings: Mapping[str, Any]) -> str:
    """The same for a request's `generation_kwargs`."""
    idle = ("top_k",) if not is_sampled(settings) else ()
    odd = [
        f"{key}: {value}"
        for key, value in settings.items()
        if key not in (*_TAKEN, *idle) and value not in (None, _WITHOUT_EFFECT.get(key))
    ]
    mend = "include its file in one of your own, with other generation_kwargs"
    return f"generates with {listing(odd)}, which howsure cannot; {mend}" if odd else ""


def is_sampled(settings: Mapping[str, Any]) -> bool:
    stated = settings.get("do_sample")
    return settings.get("temperature") not in (None, 0, "0", "0.0") if stated is None else stated


def _instead(name: str, config: Mapping[str, Any]) -> str:
    """A file that includes a stock one has another name, but the same functions."""
    folders = (Path(folder).name for folder, _ in _functions(list(config.values())))
    said = " ".join([name, str(config.get("dataset_path")), *folders]).lower()
    for benchmark in ("humaneval", "mbpp"):
        if benchmark in said and "infilling" not in said:
            return f"the built-in task {benchmark}{'+' if 'plus' in said else ''} has a sandbox"
    return "a task of your own with unit tests has one (docs/code.md)"


def _functions(value: Any) -> Iterator[tuple[str, str]]:
    """The folder and the dotted name of each `!function` in a part of a file."""
    if isinstance(value, dict) and "beside" in value:
        yield value["beside"], str(value.get("function"))
    elif isinstance(value, dict | list):
        for element in value.values() if isinstance(value, dict) else value:
            yield from _functions(element)


def _words_reached(folder: str, dotted: str) -> set[str]:
    """The names, texts and calls in a function, and in all that it uses of its module."""
    module, _, name = dotted.rpartition(".")
    with suppress(OSError, SyntaxError, ValueError):  # the harness says so, as it loads it
        file = Path(folder, *module.split(".")).with_suffix(".py")
        by_name, reached, waiting = _words_by_name(file.read_bytes()), set[str](), {name}
        while waiting:
            reached |= waiting
            waiting = {word for each in waiting for word in by_name.get(each, ())} - reached
        return reached
    return set()


@lru_cache(maxsize=256)
def _words_by_name(source: bytes) -> dict[str, set[str]]:
    """For each name that a module defines, those in the statement that defines it."""
    by_name: dict[str, set[str]] = {}
    for statement in ast.parse(source).body:
        nodes = list(ast.walk(statement))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        words = {node.id for node in names}
        words |= {str(node.value) for node in nodes if isinstance(node, ast.Constant)} & {
            "code_eval"
        }
        words |= {f"{ast.unparse(node.func)}()" for node in nodes if isinstance(node, ast.Call)}
        stored = [node.id for node in names if isinstance(node.ctx, ast.Store)]
        is_named = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        for name in [statement.name] if is_named else stored:  # type: ignore[attr-defined]
            by_name.setdefault(name, set()).update(words)
    return by_name
