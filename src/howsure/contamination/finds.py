"""What a search of some of a corpus found. Any two such can be joined, in any order."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

LONGEST_QUOTE = 400


class Match(NamedTuple):
    strength: float
    """The words in a row, or the similarity."""
    line: int
    """Counted from the start of its piece, where the first is 0."""
    quote: str
    file: int = 0
    piece: int = 0

    def beats(self, other: "Match") -> bool:
        """Of equals, the first in the corpus."""
        ours, theirs = ((-m.strength, m.file, m.piece, m.line) for m in (self, other))
        return ours < theirs


@dataclass
class Finds:
    best: dict[int, Match] = field(default_factory=dict)
    """By passage."""
    covered: dict[int, int] = field(default_factory=dict)
    """By passage, a bit for each of its words."""
    answered: set[int] = field(default_factory=set)
    """The items whose answers stand beside a match."""

    def add(self, passage: int, match: Match, covered: int = 0) -> None:
        if passage not in self.best or match.beats(self.best[passage]):
            self.best[passage] = match
        self.covered[passage] = self.covered.get(passage, 0) | covered

    def join(self, other: "Finds", file: int, piece: int) -> None:
        for passage, match in other.best.items():
            self.add(passage, match._replace(file=file, piece=piece), other.covered[passage])
        self.answered |= other.answered

    def to_json(self) -> dict[str, Any]:
        rows = [[at, f"{self.covered[at]:x}", *match[:3]] for at, match in self.best.items()]
        return {"matches": rows, "answered": sorted(self.answered)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        rows = stored["matches"]
        best = {at: Match(*match) for at, _, *match in rows}
        return cls(best, {at: int(bits, 16) for at, bits, *_ in rows}, set(stored["answered"]))


def quote(text: str) -> str:
    text = " ".join(text.split()).encode(errors="replace").decode()
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}…"
