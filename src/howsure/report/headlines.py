"""The summary with which every report begins: the answer in a few sentences."""

from collections.abc import Callable, Iterator, Sequence

from howsure.core.errors import count, listing
from howsure.core.findings import Comparison, Estimate
from howsure.core.grouping import grouped
from howsure.report import wording
from howsure.report.scores import FEW, Page

_WORDS = {"equivalent": "within the margin"}


def headlines(page: Page) -> Iterator[str]:
    tasks = page.main()
    comparisons = [c for estimates in tasks for c in page.compared(estimates[0])]
    if not comparisons:
        yield from _alone(page, tasks)
    elif len(comparisons) <= FEW:
        for c in comparisons:
            place = f"{c.task}, {page.label(c)}: " if len(tasks) > 1 else ""
            yield place + wording.verdict(c, page.scale(c), page.unit(c))
    elif len(tasks) > 1 and len(pairs := grouped(comparisons, _pair)) <= FEW:
        for pair, of_pair in pairs.items():
            yield f"{pair}: {_tally(of_pair, lambda c: c.task, 'on')}."
    else:
        for estimates in tasks[: 4 * FEW]:
            yield from _leader(page, estimates)


def _pair(c: Comparison) -> str:
    return f"{c.system} against {c.baseline}"


def _score(page: Page, e: Estimate) -> str:
    return f"{page.scale(e).interval(e)} ({page.label(e)})"


def _alone(page: Page, tasks: Sequence[Sequence[Estimate]]) -> Iterator[str]:
    if len(scores := [e for estimates in tasks for e in estimates]) > FEW:
        systems = count(len({e.system for e in scores}), "system")
        yield f"These are the scores of {systems} on {count(len(tasks), 'task')}, uncompared."
        return
    for e in scores:
        yield f"{e.system} scores {_score(page, e)} on {e.task}."


def _tally(comparisons: Sequence[Comparison], name: Callable[[Comparison], str], on: str) -> str:
    return "; ".join(
        f"{_WORDS.get(verdict, verdict)} {on} {len(group):,} ({listing(map(name, group), most=6)})"
        for verdict, group in sorted(grouped(comparisons, lambda c: c.verdict).items())
    )


def _leader(page: Page, estimates: Sequence[Estimate]) -> Iterator[str]:
    best, comparisons = page.ranked(estimates)[0], page.compared(estimates[0])
    lead = f"On {best.task}, {best.system} has the best score, {_score(page, best)}."
    if len({c.baseline for c in comparisons}) == 1:
        tally = _tally(comparisons, lambda c: c.system, "for")
        yield f"{lead} Against {comparisons[0].baseline} the verdict is {tally}."
    elif comparisons:
        level = level_with(best, comparisons)
        close = [e.system for e in page.ranked(estimates) if e.system in level]
        yield (
            f"{lead} Of the other {len(estimates) - 1:,}, {len(close):,} cannot be told from it"
            f" ({listing(close)})."
            if close
            else f"{lead} It is shown to be ahead of each that it is compared with."
        )


def level_with(best: Estimate, comparisons: Sequence[Comparison]) -> set[str]:
    """The systems that were tested against the best, and are not shown to differ from it."""
    return {
        c.baseline if c.system == best.system else c.system
        for c in comparisons
        if best.system in (c.system, c.baseline) and not c.significant
    }
