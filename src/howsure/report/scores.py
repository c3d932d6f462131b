"""The layout of systems' scores and verdicts: headings, leaderboards and tables of differences."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from howsure.core.errors import listing
from howsure.core.findings import Comparison, Estimate, Interval
from howsure.core.grouping import grouped
from howsure.metrics.error_rates import EDITS
from howsure.report import leaderboard, wording
from howsure.report.marks import Marks
from howsure.report.page import FEW, Page
from howsure.report.parts import Block, Text, TextTable, detail, grid, named_rows, say

_MANY_SLICES = 12
_BY_OVERLAP = {"never": "not significant", "depends": "depends on overlap"}


@dataclass(frozen=True)
class ScoreTables:
    page: Page

    def blocks(self) -> Iterator[Block]:
        everything = [e for estimates in self.page.estimates.values() for e in estimates]
        if not everything:
            return
        tasks, systems = len({e.task for e in everything}), len({e.system for e in everything})
        overview = tasks > FEW >= systems
        if tasks > 1:
            yield from self._overview(everything, with_differences=overview)
        for place, estimates in self.page.estimates.items():
            comparisons = self.page.comparisons.get(place, [])
            whole = [e for e in estimates if e.slice is None]
            if not overview:
                tested = [c for c in comparisons if c.slice is None]
                heading, (board, *rest) = self.page.heading(whole), self._task(whole, tested)
                is_repeated = tasks > 1 and systems <= FEW
                blocks = [say(heading, "heading"), detail(board) if is_repeated else board, *rest]
                is_further = tasks > FEW or (is_repeated and not any(rest))
                yield from map(detail, blocks) if is_further else blocks
            sliced = [c for c in comparisons if c.slice]
            yield from self._slices(estimates, sliced, tasks > FEW or tasks > 1 == systems)
        yield self.page.footer()

    def _slices(
        self, estimates: Sequence[Estimate], comparisons: Sequence[Comparison], overview: bool
    ) -> Iterator[Block]:
        """Those that a task always has wait for -v, in an overview or where they are many."""
        metric = self.page.metrics.get(estimates[0].place)
        usual = (*self.page.layout(estimates[0]).slices, metric.breakdown if metric else "")
        asked = {_label(c) for c in comparisons if "=" in str(c.slice)}
        shown, waiting = list[Estimate](), list[Estimate]()
        for label, group in grouped((e for e in estimates if e.slice), _label).items():
            unasked = label.removeprefix("macro over ") in set(usual) - asked
            many = len({e.slice for e in group}) > _MANY_SLICES
            (waiting if unasked and (overview or many) else shown).extend(group)
        if overview and (shown or waiting):
            heading = say(self.page.heading([e for e in estimates if e.slice is None]), "heading")
            yield heading if shown else detail(heading)
        for part in filter(None, (shown, waiting)):
            labels = set(map(_label, part))
            tested = [c for c in comparisons if _label(c) in labels]
            beside = detail(self._shares(part, lambda f: f"{f.system} {f.slice}"))
            blocks = [
                self._grid("slice", part, _slice),
                beside,
                *self._pairs("slice", tested, _slice),
            ]
            yield from blocks if part is shown else map(detail, blocks)

    def _task(
        self, estimates: Sequence[Estimate], comparisons: Sequence[Comparison]
    ) -> Iterator[Block]:
        first = estimates[0]
        scale, ranked = self.page.scale(first), self.page.ranked(estimates)
        all_pairs = len(comparisons) > FEW and len({c.baseline for c in comparisons}) > 1
        yield [leaderboard.board(ranked, scale)]
        if "precisions" in first.details:
            rows = list(map(wording.bleu_parts, ranked))
            yield [named_rows("system", rows, "<>>>", "precisions", "brevity", "length ratio")]
        yield self._beside(ranked, lambda f: f.system)
        if "|" in first.details.get("signature", ""):
            yield say(first.details["signature"], "literal")
        if all_pairs:
            apart = sum(c.verdict in ("better", "worse") for c in comparisons)
            yield say(
                f"{apart:,} of {len(comparisons):,} pairs can be told apart. --baseline or --json "
                "gives verdicts."
            )
        elif len(comparisons) > FEW:
            title = f"against {comparisons[0].baseline}"
            yield from self._differences("system", comparisons, title, lambda f: f.system)
        else:
            for c in comparisons:
                yield say(self.page.verdict(c), brief=self.page.verdict(c, brief=True))

    def _overview(
        self, everything: Sequence[Estimate], *, with_differences: bool
    ) -> Iterator[Block]:
        splits = ", ".join(dict.fromkeys(e.split for e in everything if e.split))
        seeds = max(estimate.repeats for estimate in everything)
        firsts = [estimates[0] for estimates in self.page.estimates.values()]
        losses = dict.fromkeys(
            self.page.label(e) for e in firsts if not self.page.higher_is_better(e)
        )
        parts = (
            "Scores",
            f"{splits} split{'s' if ',' in splits else ''}" if splits else "",
            self.page.from_columns(firsts),
            f"mean ± SD of {seeds} seeds" if seeds > 1 else "",
            f"lower is better for {listing(losses)}" if losses else "",
        )
        yield say(" · ".join(filter(None, parts)), "heading")
        whole = [e for e in everything if e.slice is None]
        comparisons = [
            c for group in self.page.comparisons.values() for c in group if c.slice is None
        ]
        marks = self.page.marks()

        def name(interval: Interval) -> str:
            return f"{interval.task} {self.page.label(interval)}"

        yield self._grid("task", whole, name, marks) + say(marks.legend)
        if with_differences:
            yield from self._pairs("task", comparisons, name)
            yield self._beside(whole, lambda f: f"{f.system} {f.task}")

    def _beside(self, estimates: Sequence[Estimate], name: Callable[[Interval], str]) -> Block:
        """What some metrics' estimates carry: percentiles, precision and recall, or edits."""
        head = ["latency", "median", "95th percentile"]
        edits = [
            [name(e), *(f"{e.details[key]:,}" for key in (*EDITS, "reference_length"))]
            for e in estimates
            if EDITS[0] in e.details
        ]
        return [
            *self._figures(estimates, name, ("median", "p95"), head),
            *self._shares(estimates, name),
            *([named_rows("system", edits, "<>>>>", *EDITS, "out of")] if edits else []),
        ]

    def _shares(self, estimates: Sequence[Estimate], name: Callable[[Interval], str]) -> Block:
        return self._figures(estimates, name, ("precision", "recall"), ["", "precision", "recall"])

    def _figures(
        self,
        estimates: Sequence[Estimate],
        name: Callable[[Interval], str],
        keys: Sequence[str],
        head: Sequence[str],
    ) -> Block:
        rows = [
            [name(e), *(wording.percentile(e, key, self.page.scale(e)) for key in keys)]
            for e in estimates
            if f"{keys[0]}_low" in e.details
        ]
        return [TextTable(rows, "<>>", head, [head[0] or "system", *head[1:]])] if rows else []

    def _grid(
        self,
        corner: str,
        estimates: Sequence[Estimate],
        name: Callable[[Interval], str],
        marks: Marks | None = None,
    ) -> Block:
        """A row for each task or slice, and a column for each system; or with many, the reverse."""
        sizes = {
            row: f"{max(map(_size, group)):,}" for row, group in grouped(estimates, name).items()
        }
        signs = [marks.of(e) if marks else "" for e in estimates]
        width = max(map(len, signs))
        cells = {
            (name(e), marks.name(e.system) if marks else e.system): (
                f"{self.page.cell(e)} {sign:{width}}" if width else self.page.cell(e)
            )
            for e, sign in zip(estimates, signs, strict=True)
        }
        systems = list(dict.fromkeys(system for _, system in cells))
        if len(systems) > max(FEW, len(sizes)):
            turned = {(system, row): cell for (row, system), cell in cells.items()}
            turned.update({("n", row): n for row, n in sizes.items()})
            return grid("system", ["n", *systems], list(sizes), turned)
        cells.update({(row, " n"): n for row, n in sizes.items()})
        return grid(corner, list(sizes), [" n", *systems], cells)

    def _pairs(
        self, corner: str, comparisons: Sequence[Comparison], name: Callable[[Interval], str]
    ) -> Iterator[Block]:
        """Each pair's verdicts, with a row for each task or slice."""
        pairs = grouped(comparisons, lambda c: (c.system, c.baseline))
        if len(pairs) > FEW and len({baseline for _, baseline in pairs}) > 1:
            yield detail(say(f"--baseline or --json gives the verdicts on each {corner}."))
            return
        for (system, baseline), group in pairs.items():
            yield from self._differences(corner, group, f"{system} against {baseline}", name)

    def _differences(
        self,
        corner: str,
        comparisons: Sequence[Comparison],
        title: str,
        name: Callable[[Interval], str],
    ) -> Iterator[Block]:
        rows = []
        for c in comparisons:
            word: str = c.verdict
            if word == "inconclusive" and "significant" in c.details:
                word = _BY_OVERLAP[c.details["significant"]]
            rows.append(
                [name(c), self.page.scale(c).interval(c), wording.p_value(c.p_adjusted), word]
            )
        # A task's other metrics wait for -v, unless their verdict is not its main one's.
        main = {(c.task, c.verdict) for c in comparisons if c.main}
        brief = [i for i, c in enumerate(comparisons) if c.main or (c.task, c.verdict) not in main]
        head = ["difference", wording.p_name(comparisons), "verdict"]
        if any(flips := list(map(wording.signed_flips, comparisons))):
            head.append("flips")
            rows = [[*row, cell] for row, cell in zip(rows, flips, strict=True)]
        table = named_rows(corner, rows, "<>><<"[: len(head) + 1], *head)
        yield [Text(f"{title}:"), replace(table, brief=brief)]
        if footnote := wording.unadjusted(comparisons):
            is_in_brief = any(wording.is_unadjusted(comparisons[i]) for i in brief)
            yield footnote if is_in_brief else detail(footnote)
        in_brief = [comparisons[i] for i in brief]
        yield say(_sides_of_margin(comparisons, name), brief=_sides_of_margin(in_brief, name))
        if len({c.task for c in comparisons}) > 1:
            shares = _shares_retained(corner, comparisons, name)
            yield shares if self.page.with_shares else detail(shares)


def _sides_of_margin(comparisons: Sequence[Comparison], name: Callable[[Interval], str]) -> str:
    """What a table's verdicts leave unsaid. `UNADJUSTED` explains an interval that is within."""
    sides = grouped(comparisons, wording.side_of_margin)
    clauses = [
        f"{side} the margin for {listing(map(name, sides[side]))}"
        for side in ("wholly beyond", "on both sides of")
        if side in sides
    ]
    return f"The interval lies {'; and '.join(clauses)}." if clauses else ""


def _shares_retained(
    corner: str, comparisons: Sequence[Comparison], name: Callable[[Interval], str]
) -> Block:
    rows = [[name(c), wording.retained(c)] for c in comparisons if c.retained is not None]
    if not rows:
        return []
    title = f"Share of {comparisons[0].baseline}'s score that {comparisons[0].system} keeps"
    if len(rows) < len(comparisons):
        title += ", where that score is a percentage clearly above 0"
    return [Text(f"{title}:"), TextTable(rows, "<>", roomy_head=[corner, "retained"])]


def _size(estimate: Estimate) -> int:
    """Every sentence is in the slice of an entity type, so that goes by its entities."""
    is_type = _label(estimate) == "entity" and "entities" in estimate.details
    return int(estimate.details["entities"]) if is_type else estimate.n


def _slice(interval: Interval) -> str:
    return interval.slice or ""


def _label(interval: Interval) -> str:
    """What an interval is a slice by: `subject`, of `subject=anatomy`."""
    return str(interval.slice).partition("=")[0]
