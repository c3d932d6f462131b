"""How wide the default interval is on parts of a pilot.

Where a class or label has few items, it is far wider than the whole pilot's variance implies.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from howsure.analysis.default_methods import default_inference
from howsure.analysis.estimand import Estimand
from howsure.core.arrays import Floats, factorize
from howsure.core.options import Options
from howsure.stats.resampling import Design

_MOST_UNITS, _FEWEST_UNITS = 8192, 8
_MOST_HALVINGS, _ENOUGH_PARTS = 7, 32


@dataclass(frozen=True, eq=False)
class Subsamples:
    """The pilot's units, shuffled and dealt into 1, 2, 4 and more equal parts.

    As the parts make up one whole, little of their luck is left in a mean over them.
    """

    quantity: Estimand
    options: Options
    _cache: dict[tuple[int, float], Floats] = field(default_factory=dict)

    def distance(self, units: float, level: float, side: int) -> Floats:
        """From the truth to the lower (−1) or upper (+1) limit: its mean, and its SD.

        Past the pilot's size they fade faster than any interval narrows, as nothing was tried.
        """
        if units >= self._units:
            return np.asarray(self._distances(0, level)[int(side > 0)] * self._units / units)
        halvings = math.log2(self._units / units)
        most = max(0, min(_MOST_HALVINGS, int(math.log2(self._units / _FEWEST_UNITS))))
        larger, smaller = (
            self._distances(own, level)[int(side > 0)] * math.sqrt(2 ** (halvings - own))
            for own in (min(most, int(halvings)), min(most, int(halvings) + 1))
        )
        return np.asarray(larger + (smaller - larger) * (halvings % 1))

    @property
    def _units(self) -> int:
        return min(_MOST_UNITS, self.quantity.design.units(self.quantity.n))

    def _distances(self, halvings: int, level: float) -> Floats:
        """A row for each limit."""
        if (halvings, level) not in self._cache:
            options, parts = replace(self.options, level=level), 2**halvings
            shuffles = range(max(1, _ENOUGH_PARTS // parts) if halvings else 1)
            samples = [part for shuffle in shuffles for part in self._dealt(parts, shuffle)]
            intervals = [default_inference(sample, options) for sample in samples]
            truth = self._dealt(1, 0)[0].statistic.value()
            distances = np.array([[truth - i.low, i.high - truth] for i in intervals])
            defined = distances[np.isfinite(distances).all(axis=1)]
            defined = defined if len(defined) else np.zeros((1, 2))
            self._cache[halvings, level] = np.column_stack([defined.mean(0), defined.std(0)])
        return self._cache[halvings, level]

    def _dealt(self, parts: int, shuffle: int) -> list[Estimand]:
        quantity, clusters = self.quantity, self.quantity.design.clusters
        chosen = np.random.default_rng(0).permutation(quantity.design.units(quantity.n))
        order = np.random.default_rng(shuffle).permutation(chosen[: self._units])
        dealt = []
        for part in range(parts):
            items, design = order[part::parts], Design()
            if clusters is not None:
                items = np.flatnonzero(np.isin(clusters, items))
                design = Design(factorize(clusters[items])[0])
            dealt.append(Estimand(quantity.metric, design, *(s[:, items] for s in quantity.sides)))
        return dealt
