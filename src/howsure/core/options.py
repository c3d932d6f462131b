"""The statistical options, which mean the same in every command."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Protocol, Self, TypedDict

from howsure.core import defaults
from howsure.core.errors import HowsureError, check_range, quoted, unknown
from howsure.core.scores import Layout

NO_CLUSTER = "none"
_OTHER_DESIGNS = (
    "--until-decided --unpaired --method --test --by --cluster --fail-under --fail-over"
)
_APART = {
    "--pick-best": (
        "tests single items in its own way, and finds only the best",
        f"{_OTHER_DESIGNS} --history --baseline --fail-on --x",
    ),
    "--history": ("has its own interval, for a whole task's random sample", _OTHER_DESIGNS),
    "--finite": (
        "has its own test, of systems on the same items, and serves no floor",
        "--unpaired --test --fail-under --fail-over",
    ),
    "--x": ("needs every system's whole score", "--until-decided"),
}
"""For an option: what it does, and the options that do not go with that."""


class Frame(Protocol):
    """A data frame, a `datasets.Dataset`, an Arrow table or an array."""

    @property
    def shape(self) -> Any: ...


Names = str | Sequence[str] | None
PathName = str | PathLike[str]
Data = PathName | Frame | Mapping[Any, Any] | Iterable[Any]
"""A file, a folder, or a table or list in memory."""


@dataclass(frozen=True)
class Margin:
    """The difference that does not matter: in the metric's units, or a share of the baseline."""

    amount: float
    relative: bool = False

    @classmethod
    def parse(cls, margin: float | str | None) -> Self | None:
        if margin is None:
            return None
        text = str(margin).strip()
        relative = text.endswith("%")
        try:
            amount = float(text.removesuffix("%"))
        except ValueError:
            amount = math.nan
        if not 0 <= amount <= defaults.LARGEST_SCORE:
            raise HowsureError(
                f"--margin {quoted(margin)} is no margin; give a difference such as 0.01, "
                "or a share of the baseline such as 2%"
            )
        return cls(amount / 100 if relative else amount, relative)


Limits = str | Sequence[str] | Mapping[str, float | str] | None
"""`"checks=0.9"`, several of those, or `{"checks": 0.9}`."""


@dataclass(frozen=True)
class Floor:
    """What `--fail-under` says of a metric or a check; or as a ceiling, what `--fail-over` does."""

    metric: str
    limit: float
    is_ceiling: bool = False

    @classmethod
    def parse(cls, given: Limits, *, is_ceiling: bool) -> list[Self]:
        texts = [f"{k}={v}" for k, v in given.items()] if isinstance(given, Mapping) else given
        floors = []
        for text in map(str, several(texts)):
            metric, _, number = map(str.strip, text.rpartition("="))
            try:
                limit = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
            except ValueError:
                limit = math.nan
            floors.append(floor := cls(metric, limit, is_ceiling))
            if not (metric and math.isfinite(limit)):
                example = "latency=2" if is_ceiling else "checks=0.9"
                raise HowsureError(f"{floor.option} {quoted(text)}: write METRIC=X, as {example}")
        return floors

    @property
    def check(self) -> str:
        """The name of the check that it may be for, which its slice writes as `check=json`."""
        return self.metric.removeprefix("check=")

    @property
    def option(self) -> str:
        return "--fail-over" if self.is_ceiling else "--fail-under"

    @property
    def written(self) -> str:
        return f"{self.metric}={self.limit:g}"

    def __str__(self) -> str:
        return f"{self.option} {self.written}"


class Statistics(TypedDict, total=False):
    """The keyword arguments that `run`, `score` and `compare` share."""

    level: float
    method: str | None
    test: str | None
    correction: str
    seed: int
    resamples: int
    baseline: str | None
    margin: float | str | None
    fail_on: str | None
    fail_under: Limits
    fail_over: Limits
    gate_by: str
    cluster: str | None
    strata: str | None
    by: str | Sequence[str] | None
    x: str | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """How evidence becomes intervals and verdicts."""

    level: float = defaults.LEVEL
    method: str | None = None
    test: str | None = None
    correction: str = defaults.CORRECTION
    seed: int = defaults.SEED
    resamples: int = defaults.RESAMPLES
    baseline: str | None = None
    margin: Margin | None = None
    fail_on: str | None = None
    floors: tuple[Floor, ...] = ()
    gate_by: str = defaults.GATE_BY[0]
    cluster: str | None = None
    strata: str | None = None
    by: tuple[str, ...] = ()
    unpaired: bool = False
    until_decided: bool = False
    pick_best: bool = False
    has_history: bool = False
    finite: bool = False
    """Whether claims are about the benchmark's own items, as those two always are."""
    x: str | None = None

    @classmethod
    def parse(cls, arguments: Statistics, **modes: bool) -> Self:
        """`modes` are the fields that only some commands have, such as `unpaired`."""
        check_names(arguments, Statistics)
        fields: dict[str, Any] = {**arguments, **modes}
        fields["finite"] = any(map(modes.get, ("finite", "pick_best", "has_history")))
        fields.update(margin=Margin.parse(arguments.get("margin")), by=several(arguments.get("by")))
        if arguments.get("baseline") is not None:
            fields["baseline"] = str(arguments["baseline"])
        fields["floors"] = (
            *Floor.parse(fields.pop("fail_under", None), is_ceiling=False),
            *Floor.parse(fields.pop("fail_over", None), is_ceiling=True),
        )
        if fields.get("gate_by") == "score" and not fields["floors"]:
            raise HowsureError("--gate-by is for --fail-under and --fail-over; leave it out")
        return cls(**fields)

    def __post_init__(self) -> None:
        if not 0.5 <= self.level <= defaults.HIGHEST_LEVEL:
            raise HowsureError(
                f"--level {self.level} is out of range; give one such as 0.95, from 0.5 to "
                f"{defaults.HIGHEST_LEVEL}"
            )
        if self.seed < 0:
            raise HowsureError(f"--seed {self.seed} is negative; give 0 or more")
        fewest = math.ceil(4 / self.alpha)
        if self.resamples < fewest:
            raise HowsureError(
                f"{self.resamples} resamples are too few for --level {self.level}; "
                f"pass --resamples {fewest} or more"
            )
        check_range("--resamples", self.resamples, fewest, defaults.MOST_RESAMPLES)
        if not all(isinstance(name, str | None) for name in (self.cluster, self.strata, *self.by)):
            raise HowsureError(
                "cluster, strata and by take a column's name; put the labels in the table"
            )
        for flag, value, known in (
            ("--method", self.method, defaults.METHODS),
            ("--test", self.test, defaults.TESTS),
            ("--correction", self.correction, defaults.CORRECTIONS),
            ("--fail-on", self.fail_on, defaults.GATES),
            ("--gate-by", self.gate_by, defaults.GATE_BY),
        ):
            if value is not None and value not in known:
                raise unknown(flag, value, known)
        if self.until_decided and (self.textbook or self.test or self.unpaired):
            raise HowsureError(
                "--until-decided has its own paired test and interval; "
                "leave out --method, --test and --unpaired"
            )
        if self.until_decided and self.floors:
            raise HowsureError(
                f"--until-decided stops on a difference, and so gives no score for "
                f"{self.floors[0].option}; leave one out"
            )
        if self.x is not None and not (isinstance(self.x, str) and self.x.strip()):
            raise HowsureError(f"--x {quoted(self.x)} is no name; give one such as step or cost")
        self._check_together()

    def _check_together(self) -> None:
        given = {
            "--pick-best": self.pick_best,
            "--history": self.has_history,
            "--finite": self.finite,
            "--x": self.x,
            "--until-decided": self.until_decided,
            "--unpaired": self.unpaired,
            "--method": self.textbook,
            "--test": self.test,
            "--by": self.by,
            "--cluster": self.cluster not in (None, NO_CLUSTER),
            "--baseline": self.baseline is not None,
            "--fail-on": self.fail_on,
            **{floor.option: True for floor in self.floors},
        }
        for option, (reason, others) in _APART.items():
            if given[option] and (other := next(filter(given.get, others.split()), None)):
                raise HowsureError(f"{option} {reason}; leave out {other}")

    @property
    def stops_early(self) -> bool:
        return self.until_decided or self.pick_best

    @property
    def ungated(self) -> Self:
        return replace(self, fail_on=None, floors=(), gate_by=defaults.GATE_BY[0])

    @property
    def alpha(self) -> float:
        return round(1 - self.level, 12)

    @property
    def padded(self) -> bool:
        """Whether the defaults allow for unseen scores anywhere in the declared range."""
        return self.method == defaults.PADDED

    @property
    def textbook(self) -> str | None:
        """The method that takes the default's place, if one does."""
        return None if self.padded else self.method

    def applied_to(self, layout: Layout, labels: Collection[str]) -> Layout:
        """A task's layout with the user's clusters and strata, where its items have such labels."""
        if self.cluster == NO_CLUSTER:
            layout = replace(layout, cluster=None)
        elif self.cluster in labels:
            layout = replace(layout, cluster=self.cluster)
        return replace(layout, strata=self.strata) if self.strata in labels else layout

    def margin_at(self, baseline: float) -> float | None:
        """The margin in the metric's units, for a baseline with this score."""
        if self.margin is None:
            return None
        return self.margin.amount * (abs(baseline) if self.margin.relative else 1)

    @property
    def labels(self) -> tuple[str, ...]:
        """The item labels that these options name."""
        named = (self.cluster, self.strata, *self.by)
        return tuple(dict.fromkeys(name for name in named if name and name != NO_CLUSTER))


def check_names(arguments: Mapping[str, object], kind: type) -> None:
    """Refuse a keyword argument that is no key of this `TypedDict`."""
    for name in arguments.keys() - kind.__annotations__.keys():
        raise unknown("argument", name, kind.__annotations__)


def check_padded(method: str | None) -> None:
    """For the commands that have no textbook methods."""
    if method not in (None, defaults.PADDED):
        raise unknown("--method", method, [defaults.PADDED])


def several(value: Any) -> tuple[Any, ...]:
    """An option that takes one value or a list, as a tuple."""
    if value is None:
        return ()
    return tuple(value) if isinstance(value, list | tuple) else (value,)
