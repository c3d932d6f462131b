"""The temporal split: each system on the items before a date, and on those from it on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.analysis import pairing, subtask_average
from howsure.analysis.splitting import Split, split_result
from howsure.analysis.verdicts import interval_fields
from howsure.core.arrays import Texts
from howsure.core.errors import HowsureError, count
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores
from howsure.core.task_names import on_task
from howsure.io.dates import DATE
from howsure.report.result import Result
from howsure.report.splits import SplitSection

_SIDE = "side of the date"
_MOST_PERIODS = 24


def from_date(dates: Texts, day: str, who: str) -> Texts:
    """For ISO dates: `after` from that day on, `before`, or empty where there is no date."""
    vague = (dates != "") & np.strings.startswith(day, dates) & (dates != day)
    # A bare month or year lies wholly after a day that is its first.
    if (within := vague & ~np.strings.startswith(dates + "-01-01", day)).any():
        raise HowsureError(
            f"{who} has an item dated just {dates[within][0]}, which may be before {day} or after "
            "it; give its day, or choose the first of a month"
        )
    return np.where(dates == "", "", np.where(vague | (dates >= day), "after", "before"))


def by_date(
    evidence: Sequence[Evidence], day: str, options: Options, notes: Sequence[Note]
) -> Result:
    if options.by or options.until_decided:
        raise HowsureError("--split-date makes its own slices; leave out --by and --until-decided")
    if options.finite or options.x:
        raise HowsureError(
            "--split-date compares two periods; leave out --x, --finite, --history and --pick-best"
        )
    itemised = [entry for entry in evidence if isinstance(entry, Scores)]
    if len(itemised) < len(evidence) or not any(DATE in scores.labels for scores in itemised):
        raise HowsureError(
            "--split-date needs each item's date; add a date column, or name it with --column "
            "date=NAME"
        )
    labelled, notes = [], list(notes)
    for task, group in grouped(itemised, lambda s: (s.task, s.metric.name)).items():
        if not any(DATE in scores.labels for scores in group):
            notes.append(Note("not-compared", f"The items of {task[0]} have no dates."))
            continue
        lined_up, pairing_notes = pairing.align_items(group, replace(options, by=(DATE,)))
        notes += pairing_notes
        for scores in lined_up:
            sides = from_date(scores.labels[DATE], day, scores.system)
            if undated := int((sides == "").sum()):
                items = count(undated, "item") + on_task(scores.task, "of")
                message = f"With no date, and so left out: {items}."
                notes.append(Note("undated-items", message))
            labelled.append(replace(scores, labels={**scores.labels, _SIDE: sides}))
    for group in grouped(labelled, lambda s: (s.task, s.metric.name)).values():
        notes += () if options.unpaired else _conflicts(group, day)
    if not any({"before", "after"} <= set(s.labels[_SIDE].tolist()) for s in labelled):
        dates = sorted({d for s in labelled for d in s.labels[DATE].tolist() if d}) or ["nothing"]
        raise HowsureError(
            f"no system has items on both sides of {day}: the dates run from {dates[0]} to "
            f"{dates[-1]}"
        )
    split = Split(_SIDE, {"before": f"date<{day}", "after": f"date>={day}"})
    message = (
        "A fall after a model's training ended is evidence that it saw the earlier items, not "
        "proof: later ones may be harder. The change relative to other systems takes out only what "
        "is harder for all by the same amount."
    )
    result = split_result(labelled, split, options, [*notes, Note("not-proof", message)])
    periods = [
        row
        for group in grouped(labelled, lambda s: s.task).values()
        for row in _periods([s for s in group if s.metric.name == group[0].metric.name], options)
    ]
    return replace(result, sections=(replace(result.section(SplitSection), periods=periods),))


def _conflicts(group: Sequence[Scores], day: str) -> Iterator[Note]:
    for other in group[1:]:
        ours, theirs = pairing.shared(other, group[0])
        if n := int((ours.labels[_SIDE] != theirs.labels[_SIDE]).sum()):
            yield Note(
                "different-dates",
                f"The dates of {other.system} and {theirs.system}{on_task(other.task)} put "
                f"{count(n, 'item')} on different sides of {day}. Each is split by its own dates, "
                "so their parts are not the same; give an item one date.",
            )
            return


def _periods(group: Sequence[Scores], options: Options) -> Iterator[dict[str, Any]]:
    """Each system's score by day, month or year: the first that makes few enough periods."""
    dates = {date for scores in group for date in scores.labels[DATE].tolist() if date}
    for length in (10, 7, 4):
        periods = sorted({date[:length] for date in dates})
        if len(periods) <= _MOST_PERIODS and all(len(period) == length for period in periods):
            break
    else:
        return
    for scores in group:
        scores = replace(scores, layout=replace(scores.layout, strata=None))
        for period in periods:
            if len(index := np.flatnonzero(np.strings.startswith(scores.labels[DATE], period))):
                inference = subtask_average.measure(scores.take(index), options).total(
                    options.level
                )
                place = {"system": scores.system, "task": scores.task, "period": period}
                yield {**place, "n": len(index), **interval_fields(inference)}
