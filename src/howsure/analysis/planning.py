"""Sizing an experiment: the noise that a pilot shows, and solving for what is left out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from howsure.analysis import measuring, pairing
from howsure.analysis.quantity import Quantity
from howsure.core.errors import HowsureError
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.stats import power as stats
from howsure.stats import proportions, resampling
from howsure.stats.distributions import critical
from howsure.stats.power import Noise


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Two of n, effect and power, and the test that they are for."""

    n: int | None
    effect: float | None
    power: float | None
    alpha: float
    margin: float | None

    def solve(self, noise: Noise) -> dict[str, Any]:
        """All three. What no value can reach is None."""
        n, effect, wanted = self.n, self.effect, self.power
        if (
            noise.discordance is not None
            and effect is not None
            and abs(effect) > noise.discordance + 1e-12
        ):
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
        most = noise.discordance or 1000 * math.sqrt(noise.per_item / n + noise.fixed)
        least = -min(self.margin or 0.0, most)
        found = stats.smallest_effect(lambda gap: power(n, gap) >= wanted, least, most)
        return {"n": n, "effect": found, "power": wanted}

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


@dataclass(frozen=True, kw_only=True)
class Pilot:
    """The noise in some scores, with the limits that so few of them leave on it."""

    scores: Scores
    baseline: Scores | None
    noise: Noise
    limits: tuple[Noise, Noise]
    paired: bool
    gap: float | None
    baseline_value: float
    items_per_cluster: float | None

    @property
    def variance(self) -> float:
        return self.noise.discordance or self.noise.per_item


def pilot_of(sides: Sequence[Scores], options: Options) -> Pilot:
    """From a system and its baseline; or from one system, for two independent groups like it."""
    paired = len(sides) == 2 and not options.unpaired
    if paired:
        sides = pairing.shared(sides[0], sides[1])
        quantities = [Quantity.of(*sides)]
    else:
        quantities = [Quantity.of(side) for side in (sides[0], sides[-1])]
    measured = [measuring.measure(side, options) for side in (sides[0], sides[-1])]
    first = quantities[0]
    left_out = [resampling.jackknife(q.statistic, q.design) for q in quantities]
    per_item = sum(
        q.n * resampling.jackknife_se(v) ** 2 for q, v in zip(quantities, left_out, strict=True)
    )
    if not per_item > 0:
        raise HowsureError(
            f"the pilot shows no variation on {sides[0].task}; use more items, or pass --sd or "
            "--agreement"
        )
    clustered = first.design.clusters is not None
    noise = Noise(
        per_item=per_item,
        span=first.bounds[1]
        if paired and first.bounds and first.bounded and first.metric.kind == "mean"
        else None,
        fixed=sum(variance for side in measured for variance, _ in side.seed_variances()),
        units_per_item=first.effective_units / first.n if clustered else None,
    )
    if paired and first.binary and not clustered:
        share = sum(first.discordant) / first.n
        low, high = proportions.wilson_limits(share, first.n, critical(options.level))
        noise, limits = Noise(discordance=share), (Noise(discordance=low), Noise(discordance=high))
    else:
        # The log of a variance has a variance of about (kurtosis − 1)/units.
        centred = max(left_out, key=np.var) - max(left_out, key=np.var).mean()
        kurtosis = max(3.0, float((centred**4).mean() / (centred**2).mean() ** 2))
        units = max(2.0, first.effective_units)
        factor = math.exp(critical(options.level, units - 1) * math.sqrt((kurtosis - 1) / units))
        limits = (
            replace(noise, per_item=per_item / factor),
            replace(noise, per_item=per_item * factor),
        )
    values = [side.items.value for side in measured]
    return Pilot(
        scores=sides[0],
        baseline=sides[1] if len(sides) == 2 else None,
        noise=noise,
        limits=limits,
        paired=paired,
        gap=values[0] - values[1] if len(sides) == 2 else None,
        baseline_value=values[1],
        items_per_cluster=first.n / first.design.units(first.n) if clustered else None,
    )
