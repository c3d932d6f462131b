"""What a rater may see of a turn. Nothing that names a system passes through here."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from sqlite3 import Row

from howsure.annotation.assignment import Assigner
from howsure.annotation.job import Answer

HIDDEN = "[name hidden]"
_ORDINARY = re.compile(r"[A-Z]?[a-z]+( [a-z]+)*|[\W\d]*|.{,3}")


@dataclass(frozen=True)
class Screen:
    key: str
    revision: int
    prompt: str
    reference: str
    answers: list[tuple[str, bool]]
    """Each text, and whether the token limit cut it."""
    criteria: list[str]
    chosen: Answer
    comment: str


class Screens:
    def __init__(self, assigner: Assigner, names: Iterable[str]) -> None:
        """A system's name is hidden in answers, unless it is an ordinary word such as `new`."""
        self.assigner = assigner
        parts = {part for name in names for part in (name, name.rpartition("/")[2])}
        telling = sorted((p for p in parts if not _ORDINARY.fullmatch(p)), key=len, reverse=True)
        # A model writes Llama 3 for Llama3.
        pattern = "|".join(r"[-_. ]?".join(re.findall(r"\d+|[^\W\d_]+", name)) for name in telling)
        self._names = re.compile(rf"(?<!\w)(?:{pattern})(?!\w)", re.I) if telling else None

    def _blind(self, text: str, prompt: str) -> str:
        """A name that the prompt has is a topic. In the arena it may be bait, so it goes too."""
        if self._names is None:
            return text
        topics = "" if self.assigner.db.question.mode == "arena" else prompt.casefold()
        return self._names.sub(lambda m: m[0] if m[0].casefold() in topics else HIDDEN, text)

    def of(self, turn: Row) -> Screen:
        answers = []
        for name in sides_of(turn):
            text, cut = self.assigner.db.run(
                "SELECT text, cut FROM outputs WHERE item = ? AND system = ?", (turn["item"], name)
            ).fetchone()
            answers.append((self._blind(text, turn["prompt"]), bool(cut)))
        vote = self.assigner.latest_vote(turn) if turn["state"] == "done" else None
        return Screen(
            key=turn["key"],
            revision=vote.revision + 1 if vote else 0,
            prompt=turn["prompt"],
            reference=turn["reference"],
            answers=answers,
            criteria=[text for text, *_ in json.loads(turn["criteria"])],
            chosen=vote.answer if vote else [],
            comment=vote.comment if vote else "",
        )


def sides_of(turn: Row) -> list[str]:
    """The systems in the order shown."""
    return [name for name in (turn["a"], turn["b"]) if name][:: -1 if turn["swapped"] else 1]
