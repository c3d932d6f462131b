"""Reading a TOML file into the fields of a dataclass."""

import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any, get_args, get_origin

from howsure.core.errors import HowsureError, cause, unknown
from howsure.core.prompt import Prompt
from howsure.io.files import File


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(File.at(path).text())
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HowsureError(f"{path} is not valid TOML: {cause(error)}") from None


def settings_for(
    kind: Any, given: dict[str, Any], place: object, also: Sequence[str] = ()
) -> dict[str, Any]:
    """The values by key, each checked against the type of that field's default.

    Where a list of texts is taken, so is one text. Tables are left for the caller to check, who
    has `also` taken some keys out.
    """
    defaults = {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(kind)
    }
    kinds, settings = {field.name: field.type for field in fields(kind)}, {}
    for key, value in given.items():
        if key not in defaults:
            raise unknown("key", key, [*defaults, *also], place=str(place))
        settings[key], wanted = _checked(value, defaults[key], kinds[key])
        if wanted:
            raise HowsureError(f"{place}: {key} must be {wanted}")
    return settings


def _checked(value: Any, default: Any, kind: Any) -> tuple[Any, str]:
    """The value, and if it does not fit, what it should be."""
    if kind in (float, float | None):
        return value, "" if type(value) in (int, float) and math.isfinite(value) else "a number"
    if kind in (bool, bool | None):
        return value, "" if isinstance(value, bool) else "true or false"
    if default is None or isinstance(default, int):
        return value, "" if type(value) is int and value >= 0 else "a whole number"
    if isinstance(default, dict):
        return value, "" if isinstance(value, dict) else "a table"
    if callable(value):  # a parser, in a prompt's keys from Python
        return value, ""
    if not isinstance(default, tuple):
        return str(value), "one text" if isinstance(value, list | dict) else ""
    listed = isinstance(value, list | tuple)
    values = value if listed else [value]
    takes_tables = get_origin(get_args(kind)[0]) is Mapping
    if takes_tables and listed and all(isinstance(element, dict) for element in values):
        return tuple({key: str(cell) for key, cell in element.items()} for element in values), ""
    plain = not any(isinstance(element, list | dict) for element in values)
    return tuple(map(str, values)), "" if plain else "a text or a list of texts"


def prompt_keys(given: dict[str, Any], place: object) -> dict[str, Any]:
    """The checked keys of a prompt file, or of a task's `[prompt]` table."""
    keys = settings_for(Prompt, given, place)
    examples = keys.get("examples", ())
    if not all(isinstance(example, dict) and "answer" in example for example in examples):
        raise HowsureError(f"{place}: each of examples must be a table of the inputs and an answer")
    if "examples" in keys:
        keys.setdefault("shots", len(examples))
    try:
        Prompt(**keys)
    except HowsureError as error:
        raise HowsureError(f"{place}: {error}") from None
    return keys
