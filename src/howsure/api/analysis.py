"""The analysis that the options of `run`, `score` and `compare` call for.

A feature is imported only where it is asked for, so that the plain commands start quickly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from howsure.analysis.analyse import analyse
from howsure.analysis.leaderboards import with_leaderboards
from howsure.benchmarks.registry import SUITES
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence
from howsure.io.column_roles import Roles
from howsure.io.table_reader import is_path
from howsure.report.result import Result

if TYPE_CHECKING:
    from howsure.history.reading import History


def read_history(source: Any, roles: Roles, tasks: Sequence[str] = ()) -> "History | None":
    if source is None:
        return None
    from howsure.history.reading import History

    are_several = isinstance(source, list | tuple) and all(map(is_path, source))
    return History.read(source if are_several else [source], roles, tasks)


@dataclass(frozen=True)
class Analysis:
    options: Options
    asked: Sequence[str] = ()
    """The metrics that were named. The first is the main one."""
    history: "History | None" = None

    def __call__(
        self, evidence: Sequence[Evidence], notes: Sequence[Note], complete: bool = True
    ) -> Result:
        options = self.options
        if options.pick_best:
            from howsure.selection.best import pick_best

            return pick_best(evidence, options, notes=notes, asked=self.asked)
        if options.x and complete:
            from howsure.curves.analysis import with_curves

            asked = [name for name in self.asked if name != options.x]
            with_x = replace(self, asked=[*asked, options.x] if asked else ())
            return with_curves(evidence, options, notes, with_x._compared)
        return self._compared(evidence, options, notes, complete)

    def _compared(
        self,
        evidence: Sequence[Evidence],
        options: Options,
        notes: Sequence[Note],
        complete: bool = True,
    ) -> Result:
        method: Any = analyse
        if self.history and evidence:
            from howsure.history.analysis import with_history

            method = partial(with_history, history=self.history)
        return with_leaderboards(
            method(
                evidence, options, notes=notes, suites=SUITES, asked=self.asked, complete=complete
            )
        )
