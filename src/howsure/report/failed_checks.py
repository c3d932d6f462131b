"""Which check failed on which item, and why: for the terminal, reports, JSON and pytest."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from howsure.core.errors import count
from howsure.core.findings import Findings
from howsure.core.grouping import grouped
from howsure.core.scores import Scores
from howsure.report.parts import Block, Text, TextTable

_IN_BRIEF, _UNFOLDED, _IN_FULL = 3, 10, 200


@dataclass(frozen=True, kw_only=True)
class FailedCheck:
    system: str
    task: str
    item: str
    check: str
    reason: str
    broken: bool | None
    """Whether the baseline does better on this check of this item. None if there is no baseline."""


def with_checks(findings: Findings) -> list[Scores]:
    """For each system and task whose items have checks, one of its scores."""
    by_run: dict[tuple[str, str], Scores] = {}
    for scores in findings.evidence:
        if isinstance(scores, Scores) and scores.shown and scores.shown.checked:
            by_run.setdefault((scores.system, scores.task), scores)
    return list(by_run.values())


def baseline_of(findings: Findings, system: str, task: str) -> str | None:
    own = (c for c in findings.comparisons if (c.system, c.task) == (system, task) and c.paired)
    return next((c.baseline for c in own), None)


def failed_checks(findings: Findings) -> list[FailedCheck]:
    """By system, with what broke since its baseline first."""
    evidence, failures = with_checks(findings), []
    shown = {(scores.system, scores.task): scores.shown for scores in evidence}
    for scores in evidence:
        before = shown.get((baseline_of(findings, scores.system, scores.task) or "", scores.task))
        own = []
        for item in scores.in_given_order().names():
            checked = scores.shown.checks_of(item) if scores.shown else None
            earlier = before.checks_of(item) if before else None
            for check, reason in checked.failures() if checked else ():
                broken = None
                if checked and earlier and check in earlier.names:
                    broken = earlier.share(check) > checked.share(check)
                place = {"system": scores.system, "task": scores.task, "item": item}
                own.append(FailedCheck(**place, check=check, reason=reason, broken=broken))
        failures += sorted(own, key=lambda failure: not failure.broken)
    return failures


def to_json(findings: Findings) -> dict[str, Any]:
    if not with_checks(findings):
        return {}
    return {"failed_checks": list(map(asdict, failed_checks(findings)))}


def blocks(findings: Findings) -> Iterator[Block]:
    """A terminal gives the first few of each system that is no baseline."""
    baselines = {c.baseline for c in findings.comparisons} - {
        c.system for c in findings.comparisons
    }
    by_run = grouped(failed_checks(findings), lambda failure: (failure.system, failure.task))
    has_tasks = len({scores.task for scores in with_checks(findings)}) > 1
    for (system, task), own in sorted(by_run.items(), key=lambda run: run[0][0] in baselines):
        where = f" of {task}" if has_tasks else ""
        baseline = baseline_of(findings, system, task)
        broken, rest = [f for f in own if f.broken], [f for f in own if not f.broken]
        is_brief = system not in baselines and len(by_run) <= 4
        if broken:
            title = f"{system} breaks {_size(broken, f' that {baseline} passes')}{where}"
            yield _block(title, broken, is_brief=is_brief, is_open=True)
        verb = "also fails" if broken else "fails"
        if system in baselines:  # what it has in common with the others stands under them
            others = (f for (s, t), run in by_run.items() if s != system and t == task for f in run)
            shared = {(failure.item, failure.check) for failure in others}
            rivals = (s for s in with_checks(findings) if s.system != system and s.task == task)
            asked = {item for scores in rivals for item in scores.names()}
            rest = [f for f in rest if f.item in asked and (f.item, f.check) not in shared]
            verb = "alone fails"
        if rest:
            is_open = not broken and system not in baselines
            title = f"{system} {verb} {_size(rest)}{where}"
            yield _block(title, rest, is_brief=is_brief and not broken, is_open=is_open)


def _size(failures: Sequence[FailedCheck], which: str = "") -> str:
    items = count(len({f.item for f in failures}), "item")
    return f"{count(len(failures), 'check')}{which}, on {items}"


def _block(title: str, failures: Sequence[FailedCheck], *, is_brief: bool, is_open: bool) -> Block:
    """A table has no room for a reason in a terminal, so there each failure is a line."""
    shown = failures[:_IN_FULL]
    rest = f" These are the first {len(shown):,}; --json has all." if failures[_IN_FULL:] else ""
    more = " (-v has all, and howsure show the replies)" if failures[_IN_BRIEF:] else ""
    rows = [[f.item, f.check, f.reason] for f in shown]
    return [
        Text(
            f"{title}.{rest}" if rest else f"{title}:", brief=f"{title}{more}:" if is_brief else ""
        ),
        TextTable(
            rows,
            "<<<",
            roomy_head=["item", "check", "reason"],
            brief=range(min(len(rows), _IN_BRIEF) if is_brief else 0),
            as_lines=True,
            open_rows=_UNFOLDED if is_open else 0,
        ),
    ]
