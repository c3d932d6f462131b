"""The result of `power`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import count
from howsure.core.findings import Findings
from howsure.report import plots
from howsure.report.figures import Picture
from howsure.report.page import Page
from howsure.report.parts import Block, say
from howsure.report.sections import Row, Section, json_of


@dataclass(frozen=True, kw_only=True)
class PilotSummary:
    limits: Sequence[float | None]
    """The ends between which the pilot's own size leaves what was solved for."""
    clusters: int | None
    task: str
    metric: str
    system: str
    baseline: str | None


@dataclass(frozen=True, kw_only=True)
class PowerSection(Section):
    key, heading, scored = "power", "Power", False

    n: int | None
    effect: float | None
    power: float | None
    solved: str
    """Which of those three was solved for. It is None if no value serves."""
    equivalence: Row
    """With a margin, `n_for_equivalence` or `power_for_equivalence`."""
    paired: bool
    margin: float | None
    level: float
    comparisons: int
    method: str
    curve: Sequence[Row]
    pilot: PilotSummary | None

    def to_dict(self) -> dict[str, Any]:
        answer = {"n": self.n, "effect": self.effect, "power": self.power, "solved": self.solved}
        keys = {**answer, **self.equivalence, **json_of(self, without=["equivalence", "pilot"])}
        if self.pilot:
            keys[f"{self.solved}_low"], keys[f"{self.solved}_high"] = self.pilot.limits
            keys |= json_of(self.pilot, without=["limits"])
        return {self.key: keys}

    def blocks(self, findings: Findings) -> Iterator[Block]:
        yield from super().blocks(findings)
        yield say(" ".join(self._sentences()), "verdict")

    @property
    def _truth(self) -> str:
        """Beside a margin an effect is a gain, which lowers an error rate."""
        effect = self.effect or 0.0
        if self.margin is None or not effect:
            return f"the true difference is {effect:.4g}"
        return f"the system is truly {'better' if effect > 0 else 'worse'} by {abs(effect):.4g}"

    def _sentences(self) -> Iterator[str]:
        """Effects are in the metric's own units, as the options take them."""
        solved, n, effect, margin = self.solved, self.n, self.effect, self.margin
        if n is None or effect is None or self.power is None:
            return
        items = count(n, "item")
        if self.pilot and self.pilot.clusters:
            items += f" from {count(self.pilot.clusters, 'cluster')}"
        items += ", the same for both systems," if self.paired else " in each group"
        chance = f"{self.power:.0%} power" if self.power < 0.995 else "over 99% power"
        goal = f"find a difference of {abs(effect):.4g}"
        if margin is not None:
            goal = f"show a loss of no more than {margin:.4g}, if {self._truth}"
        if solved == "n":
            yield f"You need {items} for {chance} to {goal}."
        else:
            yield f"With {items} you have {chance} to {goal}."
        if needed := self.equivalence.get("n_for_equivalence"):
            yield f"To show that neither is ahead by {margin:.4g} takes {count(needed, 'item')}."
        if (both := self.equivalence.get("power_for_equivalence")) is not None:
            yield f"The power to show that neither is ahead by {margin:.4g} is {both:.0%}."
        shared = f", shared among {self.comparisons:,} comparisons" if self.comparisons > 1 else ""
        yield f"This is for a two-sided α of {1 - self.level:.4g}{shared} ({self.method})."
        if pilot := self.pilot:
            pair = " against ".join(filter(None, (pilot.system, pilot.baseline)))
            yield (
                f"The noise is that of {pair} on {pilot.metric}; "
                f"the pilot's own size leaves the {solved} {_span(solved, pilot.limits)}."
            )
            if pilot.baseline is None:
                yield (
                    "One system's scores cannot show what pairing gains, so --paired does not "
                    "apply; for that, give both systems'."
                )

    def pictures(self, findings: Findings, page: Page | None) -> Iterator[Picture]:
        if self.curve and self.n is not None and self.power is not None:
            sizes, powers = ([point[key] for point in self.curve] for key in ("n", "power"))
            yield Picture(
                plots.power_curve(sizes, powers, (self.n, self.power)),
                f"The chance of a verdict, if {self._truth}. The ring is at "
                f"{count(self.n, 'item')}: {self.power:.0%}.",
            )


def _span(solved: str, limits: Sequence[float | None]) -> str:
    """`limits` are for the least noise and the most, and either may have no answer."""
    style = {"n": ",", "effect": ".3g", "power": ".0%"}[solved]
    ends = [f"{end:{style}}" for end in limits if end is not None]
    if len(ends) != 1:
        return f"between {ends[0]} and {ends[1]}" if ends else "open"
    is_upper = (limits[0] is None) != (solved == "power")
    return f"{'at most' if is_upper else 'at least'} {ends[0]}"
