"""The leaderboard table, with a compact letter display of the systems that cannot be told apart."""

import string
from collections.abc import Sequence

from howsure.core.findings import Comparison, Estimate
from howsure.report.parts import TextTable
from howsure.report.wording import Scale, percentage


def board(estimates: Sequence[Estimate], scale: Scale, letters: Sequence[str] = ()) -> TextTable:
    rows = []
    finer = Scale(scale.percent, scale.decimals + 1)
    for place, e in enumerate(estimates):
        spread = "" if e.sd is None else f" ± {finer.number(e.sd)}"
        limits = "" if e.value is None else scale.limits(e.low, e.high)
        rows.append([e.system, scale.number(e.value) + spread, limits, *letters[place : place + 1]])
    head = ["system", "score", f"{percentage(estimates[0].level)} interval", "group"]
    size = len(rows[0])
    return TextTable(rows, "<><<"[:size], roomy_head=head[:size], drawn=estimates)


def group_letters(ranked: Sequence[Estimate], comparisons: Sequence[Comparison]) -> list[str]:
    """Letters for runs of neighbours among which no pair is told apart, as `a` or `b-d`."""
    apart = {
        frozenset((c.system, c.baseline)) for c in comparisons if c.verdict in ("better", "worse")
    }
    names = [estimate.system for estimate in ranked]
    runs: list[range] = []
    end = 0
    for start in range(len(names)):
        end = max(end, start + 1)
        while end < len(names) and all(
            frozenset((names[end], other)) not in apart for other in names[start:end]
        ):
            end += 1
        if not runs or end > runs[-1].stop:
            runs.append(range(start, end))
    marks = string.ascii_letters if len(runs) <= 52 else [str(n + 1) for n in range(len(runs))]
    letters = []
    for place in range(len(names)):
        groups = [marks[index] for index, run in enumerate(runs) if place in run]
        letters.append(groups[0] if len(groups) == 1 else f"{groups[0]}-{groups[-1]}")
    return letters
