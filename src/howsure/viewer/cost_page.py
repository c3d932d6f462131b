"""The page of what the picked runs cost, and of how they were made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from howsure.analysis.analyse import analyse
from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, listing
from howsure.core.grouping import grouped
from howsure.core.limiter import money
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.metrics import usage
from howsure.metrics.context import MetricContext
from howsure.report import figures
from howsure.report.figures import Picture
from howsure.report.page import Page
from howsure.report.parts import TextTable
from howsure.report.side_by_side import SideBySide
from howsure.viewer.item_index import USAGE, Indexes
from howsure.viewer.made_with import MadeWith, made_with
from howsure.viewer.picks import Pick

Used = Mapping[Scores, Floats]
"""For each system: repeats × its own items × `USAGE`."""
_NO_USAGE = "No time or tokens are known for {}. A table's column of them opens with --metric."


@dataclass(frozen=True)
class TaskCost:
    title: str
    totals: TextTable | None
    pictures: Sequence[Picture]
    remarks: Sequence[str]
    settings: MadeWith


def costs_of(pick: Pick, options: Options, indexes: Indexes) -> Iterator[TaskCost]:
    for title, task in pick.tasks.items():
        lineup = pick.lineup(task, pick.metrics(task)[0], options.baseline)
        used = _usage(lineup, indexes)
        pictures, remarks = pick.kept((TaskCost, lineup, options), partial(_drawn, used, options))
        if lacking := [side.system for side in lineup.sides if side not in used]:
            remarks = [_NO_USAGE.format(listing(lacking)), *remarks]
        runs = [s for s in pick.runs if s.task == task] or lineup.sides
        yield TaskCost(title, _totals(used), pictures, remarks, made_with(runs))


def _usage(lineup: SideBySide, indexes: Indexes) -> Used:
    """Of the systems that have any."""
    used = {}
    for scores, places, index in zip(lineup.sides, lineup.places, indexes.of(lineup), strict=True):
        amounts = np.empty((len(scores.repeats), scores.n, len(USAGE)))
        amounts[:, places[places >= 0]] = index.usage[:, places >= 0]
        if not np.isnan(amounts).all():
            used[scores] = amounts
    return used


def _measured(scores: Scores, used: Floats) -> Iterator[Scores]:
    """By those of `latency`, `output_tokens` and `cost` that it has."""
    layout = replace(scores.layout, slices=())
    for metric in (usage.latency(), usage.output_tokens(), usage.cost(context=MetricContext())):
        rows = used[..., [USAGE.index(metric.name)]]
        if not np.isnan(rows).all():
            yield replace(
                scores, metric=metric, rows=rows, layout=layout, by_check={}, weighting=None
            )


def _drawn(used: Used, options: Options) -> tuple[list[Picture], list[str]]:
    """With a sentence on whatever is left out."""
    evidence = [each for scores, amounts in used.items() for each in _measured(scores, amounts)]
    pictures, remarks = list[Picture](), list[str]()
    for name, group in grouped(evidence, lambda scores: scores.metric.name).items():
        if not any(np.nansum(scores.rows) for scores in group):  # options are scored, not written
            continue
        baseline = options.baseline if options.baseline in [s.system for s in group] else None
        try:
            result = analyse(group, replace(options, baseline=baseline, by=()))
        except HowsureError as error:
            remarks.append(f"There is no figure of {name}: {error}.")
            continue
        page = Page(result)
        for part in figures.of_task(page, page.ranked(page.main()[0])):
            if isinstance(part, Picture):
                pictures.append(part)
            else:
                remarks.append(f"Left out: {part.what}.")
        remarks += [note.message for note in result.notes if note.code == "missing-scores"]
    return pictures, list(dict.fromkeys(remarks))


def _totals(used: Used) -> TextTable | None:
    """Counts of what was spent on these very items, and so with no interval."""
    rows = []
    for scores, amounts in used.items():
        _, read, written, cost = amounts.reshape(-1, len(USAGE)).T
        if answers := int((counted := ~np.isnan(read)).sum()):
            totals = (f"{n:,.0f}" for n in (answers, np.nansum(read), np.nansum(written)))
            spent = cost[counted].sum()
            rows.append([scores.system, *totals, "no price" if np.isnan(spent) else money(spent)])
    head = ["system", "answers", "tokens in", "tokens out", "cost in all"]
    return TextTable(rows, "<>>>>", head) if rows else None
