"""Importing a user's own object by `module:name`."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from howsure.core.errors import HowsureError, cause, quoted


def import_object(reference: str) -> Any:
    """The object named by `module:name` or `path/to/file.py:name`.

    The current folder is searched too, as it is by `python -m`.
    """
    module, _, name = reference.rpartition(":")
    if not (module and name):
        raise HowsureError(f"{quoted(reference)} names no object; write module:name")
    with _loading(reference):
        return reduce(getattr, name.split("."), _module(module))


def import_module(reference: str) -> Any:
    """The module named by `module` or `path/to/file.py`."""
    with _loading(reference):
        return _module(reference)


def _module(module: str) -> Any:
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).resolve().parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    return importlib.import_module(module)


@contextmanager
def _loading(reference: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise HowsureError(
            f"cannot load {reference}: {type(error).__name__}: {cause(error)}"
        ) from error


def is_importable(function: object) -> bool:
    """Whether its qualified name leads to it. A script may define one function many times."""
    module, _, name = qualified_name(function).partition(":")
    return module != "__main__" and getattr(sys.modules.get(module), name, None) is function


def qualified_name(function: object) -> str:
    """`module:name` of a function, or of a callable object's class."""
    named: Any = function if hasattr(function, "__qualname__") else type(function)
    return f"{getattr(named, '__module__', '')}:{named.__qualname__}"
