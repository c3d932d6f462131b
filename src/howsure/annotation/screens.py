"""What a rater may see of a turn. Until the arena's vote is in, nothing here names a system."""

import json
from dataclasses import dataclass
from sqlite3 import Row

from howsure.annotation.assignment import Assigner
from howsure.annotation.formatting import Formatted, formatted
from howsure.annotation.job import Answer
from howsure.annotation.names import Names


@dataclass(frozen=True)
class Screen:
    key: str
    revision: int
    prompt: Formatted
    reference: Formatted
    answers: list[tuple[Formatted, bool]]
    """Each text, and whether the token limit cut it."""
    criteria: list[str]
    chosen: Answer
    comment: str
    names: list[str] | None
    """In the order shown."""

    @property
    def has_markdown(self) -> bool:
        texts = (self.prompt, self.reference, *(text for text, _ in self.answers))
        return any(text.html for text in texts)


@dataclass
class Screens:
    assigner: Assigner
    names: Names

    def of(self, turn: Row) -> Screen:
        vote = self.assigner.latest_vote(turn) if turn["state"] == "done" else None
        revealed = bool(vote) and self.assigner.db.question.mode == "arena"
        systems = [name for name in (turn["a"], turn["b"]) if name][:: -1 if turn["swapped"] else 1]
        answers = []
        for system in systems:
            text, cut = self.assigner.db.output(turn["item"], system)
            shown = text if revealed else self.names.blinded(text, turn["prompt"])
            answers.append((formatted(shown), cut))
        return Screen(
            key=turn["key"],
            revision=vote.revision + 1 if vote else 0,
            prompt=formatted(turn["prompt"]),
            reference=formatted(turn["reference"]),
            answers=answers,
            criteria=[text for text, *_ in json.loads(turn["criteria"])],
            chosen=vote.answer if vote else [],
            comment=vote.comment if vote else "",
            names=systems if revealed else None,
        )
