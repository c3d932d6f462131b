"""Lists of the items on which two systems differ, or that fail a check, for the HTML report."""

from collections.abc import Iterator, Sequence

import numpy as np

from howsure.core.arrays import Bools, Ints
from howsure.core.errors import count
from howsure.core.findings import Comparison, Findings
from howsure.core.scores import Scores
from howsure.core.task_names import on_task, under_task
from howsure.report.failed_checks import with_checks
from howsure.report.item_parts import Card, ItemList
from howsure.report.parts import LeftOut
from howsure.report.privacy import is_private
from howsure.report.side_by_side import SideBySide

_MOST_LISTED = 10
"""Pairs of systems, or systems that have checks."""


def item_lists(findings: Findings, *, only_losses: bool = False) -> Iterator[ItemList | LeftOut]:
    """With `only_losses`, just the items on which a baseline does better."""
    evidence = [s for s in reversed(findings.evidence) if isinstance(s, Scores)]
    by_task = {(s.system, s.task): s for s in evidence}
    exact = {(s.system, s.task, s.metric.name): s for s in evidence if not s.variant}
    pairs = {
        (frozenset((c.system, c.baseline)), c.place): c
        for c in findings.comparisons
        if c.main and c.paired and {(c.system, c.task), (c.baseline, c.task)} <= by_task.keys()
    }
    if len(pairs) > _MOST_LISTED:
        yield LeftOut(
            f"the items on which systems differ, as there are {len(pairs):,} comparisons: pick "
            f"up to {_MOST_LISTED} with --system and --task, or use howsure view"
        )
        return
    for c in pairs.values():
        sides = [
            exact.get((name, *c.place), by_task[name, c.task]) for name in (c.baseline, c.system)
        ]
        yield from _lists(c, SideBySide(sides), only_losses=only_losses)


def _lists(c: Comparison, lineup: SideBySide, *, only_losses: bool) -> Iterator[ItemList | LeftOut]:
    first = lineup.sides[0]
    is_binary = bool(lineup.scores) and lineup.scores[0].binary and len(first.repeats) == 1
    order = "" if is_binary or not lineup.scores else "The widest gaps are first."
    unit = first.layout.unit
    lists: list[tuple[str, Bools]] = [
        (f"{c.system} does better than {c.baseline}", lineup.fixed),
        (f"{c.baseline} does better than {c.system}", lineup.broken),
    ]
    if first.metric.kind not in ("mean", "confusion"):
        lists = [(f"{c.system} and {c.baseline} differ", lineup.different)]
    for words, chosen in lists[-1:] if only_losses else lists:
        if len(items := lineup.widest_first(chosen)):
            title = under_task(c.task, f"{words} on {count(len(items), unit)}")
            yield _listed(title, lineup, items, order or "They are in a random order.")
    if _is_private(lineup):
        yield LeftOut(f"the texts{on_task(c.task, 'of')}, which are not to be published")


def _is_private(lineup: SideBySide) -> bool:
    return any(scores.private or is_private(scores.task) for scores in lineup.sides)


def failing_lists(findings: Findings) -> Iterator[ItemList | LeftOut]:
    """Each system's items that fail a check, with what it said."""
    if len(evidence := with_checks(findings)) > _MOST_LISTED:
        yield LeftOut(f"the replies that fail checks, as there are {len(evidence):,} runs")
        return
    for scores in evidence:
        assert scores.shown is not None
        lineup = SideBySide([scores])
        checked = map(scores.shown.checks_of, lineup.ids)
        if len(failing := np.flatnonzero([bool(c and c.share() < 1) for c in checked])):
            title = f"{scores.system} fails {count(len(failing), 'item')}"
            yield _listed(under_task(scores.task, title), lineup, failing, "")


def _listed(title: str, lineup: SideBySide, items: Ints, order: str) -> ItemList:
    chosen = items.tolist()
    return ItemList(title, [lineup.ids[item] for item in chosen], _cards(lineup, chosen), order)


def _cards(lineup: SideBySide, items: Sequence[int]) -> Iterator[Card]:
    from howsure.report.cards import card_of

    is_public = not _is_private(lineup)
    for item in items:
        yield card_of(lineup, item, with_texts=is_public)
