"""The decorator that gives every public function `report` and `verbose`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from howsure.core.call import Call, typed_notes
from howsure.core.options import several
from howsure.report.result import Result, report_path
from howsure.report.sections import Section

Reports = str | Path | Sequence[str | Path] | None
P = ParamSpec("P")
R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class _ReportsSection(Section):
    reports: Sequence[str]

    def written(self) -> Sequence[str]:
        return self.reports


def report_paths(names: object) -> list[Path]:
    return [report_path(name) for name in several(names)]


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
        return result.with_sections(_ReportsSection(list(map(str, paths)))) if paths else result

    return wrapped
