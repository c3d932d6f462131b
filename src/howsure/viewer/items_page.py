"""The page of items: the filters, the figures that follow them, and a card for each item."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

from howsure.core.errors import HowsureError, unknown
from howsure.core.options import Options
from howsure.report import figures
from howsure.report.cards import MOST_SAMPLES, card_of
from howsure.report.figures import Picture
from howsure.report.page import FEW, Page
from howsure.report.plots import Heads
from howsure.report.result import Result
from howsure.report.side_by_side import SideBySide
from howsure.viewer.address import Address
from howsure.viewer.filters import ORDERS, Filters
from howsure.viewer.item_index import Indexes
from howsure.viewer.picker import Picker
from howsure.viewer.picks import Pick

PAGE = 20
_MOST_SIDES = 12
"""With more systems, a page has fewer items."""


@dataclass(frozen=True)
class TaskItems:
    """Those of the task and the metric that an address names."""

    pick: Pick
    options: Options
    title: str
    filters: Filters

    @classmethod
    def of(cls, picks: Sequence[Pick], picker: Picker, indexes: Indexes, address: Address) -> Self:
        tasks = {title: pick for pick in picks for title in pick.tasks}
        if not tasks:
            raise HowsureError("these scores are totals, and have no items")
        if (title := address.task or next(iter(tasks))) not in tasks:
            raise unknown("task", title, tasks)
        pick, options = tasks[title], picker.options(tasks[title], address)
        metrics = pick.metrics(pick.tasks[title])
        if (metric := address.metric or metrics[0]) not in metrics:
            raise unknown("metric", metric, metrics)
        if address.check and address.check not in (
            checks := pick.checks(pick.tasks[title], metric)
        ):
            lacks = HowsureError(f"{metric} has no score for each check; set Check to all")
            raise unknown("check", address.check, checks) if checks else lacks
        lineup = pick.lineup(pick.tasks[title], metric, options.baseline, address.check)
        pick.check_pairing(lineup, options)
        filters = pick.kept((Filters, lineup), lambda: Filters(lineup, indexes.of(lineup)))
        return cls(pick, options, title, filters)

    @property
    def lineup(self) -> SideBySide:
        return self.filters.lineup

    def page(self, address: Address) -> dict[str, Any]:
        lineup, chosen = self.lineup, self.filters.chosen(address)
        size = max(1, PAGE * min(len(lineup.sides), _MOST_SIDES) // len(lineup.sides))
        pages = max(1, math.ceil(len(chosen.items) / size))
        number = min(address.page_number, pages)
        shown = chosen.items[(number - 1) * size : number * size].tolist()
        most = None if address.item else MOST_SAMPLES
        try:
            pictures, no_figures = self._pictures(address), ""
        except HowsureError as error:
            pictures, no_figures = [], str(error)
        return {
            "task": self.title,
            "metrics": self.pick.metrics(lineup.sides[0].task),
            "metric": lineup.sides[0].metric.name,
            "checks": self.pick.checks(lineup.sides[0].task, lineup.sides[0].metric.name),
            "filters": self.filters,
            "orders": {k: v for k, v in ORDERS.items() if k != "gap" or len(lineup.sides) > 1},
            "counts": chosen.counts,
            "matching": len(chosen.items),
            "first": (number - 1) * size + 1,
            "cards": [card_of(lineup, item, most=most) for item in shown],
            "has_texts": any(side.traces for side in lineup.sides),
            "number": number,
            "pages": pages,
            "pictures": pictures,
            "no_figures": no_figures,
        }

    def _pictures(self, address: Address) -> list[Picture]:
        whole = self.pick.result(self.options)  # which refuses runs that have no score
        if not (address.where or address.check):
            return self._drawn(whole, is_tested=True)
        chosen, labels = self.filters.in_slices(address), list(address.slices)
        if not chosen.any():
            return []
        return self.pick.kept(
            (self.lineup, self.options, address.where),
            lambda: self._drawn(self.pick.of_slice(self.lineup, chosen, labels, self.options)),
        )

    def _drawn(self, result: Result, *, is_tested: bool = False) -> list[Picture]:
        """A slice's differences get no verdict."""
        first, page = self.lineup.sides[0], result.lead.page(result) or Page(result)
        scores = [e for e in page.estimates.get((first.task, first.metric.name), ()) if not e.slice]
        if not scores:
            return []
        comparisons = page.compared(scores[0])
        pictures = [
            figures.of_systems(page, page.ranked(scores)),
            figures.of_gaps(
                page,
                comparisons if len(comparisons) <= max(2 * FEW, len(scores)) else [],
                figures.pair_of,
                f"Differences in {page.label(scores[0])}",
                Heads("systems", "verdict" if is_tested else ""),
            ),
        ]
        return list(chain(*pictures))
