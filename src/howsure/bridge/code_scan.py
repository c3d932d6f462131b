"""The calls that a task's function may make, read from its source and that of its neighbours."""

import ast
import importlib.util
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

_STOCK = "lm_eval.tasks."


@dataclass
class _Module:
    uses: dict[str, set[str]] = field(default_factory=dict)
    """For each name that it defines, the dotted names and texts in the statement that does."""
    imports: dict[str, str] = field(default_factory=dict)
    """What each name that it imports stands for."""


def stock_folder() -> Path:
    """That of the harness's own tasks, found without importing it, which takes seconds."""
    spec = importlib.util.find_spec("lm_eval")
    assert spec is not None
    return Path(str(spec.origin)).parent / "tasks"


def names_reached(folder: str, dotted: str) -> set[str]:
    """All that `MODULE.NAME` uses, and all that those use, with imported names written in full."""
    reached: set[tuple[Path, str]] = set()
    waiting = set(_located(Path(folder), dotted))
    while waiting:
        reached |= waiting
        waiting = {used for place in waiting for used in _uses(*place)} - reached
    return {name for _, name in reached}


def _uses(file: Path, name: str) -> Iterator[tuple[Path, str]]:
    with suppress(OSError, SyntaxError, ValueError):  # the harness says so, as it loads the file
        module, (first, dot, rest) = _parsed(file.read_bytes()), name.partition(".")
        yield from ((file, used) for used in module.uses.get(first, ()))
        if first in module.imports:
            whole = module.imports[first] + dot + rest
            yield from ((Path(), whole), *_located(file.parent, whole))


def _located(folder: Path, dotted: str) -> Iterator[tuple[Path, str]]:
    """The file and the name, if it is in a module beside the task or among the harness's tasks."""
    if dotted.startswith(_STOCK):
        folder, dotted = stock_folder(), dotted.removeprefix(_STOCK)
    parts = dotted.split(".")
    for size in range(1, len(parts)):
        if (file := folder.joinpath(*parts[: size - 1], f"{parts[size - 1]}.py")).is_file():
            yield file, ".".join(parts[size:])


def _bound(alias: ast.alias) -> tuple[str, str]:
    """`import a.b` gives the name `a`."""
    top = alias.name.partition(".")[0]
    return (alias.asname, alias.name) if alias.asname else (top, top)


@lru_cache(maxsize=512)
def _parsed(source: bytes) -> _Module:
    module = _Module()
    for statement in ast.parse(source).body:
        defined, used = list[str](), set[str]()
        is_definition = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        for node in ast.walk(statement):
            match node:
                case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                    defined.append(name)
                case ast.Name(id=name, ctx=ast.Store()) if not is_definition:
                    defined.append(name)
                case ast.Name() | ast.Attribute():
                    used.add(ast.unparse(node))
                case ast.Constant(value="code_eval"):
                    used.add("code_eval")
                case ast.ImportFrom(module=str(home), names=names):
                    module.imports |= {a.asname or a.name: f"{home}.{a.name}" for a in names}
                case ast.Import(names=names) | ast.ImportFrom(names=names):
                    module.imports |= dict(map(_bound, names))
        for name in defined:
            module.uses.setdefault(name, set()).update(used)
    return module
