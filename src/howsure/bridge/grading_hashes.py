"""Hashes of how a task grades, which tell apart runs that were made before and after an edit."""

import ast
import inspect
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from howsure.bridge.grading import own_name
from howsure.bridge.loading import Loaded
from howsure.core.values import digest


def grading_hashes(loaded: Loaded) -> dict[str, str]:
    """By metric, so that adding one to a task changes no other's."""
    ways: dict[str, set[str]] = {}
    for task in loaded.subtasks.values():
        shared = task.config.filter_list, task.config.process_results
        for entry in task.config.metric_list or [{"metric": "default"}]:
            ways.setdefault(own_name(entry["metric"]), set()).add(digest(_plain([entry, *shared])))
    return {metric: digest(sorted(own))[:6] for metric, own in ways.items()}


def _plain(value: Any) -> Any:
    """A function counts with all the code in its file, where its helpers are likely to be."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return {str(key): _plain(element) for key, element in value.items()}
    if not callable(value):
        return str(value)
    name = getattr(value, "__name__", type(value).__name__)
    with suppress(OSError, SyntaxError, TypeError, ValueError):
        return [name, _code(Path(inspect.getfile(value)).read_bytes())]
    return name


@lru_cache(maxsize=64)
def _code(source: bytes) -> str:
    """Without its comments and its layout."""
    return digest(ast.unparse(ast.parse(source)))
