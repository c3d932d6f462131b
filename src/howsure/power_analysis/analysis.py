"""Power analysis: solving for the items, the effect or the power, given the noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from howsure.analysis.analyse import check_is_fraction
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.power_analysis.noise import LARGEST_N, Noise, smallest_effect, smallest_n
from howsure.power_analysis.pilots import Pilot, noisiest_pilot
from howsure.power_analysis.section import PilotSummary, PowerSection
from howsure.report.result import Result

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
            n = smallest_n(lambda size: power(size, effect) >= wanted)
            return {"n": n, "effect": effect, "power": wanted}
        most = most or 1000 * math.sqrt(noise.per_item / n + noise.fixed)
        least = -min(self.margin or 0.0, most)
        smallest = smallest_effect(lambda gap: power(n, gap) >= wanted, least, most)
        return {"n": n, "effect": smallest, "power": wanted}

    def fewest_seeds(self, noise: Noise) -> int | None:
        """Of each system, with endless items or the largest effect, whichever is solved for."""
        n, wanted = self.n or LARGEST_N, self.power
        effect = noise.largest_effect if self.effect is None else self.effect
        if effect is None or wanted is None or abs(effect) > (noise.largest_effect or math.inf):
            return None
        return smallest_n(
            lambda seeds: (
                noise.with_seeds(seeds).power(n, effect, self.alpha, self.margin) >= wanted
            )
        )

    def textbook_serves(self, noise: Noise) -> bool:
        """Whether the usual formula's answer has about the power that it promises."""
        answer = self.solve(noise.textbook())
        if None in answer.values():
            return True
        delivered = noise.power(answer["n"], answer["effect"], self.alpha, self.margin)
        return bool(abs(delivered - answer["power"]) <= _CLOSE_ENOUGH)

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
        return {"n_for_equivalence": smallest_n(lambda size: power(size) >= wanted)}


@dataclass(frozen=True, kw_only=True)
class Goal:
    """What the user stated of the experiment."""

    n: int | None
    effect: float | None
    power: float | None
    comparisons: int

    def __post_init__(self) -> None:
        n, effect, power, comparisons = self.n, self.effect, self.power, self.comparisons
        if None not in (effect, n, power):
            raise HowsureError("leave out one of --n, --effect and --power, to be solved for")
        for flag, value, fits, wanted in (
            ("--effect", effect, math.isfinite(effect or 0), "a number"),
            ("--n", n, n is None or 2 <= n <= LARGEST_N, f"from 2 to {LARGEST_N:,}"),
            ("--power", power, power is None or 0.05 < power < 1, "a fraction such as 0.8"),
            ("--comparisons", comparisons, 1 <= comparisons <= 10**9, "1 or more"),
        ):
            if not fits:
                raise HowsureError(f"{flag} is {value}; it must be {wanted}")


def from_pilot(goal: Goal, compared: Result, options: Options) -> Result:
    """The pilot's own comparison, with the answer added."""
    pilot = noisiest_pilot(compared, options)
    check_is_fraction("--effect", goal.effect or 0.0, pilot.scores.metric)
    if options.margin and not options.margin.relative:
        check_is_fraction("--margin", options.margin.amount, pilot.scores.metric)
    planned = _answer(goal, pilot.noise, pilot, options, paired=pilot.paired, bounded=True)
    return replace(compared, notes=(*compared.notes, *planned.notes), sections=planned.sections)


def from_stated(
    goal: Goal, noise: Noise, options: Options, margin: object, *, paired: bool, bounded: bool
) -> Result:
    """`margin` is as the user typed it, and `bounded` says whether they gave the scores' range."""
    if options.margin and options.margin.relative:
        raise HowsureError(f"--margin {margin} needs a pilot's baseline; give it as a difference")
    if noise.discordance is not None and options.margin and options.margin.amount >= 0.5:
        raise HowsureError(f"--margin {margin} takes a fraction, such as 0.01 for one point")
    return _answer(goal, noise, None, options, paired=paired, bounded=bounded)


def _answer(
    goal: Goal, noise: Noise, pilot: Pilot | None, options: Options, *, paired: bool, bounded: bool
) -> Result:
    n, effect, power, notes = goal.n, goal.effect, goal.power, []
    if effect is None and options.margin and (n is None or power is None):
        effect = 0.0
    elif effect is None and n is None:
        if not (pilot and pilot.gap):
            raise HowsureError("give --effect, the smallest difference that matters, or --n")
        effect = abs(pilot.gap)
        message = (
            "The effect is the pilot's own gap, which is noisy. Pass --effect for the gap that "
            "matters."
        )
        notes.append(Note("effect-from-pilot", message))
    if noise.discordance is not None and abs(effect or 0) > noise.discordance * noise.step + 1e-12:
        raise HowsureError(
            f"systems that agree on {1 - noise.discordance:.1%} of items cannot differ by "
            f"{effect:g}; give the effect as a fraction, at most the share on which they differ"
        )
    if effect == 0 and not options.margin:
        raise HowsureError(
            "no number of items shows an effect of 0; pass --margin to rule out a loss"
        )
    problem = PowerProblem(
        n=n,
        effect=effect,
        power=None if n is not None and effect is not None else power or defaults.POWER,
        alpha=options.alpha / goal.comparisons,
        margin=options.margin_at(pilot.baseline_value if pilot else 0.0),
    )
    solved = "power" if problem.power is None else "n" if n is None else "effect"
    has_range = bool(noise.shapes and bounded)
    plain = not (
        has_range or noise.discordance or noise.seeds or (pilot and pilot.items_per_cluster)
    )
    limits: Sequence[Noise] = pilot.limits if pilot else ()
    if plain and problem.textbook_serves(noise):
        noise, limits = noise.textbook(), tuple(own.textbook() for own in limits)
    answer = problem.solve(noise)
    section = PowerSection(
        **answer,
        solved=solved,
        equivalence=problem.equivalence(noise),
        paired=paired,
        margin=problem.margin,
        level=options.level,
        comparisons=goal.comparisons,
        method=_method(noise, problem),
        curve=[] if answer[solved] is None else problem.curve(noise, answer["n"], answer["effect"]),
        pilot=_about_pilot(pilot, limits, problem, solved, answer["n"]) if pilot else None,
    )
    if answer[solved] is None:
        why = "change the effect, the margin or n"
        if problem.margin is not None and effect is not None and effect <= -problem.margin:
            why = "the effect is a loss of at least the margin"
        elif noise.fixed and (seeds := problem.fewest_seeds(noise)):
            why = _more_seeds(problem, noise, seeds)
        notes.append(Note("undefined", f"No {solved} reaches this power: {why}."))
    elif pilot and answer["effect"] > pilot.room + 1e-9:
        message = (
            f"The effect is {answer['effect']:.4g}, and a perfect {pilot.scores.metric.name} would "
            f"beat the pilot's by at most {pilot.room:.4g}."
        )
        notes.append(Note("impossible-effect", message))
    return Result(notes=tuple(notes), sections=(section,))


def _more_seeds(problem: PowerProblem, noise: Noise, fewest: int) -> str:
    """The fewest seeds leave the items almost no error to make, so twice as many are sized too."""
    advice = f"seeds vary too much. It takes at least about {fewest:,} seeds of each system"
    if problem.n is None and (n := problem.solve(noise.with_seeds(2 * fewest))["n"]):
        advice += f", however many items there are; with {2 * fewest:,}, it takes {n:,} items"
    return advice


def _method(noise: Noise, problem: PowerProblem) -> str:
    if noise.discordance:
        return "Tango's interval" if problem.margin else "exact McNemar"
    if noise.seeds:
        return "items and seeds in quadrature"
    if noise.shapes:
        return noise.shapes[0].method
    return "normal approximation" if noise.units_per_item is None else "t"


def _about_pilot(
    pilot: Pilot, limits: Sequence[Noise], problem: PowerProblem, solved: str, n: int | None
) -> PilotSummary:
    ends = [problem.solve(noise)[solved] for noise in limits]
    return PilotSummary(
        limits=sorted(ends) if solved == "power" and None not in ends else ends,
        clusters=math.ceil(n / pilot.items_per_cluster) if n and pilot.items_per_cluster else None,
        task=pilot.scores.task,
        metric=pilot.scores.metric.name,
        system=pilot.scores.system,
        baseline=pilot.baseline.system if pilot.baseline else None,
    )
