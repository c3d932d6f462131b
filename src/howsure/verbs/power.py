"""`howsure power`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from howsure.analysis import pairing
from howsure.analysis.analyse import check_is_fraction
from howsure.analysis.sheet import pairs_of
from howsure.core import defaults
from howsure.core.errors import HowsureError, listing
from howsure.core.metric import Bounds
from howsure.core.notes import Note
from howsure.core.options import Margin, Names, Options, check_padded
from howsure.core.scores import Scores
from howsure.metrics.given import parse_bounds
from howsure.power_analysis.noise import LARGEST_N, Noise
from howsure.power_analysis.pilots import Pilot, noise_of_sd, pilot_of
from howsure.power_analysis.section import PilotSummary, PowerSection
from howsure.power_analysis.solving import PowerProblem
from howsure.readers.roles import Columns
from howsure.report.result import Result
from howsure.verbs.compare import compare
from howsure.verbs.reporting import Reports, reported


@reported
def power(
    *sources: Any,
    effect: float | None = None,
    n: int | None = None,
    power: float | None = None,
    margin: float | str | None = None,
    sd: float | None = None,
    paired: bool = False,
    agreement: float | None = None,
    comparisons: int = 1,
    level: float = defaults.LEVEL,
    method: str | None = None,
    metric: str | None = None,
    task: str | None = None,
    system: Names = None,
    baseline: str | None = None,
    column: Columns = None,
    bounds: str | Sequence[float] | None = None,
    cluster: str | None = None,
    unpaired: bool = False,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """Solve for whichever of `n`, `effect` and `power` is left out; see `result.extra["power"]`.

    The noise comes from `sd` (of a score, or with `paired` of a difference), from `agreement`
    (the share of items on which two systems are both right or both wrong), or from pilot `sources`
    as `compare` takes them. With a `margin`, the goal is to show no loss beyond it.
    """
    check_padded(method)
    options = Options(
        level=level,
        method=method,
        margin=Margin.parse(margin),
        baseline=baseline,
        cluster=cluster,
        unpaired=unpaired,
    )
    _check(effect, n, power, comparisons)
    if sum((bool(sources), sd is not None, agreement is not None)) != 1 or (paired and unpaired):
        raise HowsureError("give one of --sd (with --paired or not), --agreement, or pilot sources")
    result, pilot = Result(), None
    if sources:
        chosen: dict[str, Any] = {
            "metric": metric,
            "task": task,
            "system": system,
            "baseline": baseline,
        }
        result = compare(
            *sources,
            **chosen,
            column=column,
            bounds=bounds,
            cluster=cluster,
            unpaired=unpaired,
            level=level,
            method=method,
        )
        pilot = _noisiest(result, options)
        noise, paired = pilot.noise, pilot.paired
        check_is_fraction("--effect", effect or 0.0, pilot.scores.metric)
        if options.margin and not options.margin.relative:
            check_is_fraction("--margin", options.margin.amount, pilot.scores.metric)
    else:
        noise = _stated_noise(sd, agreement, parse_bounds(bounds), effect, options, paired=paired)
        paired = paired or agreement is not None
        if options.margin and options.margin.relative:
            raise HowsureError(
                f"--margin {margin} needs a pilot's baseline; give it as a difference"
            )
        if agreement is not None and options.margin and options.margin.amount >= 0.5:
            raise HowsureError(f"--margin {margin} takes a fraction, such as 0.01 for one point")
    notes = list(result.notes)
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
        alpha=options.alpha / comparisons,
        margin=options.margin_at(pilot.baseline_value if pilot else 0.0),
    )
    solved = "power" if problem.power is None else "n" if n is None else "effect"
    has_range = bool(noise.shapes and (pilot or bounds is not None))
    plain = not (
        has_range or noise.discordance or noise.seeds or (pilot and pilot.items_per_cluster)
    )
    limits: Sequence[Noise] = pilot.limits if pilot else ()
    if plain and problem.textbook_serves(noise):
        noise, limits = noise.textbook(), tuple(own.textbook() for own in limits)
    found = problem.solve(noise)
    section = PowerSection(
        **found,
        solved=solved,
        equivalence=problem.equivalence(noise),
        paired=paired,
        margin=problem.margin,
        level=level,
        comparisons=comparisons,
        method=_method(noise, problem),
        curve=[] if found[solved] is None else problem.curve(noise, found["n"], found["effect"]),
        pilot=_about_pilot(pilot, limits, problem, solved, found["n"]) if pilot else None,
    )
    if found[solved] is None:
        why = (
            "seeds vary too much; add seeds"
            if noise.fixed
            else "change the effect, the margin or n"
        )
        notes.append(Note("undefined", f"No {solved} reaches this power: {why}."))
    return replace(result, notes=tuple(notes), sections=(section,))


def _check(effect: float | None, n: int | None, power: float | None, comparisons: int) -> None:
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


def _method(noise: Noise, problem: PowerProblem) -> str:
    if noise.discordance:
        return "Tango's interval" if problem.margin else "exact McNemar"
    if noise.seeds:
        return "items and seeds in quadrature"
    if noise.shapes:
        return "padded Beta" if noise.shapes[0].whole else "padded Beta on the range seen"
    return "normal approximation" if noise.units_per_item is None else "t"


def _stated_noise(
    sd: float | None,
    agreement: float | None,
    bounds: Bounds | None,
    effect: float | None,
    options: Options,
    *,
    paired: bool,
) -> Noise:
    if sd is not None:
        if not 0 < sd < 1e100:
            raise HowsureError(f"--sd is {sd}; it must be above 0")
        low, high = bounds or (0.0, 1.0)  # as `compare` takes scores that would fit in it
        fits = sd <= (high - low) / (1 if paired else 2) and abs(effect or 0) < high - low
        if bounds and not fits:
            raise HowsureError(
                f"--sd or --effect is more than scores from {low:g} to {high:g} can have"
            )
        if options.padded and not bounds:
            raise HowsureError("--method padded needs the scores' range; pass --bounds LOW,HIGH")
        return noise_of_sd(sd, (low, high) if fits else None, options, paired=paired)
    if agreement is None or not 0 <= agreement < 1:
        raise HowsureError(
            f"--agreement is {agreement}; it must be a fraction below 1, such as 0.9"
        )
    return Noise(discordance=1 - agreement)


def _noisiest(result: Result, options: Options) -> Pilot:
    """Of several pairs, the one that needs most items."""
    first = result.estimates[0]
    if len(tasks := dict.fromkeys(entry.task for entry in result.evidence)) > 1:
        raise HowsureError(f"the pilot has several tasks ({listing(tasks)}); pick one with --task")
    group = [e for e in result.evidence if e.metric.name == first.metric]
    itemised = [entry for entry in group if isinstance(entry, Scores)]
    if len(itemised) < len(group):
        raise HowsureError("a pilot needs per-item scores; for a stated spread pass --sd")
    systems = {scores.system: scores for scores in pairing.line_up(itemised, options, [])}
    spreads = {(c.system, c.baseline): (c.se or 0) ** 2 * c.n for c in result.comparisons if c.main}
    pairs = pairs_of(list(systems), options.baseline)
    names = max(pairs, key=spreads.__getitem__) if pairs else list(systems)
    return pilot_of([systems[name] for name in names], options)


def _about_pilot(
    pilot: Pilot, limits: Sequence[Noise], problem: PowerProblem, solved: str, n: int | None
) -> PilotSummary:
    ends = [problem.solve(noise)[solved] for noise in limits]
    return PilotSummary(
        limits=ends[::-1] if solved == "power" else ends,
        clusters=math.ceil(n / pilot.items_per_cluster) if n and pilot.items_per_cluster else None,
        task=pilot.scores.task,
        metric=pilot.scores.metric.name,
        system=pilot.scores.system,
        baseline=pilot.baseline.system if pilot.baseline else None,
    )
