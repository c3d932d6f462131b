"""`howsure agree`."""

from collections.abc import Sequence
from pathlib import Path

from howsure.agreement.analysis import measure_agreement
from howsure.agreement.disputes import majorities_path, write_majorities
from howsure.agreement.reading import read_ratings
from howsure.agreement.scales import LabelScale
from howsure.api.reporting import Reports, reported
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.options import Data, Names, Options, several
from howsure.evaluation.sections import ExportSection
from howsure.io.column_roles import Columns, Roles
from howsure.io.source_names import table_name
from howsure.report.result import Result


@reported
def agree(
    labels: Data,
    *,
    scale: str | None = None,
    order: str | Sequence[str | float] | None = None,
    missing: Names = None,
    metric: Names = None,
    min_agreement: float | None = None,
    export: str | Path | None = None,
    column: Columns = None,
    by: Names = None,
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
    options = Options.parse(
        {"by": by, "cluster": cluster, "level": level, "resamples": defaults.NO_RESAMPLING}
    )
    if min_agreement is not None and not -1 < min_agreement < 1:
        raise HowsureError(
            f"--min-agreement is {min_agreement:g}; give a fraction under 1, such as 0.6"
        )
    path = None if export is None else majorities_path(export, labels)
    stated, roles = LabelScale.parse(scale, order, missing), Roles.parse(column, options.labels)
    ratings, notes = read_ratings(labels, table_name(labels, "labels"), roles, stated)
    scale = "ordinal" if stated.order else scale
    result = measure_agreement(
        ratings, options, scale=scale, metrics=several(metric), least=min_agreement, notes=notes
    )
    if path is None:
        return result
    write_majorities(path, ratings)
    return result.with_sections(ExportSection([str(path)]))
