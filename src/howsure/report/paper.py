"""A paper's table: systems by tasks, and which of them cannot be told from the best."""

from collections.abc import Sequence
from dataclasses import dataclass

from howsure.core.findings import Estimate, Findings
from howsure.core.grouping import grouped
from howsure.report import wording
from howsure.report.headlines import level_with
from howsure.report.scores import Page
from howsure.report.wording import Scale


@dataclass(frozen=True)
class Cell:
    value: str
    spread: str
    """An interval, or ± and the SD over seeds."""
    bold: bool = False


@dataclass(frozen=True)
class PaperColumn:
    head: tuple[str, str]
    cells: dict[str, Cell]


@dataclass(frozen=True)
class Paper:
    systems: Sequence[str]
    columns: Sequence[PaperColumn]
    caption: str


def scores_table(findings: Findings, page: Page) -> Paper | None:
    if not (tasks := page.main()):
        return None
    rivals = findings.rivals() if findings.rivals else findings.comparisons
    tested = grouped((c for c in rivals if c.slice is None), lambda c: c.place)
    columns, shown = [], []
    for place, estimates in page.estimates.items():
        if not (whole := page.ranked([e for e in estimates if e.slice is None])):
            continue
        best, scale, own = whole[0], page.scales[place], tested.get(place, [])
        # Bold is a claim about every system, so it needs a test of each against the best.
        met = {
            name
            for c in own
            for name in (c.system, c.baseline)
            if best.system in (c.system, c.baseline)
        }
        bold = {best.system, *level_with(best, own)} if len(met) == len(whole) else set()
        cells = {
            e.system: _cell(e, scale, bold=e.system in bold and e.value is not None) for e in whole
        }
        label = page.label(best) + " (lower is better)" * (not page.higher_is_better(best))
        columns.append(PaperColumn((best.task, label), cells))
        shown += whole
    first = page.ranked(tasks[0]) if len(tasks) == 1 else [e for own in tasks for e in own]
    systems = list(dict.fromkeys(e.system for e in (*first, *shown)))
    level = shown[0].level
    stricter = ", which asks more than the comparisons with the baseline do" * (
        len(rivals) > len(findings.comparisons)
    )
    sentences = [
        f"Scores with {wording.percentage(level)} intervals." * any(e.sd is None for e in shown),
        "A score with ± is the mean and standard deviation over seeds."
        * any(e.sd is not None for e in shown),
        f"Bold: the best, and each system that is not shown to differ from it at α = "
        f"{1 - level:.4g}, with all pairs of systems tested{stricter}."
        * any(cell.bold for column in columns for cell in column.cells.values()),
    ]
    return Paper(systems, columns, " ".join(filter(None, sentences)))


def _cell(e: Estimate, scale: Scale, *, bold: bool) -> Cell:
    if e.sd is not None:
        return Cell(scale.number(e.value), f"± {scale.number(e.sd)}", bold)
    return Cell(scale.number(e.value), "" if e.value is None else scale.limits(e.low, e.high), bold)
