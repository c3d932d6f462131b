"""`howsure overlap`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from howsure.analysis.analyse import check_request
from howsure.api.arguments import Scheduler, Source, TaskLike
from howsure.api.reporting import Reports, reported
from howsure.contamination.corpus import sources_of, workers_for
from howsure.contamination.rules import MatchRules
from howsure.core import defaults
from howsure.core.errors import require_extra
from howsure.core.harness import is_task
from howsure.core.model import Progress
from howsure.core.options import Data, Names, Options, Statistics, several
from howsure.core.task import DataRequest
from howsure.io.column_roles import Columns, Roles
from howsure.metrics.precomputed import parse_bounds
from howsure.parallel.workers import Workers
from howsure.report.result import Result
from howsure.sources.directions import stated_direction
from howsure.sources.reading import ReadOptions

_TASK_ROLES = ("item", "prompt", "reference")


@reported
def overlap(
    task: TaskLike,
    *corpus: Data,
    data: Data | None = None,
    split: str | None = None,
    column: Columns = None,
    corpus_field: Names = None,
    ngram: int = defaults.NGRAM,
    min_words: int | None = None,
    max_shared: int | None = None,
    min_overlap: float = 0.0,
    paraphrase: bool = False,
    min_similarity: float | None = None,
    embedder: str | None = None,
    device: str | None = None,
    scores: Source | None = None,
    scores_task: str | None = None,
    system: Names = None,
    metric: Names = None,
    bounds: str | Sequence[float] | None = None,
    lower_is_better: bool = False,
    higher_is_better: bool = False,
    export: str | Path | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    out: str | Path | None = defaults.OUT,
    fresh: bool = False,
    by: Names = None,
    cluster: str | None = None,
    baseline: str | None = None,
    level: float = defaults.LEVEL,
    correction: str = defaults.CORRECTION,
    progress: Progress | None = None,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """Find a task's items in a corpus, and see whether systems' `scores` depend on them.

    A corpus is a file, folder or pattern, or texts or records in memory. `extra["matches"]` has a
    row for each flagged item. If a file cannot be read whole, the result is not `complete`, and has
    no rate. `scheduler` is an address or a Dask `Client`. The rest are the command's options.
    """
    require_extra("scan", "scans of a corpus")
    options = Options.parse(
        Statistics(by=by, cluster=cluster, level=level, correction=correction, baseline=baseline)
    )
    rules = MatchRules.parse(
        ngram, min_words, max_shared, min_overlap, paraphrase, min_similarity, embedder, device
    )
    home = None if out is None else Path(out).expanduser() / "overlap"
    sources, named = sources_of(corpus, home), bool(scores_task)
    rules.check_size(sources)
    with workers_for(sources, workers, scheduler) as pool:  # which start during these imports
        from howsure.contamination.benchmark import prepare_tasks
        from howsure.contamination.checking import check, result_of
        from howsure.contamination.exporting import check_export
        from howsure.contamination.scored import read_scores

        roles = Roles.parse(column, options.labels)
        columns = {role: name for role, name in roles.given.items() if role in _TASK_ROLES}
        request = DataRequest(split=split, data=data, columns=columns, labels=options.labels)
        if is_task(task):
            from howsure.bridge.naming import resolve_tasks

            task = resolve_tasks([task], split, (), has_data=data is not None or bool(columns))
        tasks, lacking = prepare_tasks(task, request, options)
        check_request([], list(tasks[0].items[0].labels), replace(options, baseline=None))
        read_options = ReadOptions(
            roles=Roles({r: name for r, name in roles.given.items() if r not in _TASK_ROLES[1:]}),
            metrics=several(metric),
            tasks=several(scores_task),
            concerns=[prepared.task.name for prepared in tasks],
            bounds=parse_bounds(bounds),
            higher_is_better=stated_direction(
                lower_is_better=lower_is_better, higher_is_better=higher_is_better
            ),
        )
        evidence, notes = read_scores(scores, read_options, several(system), tasks, named=named)
        if path := None if export is None else Path(export).expanduser():
            check_export(path, tasks, [source.path for source in sources])
        outcome = check(
            tasks,
            sources,
            tuple(several(corpus_field)),
            rules,
            pools=(pool, pool if scheduler else Workers()),
            out=out,
            fresh=fresh,
            progress=progress or (lambda *_: None),
        )
    return result_of(outcome, evidence, path, options, [*lacking, *notes], named=named)
