"""The shape of a pilot whose metric has the padded jackknife."""

import math
from dataclasses import dataclass

import numpy as np

from howsure.analysis.padded_jackknife import NAME, Padding
from howsure.core.arrays import Floats
from howsure.core.options import Options
from howsure.power_analysis.shapes import Shape
from howsure.power_analysis.subsamples import Subsamples
from howsure.stats.inference import Inference
from howsure.stats.means import padded_beta


@dataclass(frozen=True, kw_only=True, eq=False)
class PseudoValues(Shape):
    """The deviations are those of the pilot's items, or of its clusters."""

    padding: Padding
    subsamples: Subsamples
    sign: int
    """−1 where the deviations are those of the baseline less the system."""

    @property
    def method(self) -> str:
        return NAME

    def lost_to_bias(self, n: int, side: int) -> float:
        """A bias away from a limit is undone by the allowance for it. One towards it is not."""
        high, low = self.padding.bias(n / self.padding.quantity.n)
        return low if side * self.sign < 0 else high

    def tried(self, n: int, alpha: float, side: int) -> Floats:
        assert self.deviations is not None
        scale = math.sqrt(self.variance / self.deviations.var(ddof=1)) if self.variance else 1.0
        units = n * self.padding.units_per_item
        return scale * self.subsamples.distance(units, 1 - alpha, side * self.sign)

    def _interval(self, n: int, mean: float, level: float) -> Inference | None:
        units = max(2.0, n * self.padding.units_per_item)
        seen = self._typical(units, mean, (-math.inf, math.inf))
        low, high = self.padding.span(seen)
        return padded_beta(seen, (low, high), level) if 0 < high - low < math.inf else None


def pseudo_values(padding: Padding, left_out: Floats, sign: int, options: Options) -> PseudoValues:
    quantity = padding.quantity
    is_score = quantity.baseline is None
    sign = 1 if is_score else sign
    deviations = sign * (len(left_out) - 1) * (left_out.mean() - left_out)
    return PseudoValues(
        variance=float(deviations.var(ddof=1)),
        bounds=quantity.bounds or (-math.inf, math.inf),
        mean=padding.value if is_score else None,
        deviations=np.sort(deviations),
        padding=padding,
        subsamples=Subsamples(quantity, options),
        sign=sign,
    )
