"""A study's file. What is wrong in it is refused; what is only missing is for the checklist."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from howsure.core import defaults
from howsure.core.errors import HowsureError, listing, unknown
from howsure.core.harness import PREFIX, is_task
from howsure.core.options import Margin
from howsure.core.settings import split_settings
from howsure.io.toml_reader import read_toml, settings_for
from howsure.models.hf.checkpoint import is_gguf

FORMAT = 1
DIRECTIONS = ("better", "worse", "equivalent", "not_worse")
JUDGED = ("win_rate", "rating")
_MOST_HYPOTHESES = 100


@dataclass(frozen=True, kw_only=True)
class PlannedSystem:
    model: str = ""
    predictions: tuple[str, ...] = ()
    scores: tuple[str, ...] = ()
    name: str = ""
    """What a source that holds several systems calls this one."""
    prompt: str = ""
    shots: int | None = None
    chat: bool | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    samples: int | None = None
    labels: str = ""

    @property
    def sources(self) -> list[str]:
        return [key for key in ("model", "predictions", "scores") if getattr(self, key)]


@dataclass(frozen=True, kw_only=True)
class Hypothesis:
    name: str = ""
    statement: str = ""
    motivation: str = ""
    system: str = ""
    baseline: str = ""
    varied: tuple[str, ...] = ()
    task: str = ""
    data: str = ""
    split: str = ""
    limit: int | None = None
    after: str = ""
    column: Mapping[str, str] = field(default_factory=dict)
    metric: str = ""
    bounds: tuple[str, ...] = ()
    lower_is_better: bool | None = None
    direction: str = ""
    margin: str = ""
    smallest_effect: float | None = None
    agreement: float | None = None
    sd: float | None = None
    pilot: tuple[str, ...] = ()
    seeds: int = 1
    strata: str = ""
    cluster: str = ""
    method: str = ""
    tuned: bool | None = None
    corpora: tuple[str, ...] = ()
    clean_only: bool = False
    judge: tuple[str, ...] = ()
    criterion: str = ""
    human_labels: str = ""

    @property
    def has_margin(self) -> bool:
        return self.direction in ("equivalent", "not_worse")

    @property
    def by_raters(self) -> bool:
        """Whether people's labels are the measurement, so that the systems need no source."""
        return self.metric in JUDGED and bool(self.human_labels) and not self.judge


@dataclass(frozen=True, kw_only=True)
class _Top:
    format: int = FORMAT
    title: str = ""
    alpha: float = round(1 - defaults.LEVEL, 10)
    power: float = defaults.POWER
    correction: str = defaults.CORRECTION
    seed: int = defaults.SEED


@dataclass(frozen=True, kw_only=True)
class Plan(_Top):
    path: Path
    systems: Mapping[str, PlannedSystem]
    hypotheses: tuple[Hypothesis, ...]
    written: Mapping[str, Any]
    """The file's keys as JSON, with the hypotheses by name: what the record keeps."""

    @classmethod
    def read(cls, path: Path) -> Self:
        given = read_toml(path)
        check_format(given.get("format"), str(path))
        systems, claims = given.pop("systems", {}), given.pop("hypothesis", [])
        claims = [claims] if isinstance(claims, dict) else claims
        if not (isinstance(systems, dict) and all(isinstance(s, dict) for s in systems.values())):
            raise HowsureError(f"{path}: write each system as a table, [systems.NAME]")
        own, shared = ({f.name for f in fields(kind)} for kind in (_Top, Hypothesis))
        for key in given.keys() - own - shared:
            raise unknown("key", key, [*own, *shared, "systems", "hypothesis"], place=str(path))
        if not (isinstance(claims, list) and claims and all(isinstance(c, dict) for c in claims)):
            raise HowsureError(f"{path} has no [[hypothesis]]; howsure study new writes a plan")
        names = [str(claim.get("name") or f"H{at}") for at, claim in enumerate(claims, 1)]
        if len(set(names)) < len(names) or len(names) > _MOST_HYPOTHESES:
            raise HowsureError(
                f"{path}: give up to {_MOST_HYPOTHESES} hypotheses, each its own name"
            )
        named = dict(zip(names, claims, strict=True))
        for_all = {key: value for key, value in given.items() if key in shared}
        plan = cls(
            **settings_for(_Top, {k: v for k, v in given.items() if k in own}, path),
            path=path,
            systems={
                name: _system(keys, f"{path}, system {name}") for name, keys in systems.items()
            },
            hypotheses=tuple(
                _hypothesis({**for_all, **claim, "name": name}, f"{path}, {name}")
                for name, claim in named.items()
            ),
            written=json.loads(
                json.dumps({**given, "systems": systems, "hypothesis": named}, default=str)
            ),
        )
        plan._check()
        return plan

    def _check(self) -> None:
        if not 0 < self.alpha <= 0.5:
            raise HowsureError(f"{self.path}: alpha is {self.alpha:g}; give one such as 0.05")
        if not 0.05 < self.power < 1:
            raise HowsureError(f"{self.path}: power is {self.power:g}; give one such as 0.8")
        if self.correction not in ("holm", "none"):
            raise unknown("correction", self.correction, ("holm", "none"), place=str(self.path))
        for h in self.hypotheses:
            for name in () if h.by_raters else filter(None, (h.system, h.baseline)):
                if name not in self.systems:
                    known = self.systems or ["a table [systems.NAME]"]
                    raise unknown("system", name, known, place=f"{self.path}, {h.name}")

    @property
    def name(self) -> str:
        return self.title or self.path.stem

    @property
    def family(self) -> int:
        """How many hypotheses share α."""
        return 1 if self.correction == "none" else len(self.hypotheses)

    def at(self, name: str) -> str:
        """A path of the plan's, as seen from where the command runs."""
        return os.path.normpath(self.path.parent / Path(name).expanduser())

    def file_or_name(self, given: str) -> str:
        """For a task or prompt, which may be a file, or the name of a built-in one."""
        if is_task(given):
            name, brackets = self._before_brackets(given.removeprefix(PREFIX))
            if ("/" in name or "." in name) and os.path.exists(self.at(name)):
                return f"{PREFIX}{Path(self.at(name)).absolute()}{brackets}"
        return self.at(given) if os.path.isfile(self.at(given)) else given  # noqa: PTH113

    def model(self, spec: str) -> str:
        """With the whole path of a checkpoint that lies beside the plan."""
        if not spec.startswith("hf:"):
            return spec
        name, brackets = self._before_brackets(spec.removeprefix("hf:"))
        start = name
        if "{" in name:
            start = name.rpartition("/")[0].partition("{")[0].rpartition("/")[0]
            start = start or name.partition("/")[0]
        is_near = os.path.isdir(path := self.at(start)) or (is_gguf(path) and os.path.exists(path))
        return f"hf:{os.path.abspath(self.at(name))}{brackets}" if is_near else spec  # noqa: PTH100

    def _before_brackets(self, given: str) -> tuple[str, str]:
        """A name, and its settings as written. A folder may itself be called `run(lr=0.1)`."""
        if not os.path.exists(self.at(given)):
            with suppress(HowsureError):  # `run` says what is wrong with them
                name = split_settings(given)[0]
                return name, given.removeprefix(name)
        return given, ""


def check_format(version: object, place: str) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise HowsureError(
            f"{place} is in study format {version}, and this howsure reads up to {FORMAT}; "
            "upgrade howsure"
        )


def _system(given: dict[str, Any], place: str) -> PlannedSystem:
    system = PlannedSystem(**settings_for(PlannedSystem, given, place))
    if len(system.sources) > 1:
        raise HowsureError(f"{place} has {listing(system.sources)}; keep one")
    if len(set(files := system.predictions or system.scores)) < len(files):
        raise HowsureError(f"{place} names a file twice; each file is one seed")
    generation = given.keys() - {*system.sources, "name", "labels"}
    strange = [key for key in generation if given[key] != ""]
    if system.sources and not system.model and strange:
        raise HowsureError(f"{place}: {strange[0]} is for a model that the study runs; remove it")
    return system


def _hypothesis(given: dict[str, Any], place: str) -> Hypothesis:
    if given.get("margin"):
        given.setdefault("direction", "equivalent")
    h = Hypothesis(**settings_for(Hypothesis, given, place))
    if h.direction and h.direction not in DIRECTIONS:
        raise unknown("direction", h.direction, DIRECTIONS, place=place)
    if h.method not in ("", defaults.PADDED):
        raise unknown("method", h.method, [defaults.PADDED], place=place)
    for key in h.varied:
        if key not in (known := [*(f.name for f in fields(PlannedSystem)), "seeds"]):
            raise unknown("key in varied", key, known, place=place)
    margin = Margin.parse(h.margin or None)
    noises = sum((h.agreement is not None, h.sd is not None, bool(h.pilot)))
    judged, stray_margin = h.judge or h.by_raters, margin and not h.has_margin
    for fault, wrong in {
        "a margin is for equivalent or not_worse; give smallest_effect": stray_margin,
        "margin must be above 0": margin and not margin.amount,
        "smallest_effect must be above 0": h.smallest_effect is not None and h.smallest_effect <= 0,
        "seeds must be 1 or more": h.seeds < 1,
        "give one of agreement, sd and pilot": noises > 1,
        "clean_only needs corpora to search": h.clean_only and not h.corpora,
        "clean_only is not for judged metrics; give the clean items as data": h.clean_only
        and judged,
        "lower_is_better is not for judged metrics": h.lower_is_better and judged,
        "a judge's metric is win_rate or rating": h.judge and h.metric not in JUDGED,
    }.items():
        if wrong:
            raise HowsureError(f"{place}: {fault}")
    return h
