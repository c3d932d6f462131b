"""Lists of the items on which two systems differ, for the HTML report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.checked import CheckedItem
from howsure.core.errors import count
from howsure.core.findings import Comparison, Findings
from howsure.core.messages import readable
from howsure.core.scores import Scores
from howsure.core.tool_calls import written_call
from howsure.core.values import as_text
from howsure.report.failed_checks import with_checks
from howsure.report.parts import Quote
from howsure.report.privacy import is_private

_MOST_PAIRS, MOST_ITEMS, _LONGEST = 10, 300, 2000
"""The items are shared among the pairs, which keeps a page small."""


@dataclass(frozen=True)
class ShownItem:
    item: str
    scores: str
    start: str
    """Of its input, to know it by."""
    quotes: Sequence[Quote]


@dataclass(frozen=True)
class ItemList:
    title: str
    items: Sequence[ShownItem]
    total: int


def item_lists(findings: Findings, *, only_losses: bool = False) -> Iterator[ItemList]:
    """With `only_losses`, just the items on which a baseline does better."""
    evidence = [s for s in reversed(findings.evidence) if isinstance(s, Scores)]
    by_task = {(s.system, s.task): s for s in evidence}
    exact = {(s.system, s.task, s.metric.name): s for s in evidence if not s.variant}
    pairs = {
        (frozenset((c.system, c.baseline)), c.place): c
        for c in findings.comparisons
        if c.main and c.paired and {(c.system, c.task), (c.baseline, c.task)} <= by_task.keys()
    }
    if len(pairs) > _MOST_PAIRS:
        return
    for c in pairs.values():
        ours, theirs = (
            exact.get((name, *c.place), by_task[name, c.task]) for name in (c.system, c.baseline)
        )
        signs = (-1,) if only_losses else (1, -1)
        yield from _lists(c, ours, theirs, MOST_ITEMS // (2 * len(pairs)), signs)


def failing_lists(findings: Findings) -> Iterator[ItemList]:
    """Each system's items that fail a check, with what it said."""
    evidence = with_checks(findings)
    for scores in evidence if len(evidence) <= _MOST_PAIRS else ():
        assert scores.shown is not None
        places = enumerate(scores.names())
        failing = [(i, n) for i, n in places if (c := scores.shown.checks_of(n)) and c.share() < 1]
        most, values = MOST_ITEMS // len(evidence), _values(scores)
        items = [_shown(name, [(scores, place, values)]) for place, name in failing[:most]]
        if items:
            title = f"{scores.task}: {scores.system} fails {count(len(failing), 'item')}"
            yield ItemList(title, items, len(failing))


def _values(scores: Scores) -> Floats | None:
    """Each item's score, where the metric has such."""
    if scores.metric.kind == "confusion":
        return np.asarray((scores.rows[..., 0] == scores.rows[..., 1]).mean(axis=0))
    return scores.rows[..., 0].mean(axis=0) if scores.metric.kind == "mean" else None


def _lists(
    c: Comparison, ours: Scores, theirs: Scores, most: int, signs: Sequence[int]
) -> Iterator[ItemList]:
    by_place = ours.ids is None or theirs.ids is None
    ours, theirs = ours.in_given_order(), theirs.in_given_order()
    places = {name: i for i, name in enumerate(theirs.names())}
    names = ours.names()
    both = [(i, i if by_place else places.get(name, -1)) for i, name in enumerate(names)]
    # In a fixed random order, or those shown would all be from a benchmark's first topic.
    first, second = np.random.default_rng(0).permutation([pair for pair in both if pair[1] >= 0]).T
    values = _values(ours), _values(theirs)

    def items(chosen: Any) -> list[ShownItem]:
        pairs = zip(first[chosen[:most]].tolist(), second[chosen[:most]].tolist(), strict=True)
        return [_shown(names[a], [(ours, a, values[0]), (theirs, b, values[1])]) for a, b in pairs]

    if values[0] is None or values[1] is None:
        chosen = np.flatnonzero((ours.rows[0, first] != theirs.rows[0, second]).any(axis=1))
        if len(chosen) and ours.shown:
            title = f"{c.task}: {c.system} and {c.baseline} differ on {count(len(chosen), 'item')}"
            yield ItemList(title, items(chosen), len(chosen))
        return
    gaps = (values[0][first] - values[1][second]) * (1 if c.higher_is_better else -1)
    for sign in signs:
        ahead, behind = (c.system, c.baseline)[::sign]
        order = np.argsort(-sign * gaps, kind="stable")
        if len(chosen := order[sign * gaps[order] > 1e-12]):
            title = f"{c.task}: {ahead} does better than {behind} on {count(len(chosen), 'item')}"
            yield ItemList(title, items(chosen), len(chosen))


def _shown(name: str, sides: Sequence[tuple[Scores, int, Floats | None]]) -> ShownItem:
    question: list[Quote] = []
    answers, values = list[Quote](), []
    private = any(is_private(scores.task) for scores, _, _ in sides)
    for scores, index, item_scores in sides:
        if item_scores is not None:
            values.append(f"{scores.system} {item_scores[index]:.3g}")
        item_id = name if scores.ids is None else str(scores.ids[index])
        if scores.shown and not private and (texts := scores.shown.about(item_id)):
            item, output = texts
            question = [Quote("input", _cut(readable(text))) for text in item.inputs if text]
            if reference := " | ".join(dict.fromkeys(map(as_text, item.references or ()))):
                question.append(Quote("reference", _cut(reference)))
            seed = f" (seed {scores.repeats[0]})" if len(scores.repeats) > 1 else ""
            checked = scores.shown.checks_of(item_id)
            answers += _answer(scores.system + seed, output, checked)
    start = question[0].text[:160] if question else ""
    return ShownItem(name, ", ".join(values), start, [*question, *answers])


def _answer(system: str, output: Any, checked: CheckedItem | None) -> Iterator[Quote]:
    if not checked:
        yield Quote(system, _cut(_as_text(output)))
        return
    calls = [written_call(dict(call)) for call in checked.samples[0].tool_calls]
    yield from [Quote(f"{system} called", _cut("\n".join(calls)))] if calls else []
    yield from [Quote(system, _cut(_as_text(output)))] if output or not calls else []
    if failures := [f"{check}: {reason}" for check, reason in checked.failures()]:
        yield Quote(f"{system} failed", _cut("\n".join(failures)))


def _as_text(output: Any) -> str:
    first = output[0] if isinstance(output, list) and output else None
    if isinstance(first, dict) and "completion" in first:
        return f"{first['completion']}\n\n({first.get('outcome', 'not run')})"
    return "(no answer)" if output is None else as_text(output)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
