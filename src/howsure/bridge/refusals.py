"""Why a task of the harness's cannot be run, as its file and its code show."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from howsure.bridge.code_scan import names_reached
from howsure.core.errors import listing
from howsure.core.harness import LIMITS, is_sampled

RUNS_CODE = "runs model-written code with no sandbox"
_TAKEN = (*LIMITS, "until", "do_sample", "temperature", "top_p")
_WITHOUT_EFFECT = {"num_beams": 1, "repetition_penalty": 1, "num_return_sequences": 1}
_EVALUATES = re.compile(r"exec|eval|sympy\.(.*\.)?(parse_expr|sympify)")
"""SymPy's two hand their text to `eval`."""
GRADING = ("process_results", "metric_list", "filter_list")
"""The keys of a task's file that say how it is graded."""


def refusal(name: str, config: Mapping[str, Any]) -> str:
    """The rest of a sentence that starts with the task's name; empty if it can be run."""
    grading = [config.get(key) for key in (*GRADING, "class")]
    used = {used for function in functions_in(grading) for used in names_reached(*function)}
    if config.get("unsafe_code") or "code_eval" in used or "'code_eval'" in str(grading):
        return f"{RUNS_CODE}; {_instead(name, config)}"
    evaluators = sorted(filter(_EVALUATES.fullmatch, used))
    if evaluators and "unsafe_code" not in config:
        return (
            f"calls {evaluators[0]} as it grades, and so perhaps {RUNS_CODE}; if it does not, "
            "write unsafe_code: false in its file"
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
    mend = "give other generation_kwargs, in its file or in one of yours that includes it"
    return f"generates with {listing(odd)}, which howsure cannot; {mend}" if odd else ""


def _instead(name: str, config: Mapping[str, Any]) -> str:
    """A file that includes a stock one has another name, but the same functions."""
    folders = (Path(folder).name for folder, _ in functions_in(list(config.values())))
    said = " ".join([name, str(config.get("dataset_path")), *folders]).lower()
    for benchmark in ("humaneval", "mbpp"):
        if benchmark in said and "infilling" not in said:
            return f"the built-in task {benchmark}{'+' if 'plus' in said else ''} has a sandbox"
    return "a task of your own with unit tests has one (docs/code.md)"


def functions_in(value: Any) -> Iterator[tuple[str, str]]:
    """The folder and the dotted name of each `!function` in a part of a file."""
    if isinstance(value, dict) and "beside" in value:
        yield value["beside"], str(value.get("function"))
    elif isinstance(value, dict | list):
        for element in value.values() if isinstance(value, dict) else value:
            yield from functions_in(element)
