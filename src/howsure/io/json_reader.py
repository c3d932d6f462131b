"""Parsing of JSON and JSON Lines, with line numbers in errors and a limit on nesting."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from howsure.core.errors import HowsureError, quoted
from howsure.io.files import File

DEEPEST = 100

_STRINGS = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_STEPS = np.zeros(256, dtype=np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


class _RepeatedKeyError(ValueError):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for key, value in pairs:
            if fields[key] != value:
                raise _RepeatedKeyError(key)
    return fields


_decode = json.JSONDecoder(object_pairs_hook=_object).decode


def parse(text: str, name: str, first_line: int = 1) -> Any:
    """One JSON value, which starts at this line of the named file."""
    if text.count("[") + text.count("{") > DEEPEST:
        marks = np.frombuffer(_STRINGS.sub("", text).encode(), dtype=np.uint8)
        if _STEPS[marks].cumsum(dtype=np.int32).max(initial=0) > DEEPEST:
            raise HowsureError(
                f"{name} line {first_line}: JSON is nested past the limit of {DEEPEST} levels"
            )
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        line = first_line + text.rstrip().count("\n", 0, error.pos)
        raise HowsureError(
            f"{name} line {line}, column {error.colno}: not valid JSON ({error.msg})"
        ) from None
    except _RepeatedKeyError as error:
        line = first_line + text.count("\n", 0, max(0, text.rfind(json.dumps(str(error)))))
        raise HowsureError(
            f"{name} line {line}: the key {quoted(error)} is given twice with different values; "
            "keep one"
        ) from None
    except ValueError as error:
        raise HowsureError(f"{name} line {first_line}: not valid JSON ({error})") from None


def read_json(file: File) -> Any:
    return parse(file.text(), file.name)


def read_json_lines(file: File) -> Iterator[tuple[int, Any]]:
    """Each line's number and value. Blank lines are passed over."""
    for number, line in enumerate(file.lines(), 1):
        if line.strip():
            yield number, parse(line, file.name, number)


def holds_lines(file: File) -> bool:
    """Whether a file has an object on each line. Tools write both forms under both extensions."""
    with file.open() as stream:
        start = stream.read(1 << 20).removeprefix(b"\xef\xbb\xbf").lstrip()
    if re.match(rb"\{[^\n]*\}\s*\n\s*\{", start):
        return True
    return file.suffix != ".json" and not re.match(rb"\[|\{\s*\n", start)
