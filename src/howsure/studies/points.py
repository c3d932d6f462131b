"""Where one point of the checklist stands."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Point:
    standing: str
    reason: str
    mend: str | None = None
    figures: dict[str, Any] = field(default_factory=dict)


def met(reason: str) -> Point:
    return Point("met", reason)


def unmet(reason: str, mend: str) -> Point:
    return Point("unmet", reason, mend)


def unknown(reason: str, mend: str) -> Point:
    return Point("unknown", reason, mend or None)
