"""The section of `--pick-best`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from howsure.core.errors import count, listing
from howsure.core.findings import Estimate, Findings
from howsure.report import wording
from howsure.report.figures import Picture, of_task
from howsure.report.headlines import measure_of
from howsure.report.page import Page
from howsure.report.parts import Block, LeftOut, Text, TextTable, say
from howsure.report.sections import Row, Section
from howsure.selection.elimination import Outcome


@dataclass(frozen=True, kw_only=True)
class BestSection(Section):
    key, heading = "best", "The best system"

    systems: Sequence[str]
    """The best, one within the margin of it, or those that are not told apart."""
    evaluations: int
    evaluations_available: int
    outcome: Outcome
    task: str
    metric: str
    items_available: int
    margin: float | None
    dropped: Sequence[Row]
    """Each other `system`, and the items `after` which it left. The last to leave is first."""

    def blocks(self, findings: Findings) -> Iterator[Block]:
        page = Page(findings)
        (estimates,) = page.main()
        ranked, scale = self._in_order(page), page.scale(estimates[0])
        rows = [[e.system, scale.number(e.value), scale.limits_of(e), f"{e.n:,}"] for e in ranked]
        level, unit = estimates[0].level, page.unit(estimates[0])
        head = ["system", "score", f"{wording.percentage(level)} interval", f"{unit}s"]
        yield say(page.heading(estimates), "heading")
        yield [TextTable(rows, "<><>", head, drawn=ranked)]
        share = self.evaluations / self.evaluations_available
        work = (
            f"That took {self.evaluations:,} of {self.evaluations_available:,} evaluations "
            f"({share:.1%})."
        )
        verdict = self._verdict(len(estimates), scale, unit, level)
        first, second = ranked[:2]
        if self.outcome == "best" and wording.is_exact(second):
            lead = scale.size(abs((first.value or 0.0) - (second.value or 0.0)))
            verdict += f" It leads {second.system} by {lead}."
        headline = f"By {measure_of(page, first)}: {verdict} {work}"
        yield say(f"{verdict} {work}", "verdict", headline=headline)
        methods = "; ".join(dict.fromkeys(e.method for e in ranked))
        yield wording.footer(wording.brackets(level, ranked[0].covers), methods)

    def _in_order(self, page: Page) -> list[Estimate]:
        """Those that are kept, and then the others by how long they stayed."""
        return sorted(
            page.ranked(page.main()[0]), key=lambda e: (e.system not in self.systems, -e.n)
        )

    def _verdict(self, systems: int, scale: wording.Scale, unit: str, level: float) -> str:
        names = listing(self.systems, most=8)
        where = f"on these {count(self.items_available, unit)}"
        best = f"the best of {systems:,} {where}"
        sure = f"with {wording.percentage(level)} confidence"
        if self.outcome == "best":
            return f"{names} is {best}, {sure}."
        if self.outcome == "within margin":
            return f"{names} is within {scale.amount(self.margin)} of {best}, {sure}."
        if self.outcome == "tied":
            return f"{names} tie exactly, and none of the {systems:,} is better {where}, {sure}."
        left = f"One of {names} is {best}, {sure}." if self.dropped else "No system is ruled out."
        return f"{left} It would take more {unit}s, or a larger --margin, to choose among them."

    def headlines(self, findings: Findings, page: Page | None) -> Iterable[Text]:
        return ()

    def testing(self, findings: Findings, page: Page | None, options: Row) -> Iterator[str]:
        yield (
            "All systems took the items in one random order. Each was dropped once the mean, over "
            "its rivals, of the anytime-valid evidence that they beat it on the whole benchmark "
            f"reached 1/α, for α = {1 - findings.estimates[0].level:.4g}. The interval of a "
            "system that was kept is corrected by Bonferroni's method for all systems."
        )

    def pictures(self, findings: Findings, page: Page | None) -> Iterable[Picture | LeftOut]:
        return of_task(page, self._in_order(page)) if page else ()
