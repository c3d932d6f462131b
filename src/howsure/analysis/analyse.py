"""The one road from evidence to a result."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from howsure.analysis import cautions, measuring, pairing, slicing, stopping, summaries, verdicts
from howsure.analysis.gate import gate_of
from howsure.analysis.sheet import Cells, Row, Sheet, pairs_of
from howsure.analysis.suites import add_average
from howsure.core.errors import HowsureError, listing, unknown
from howsure.core.findings import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores, Suite
from howsure.report.result import Result


def analyse(
    evidence: Sequence[Evidence],
    options: Options,
    *,
    notes: Iterable[Note] = (),
    suites: Iterable[Suite] = (),
    complete: bool = True,
) -> Result:
    """Estimate every score and compare the systems. A task's first metric is its main one.

    Evidence that is not `complete` gets no gate, and may lack the baseline.
    """
    systems = list(dict.fromkeys(entry.system for entry in evidence))
    if complete and evidence:
        labels = [name for entry in evidence if isinstance(entry, Scores) for name in entry.labels]
        check_request(systems, labels, options)
    rows = _rows(evidence, systems)
    pairs = {
        row: pairs_of([e.system for e in group], options.baseline) for row, group in rows.items()
    }
    sheet = Sheet(notes=list(notes))
    family = sum(len(pairs[row]) for row in rows if row.main)
    if options.until_decided and not family:
        raise HowsureError("--until-decided needs two systems on the same task")
    for row, group in rows.items():
        itemised = [entry for entry in group if isinstance(entry, Scores)]
        if len(itemised) < len(group) and row.slice is None:
            named = {entry.system: entry for entry in group}
            summaries.measure_summaries(sheet, row, named, pairs[row], options)
            continue
        lined_up = {s.system: s for s in pairing.line_up(itemised, options, sheet.notes)}
        if options.until_decided:
            if row.main and pairs[row]:
                shares = 1 if options.correction == "none" else family
                stopping.replay(sheet, row, lined_up, pairs[row], shares, options)
        elif row.slice is None:
            slicing.measure_task(sheet, row, lined_up, pairs[row], options)
            sheet.notes.extend(cautions.about_items(list(lined_up.values())))
        else:
            sheet.rows[row] = Cells({n: measuring.measure(s, options) for n, s in lined_up.items()})
    for suite in () if options.until_decided else suites:
        add_average(sheet, suite, options.level)

    estimates = verdicts.estimates_of(sheet, options)
    comparisons = summaries.with_overlap(verdicts.comparisons_of(sheet, options), options)
    uncompared = [
        f"{row.task} lacks {row.metric} for {listing(absent, most=3)}, which goes uncompared."
        for row, group in rows.items()
        if row.main and (absent := [s for s in systems if all(e.system != s for e in group)])
    ]
    if uncompared:
        rest = f" So do {len(uncompared) - 1:,} more tasks." if len(uncompared) > 1 else ""
        sheet.notes.append(Note("not-compared", uncompared[0] + rest))
    sheet.notes.extend(cautions.about_figures(estimates, comparisons, options))
    return Result(
        estimates=tuple(estimates),
        comparisons=tuple(comparisons),
        notes=tuple(dict.fromkeys(sheet.notes)),
        gate=gate_of(comparisons, uncompared, options.fail_on)
        if complete and options.fail_on
        else None,
        complete=complete,
        evidence=tuple(evidence),
    )


def _rows(evidence: Sequence[Evidence], systems: list[str]) -> dict[Row, list[Evidence]]:
    """The evidence by task, metric and variant, with each task's rows together."""
    rows: dict[Row, list[Evidence]] = {}
    tasks = {task: at for at, task in enumerate(dict.fromkeys(entry.task for entry in evidence))}
    for entry in sorted(evidence, key=lambda entry: tasks[entry.task]):
        metric = entry.metric
        row = Row(
            entry.task,
            metric.name,
            main=not rows or next(reversed(rows)).task != entry.task,
            higher_is_better=metric.higher_is_better,
            has_zero=metric.percent and metric.higher_is_better,
        )
        if isinstance(entry, Scores):
            row = replace(row, slice=entry.variant, split=entry.layout.split)
        group = rows.setdefault(row, [])
        if any(other.system == entry.system for other in group):
            raise HowsureError(
                f"two systems on {entry.task} are both called {entry.system}; "
                "name each with LABEL= in front of it"
            )
        group.append(entry)
    order = {system: at for at, system in enumerate(systems)}
    return {row: sorted(group, key=lambda e: order[e.system]) for row, group in rows.items()}


def check_request(systems: Sequence[str], labels: Sequence[str], options: Options) -> None:
    """Refuse options that these systems, and items with these labels, cannot serve."""
    if options.baseline is not None and options.baseline not in systems:
        raise unknown("--baseline", options.baseline, systems)
    if options.fail_on and len(systems) < 2:
        raise HowsureError("--fail-on needs a baseline and another system; there is only one")
    for name in options.labels:
        if name not in labels:
            has = listing(dict.fromkeys(labels), most=10)
            mend = f"they have {has}" if has else "check the name of the column"
            raise HowsureError(f"the items have no {name} to cluster or slice by; {mend}")
