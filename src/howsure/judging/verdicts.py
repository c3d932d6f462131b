"""Verdicts: what judges, or people, said of systems' answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal

from howsure.core.grouping import grouped
from howsure.core.metric import Bounds
from howsure.core.notes import Note
from howsure.core.values import digest

Mode = Literal["pairwise", "rate", "checklist"]
BOUNDS: dict[Mode, Bounds] = {"pairwise": (0.0, 1.0), "rate": (1.0, 10.0), "checklist": (0.0, 1.0)}
METRICS: dict[Mode, str] = {"pairwise": "win_rate", "rate": "rating", "checklist": "pass_rate"}

Question = tuple[str, str, str, str]
"""What was judged, whatever the order shown: the item, two systems or one, and a criterion."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Judgment:
    item: str
    judge: str
    a: str
    """The system; of a pair, the one that was shown first."""
    b: str = ""
    criterion: str = ""
    said: float | None
    """A rating, 1 for yes, or `a`'s share of the win. None where no verdict could be read."""
    expected: float | None = None
    """The mean over all verdicts by their probabilities, where the judge gave those."""
    lengths: tuple[float, float] | None = None
    weight: float = 1.0
    group: str = ""
    texts: str = ""
    """A hash of the answers, so that labels on other answers are not taken for these."""
    reply: str | None = None

    @property
    def question(self) -> Question:
        first, second = (self.b, self.a) if self.swapped else (self.a, self.b)
        return self.item, first, second, self.criterion

    @property
    def systems(self) -> list[str]:
        """In the order shown."""
        return [name for name in (self.a, self.b) if name]

    @property
    def swapped(self) -> bool:
        """Whether the pair was shown in the other order than its question names it."""
        return bool(self.b) and self.a > self.b

    def for_question(self, value: float) -> float:
        """A verdict as it bears on the question's first system."""
        return 1 - value if self.swapped else value

    def key(self, first: str) -> str:
        """A name for the question, with that system first, that does not give the system away."""
        return "q" + digest([self.question, self.texts, first])[:12]


@dataclass(frozen=True, kw_only=True, eq=False)
class Verdicts:
    task: str
    mode: Mode
    rows: Sequence[Judgment]
    systems: Sequence[str]
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each name that items are clustered or sliced by, each item's value."""
    could_turn: bool = False
    """Whether a verdict or the gate could turn on the items that `--failed skip` left out."""
    asked_by: Sequence[str] | None = None
    """The criteria that the judge was given, if any. None where that is not known."""
    notes: Sequence[Note] = ()
    """On how their table was read."""

    @property
    def judges(self) -> list[str]:
        return list(dict.fromkeys(row.judge for row in self.rows))

    @cached_property
    def readable(self) -> list[Judgment]:
        """A pair with one order unread is left out, as the other alone would keep its bias."""
        unread = {(row.judge, row.question) for row in self.rows if row.said is None and row.b}
        return [r for r in self.rows if r.said is not None and (r.judge, r.question) not in unread]

    def by_judge(self, *, soft: bool) -> dict[Question, dict[str, float]]:
        """Each judge's mean verdict on each question. `soft` uses any probabilities."""

        def value(row: Judgment) -> float:
            given = row.expected if soft and row.expected is not None else row.said
            assert given is not None
            return row.for_question(given)

        def over_orders(rows: list[Judgment]) -> float:
            return fmean(fmean(map(value, own)) for own in grouped(rows, lambda r: r.a).values())

        return {
            question: {
                judge: over_orders(own) for judge, own in grouped(rows, lambda r: r.judge).items()
            }
            for question, rows in sorted(grouped(self.readable, lambda row: row.question).items())
        }

    @cached_property
    def scores(self) -> dict[Question, float]:
        """Judges are averaged within a question; they are not more items."""
        return {question: fmean(own.values()) for question, own in self.by_judge(soft=True).items()}

    def by_system(self) -> dict[str, dict[str, float]]:
        """Each system's mean verdict on each item."""
        said: dict[str, dict[str, list[float]]] = {system: {} for system in self.systems}
        for (item, first, second, _), value in self.scores.items():
            said[first].setdefault(item, []).append(value)
            if second:
                said[second].setdefault(item, []).append(1 - value)
        return {
            system: {item: fmean(values) for item, values in own.items()}
            for system, own in said.items()
        }

    @cached_property
    def about(self) -> dict[Question, Judgment]:
        """One row of each question, for what its rows share."""
        return {row.question: row for row in self.rows}


def texts_digest(answers: Mapping[str, str]) -> str:
    """Of the answers that were shown, by system. The letter keeps it text in a spreadsheet.

    Stored labels hold it, so it leaves out the first line's indent as theirs do.
    """
    return "t" + digest({system: text.strip() for system, text in answers.items()})[:12]
