"""`howsure view`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from howsure.api.analysis import Analysis
from howsure.api.arguments import Source
from howsure.api.compare import read_options_for
from howsure.api.reporting import Reports, report_paths
from howsure.core import defaults
from howsure.core.errors import check_range, require_extra
from howsure.core.options import Names, Options
from howsure.io.column_roles import Columns, Roles
from howsure.io.source_names import named_sources
from howsure.metrics.registry import Metrics

if TYPE_CHECKING:
    from howsure.web.server import Serving


def view(
    *sources: Source,
    port: int | None = None,
    metric: Metrics = None,
    task: Names = None,
    column: Columns = None,
    bounds: str | Sequence[float] | None = None,
    lower_is_better: bool = False,
    higher_is_better: bool = False,
    by: Names = None,
    cluster: str | None = None,
    report: Reports = None,
    verbose: bool = False,
) -> "Serving":
    """Start the viewer on 127.0.0.1, and return at once. `extra["url"]` is its address.

    The sources are as `compare` takes them, or judges' folders; by default, `runs`. It serves until
    its `stop()`, or the end of a `with` block or of the program; `wait()` blocks. The other
    arguments are the command's options.
    """
    require_extra("web", "the viewer's pages")
    from howsure.viewer.startup import start_viewer

    check_range("--port", port, 0, 65535)
    options, reports = Options.parse({"by": by, "cluster": cluster}), report_paths(report)
    named = named_sources(sources or [defaults.OUT])
    reading = read_options_for(
        named,
        Roles.parse(column, options.labels),
        metric=metric,
        task=task,
        bounds=bounds,
        lower_is_better=lower_is_better,
        higher_is_better=higher_is_better,
    )
    return start_viewer(named, reading, options, Analysis, port, reports, verbose=verbose)
