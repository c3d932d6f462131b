"""Whether a hypothesis has the items that it needs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from howsure.core.errors import HowsureError, count
from howsure.studies.experiment import Experiment, stated
from howsure.studies.points import Point, met, unknown, unmet
from howsure.verbs.power import power

_DISAGREEING = 0.05, 0.3
"""Beyond the effect itself, the share of items on which two systems are taken to differ."""
_STATE_NOISE = "Give a pilot, or sd; or for right-or-wrong scores, agreement."


def large_enough(experiment: Experiment) -> Point:
    h, plan = experiment.hypothesis, experiment.bench.plan
    if not (h.margin if h.has_margin else h.smallest_effect):
        return unknown("No effect or margin says how large that is.", "")
    n, (noises, source) = _items(experiment), _noises(experiment)
    if not noises or (h.margin.endswith("%") and "sources" not in noises[0]):
        return unknown(f"The noise of the difference in {h.metric} is not known.", _STATE_NOISE)
    try:
        needs = [_needed(experiment, noise) for noise in noises]
    except HowsureError as error:
        if h.pilot or "sources" not in noises[0]:
            raise
        return unknown(f"The scores do not show the noise: {error}.", _STATE_NOISE)
    goal = f"To find a gap of {h.smallest_effect}"
    if h.has_margin:
        what = "gap" if h.direction == "equivalent" else "loss"
        goal = f"To show that the {what} is under {h.margin}"
    shared = f", with α shared among {plan.family}," * (plan.family > 1)
    goal += f" with {plan.power:.0%} power{shared}"
    if needs[0] is None or needs[-1] is None:
        return unmet(f"{goal} takes more seeds: no number of items is enough.", "Add seeds.")
    least, most = needs[0], needs[-1]
    sizes = count(least, "item") if least == most else f"{least:,} to {most:,} items"
    said = f"{goal} takes {sizes}, {source}." + (f" There are {n:,}." if n else "")
    clustered = "sources" not in noises[0] and any(
        p["clusters"] for p in experiment.previews.values()
    )
    if n and n < least:
        point = unmet(
            said,
            f"Use at least {count(least, 'item')}, or claim less: howsure power says what {n:,} "
            f"can show.",
        )
    elif n and n >= most and clustered:
        point = unknown(f"{said} They come in clusters, which are worth fewer.", "Give a pilot.")
    elif n and n >= most and h.seeds > 1 and "sources" not in noises[0]:
        point = unknown(
            f"{said} That leaves out the spread over seeds.", "Give a pilot with seeds."
        )
    elif n and n >= most:
        point = met(said)
    else:
        point = unknown(said, _STATE_NOISE if n else "")
    return replace(point, figures={"n": n, "n_needed": least, "n_needed_high": most})


def _items(experiment: Experiment) -> int | None:
    n = experiment.sizes.get("")
    if n and experiment.hypothesis.clean_only and experiment.scan:
        (task,) = experiment.scan.extra["overlap"]["tasks"]
        return int(n * (1 - (task["flagged"] + task["too_short"]) / task["items"]))
    return n


def _noises(experiment: Experiment) -> tuple[list[dict[str, Any]], str]:
    """As arguments of `power`: one, or the two ends of a range. With where they come from."""
    h = experiment.hypothesis
    if h.pilot:
        own = stated(metric=h.metric, cluster=h.cluster, column=h.column, bounds=h.bounds)
        return [{"sources": list(map(experiment.bench.plan.at, h.pilot)), **own}], "by the pilot"
    if h.agreement is not None:
        return [{"agreement": h.agreement}], f"if the two agree on {100 * h.agreement:.3g}%"
    if h.sd is not None:
        own = stated(sd=h.sd, paired=True, bounds=h.bounds)
        return [own], f"if the SD of a difference is {h.sd:g}"
    if len(experiment.existing) == 2:
        own = stated(cluster=h.cluster)
        return [{"sources": [experiment.existing], **own}], "by the noise in their scores"
    if not any(preview["binary"] for preview in experiment.previews.values()):
        return [], ""
    shares = [share + (0 if h.has_margin else h.smallest_effect or 0) for share in _DISAGREEING]
    noises = [{"agreement": 1 - share} for share in shares]
    return noises, f"if the two differ on {shares[0]:.0%} to {shares[1]:.0%} of them"


def _needed(experiment: Experiment, noise: Mapping[str, Any]) -> int | None:
    h, plan, options = experiment.hypothesis, experiment.bench.plan, dict(noise)
    found = power(
        *options.pop("sources", ()),
        **options,
        **({"margin": h.margin} if h.has_margin else {"effect": h.smallest_effect}),
        **stated(method=h.method),
        power=plan.power,
        level=1 - plan.alpha,
        comparisons=plan.family,
    ).extra["power"]
    needed: int | None = found["n_for_equivalence" if h.direction == "equivalent" else "n"]
    return needed
