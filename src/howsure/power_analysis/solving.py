"""Power analysis: solving for the items, the effect or the power."""

import math
from dataclasses import dataclass
from typing import Any

from howsure.power_analysis import noise as stats
from howsure.power_analysis.noise import Noise

_CLOSE_ENOUGH = 0.025


@dataclass(frozen=True, kw_only=True)
class PowerProblem:
    """Two of n, effect and power, and the test that they are for."""

    n: int | None
    effect: float | None
    power: float | None
    alpha: float
    margin: float | None

    def solve(self, noise: Noise) -> dict[str, Any]:
        """All three. What no value can reach is None."""
        n, effect, wanted = self.n, self.effect, self.power
        most = noise.largest_effect
        if most is not None and effect is not None and abs(effect) > most + 1e-12:
            return {"n": n, "effect": effect, "power": wanted}

        def power(size: int, gap: float) -> float:
            return noise.power(size, gap, self.alpha, self.margin)

        if wanted is None:
            assert n is not None
            assert effect is not None
            return {"n": n, "effect": effect, "power": power(n, effect)}
        if n is None:
            assert effect is not None
            n = stats.smallest_n(lambda size: power(size, effect) >= wanted)
            return {"n": n, "effect": effect, "power": wanted}
        most = most or 1000 * math.sqrt(noise.per_item / n + noise.fixed)
        least = -min(self.margin or 0.0, most)
        found = stats.smallest_effect(lambda gap: power(n, gap) >= wanted, least, most)
        return {"n": n, "effect": found, "power": wanted}

    def textbook_serves(self, noise: Noise) -> bool:
        """Whether the usual formula's answer has about the power that it promises."""
        found = self.solve(noise.textbook())
        if None in found.values():
            return True
        delivered = noise.power(found["n"], found["effect"], self.alpha, self.margin)
        return bool(abs(delivered - found["power"]) <= _CLOSE_ENOUGH)

    def curve(self, noise: Noise, n: int, effect: float) -> list[dict[str, Any]]:
        """The power at other sizes, from a tenth of `n` to three times it."""
        sizes = sorted(
            {max(2, round(n * tenths / 10)) for tenths in (*range(1, 15), 17, 20, 25, 30)}
        )
        return [
            {"n": size, "power": noise.power(size, effect, self.alpha, self.margin)}
            for size in sizes
        ]

    def equivalence(self, noise: Noise) -> dict[str, Any]:
        """With a margin, the same question for showing that neither system is ahead by it."""
        effect, wanted, margin = self.effect, self.power, self.margin
        if margin is None or effect is None:
            return {}

        def power(size: int) -> float:
            return noise.equivalence_power(size, effect, self.alpha, margin)

        if wanted is None:
            return {"power_for_equivalence": power(self.n or 0)}
        return {"n_for_equivalence": stats.smallest_n(lambda size: power(size) >= wanted)}
