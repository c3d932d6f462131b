"""JSON values, which items and outputs are made of: checking, hashing and showing them."""

import hashlib
import json
import math
from collections.abc import Mapping
from datetime import date
from typing import Any

_STRUCTURES = (list, dict)


def digest(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def json_value(value: Any) -> Any:
    """The value as it would be read back from a run folder.

    NaN and infinity raise ValueError, and what JSON has no form for raises TypeError.
    """
    if hasattr(value, "tolist"):  # NumPy, pandas, torch
        value = value.tolist()
    elif hasattr(value, "model_dump"):  # pydantic
        value = value.model_dump(mode="json")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(str(value))
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [json_value(element) for element in value]
    if isinstance(value, Mapping):
        return {str(key): json_value(element) for key, element in value.items()}
    raise TypeError(f"a value of type {type(value).__name__}")


def strict_json(text: str) -> Any:
    """It raises ValueError also for NaN and for endless nesting, which Python's reader does not."""
    try:
        return json_value(json.loads(text))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def spelled(text: str) -> Any:
    """The number, truth value or other JSON that a text spells, or else the text."""
    try:
        return strict_json(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError:
        return text


def is_structured(value: object) -> bool:
    return isinstance(value, _STRUCTURES)


def as_json(value: Any, most: int = 60) -> str:
    """For a message: on one line, with a text in its quotes, and not too long."""
    return start_of(json.dumps(value, ensure_ascii=False, default=str), most)


def start_of(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def single_spaced(value: Any) -> str:
    """As text, with one space for each run of white space."""
    return " ".join(as_text(value).split())


def as_text(value: Any) -> str:
    """A value as a spreadsheet would show it: `7`, not `7.0`. A list or an object is JSON."""
    if type(value) is str:
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if is_structured(value):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.isoformat() if isinstance(value, date) else str(value)
