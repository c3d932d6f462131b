"""Exceptions for bad input and stopped work, and the phrases that their messages share."""

import difflib
import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Real

_EXTRAS = {
    "hf": ("torch", "transformers", "peft", "accelerate", "psutil"),
    "scan": ("numba", "isal", "loky", "msgspec", "pyarrow"),
    "cluster": ("distributed",),
    "web": ("starlette", "uvicorn"),
    "lm-eval": ("lm_eval",),
    "math": ("math_verify",),
}


class HowsureError(Exception):
    """Bad input. The message gives the place, the value and the mend."""


class NoDataError(HowsureError):
    """A task's data is not in the folder that was given, or is gated. A suite goes on without."""


class UnknownTaskError(HowsureError):
    """No built-in task, or plug-in's, has this `name`."""

    name: str


class StoppedError(HowsureError):
    """The work cannot go on for now. What is done is kept, and the same command resumes."""


class ServerDownError(StoppedError):
    """One server has stopped answering. Other models can still be asked."""


@contextmanager
def users_code(doing: str) -> Iterator[None]:
    """Say what was being done when a user's or a plug-in's own code failed, or tried to exit."""
    try:
        yield
    except HowsureError:
        raise
    except (Exception, SystemExit) as error:
        raise HowsureError(f"{doing} failed: {type(error).__name__}: {cause(error)}") from error


def unknown(what: str, name: str, known: Iterable[str], *, place: str = "") -> HowsureError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    close = difflib.get_close_matches(name, names, n=1)
    close = close or [n for n in names if name and name.casefold() in n.casefold()]
    mend = f"did you mean {close[0]}?" if close else f"choose from {listing(names, most=20)}"
    return HowsureError(f"{place}{': ' if place else ''}unknown {what} {quoted(name)}; {mend}")


def check_range(flag: str, value: float | None, least: float, most: float) -> None:
    """Refuse an option that is no number from `least` to `most`. None is its default."""
    if value is not None and not (isinstance(value, Real) and least <= value <= most):
        shown = f"{value:g}" if isinstance(value, float) else quoted(value, 30).strip('"')
        raise HowsureError(f"{flag} is {shown}; give from {least:,} to {most:,}")


def require_extra(extra: str, purpose: str) -> None:
    """Refuse, with the install command, unless an extra's packages are there."""
    missing = [name for name in _EXTRAS[extra] if importlib.util.find_spec(name) is None]
    if missing:
        raise HowsureError(
            f'{purpose} need the {extra} extra; run pip install ".[{extra}]" in the howsure '
            f"checkout, or pip install {' '.join(missing)}"
        )


def quoted(value: object, most: int = 60) -> str:
    """A user's value in a message: in quotes, on one line, and not too long."""
    text = " ".join(str(value).split())
    return f'"{text[:most]}…"' if len(text) > most else f'"{text}"'


def printable(text: str) -> str:
    """Text that cannot move the cursor or change colours: control characters are spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def listing(names: Iterable[object], most: int = 5) -> str:
    """Names joined by commas, cut short after `most`."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def count(number: int, noun: str) -> str:
    """`1 item`, `1,200 items`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cause(error: BaseException) -> str:
    """The first line of another library's error."""
    lines = str(getattr(error, "strerror", None) or error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
