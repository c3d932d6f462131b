"""Importing a user's own object by `module:name`."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from howsure.core.errors import HowsureError, cause, quoted
from howsure.core.values import digest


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
    folder, path = Path.cwd(), None
    if module.endswith(".py"):
        path = Path(module).resolve()
        folder, module = path.parent, path.stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    loaded = importlib.import_module(module)
    if path is None or Path(getattr(loaded, "__file__", None) or "").resolve() == path:
        return loaded
    return _by_path(path)


def _by_path(path: Path) -> Any:
    """A file whose name another module has taken, as when two tasks each have a checks.py."""
    name = f"{path.stem}_{digest(str(path))[:8]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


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
