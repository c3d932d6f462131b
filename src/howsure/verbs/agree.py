"""`howsure agree`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from howsure.agreement.analysis import measure_agreement
from howsure.agreement.disputes import majorities
from howsure.agreement.reading import read_ratings
from howsure.agreement.scales import LabelScale
from howsure.benchmarks.sections import ExportSection
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.notes import Note
from howsure.core.options import Options, several
from howsure.readers.naming import table_name
from howsure.readers.roles import Columns, Roles
from howsure.readers.table import as_text
from howsure.readers.tables import is_path
from howsure.report.result import Result
from howsure.system.disk import TABLE_EXPORTS, check_replaceable, write_table
from howsure.verbs.reporting import Reports, reported


@reported
def agree(
    labels: Any,
    *,
    scale: str | None = None,
    order: str | Sequence[Any] | None = None,
    missing: str | Sequence[str] | None = None,
    metric: str | Sequence[str] | None = None,
    min_agreement: float | None = None,
    export: str | Path | None = None,
    column: Columns = None,
    by: str | Sequence[str] | None = None,
    cluster: str | None = None,
    level: float = defaults.LEVEL,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """How far raters agree, from a file or table of `item`, `rater` and `label`.

    A table with a column for each rater also serves, as do `{rater: labels}` and an array of items
    by raters; None, NaN and an empty cell are missing. The first estimate is the main measure. The
    other arguments are the command's options.
    """
    options, metrics = (
        Options.parse(
            {"by": by, "cluster": cluster, "level": level, "resamples": defaults.NO_RESAMPLING}
        ),
        several(metric),
    )
    if min_agreement is not None and not -1 < min_agreement < 1:
        raise HowsureError(
            f"--min-agreement is {min_agreement:g}; give a fraction under 1, such as 0.6"
        )
    if export is not None:
        export = Path(export).expanduser()
        if export.suffix.lower() not in TABLE_EXPORTS:
            raise HowsureError(f"--export {export}: end the name in .csv or .jsonl")
        if is_path(labels) and export.resolve() == Path(labels).expanduser().resolve():
            raise HowsureError(f"--export {export} would replace the labels; choose another name")
    steps = order.split(",") if isinstance(order, str) else () if order is None else order
    stated = LabelScale(
        scale=scale,
        order=tuple(as_text(step).strip() for step in steps),
        missing=tuple(map(as_text, several(missing))),
    )
    notes: list[Note] = []
    roles = Roles.parse(column, options.labels)
    ratings = read_ratings(labels, table_name(labels, "labels"), roles, stated, notes)
    result = measure_agreement(
        ratings,
        options,
        scale="ordinal" if stated.order else scale,
        metrics=metrics,
        least=min_agreement,
        notes=notes,
    )
    if export is None:
        return result
    rows = list(majorities(ratings))
    check_replaceable(export, list(rows[0]))
    write_table(export, rows)
    return result.with_sections(ExportSection([str(export)]))
