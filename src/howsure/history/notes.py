"""Notes on `--history`: what the sample was worth, and signs that it is no random one."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from howsure.analysis.population import drawn_from
from howsure.core.errors import count, listing
from howsure.core.findings import Comparison, Findings, Interval
from howsure.core.grouping import grouped
from howsure.core.notes import Note, RunName
from howsure.core.scores import LOGGED_ITEMS, Scores
from howsure.core.task_names import on_task
from howsure.history.reading import TaskHistory
from howsure.history.regression import FEWEST_ITEMS
from howsure.report.page import FEW

_UNLIKELY = 3.3
"""Standard errors, which one random sample in a thousand exceeds."""


def on_worth(findings: Findings) -> Iterator[Note]:
    helped = [f for f in (*findings.estimates, *findings.comparisons) if "items_worth" in f.details]
    for task, group in grouped(helped, lambda f: f.task).items():
        scores = [f for f in group if not isinstance(f, Comparison)]
        gaps = [f for f in group if isinstance(f, Comparison)]
        worths = [f"{f.system}'s {_worth([f])}" for f in scores]
        if len(scores) > FEW:
            worths = [f"each system's {_worth(scores)}"]
        if gaps:
            worths.append(f"for {'the' if len(gaps) == 1 else 'a'} difference, {_worth(gaps)}")
        yield Note(
            "history",
            f"Scores{on_task(task)} are estimated from a random sample and other systems' scores: "
            f"{'; '.join(worths)}.",
        )


def _worth(intervals: Sequence[Interval]) -> str:
    def span(numbers: Sequence[float], form: str) -> str:
        return " to ".join(dict.fromkeys(format(end(numbers), form) for end in (min, max)))

    sizes = span([f.n for f in intervals], ",")
    gain = span([f.details["history_gain"] for f in intervals], ".1f")
    worth = span([f.details["items_worth"] for f in intervals], ",")
    how = "no help from the history" if gain == "1.0" else f"a variance {gain} times smaller"
    return f"{sizes} items were worth {worth} plain ones ({how})"


def on_sample(history: TaskHistory, systems: Sequence[Scores]) -> Iterator[Note]:
    task = history.task
    if partial := [name for name in history.partial if name not in (s.system for s in systems)]:
        lacking = f"Of the history, what lacks items{on_task(task, 'of')} is left out"
        yield Note("dropped-source", f"{lacking}: {listing(partial)}.")
    everything = [*systems, *history.systems]
    sizes = (drawn_from(s) or s.setup.get(LOGGED_ITEMS, 0) for s in everything)
    if (whole := max(sizes)) > history.size:
        yield Note(
            "sampled",
            f"The history has only {count(history.size, 'item')} of the {whole:,}"
            f"{on_task(task, 'of')}, so the estimates are for those.",
        )
    for scores in (scores for scores in systems if FEWEST_ITEMS <= scores.n < history.size):
        if sign := _sign_of_choice(history, scores):
            gist = f"The items of {{}} {sign}. Unless they are random, the estimate may be off."
            yield RunName(scores.system, task).note("sample-not-random", gist)


def _sign_of_choice(history: TaskHistory, scores: Scores) -> str:
    places, n, size = history.places(scores.names(), scores.system), scores.n, history.size
    given = history.systems[0].places
    rows = np.arange(size) if given is None else np.argsort(np.argsort(given))
    if size - n >= FEW and np.ptp(rows[places]) == n - 1:
        return "are one stretch of the history's"
    means = history.matrix.mean(axis=0)
    error = means.std(ddof=1) * math.sqrt(1 / n - 1 / size)
    is_unlike = abs(means[places].mean() - means.mean()) > _UNLIKELY * error + 1e-9
    return "are far easier or harder than the rest, by the history" if is_unlike else ""
