"""Which items an address asks for, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from howsure.analysis.slicing import MOST_SLICES
from howsure.core.arrays import Bools, Ints, factorize
from howsure.core.errors import HowsureError, quoted, unknown
from howsure.core.names import natural
from howsure.judging.verdicts import METRICS
from howsure.report.side_by_side import SideBySide
from howsure.viewer.address import Address
from howsure.viewer.item_index import ItemIndex
from howsure.viewer.picks import no_labels

ORDERS = {"": "as in the task", "gap": "widest gap first", "score": "worst score first"}


class Kind(NamedTuple):
    title: str
    about: str
    """What holds of its items."""
    items: Bools


class Filters:
    """All that some systems' items on a task can be filtered by."""

    def __init__(self, lineup: SideBySide, indexes: Sequence[ItemIndex]) -> None:
        self.lineup, self._indexes = lineup, indexes
        self.kinds = {
            "": Kind("All", "", np.ones(len(lineup.ids), bool)),
            **kinds_by_score(lineup),
            **self._by_fault(),
        }
        self._labels = {name: factorize(values) for name, values in lineup.labels.items()}
        self.slices = {
            name: sorted(values, key=natural)
            for name, (_, values) in self._labels.items()
            if 1 < len(values) <= min(MOST_SLICES, len(lineup.ids) - 1)
        }
        """The labels that part the items, with their values."""
        self._last_search: tuple[str, Bools] | None = None

    def _by_fault(self) -> dict[str, Kind]:
        abouts = {
            "unparsed": "no answer could be read from an output",
            "cut": "an output ran out of tokens",
            "failed": "a request failed",
        }
        return {
            name: Kind(name.capitalize(), about, _any([i.faults[name] for i in self._indexes]))
            for name, about in abouts.items()
        }

    def in_slices(self, address: Address) -> Bools:
        chosen = self.kinds[""].items
        for name, wanted in address.slices.items():
            if name not in self._labels:
                raise unknown("label", name, self._labels) if self._labels else no_labels(name)
            codes, values = self._labels[name]
            for value in sorted(wanted.difference(values)):
                raise unknown(name, value, values)
            chosen = chosen & np.isin(codes, list(map(values.index, wanted)))
        return chosen

    def containing(self, text: str) -> Bools:
        if not text:
            return self.kinds[""].items
        if not self._last_search or self._last_search[0] != text:
            found = np.zeros(len(self.lineup.ids), bool)
            for index in self._indexes:
                found[index.containing(text, ~found)] = True
            self._last_search = text, found
        return self._last_search[1]

    def chosen(self, address: Address) -> "Chosen":
        if address.only not in self.kinds:
            raise unknown("kind of item", address.only, filter(None, self.kinds))
        if address.sort not in ORDERS:
            raise unknown("order", address.sort, filter(None, ORDERS))
        among = self.in_slices(address) & self.containing(address.search)
        counts = {name: int((kind.items & among).sum()) for name, kind in self.kinds.items()}
        if not address.item:
            return Chosen(
                self._sorted(among & self.kinds[address.only].items, address.sort), counts
            )
        if address.item not in self.lineup.ids:
            raise HowsureError(f"there is no item {quoted(address.item)}")
        return Chosen(np.array([self.lineup.ids.index(address.item)]), counts)

    def _sorted(self, chosen: Bools, order: str) -> Ints:
        lineup = self.lineup
        if order == "gap":
            return lineup.widest_first(chosen)
        items = np.flatnonzero(chosen)
        if order == "score":
            merits = lineup.values[:, items] * (
                1 if lineup.sides[0].metric.higher_is_better else -1
            )
            return items[np.argsort(np.fmin.reduce(merits), kind="stable")]
        return items


@dataclass(frozen=True)
class Chosen:
    items: Ints
    counts: dict[str, int]
    """Of each kind, among those that the slices and the search leave."""


def _any(masks: Sequence[Bools]) -> Bools:
    return reduce(np.logical_or, masks)


def kinds_by_score(lineup: SideBySide) -> dict[str, Kind]:
    """Those that mean something for this metric, and so many systems."""
    first, size, kinds = lineup.sides[0], len(lineup.sides), {}
    others = lineup.sides[1].system if size == 2 else "another system"
    if size > 1:
        what = "scores" if first.metric.kind == "mean" else "answers"
        kinds["different"] = Kind("Different", f"the systems' {what} differ", lineup.different)
    if size > 1 and lineup.scores:
        kinds["fixed"] = Kind("Fixed", f"{others} does better than {first.system}", lineup.fixed)
        kinds["broken"] = Kind("Broken", f"{others} does worse than {first.system}", lineup.broken)
    is_contest = first.metric.name == METRICS["pairwise"]  # where one's gain is another's loss
    if is_contest or not lineup.scores or lineup.scores[0].best is None:
        return kinds
    return kinds | _by_marks(lineup)


def _by_marks(lineup: SideBySide) -> dict[str, Kind]:
    size, is_binary = len(lineup.sides), lineup.scores[0].binary
    who = {1: "", 2: "both-"}.get(size, "all-")
    wrong, right = ("wrong", "right") if is_binary else ("imperfect", "perfect")
    is_flaky = (lineup.values > 0) & (lineup.values < 1) & is_binary
    about = "no system is ever right" if is_binary else "no system has full marks"
    kinds = {
        f"{who}wrong": (who + wrong, about, (lineup.wrong & ~is_flaky).all(axis=0)),
        f"{who}right": (who + right, "every system has full marks", lineup.right.all(axis=0)),
    }
    if size > 1:
        kinds["wrong"] = f"any-{wrong}", "a system lacks full marks", lineup.wrong.any(axis=0)
    if is_flaky.any():
        kinds["flaky"] = "flaky", "a system is right only sometimes", is_flaky.any(axis=0)
    return {
        name: Kind(title.replace("-", " ").capitalize(), about, np.asarray(items))
        for name, (title, about, items) in kinds.items()
    }
