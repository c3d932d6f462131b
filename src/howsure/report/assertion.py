"""The message with which a gate fails a test: the verdict, and the items that broke."""

from collections.abc import Iterator

import numpy as np

from howsure.core.errors import HowsureError, count, listing, printable
from howsure.core.findings import Findings
from howsure.core.scores import Scores
from howsure.report import differing
from howsure.report.failed_checks import baseline_of, failed_checks
from howsure.report.item_parts import ItemList

_MOST = 20


def failure_of(findings: Findings) -> str:
    """Empty if its gate passed."""
    if not findings.complete:
        why = (note.message for note in findings.notes if note.code == "incomplete")
        return "\n".join(map(printable, ["The run is unfinished, so no gate was passed.", *why]))
    if findings.gate is None:
        raise HowsureError(
            "the result has no gate, so it could never fail; pass fail_on, fail_under or fail_over"
        )
    if findings.gate.passed:
        return ""
    lines = [f"The gate {findings.gate.title} FAILED."]
    lines += [f"- {failure}" for failure in findings.gate.failures]
    lines += list(_checks(findings)) or list(_items(findings))
    return "\n".join(map(printable, lines))


def _checks(findings: Findings) -> Iterator[str]:
    assert findings.gate is not None
    held = {floor.system for floor in findings.gate.floors if not floor.passed}
    failures = [f for f in failed_checks(findings) if f.broken or f.system in held]
    if failures:
        yield "Failed checks:"
    for f in failures[:_MOST]:
        since = f" (broken since {baseline_of(findings, f.system, f.task)})" if f.broken else ""
        yield f"- {f.system}, item {f.item}, {f.check}{since}: {f.reason}"
    if failures[_MOST:]:
        yield f"- and {len(failures) - _MOST:,} more"


def _items(findings: Findings) -> Iterator[str]:
    """Where there are no checks: those that a baseline does better on, or the furthest out."""
    assert findings.gate is not None
    for listed in differing.item_lists(findings, only_losses=True):
        if isinstance(listed, ItemList):
            yield f"{listed.title}: {listing(listed.ids, _MOST)}"
    for floor in (floor for floor in findings.gate.floors if not floor.passed):
        for scores in findings.evidence:
            place = scores.system, scores.task, scores.metric.name
            is_mean = isinstance(scores, Scores) and scores.metric.kind == "mean"
            if place == (floor.system, floor.task, floor.metric) and is_mean:
                assert isinstance(scores, Scores)
                sign = -1 if floor.option == "--fail-over" else 1
                gaps = sign * (scores.rows[..., 0].mean(axis=0) - floor.limit)
                names = scores.names()
                if out := [names[i] for i in np.argsort(gaps, kind="stable") if gaps[i] < 0]:
                    side = "over" if sign < 0 else "under"
                    yield (
                        f"{floor.system} is {side} {floor.limit:g} on "
                        f"{count(len(out), 'item')}: {listing(out, _MOST)}"
                    )
