"""The results table of a paper: systems by tasks, with the best and its equals in bold."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from howsure.core.findings import Estimate, Findings
from howsure.core.grouping import grouped
from howsure.core.task_names import is_named
from howsure.report import wording
from howsure.report.headlines import level_with
from howsure.report.leaderboard import rank_range
from howsure.report.marks import Marks
from howsure.report.page import Page
from howsure.report.wording import Scale

LOWER = " (lower is better)"


@dataclass(frozen=True)
class Cell:
    value: str
    spread: str
    """An interval, or ± and the SD over seeds."""
    bold: bool = False
    mark: str = ""
    """Of a real difference, where there are several tasks."""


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
    has_names = len(tasks) > 1 or is_named(tasks[0][0].task)
    marks = page.marks() if len(tasks) > 1 else Marks((), ())
    for place, estimates in page.estimates.items():
        if not (whole := page.ranked([e for e in estimates if e.slice is None])):
            continue
        best, scale, comparisons = whole[0], page.scales[place], tested.get(place, [])
        # Bold is a claim about every system, so it needs a test of each against the best.
        against_best = [c for c in comparisons if best.system in (c.system, c.baseline)]
        met = {name for c in against_best for name in (c.system, c.baseline)}
        bold = {best.system, *level_with(best, comparisons)} if len(met) == len(whole) else set()
        cells = {marks.name(e.system): _cell(e, scale, marks, bold=e.system in bold) for e in whole}
        label = page.label(best) + ("" if page.higher_is_better(best) else LOWER)
        columns.append(PaperColumn((best.task if has_names else "", label), cells))
        shown += whole
    has_ranks = len(tasks) == 1 and "rank_low" in tasks[0][0].details
    if has_ranks:
        ranks = {e.system: Cell(rank_range(e), "") for e in tasks[0]}
        columns.insert(1, PaperColumn((columns[0].head[0], "rank"), ranks))
    first = page.ranked(tasks[0]) if len(tasks) == 1 else chain(*tasks)
    systems = list(dict.fromkeys(marks.name(e.system) for e in (*first, *shown)))
    level, caption = shown[0].level, []
    if any(e.sd is None for e in shown):
        caption.append(f"Scores with {wording.percentage(level)} intervals.")
    if len(tasks) > 1 and any(note.code == "sampled" for note in findings.notes):
        caption.append("They are from random samples of the items.")
    if any(e.sd is not None for e in shown):
        caption.append("A score with ± is the mean and standard deviation over seeds.")
    if has_ranks:
        caption.append("A rank is the range that is not ruled out.")
    if any(cell.bold for column in columns for cell in column.cells.values()):
        stricter = ", which asks more than the comparisons with the baseline do"
        caption.append(
            f"Bold: the best, and each system that is not shown to differ from it at α = "
            f"{1 - level:.4g}, with all pairs of systems tested"
            f"{stricter if len(rivals) > len(findings.comparisons) else ''}."
        )
    return Paper(systems, columns, " ".join([*caption, marks.legend]).strip())


def _cell(e: Estimate, scale: Scale, marks: Marks, *, bold: bool) -> Cell:
    spread = scale.limits_of(e) if e.sd is None else f"± {scale.number(e.sd)}"
    return Cell(scale.number(e.value), spread, bold and e.value is not None, marks.of(e))
