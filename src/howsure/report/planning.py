"""The answer of `howsure power`, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from howsure.core.errors import count


def sentences(plan: Mapping[str, Any]) -> Iterator[str]:
    """Effects are in the metric's own units, as the options take them."""
    solved, n, effect, margin = plan["solved"], plan["n"], plan["effect"], plan["margin"]
    if plan[solved] is None:
        return
    items = count(n, "item")
    if plan.get("clusters"):
        items += f" from {count(plan['clusters'], 'cluster')}"
    items += ", the same for both systems," if plan["paired"] else " in each group"
    chance = f"{plan['power']:.0%} power" if plan["power"] < 0.995 else "over 99% power"
    goal = f"find a difference of {abs(effect):.4g}"
    if margin is not None:
        goal = f"show a loss of no more than {margin:.4g}, if the true difference is {effect:.4g}"
    if solved == "n":
        yield f"You need {items} for {chance} to {goal}."
    else:
        yield f"With {items} you have {chance} to {goal}."
    if needed := plan.get("n_for_equivalence"):
        yield f"To show that neither is ahead by {margin:.4g} takes {count(needed, 'item')}."
    if (both := plan.get("power_for_equivalence")) is not None:
        yield f"The power to show that neither is ahead by {margin:.4g} is {both:.0%}."
    shared = (
        f", shared among {plan['comparisons']:,} comparisons" if plan["comparisons"] > 1 else ""
    )
    yield f"This is for a two-sided α of {1 - plan['level']:.4g}{shared} ({plan['method']})."
    if "system" in plan:
        style = {"n": ",", "effect": ".3g", "power": ".0%"}[solved]
        low, high = (plan[f"{solved}_{end}"] for end in ("low", "high"))
        ends = [f"{end:{style}}" if end is not None else "no bound" for end in (low, high)]
        pair = " against ".join(filter(None, (plan["system"], plan["baseline"])))
        yield (
            f"The noise is that of {pair} on {plan['metric']}; "
            f"the pilot's own size leaves the {solved} between {ends[0]} and {ends[1]}."
        )
