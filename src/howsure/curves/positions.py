"""Where each system stands on `--x`, and which systems make one curve."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real

from howsure.core.errors import HowsureError, listing
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.quantities import QUANTITY, quantity
from howsure.core.scores import Evidence, Scores
from howsure.evaluation.jobs import Job
from howsure.metrics.direction import is_cost
from howsure.runs.settings import LOGGED, Described, settings_of

SIZE = "size"
_OTHER_WORDS = {"step": ("steps", "checkpoint", "ckpt", "iter")}
_END = r"(?![A-Za-z\d]|\.\d)"
_SIZE = re.compile(rf"(?<![A-Za-z\d])(?<!\d\.)(\d+(?:\.\d+)?[MmBb]){_END}")
_OF_PROGRESS = re.compile(
    rf"(?<![A-Za-z\d])(?:step|epoch|tokens|(?:(?:train|val|eval)_)?(?:loss|acc))[-_=]?{QUANTITY}{_END}"
)
"""What else a checkpoint's name may say of how far the training had come."""


@dataclass(frozen=True)
class Position:
    series: str
    """Its system's name, without what says where it stands."""
    x: float | None


def positions_of(evidence: Sequence[Evidence], x: str) -> tuple[dict[str, Position], list[Note]]:
    """By system. If no two systems have a series in common, all make one, and a note says so."""
    positions = {}
    for system, (entry, *_) in grouped(evidence, lambda entry: entry.system).items():
        setup = entry.setup if isinstance(entry, Scores) else {}
        found = _position(system, setup, x)
        positions[system] = found if entry.position is None else replace(found, x=entry.position)
    placed = _placed(positions, x)
    if len({position.series for position in placed}) < len(placed):
        return positions, []
    message = (
        f"No two systems' names differ in {x} alone, so all make one curve. For several, name each "
        f"system as 'CURVE({x}=1)'."
    )
    together = {system: replace(position, series="") for system, position in positions.items()}
    return together, [] if is_cost(x) else [Note("one-curve", message)]


def check_jobs_differ(jobs: Sequence[Job], x: str) -> None:
    """Refuse an `x` that would give no curve, before any model is asked."""
    if not any(metric.name == x for job in jobs for metric in job.prepared.metrics):
        _placed({job.system: _position(job.system, job.description(), x) for job in jobs}, x)
    elif len({job.system for job in jobs}) < 2:
        raise HowsureError(f"--x {x} needs two or more systems, and there is one")


def _placed(positions: Mapping[str, Position], x: str) -> list[Position]:
    placed = [position for position in positions.values() if position.x is not None]
    if len({position.x for position in placed}) < 2:
        raise HowsureError(
            f"--x {x} needs systems that differ in it, and {listing(positions, most=3)} do not; "
            f"give a column {x}, name each as 'LABEL({x}=1)', or use --vary. Money is --x cost"
        )
    return placed


def _position(system: str, setup: Described, x: str) -> Position:
    """By its name, the settings of its run, or its model's path, in that order."""
    return _in_name(system, x) or Position(system, next(_in_run(setup, x), None))


def _in_run(setup: Described, x: str) -> Iterator[float]:
    if {"task_version", LOGGED} & setup.keys():
        setting = settings_of(setup).get(x)
        yield from [float(setting)] if isinstance(setting, Real) else ()
    for model in setup.get("models", ())[:1]:
        named = _in_name(str(model.get("spec", "")), x)
        yield from [named.x] if named and named.x is not None else ()


def _in_name(name: str, x: str) -> Position | None:
    """As in `run(step=500)`, `run/checkpoint-500`, `500`, or for a size `pythia-70m`."""
    if (whole := quantity(name)) is not None:
        return Position("", whole)
    word = "|".join(map(re.escape, (x, *_OTHER_WORDS.get(x, ()))))
    patterns = [
        re.compile(rf"(?<![\w-]){re.escape(x)}=(-?{QUANTITY}){_END}", re.IGNORECASE),
        re.compile(rf"(?<![A-Za-z\d])(?:{word})[-_= ]?({QUANTITY}){_END}", re.IGNORECASE),
        *([_SIZE] if x == SIZE else []),
    ]
    for pattern in patterns:
        matches = list(pattern.finditer(name))
        if len({quantity(m[1]) for m in matches}) > 1 or any(map(_may_go_on, matches)):
            raise HowsureError(f"{name} may give more than one {x}; name it as 'LABEL({x}=1)'")
        if matches:
            rest = pattern.sub("", name)
            rest = _OF_PROGRESS.sub("", rest) if x in ("step", "epoch", "tokens") else rest
            return Position(_tidied(rest), quantity(matches[0][1]))
    return None


def _may_go_on(match: re.Match[str]) -> bool:
    """Whether its number may be part of one, as in `1_8B`, `0_7` or `1,000`."""
    before, after = match.string[: match.start(1)], match.string[match.end(1) :]
    starts_earlier = re.search(r"(?<![A-Za-z\d.])\d+_$", before)
    return bool(starts_earlier or (match[1].isdigit() and re.match(r"[_,]\d", after)))


def _tidied(name: str) -> str:
    """Without the commas, brackets and dashes that were left over."""
    name = re.sub(r"(?<=[(,]),|,(?=\))", "", name).replace("()", "")
    return re.sub(r"(?<=[-_/@ ])[-_ ]|[-_/@ ](?=[(/])", "", name).strip("-_/@ ")
