"""`howsure annotate serve` and `export`."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from howsure.annotation.database import Database
from howsure.annotation.progress import JobProgress
from howsure.annotation.votes import export_path
from howsure.api.reporting import Reports, report_paths, reported
from howsure.core import defaults
from howsure.core.errors import HowsureError, require_extra
from howsure.core.options import Data, Names, check_names, several
from howsure.evaluation.sections import ExportSection
from howsure.io.column_roles import Columns
from howsure.io.writing import write_table
from howsure.models.options import BackEndArguments
from howsure.models.registry import Models
from howsure.report.result import Result

if TYPE_CHECKING:
    from howsure.web.server import Serving


def annotate_serve(
    *outputs: Data,
    mode: str | None = None,
    db: str | Path = defaults.ANNOTATIONS,
    criterion: str | None = None,
    guidelines: str | Path | None = None,
    labels: Names = None,
    bounds: str | Sequence[float] | None = None,
    checklist: Data | None = None,
    baseline: str | None = None,
    limit: int | None = None,
    seed: int = defaults.SEED,
    column: Columns = None,
    by: Names = None,
    gold: Data | None = None,
    gold_every: int | None = None,
    rater: Names = None,
    raters_per_item: int | None = None,
    items_per_rater: int | None = None,
    hold_minutes: float | None = None,
    min_seconds: float | None = None,
    open_link: bool | None = None,
    host: str = defaults.HOST,
    port: int | None = None,
    url: str | None = None,
    model: Models | None = None,
    max_prompt: int | None = None,
    prompts_per_hour: int | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    report: Reports = None,
    verbose: bool = False,
    **settings: Unpack[BackEndArguments],
) -> "Serving":
    """Start a server on which people label outputs, or vote in a live arena, and return at once.

    `outputs` are as `judge_pairwise` takes them; with none, `db` is resumed. The result's
    `extra["links"]` has the links. It serves until its `stop()`, or the end of a `with` block or
    of the program; `wait()` blocks. A `report` of where the job stands is written when it stops.
    The other arguments are the command's options.
    """
    arguments = {**locals(), **settings}
    check_names(settings, BackEndArguments)
    require_extra("web", "annotation pages")
    from howsure.annotation.startup import start_job

    reports = report_paths(report)
    then = partial(annotate_export, Path(db).expanduser(), report=reports) if reports else None
    return start_job(arguments, then)


@reported
def annotate_export(
    db: str | Path = defaults.ANNOTATIONS,
    *,
    export: str | Path | None = None,
    exclude: str | Sequence[str] | None = None,
    exclude_flagged: bool = False,
    exclude_self_named: bool = False,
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
    path = None if export is None else export_path(Path(export).expanduser())
    with closing(Database.open(Path(db).expanduser())) as stored:
        progress = JobProgress(stored, level, several(exclude), exclude_flagged, exclude_self_named)
        result = progress.result()
        if path is None:
            return result
        if not (rows := progress.export(everything=everything)):
            why = "are all gold or left out" if progress.votes else "have yet to come"
            raise HowsureError(f"there is nothing to export: the votes in {db} {why}")
    write_table(path, rows, for_people=True)
    return result.with_sections(ExportSection([str(path)]))
