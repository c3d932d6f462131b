"""`howsure overlap`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from howsure.analysis.analyse import analyse, check_request
from howsure.analysis.splitting import Split, split_result
from howsure.benchmarks.sections import ExportSection
from howsure.contamination.corpus import CorpusSource, sources_of
from howsure.contamination.rules import MatchRules
from howsure.core import defaults
from howsure.core.errors import HowsureError, require_extra
from howsure.core.model import Progress
from howsure.core.notes import Note
from howsure.core.options import Names, Options, several
from howsure.core.scores import Evidence
from howsure.core.task import DataRequest
from howsure.metrics.given import parse_bounds
from howsure.readers.naming import named_sources
from howsure.readers.roles import Columns, Roles
from howsure.report.result import Result
from howsure.report.sections import Section
from howsure.report.splits import SplitSection
from howsure.runs.directions import stated_direction
from howsure.runs.gathering import gather
from howsure.runs.sources import Reading
from howsure.system.cluster import connected
from howsure.system.workers import Workers, cores, processes
from howsure.verbs.reporting import Reports, reported

_TASK_ROLES = ("item", "prompt", "reference")
_WORTH_A_PROCESS = 16 << 20


@reported
def overlap(
    task: Any,
    *corpus: Any,
    data: Any = None,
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
    scores: Any = None,
    scores_task: str | None = None,
    system: Names = None,
    metric: Names = None,
    bounds: str | Sequence[float] | None = None,
    lower_is_better: bool = False,
    higher_is_better: bool = False,
    export: str | Path | None = None,
    workers: int | None = None,
    scheduler: Any = None,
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
        {
            "by": by,
            "cluster": cluster,
            "level": level,
            "correction": correction,
            "baseline": baseline,
        }
    )
    rules = MatchRules.parse(
        ngram, min_words, max_shared, min_overlap, paraphrase, min_similarity, embedder, device
    )
    home = None if out is None else Path(out).expanduser() / "overlap"
    sources, notes = sources_of(corpus, home), list[Note]()
    rules.check_size(sources)
    with ExitStack() as stack:
        pool = stack.enter_context(_workers(sources, workers, scheduler))
        from howsure.contamination import benchmark, exporting, matches, scored
        from howsure.contamination.checking import check
        from howsure.contamination.notes import NOT_PROOF

        roles = Roles.parse(column, options.labels)
        own = {role: name for role, name in roles.given.items() if role in _TASK_ROLES}
        request = DataRequest(split=split, data=data, columns=own, labels=options.labels)
        exams = benchmark.exams_of(task, request, options)
        check_request([], list(exams[0].items[0].labels), replace(options, baseline=None))
        reading = Reading(
            roles=Roles({r: name for r, name in roles.given.items() if r not in _TASK_ROLES[1:]}),
            metrics=several(metric),
            tasks=several(scores_task),
            concerns=[exam.task.name for exam in exams],
            bounds=parse_bounds(bounds),
            higher_is_better=stated_direction(
                lower_is_better=lower_is_better, higher_is_better=higher_is_better
            ),
            notes=notes,
        )
        evidence = _evidence(scores, reading, several(system))
        if evidence:  # a fault in them is found before the scan
            blank = [matches.Checked(e, [matches.CLEAN] * len(e.items), ()) for e in exams]
            scored.with_statuses(evidence, blank, [], named=bool(scores_task))
        if export is not None:
            export = Path(export).expanduser()
            exporting.check_export(export, exams, [source.path for source in sources])
        found = check(
            exams,
            sources,
            tuple(several(corpus_field)),
            rules,
            pools=(pool, pool if scheduler else Workers()),
            out=out,
            fresh=fresh,
            progress=progress or (lambda *_: None),
        )
    notes = [*found.notes, *notes]
    exported: list[Section] = []
    if not found.complete:
        return Result(notes=tuple(notes), complete=False, sections=(found.section,))
    if export is not None and (clean := found.checked[0].those(matches.CLEAN)):
        notes += exporting.export_items(Path(export), exams[0], clean)
        exported.append(ExportSection([str(export)]))
    elif export is not None:
        notes.append(Note("not-computed", f"No item is clean, so {export} is not written."))
    flags = [judged for each in found.checked if (judged := each.flags()).n]
    result = analyse(flags, replace(options, baseline=None), notes=notes)
    if evidence:
        said = [*result.notes, NOT_PROOF]
        parts = {name: f"{matches.LABEL}={name}" for name in (matches.CLEAN, matches.FLAGGED)}
        labelled = scored.with_statuses(evidence, found.checked, said, named=bool(scores_task))
        gaps = split_result(labelled, Split(matches.LABEL, parts), replace(options, by=()), said)
        result = replace(
            gaps,
            estimates=result.estimates + gaps.estimates,
            evidence=result.evidence + gaps.evidence,
        )
    section = replace(found.section, split=result.section(SplitSection) if evidence else None)
    return replace(result, sections=(section, *exported, *result.sections))


def _workers(sources: Sequence[CorpusSource], asked: int | None, scheduler: Any) -> Any:
    if scheduler is not None:
        if asked is not None:
            raise HowsureError(
                "--workers is for this machine's cores; leave it out with --scheduler"
            )
        return connected(scheduler)
    size = cores(asked)
    if asked is None:
        size = min(size, 1 + sum(s.weight for s in sources if s.path) // _WORTH_A_PROCESS)
    return processes(size, "howsure.contamination.reading:warm_up")


def _evidence(scores: Any, reading: Reading, systems: Sequence[str]) -> list[Evidence]:
    if scores is None:
        directed = reading.higher_is_better is not None
        if reading.metrics or reading.bounds or reading.tasks or systems or directed:
            raise HowsureError(
                "--metric, --bounds, --system, --scores-task, --lower-is-better and "
                "--higher-is-better are for --scores"
            )
        return []
    sources = named_sources(scores if isinstance(scores, tuple) else [scores])
    return gather(sources, reading, systems)
