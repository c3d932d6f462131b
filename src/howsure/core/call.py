"""The record of a call: the command line or Python arguments that gave a result."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from howsure.core.errors import HowsureError
from howsure.core.notes import Note

_TYPED: ContextVar[tuple[Sequence[str], Sequence[Note]]] = ContextVar("typed", default=((), ()))
_NO_INPUTS = ("report", "export", "out", "db", "progress")
_TEXT_OPTIONS = ("correction", "criterion", "margin")
_SECRETS = re.compile(r"(?<=://)[^/\s]*@|(?<=\?)\w+=[^\s'\"]*")
_LONGEST_LIST, _LONGEST_TEXT = 20, 500


@contextmanager
def typed(words: Sequence[str], notes: Sequence[Note] = ()) -> Iterator[None]:
    """Say that the call inside stands for this command line, on which there are these notes."""
    token = _TYPED.set((words, notes))
    try:
        yield
    finally:
        _TYPED.reset(token)


def typed_notes() -> Sequence[Note]:
    return _TYPED.get()[1]


def without_secrets(text: str) -> str:
    return _SECRETS.sub("", text) if "://" in text else text


@dataclass(frozen=True)
class InputFile:
    name: str
    path: Path
    stamp: tuple[int, int]
    """Its size and time when it was read. It is hashed only if a report is made."""

    @classmethod
    def at(cls, name: str) -> Self:
        path = Path(name).expanduser().absolute()
        stat = path.stat()
        return cls(name, path, (stat.st_size, stat.st_mtime_ns))

    def unchanged(self) -> Path:
        """Its path, for reading it again."""
        with suppress(OSError):
            if InputFile.at(str(self.path)).stamp == self.stamp:
                return self.path
        raise HowsureError(f"{self.name} has changed or gone since it was read")


@dataclass(frozen=True)
class Call:
    """It holds no data or model, only words for them, and no password from an address."""

    text: str
    options: Mapping[str, Any]
    """Those that were given, and are plain values."""
    files: tuple[InputFile, ...]
    day: str

    @classmethod
    def of(cls, verb: str, arguments: Sequence[Any], options: Mapping[str, Any]) -> Self:
        inputs = [value for name, value in options.items() if name not in _NO_INPUTS]
        names = dict.fromkeys(name for value in (*arguments, *inputs) for name in _files(value))
        written = [
            *map(_written, arguments),
            *(
                f"{name}={_written(value)}"
                for name, value in options.items()
                if name not in ("progress", "verbose")
            ),
        ]
        words = _TYPED.get()[0]
        text = shlex.join(words) if words else f"howsure.{verb}({', '.join(written)})"
        return cls(
            without_secrets(text),
            {name: value for name, value in options.items() if isinstance(value, int | float)}
            | {name: options[name] for name in _TEXT_OPTIONS if options.get(name)},
            tuple(map(InputFile.at, names)),
            datetime.now(UTC).date().isoformat(),
        )


def _files(value: Any) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        names = str(value), str(value).partition("=")[2]
        yield from [name for name in names if os.path.isfile(os.path.expanduser(name))][:1]  # noqa: PTH111, PTH113
    elif isinstance(value, list | tuple | dict) and len(value) <= 1000:
        for element in value.values() if isinstance(value, dict) else value:
            yield from _files(element) if isinstance(element, str | os.PathLike) else ()


def _written(value: Any) -> str:
    if isinstance(value, str | os.PathLike) and len(str(value)) <= _LONGEST_TEXT:
        return repr(str(value))
    if value is None or isinstance(value, int | float):
        return str(value)
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_LIST:
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, dict) and len(value) <= _LONGEST_LIST:
        return "{" + ", ".join(f"{_written(k)}: {_written(v)}" for k, v in value.items()) + "}"
    return f"<{getattr(value, '__name__', type(value).__name__)}>"
