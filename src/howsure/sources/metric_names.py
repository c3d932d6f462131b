"""What `compare --metric` names: scores that a source holds, or code to measure them with."""

import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from howsure.core.errors import HowsureError
from howsure.core.imports import import_object
from howsure.core.metric import Metric
from howsure.core.options import several
from howsure.metrics.precomputed import is_known
from howsure.metrics.registry import MetricLike, Metrics, MetricSpec, choose, is_registered


def names_and_code(metrics: Metrics, *, of_runs: bool) -> tuple[list[str], dict[str, MetricSpec]]:
    """For scores that exist already: the metrics' names, and the specs of those that are code.

    A column may be called `acc:none` or `latency(ms)`, so a text is code only where it must be.
    """
    entries = several(metrics)
    code = [entry for entry in entries if _is_code(entry, of_runs=of_runs)]
    specs = {spec.name: spec for spec in choose(code)}
    in_order = iter(specs)
    names = [next(in_order, "") if entry in code else entry for entry in entries]
    return list(filter(None, names)), specs


def _has_its_settings(entry: str) -> bool:
    try:
        choose([entry])
    except HowsureError:  # so it is a column's name, as ndcg(k=10) may be
        return False
    return True


def _is_code(entry: MetricLike, *, of_runs: bool) -> bool:
    if not isinstance(entry, str):
        return True
    source = entry.partition("(")[0]
    if ":" not in source:
        return "=" in entry and is_registered(source) and (of_runs or _has_its_settings(entry))
    module = source.rpartition(":")[0]
    if not _is_module(module):
        return False
    try:
        named = import_object(source)
    except HowsureError as error:
        if isinstance(error.__cause__, AttributeError):
            return False
        raise
    # `random:choice` may be a column, so a plain function counts only from the user's own file.
    return isinstance(named, Metric) or (callable(named) and _is_own(module))


def _is_module(name: str) -> bool:
    """A package called rouge may be installed, but a file wer.py here is the user's own."""
    top = name.partition(".")[0]
    installed = top.isidentifier() and not is_known(top) and (top in sys.modules or find_spec(top))
    return _is_own(name) or bool(installed)


def _is_own(module: str) -> bool:
    top = module.partition(".")[0]
    return module.endswith(".py") or bool(top and PathFinder.find_spec(top, [str(Path.cwd())]))
