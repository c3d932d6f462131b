"""`howsure annotate export`."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from howsure.annotation.database import Database
from howsure.annotation.standing import Standing
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.options import several
from howsure.readers.files import File
from howsure.report.result import Result
from howsure.system.disk import new_table, write_table
from howsure.verbs.reporting import Reports, reported

_EXPORT = re.compile(
    r"item,rater,.*,seconds,time,comment\b"
    r'|\{"item": .*, "rater": .*, "seconds": [\d.]+, "time": "[^"]+", "comment": '
)


@reported
def annotate_export(
    db: str | Path = defaults.ANNOTATIONS,
    *,
    export: str | Path | None = None,
    exclude: str | Sequence[str] | None = None,
    exclude_flagged: bool = False,
    everything: bool = False,
    level: float = defaults.LEVEL,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """Write a job's labels, and say where it stands. The server may be running.

    The estimates are the leaderboard's; `extra["annotation"]` has the progress, the raters and
    their agreement. The other arguments are the command's options.
    """
    if everything and export is None:
        raise HowsureError("--everything says what to write; name the file with --export")
    path = None if export is None else _target(Path(export).expanduser())
    with closing(Database.open(Path(db).expanduser())) as stored:
        standing = Standing(stored, level, several(exclude), exclude_flagged)
        result = standing.result()
        if path is None:
            return result
        if not (rows := standing.export(everything=everything)):
            why = "are all gold or left out" if standing.ballots else "have yet to come"
            raise HowsureError(f"there is nothing to export: the votes in {db} {why}")
    write_table(path, rows, for_people=True)
    return replace(result, extra={**result.extra, "exported": [str(path)]})


def _target(path: Path) -> Path:
    """Only an earlier export is replaced."""
    if path.is_file():
        with closing(File.at(path).lines()) as lines:
            first = next(lines, "")
        if _EXPORT.match(first):
            return path
    return new_table(path)
