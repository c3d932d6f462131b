"""A series of verdicts as a score: as judged, at equal length, or as people would have scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from howsure.analysis.default_methods import default_inference, narrows_range
from howsure.analysis.measuring import Measured, padded_too
from howsure.analysis.quantity import Quantity
from howsure.analysis.verdicts import defined
from howsure.core.arrays import Floats, Ints, factorize, texts
from howsure.core.metric import Bounds
from howsure.core.options import Options
from howsure.judging.calibration import FEWEST_LABELS, Calibrated, calibrate
from howsure.judging.length_control import at_equal_length
from howsure.judging.series import Series
from howsure.judging.verdicts import BOUNDS, Verdicts
from howsure.metrics.mean import Mean
from howsure.stats.resampling import Design

FEWEST_FOR_LENGTH = 10


@dataclass(frozen=True)
class VerdictScorer:
    """Each way of scoring takes one system's series, or two for their difference."""

    verdicts: Verdicts
    options: Options

    def _clusters(self, items: Sequence[str]) -> Ints | None:
        labels = self.verdicts.labels.get(self.options.cluster or "")
        return None if labels is None else factorize(texts(labels[item] for item in items))[0]

    def _units(self, items: Sequence[str]) -> Ints:
        clusters = self._clusters(items)
        return factorize(texts(items))[0] if clusters is None else clusters

    def _bounds(self, *, difference: bool) -> Bounds:
        low, high = BOUNDS[self.verdicts.mode]
        return (low - high, high - low) if difference else (low, high)

    def _size(self, items: Sequence[str], *, difference: bool) -> dict[str, Any]:
        clusters = self._clusters(items)
        return {
            "n": len(set(items)),
            "clusters": None if clusters is None else int(clusters.max()) + 1,
            "bounds": self._bounds(difference=difference),
        }

    def mean(self, items: Sequence[str], *sides: Floats) -> Measured:
        """Every row weighs alike, and an item's rows are never more items."""
        item, names = factorize(texts(items))
        sizes, design, rows = np.bincount(item), Design(self._units(items)), sides
        if not np.ptp(sizes):
            design, rows = (
                Design(self._clusters(names)),
                tuple(np.bincount(item, side) / sizes for side in sides),
            )
        metric = Mean(name="", bounds=self._bounds(difference=False))
        quantity = Quantity(metric, design, *(side[None, :, None] for side in rows))
        infer = partial(default_inference, quantity)
        return Measured(
            items=infer(self.options),
            padded=padded_too(infer, self.options) if narrows_range(quantity) else None,
            **self._size(items, difference=len(sides) > 1),
        )

    def judged(self, *series: Series) -> Measured:
        return self.mean(series[0].items, *(own.judge for own in series))

    def length_controlled(self, own: Series, *rival: Series) -> Measured | None:
        """Against one rival only: among several, length would also stand in for their strength."""
        if (
            own.rivals > 1
            or len(own.items) < FEWEST_FOR_LENGTH
            or not own.lead.min() <= 0 <= own.lead.max()
        ):
            return None
        if not own.lead.any():
            return self.judged(own, *rival)
        found = at_equal_length(own.judge, own.lead, self._units(own.items), self.options.level)
        if rival:  # its win rate less the rival's, which is the rest
            found = found.scaled(2, -1)
        return Measured(items=found, **self._size(own.items, difference=bool(rival)))

    def calibrated(self, own: Series, *rival: Series) -> Measured | None:
        judge, human = own.judge, own.human
        if rival:
            judge, human = judge - rival[0].judge, human - rival[0].human
        if np.count_nonzero(~np.isnan(human)) < FEWEST_LABELS:
            return None
        units, bounds = self._units(own.items), self._bounds(difference=bool(rival))
        clusters = units if units.max() + 1 < len(units) else None

        def corrected(options: Options) -> Calibrated:
            return calibrate(judge, human, bounds, options.level, clusters, whole=options.padded)

        ppi = corrected(self.options)
        details = {
            "human_n": ppi.labels,
            "judge_worth": defined(ppi.worth),
            **{
                f"human_{key}": defined(getattr(ppi.alone, key)) for key in ("value", "low", "high")
            },
        }
        return Measured(
            items=ppi.found,
            padded=padded_too(lambda options: corrected(options).found, self.options),
            details=details,
            **self._size(own.items, difference=bool(rival)),
        )
