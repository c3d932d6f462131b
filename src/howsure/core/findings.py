"""The data of a result: estimates, comparisons, notes and the outcome of a gate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from howsure.core import tracker_keys
from howsure.core.call import Call
from howsure.core.notes import Note, merge_notes
from howsure.core.scores import Evidence

Verdict = Literal["better", "worse", "equivalent", "inconclusive"]

Family = Literal["main", "averages", "further"]
"""The comparisons that are corrected together."""

OWN_ITEMS = "this benchmark's items"
"""What an interval `covers` if it is for those alone."""

_INTERNAL = {"internal": True}


@dataclass(frozen=True, kw_only=True)
class Interval:
    """A value with its interval. Whatever is undefined is None, and a note says why."""

    system: str
    task: str
    metric: str
    slice: str | None = None
    value: float | None
    low: float | None
    high: float | None
    se: float | None
    level: float
    n: int
    clusters: int | None = None
    method: str
    split: str | None = None
    covers: str = "items"
    """The sampling that the interval allows for: `items`, `seeds` or `items and seeds`."""
    details: Mapping[str, Any] = field(default_factory=dict, metadata=_INTERNAL)
    """Keys that only some intervals have. In JSON they stand beside the others."""

    @property
    def place(self) -> tuple[str, str]:
        return self.task, self.metric

    def to_dict(self) -> dict[str, Any]:
        plain = {f.name: getattr(self, f.name) for f in fields(self) if not f.metadata}
        return {**plain, **self.details}


@dataclass(frozen=True, kw_only=True)
class Estimate(Interval):
    """One system's score."""

    repeats: int = 1
    sd: float | None = None
    """The standard deviation over repeats."""


@dataclass(frozen=True, kw_only=True)
class Comparison(Interval):
    """`system` minus `baseline`."""

    baseline: str
    paired: bool
    test: str
    p: float | None
    p_adjusted: float | None = None
    verdict: Verdict = "inconclusive"
    detectable: float | None = None
    """The smallest difference that this much data finds with 80% power."""
    items_needed: int | None = None
    """For an inconclusive verdict, about how many items would settle a gap of the size seen."""
    items_needed_low: int | None = None
    items_needed_high: int | None = None
    """The same for the ends of the interval. There is no upper limit if the gap may be 0."""
    items_for_margin: int | None = None
    """How many would show equal systems to be within the margin, whatever gap was seen."""
    margin: float | None = None
    pairing_gain: float | None = None
    """How many times more items an unpaired comparison would need to be as precise."""
    retained: float | None = None
    """The system's score as a share of the baseline's."""
    retained_low: float | None = None
    retained_high: float | None = None
    main: bool = field(default=True, metadata=_INTERNAL)
    """Whether this is a whole task's main metric, the first family of the correction."""
    higher_is_better: bool = True
    average: bool = field(default=False, metadata=_INTERNAL)
    """Whether this is the mean of a suite's tasks or a task's slices, the second family."""
    p_edges: tuple[float, float] | None = field(default=None, metadata=_INTERNAL, repr=False)
    """For a margin or a gate: the p-values that the difference is −margin, and +margin."""

    @property
    def family(self) -> Family:
        return "main" if self.main else "averages" if self.average else "further"

    @property
    def significant(self) -> bool:
        """Whether the systems are told apart, by however little."""
        return self.p_adjusted is not None and self.p_adjusted < round(1 - self.level, 12)


@dataclass(frozen=True, kw_only=True)
class FloorOutcome:
    """One system against one floor or ceiling. Items with no score count against it here."""

    option: str
    limit: float
    by: str
    system: str
    task: str
    metric: str
    slice: str | None
    value: float | None
    low: float | None
    high: float | None
    n: int
    passed: bool
    items_needed: int | None
    """About how many would clear it with 80% power, if the score is the true one."""


@dataclass(frozen=True)
class Gate:
    """The outcome of a gate: the value of its `option`, and a sentence for each failure."""

    fail_on: str
    failures: tuple[str, ...]
    option: str = "--fail-on"
    tolerated: tuple[str, ...] = ()
    """A sentence for each system that is worse, and passes only because of the margin."""
    floors: tuple[FloorOutcome, ...] = ()
    cleared: tuple[str, ...] = ()
    """A sentence for each floor that was passed."""
    asked: str = ""
    """All of its options, where there are floors."""

    @property
    def title(self) -> str:
        return self.asked or f"{self.option} {self.fail_on}"

    @property
    def passed(self) -> bool:
        return not self.failures


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What every result has, whatever its command."""

    estimates: tuple[Estimate, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    notes: tuple[Note, ...] = ()
    gate: Gate | None = None
    complete: bool = True
    """False if a run stopped early. The same call resumes it."""
    evidence: tuple[Evidence, ...] = field(default=(), repr=False, compare=False)
    """The items behind the numbers."""
    call: Call | None = field(default=None, repr=False, compare=False)
    rivals: Callable[[], Sequence[Comparison]] | None = field(
        default=None, repr=False, compare=False
    )
    """Where only a baseline's pairs were compared, the way to get all, for a paper's bold."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", merge_notes(self.notes))

    def to_dict(self) -> dict[str, Any]:
        """The JSON keys that every result has."""
        gate = None
        if self.gate:
            gate = {
                "option": self.gate.option,
                "fail_on": self.gate.fail_on,
                "passed": self.gate.passed,
                "failures": list(self.gate.failures),
                "tolerated": list(self.gate.tolerated),
                **({"floors": list(map(asdict, self.gate.floors))} if self.gate.asked else {}),
            }
        return {
            "estimates": [estimate.to_dict() for estimate in self.estimates],
            "comparisons": [comparison.to_dict() for comparison in self.comparisons],
            "notes": [
                {"code": note.code, "message": note.message}
                | ({"parts": [part.message for part in note.parts]} if note.parts else {})
                for note in self.notes
            ],
            "gate": gate,
            "complete": self.complete,
        }

    def metrics(self, *, plain_keys: bool = False) -> dict[str, float]:
        """A flat dict for Trainer or a tracker: `accuracy`, `accuracy_low`, `accuracy_high`.

        The system and the task go in front (`bert/glue/sst2/accuracy`) only where there are
        several, so that a key stays the same from one checkpoint to the next. With
        `plain_keys`, MLflow takes every key: `pass@1` is `pass_at_1`, `chrf++` is `chrf_plus_plus`
        and `topic=law/accuracy` is `topic/law/accuracy`.
        """
        many_systems = len({estimate.system for estimate in self.estimates}) > 1
        many_tasks = len({estimate.task for estimate in self.estimates}) > 1
        keyed, flat = {}, {}
        for e in self.estimates:
            system, task = e.system if many_systems else "", e.task if many_tasks else ""
            keyed["/".join(filter(None, (system, task, e.slice, e.metric)))] = e
        names = tracker_keys.plain_keys(keyed) if plain_keys else {key: key for key in keyed}
        for key, e in keyed.items():
            for suffix, value in (("", e.value), ("_low", e.low), ("_high", e.high)):
                if value is not None:
                    flat[names[key] + suffix] = value
        return flat
