"""`--report` and `-v`, which every command has."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from howsure.core.call import Call, typed_notes
from howsure.core.options import several
from howsure.report.result import Result, report_path

Reports = str | Path | Sequence[str | Path] | None
P = ParamSpec("P")
R = TypeVar("R", bound=Result)


def report_paths(given: object) -> list[Path]:
    return [report_path(name) for name in several(given)]


def reported(verb: Callable[P, R]) -> Callable[P, R]:
    """Note the call in the result, and serve the `report` and `verbose` that the verb declares."""

    @wraps(verb)
    def wrapped(*arguments: P.args, **options: P.kwargs) -> R:
        paths = report_paths(options.get("report"))  # a bad name is refused before the work
        call = Call.of(verb.__name__, arguments, options)
        result = verb(*arguments, **options)
        notes = (*typed_notes(), *result.notes)
        result = replace(result, call=call, notes=notes, verbose=bool(options.get("verbose")))
        for path in paths:
            result.save(path)
        written = {"reports": list(map(str, paths))} if paths else {}
        return replace(result, extra={**result.extra, **written})

    return wrapped
