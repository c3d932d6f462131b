"""Per-seed scores, and the part of their variance that is due to the seeds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from howsure.analysis.estimand import Estimand
from howsure.core.arrays import Floats
from howsure.stats import resampling
from howsure.stats.seed_variance import SeedSpread


@dataclass(frozen=True, eq=False)
class SeedScores:
    values: Floats
    noise: float = 0.0
    """The variance that luck on single items gives the values."""
    lent: bool = False
    """Whether their spread also stands for that of a rival with one run."""

    @classmethod
    def of(cls, quantity: Estimand) -> Self:
        """The noise is the jackknife variance of each seed's lead over the mean of them all."""
        statistics = [quantity.metric.statistic(rows) for rows in quantity.system]
        values, noise = np.array([statistic.value() for statistic in statistics]), 0.0
        # Otherwise the jackknife is quadratic in the items.
        if statistics[0].terms is not None or statistics[0].left_out:
            left_out = np.array([resampling.jackknife(s, quantity.design) for s in statistics])
            leads = left_out - left_out.mean(axis=0)
            noise = sum(resampling.jackknife_se(lead) ** 2 for lead in leads) / (len(values) - 1)
        return cls(values, float(np.nan_to_num(noise)))

    @property
    def spread(self) -> SeedSpread:
        count = len(self.values)
        weight = 1 / count + (1 if self.lent else 0)
        return SeedSpread(float(self.values.var(ddof=1)), count, weight, self.noise)

    def times(self, factor: float) -> Self:
        return replace(self, values=factor * self.values, noise=factor**2 * self.noise)

    def plus(self, other: Self) -> Self:
        """The same seeds on other items. A seed's scores on the two move together."""
        values, noise = self.values + other.values, self.noise + other.noise
        return replace(self, values=values, noise=noise, lent=self.lent or other.lent)


Seeds = Mapping[tuple[str, ...], SeedScores]
"""By the system and its seeds' names: one entry for each independent source."""


def of_difference(system: Seeds, baseline: Seeds) -> Seeds:
    """The seeds of a difference. One run against several is taken to vary as those do."""
    lent = not (system and baseline)
    return {source: replace(seeds, lent=lent) for source, seeds in {**system, **baseline}.items()}
