"""What raters are asked, and the rules by which the work is shared out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from howsure.core import defaults
from howsure.core.errors import HowsureError, check_range, listing, quoted, unknown
from howsure.core.values import as_text
from howsure.io.table import spelling_key
from howsure.metrics.precomputed import parse_bounds

PAIRED = ("pairwise", "arena")
WINNERS = {"a": "A is better", "b": "B is better", "tie": "Tie", "both_bad": "Both are bad"}
PASSED = {"1": "Yes", "0": "No"}
LONGEST_COMMENT = 2000

Answer = list[str | None]
"""A choice for each criterion of a checklist, or else just one. Gold may leave some open."""

_QUESTIONS = {
    "pairwise": "Which answer is better?",
    "arena": "Which answer is better?",
    "rate": "How good is the answer?",
    "checklist": "Does the answer meet each point?",
    "label": "Which label fits?",
}
_MOST_STEPS, _MOST_LABELS = 11, 100


@dataclass(frozen=True, kw_only=True)
class Question:
    """What gives a vote its meaning. It never changes within a database."""

    mode: str
    criterion: str
    choices: Mapping[str, str]
    """The words for each answer, by what is stored and exported."""

    @classmethod
    def parse(
        cls,
        mode: str,
        criterion: str | None,
        labels: str | Sequence[Any] | None,
        bounds: str | Sequence[float] | None,
    ) -> Self:
        if mode not in defaults.ANNOTATION_MODES:
            raise unknown("--mode", mode, defaults.ANNOTATION_MODES)
        if bounds is not None and mode != "rate":
            raise HowsureError("--bounds is for --mode rate")
        if labels is not None and mode not in ("rate", "label"):
            raise HowsureError("--labels is for --mode label, or names the steps of --mode rate")
        listed = labels.split(",") if isinstance(labels, str) else () if labels is None else labels
        words = [as_text(word).strip() for word in listed]
        choices = PASSED if mode == "checklist" else WINNERS
        if mode == "rate":
            choices = _steps(bounds, words)
        elif mode == "label":
            distinct = set(map(spelling_key, filter(None, words)))
            if not 2 <= len(distinct) == len(words) <= _MOST_LABELS:
                raise HowsureError(
                    f"--mode label needs from 2 to {_MOST_LABELS} different classes, as --labels "
                    "positive,neutral,negative"
                )
            choices = {word: word for word in words}
        return cls(mode=mode, criterion=(criterion or _QUESTIONS[mode]).strip(), choices=choices)

    @property
    def paired(self) -> bool:
        return self.mode in PAIRED

    @property
    def bounds(self) -> tuple[int, int]:
        """Of a rating scale."""
        return min(map(int, self.choices)), max(map(int, self.choices))

    def is_right(self, answer: Answer, gold: Answer) -> bool:
        """A rating may be off by a quarter of the scale, and the two kinds of tie are one."""
        if self.mode == "rate":
            low, high = self.bounds
            return abs(int(str(answer[0])) - int(str(gold[0]))) <= (high - low) / 4
        if self.paired and {answer[0], gold[0]} == {"tie", "both_bad"}:
            return True
        return all(right in (None, given) for given, right in zip(answer, gold, strict=True))


def _steps(bounds: str | Sequence[float] | None, words: Sequence[str]) -> dict[str, str]:
    low, high = parse_bounds(bounds) or (1, len(words) or defaults.RATING_STEPS)
    if not (0 < high - low < _MOST_STEPS and low % 1 == high % 1 == 0):
        raise HowsureError(
            f"a rating scale has from 2 to {_MOST_STEPS} whole steps; give --bounds such as 1,5"
        )
    steps = [str(step) for step in range(int(low), int(high) + 1)]
    if words and len(words) != len(steps):
        raise HowsureError(
            f"--labels has {len(words)} words for the steps {listing(steps, most=11)}; give one "
            "for each, or leave a place empty"
        )
    return dict(zip(steps, words or ["worst", *[""] * (len(steps) - 2), "best"], strict=True))


@dataclass(frozen=True, kw_only=True)
class Rules:
    """What the owner may change from one start to the next. Each is an option's name."""

    guidelines: str = ""
    raters_per_item: int = defaults.RATERS_PER_ITEM
    items_per_rater: int | None = None
    gold_every: int | None = None
    hold_minutes: float = defaults.HOLD_MINUTES
    min_seconds: float | None = None
    open_link: bool = False
    max_prompt: int = defaults.MAX_PROMPT
    prompts_per_hour: int = defaults.PROMPTS_PER_HOUR
    max_tokens: int = defaults.ARENA_TOKENS
    temperature: float = 0.0
    port: int = defaults.PORT
    url: str = ""

    def changed(self, given: Mapping[str, Any]) -> Self:
        """What is not given stays as it was."""
        names = [field.name for field in fields(self)]
        return replace(self, **{name: given[name] for name in names if given.get(name) is not None})

    def overdue(self, now: float) -> float:
        """A case that was shown before this time is no longer held for its rater."""
        return now - 60 * self.hold_minutes

    def __post_init__(self) -> None:
        for name, least, most in (
            ("raters_per_item", 1, 1000),
            ("items_per_rater", 1, 10**9),
            ("gold_every", 2, 10**9),
            ("hold_minutes", 0.001, 10**9),
            ("min_seconds", 0, 10**9),
            ("max_prompt", 1, 100_000),
            ("prompts_per_hour", 1, 10**9),
            ("max_tokens", 1, 10**9),
            ("temperature", 0, defaults.HIGHEST_TEMPERATURE),
            ("port", 0, 65535),
        ):
            check_range(f"--{name.replace('_', '-')}", getattr(self, name), least, most)
        if self.url and not re.fullmatch(r"https?://[^/?#\s]+/?", self.url):
            raise HowsureError(
                f"--url {quoted(self.url)}: give the address that raters reach, with no path, "
                "as https://HOST or http://HOST:PORT"
            )


def mirrored(answer: Answer) -> Answer:
    """A vote as it reads with the sides turned round."""
    return [{"a": "b", "b": "a"}.get(choice or "", choice) for choice in answer]
