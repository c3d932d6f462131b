"""The stored votes, and the rows that `rank`, `agree` and `judge --human` read."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from howsure.annotation.database import Database
from howsure.annotation.job import Answer, Question, mirrored
from howsure.core.names import fold
from howsure.io.column_roles import Roles
from howsure.io.files import File
from howsure.io.writing import new_table
from howsure.judging.verdicts import texts_digest

_EXPORT = re.compile(
    r"item,rater,.*,seconds,time,comment\b"
    r'|\{"item": .*, "rater": .*, "seconds": [\d.]+, "time": "[^"]+", "comment": '
)


_OWN_COLUMNS = (
    *("seconds", "time", "comment", "texts", "prompt", "vote_status", "lowest", "highest"),
    *("criterion", "weight", "group", "expected", "tie", "wins", "win", "losses", "loss"),
    *("answer_a", "answer_b", "length_a", "length_b"),
)
_VOTES = """
    SELECT name, "case", item, a, b, swapped, gold, answer, comment, time,
        (SELECT seconds FROM votes AS first WHERE first.turn = votes.turn AND revision = 0),
        EXISTS (SELECT 1 FROM votes AS next
                WHERE next.turn = votes.turn AND next.revision > votes.revision)
    FROM votes JOIN turns ON turns.id = turn JOIN cases ON cases.id = "case"
        JOIN raters ON raters.id = rater
    ORDER BY votes.id
"""


@dataclass(frozen=True, slots=True)
class StoredVote:
    """A vote. Its systems are in name order, and its answer speaks of them in that order."""

    rater: str
    case: int
    item: str
    a: str
    b: str
    swapped: bool
    gold: Answer | None
    answer: Answer
    comment: str
    time: float
    seconds: float
    """From when the case was shown to the rater's first answer."""
    replaced: bool

    @property
    def sides(self) -> tuple[str, str]:
        return (self.b, self.a) if self.swapped else (self.a, self.b)

    @property
    def as_shown(self) -> Answer:
        return mirrored(self.answer) if self.swapped else self.answer


def stored_votes(db: Database) -> list[StoredVote]:
    parse = cache(json.loads)
    return [
        StoredVote(
            rater, case, item, a, b, bool(swapped and b), gold and parse(gold), parse(answer), *rest
        )
        for rater, case, item, a, b, swapped, gold, answer, *rest in db.run(_VOTES)
    ]


def bare_rows(db: Database, votes: Sequence[StoredVote]) -> Iterator[dict[str, Any]]:
    """Of `label_rows`, only the columns that figures are made from."""
    parse = cache(json.loads)
    criteria = dict(db.run("SELECT item, criteria FROM items WHERE criteria != '[]'").fetchall())
    for vote in votes:
        yield from _answered(db.question, vote, parse(criteria.get(vote.item, "[]")))


def label_rows(
    db: Database, votes: Sequence[StoredVote], self_named: Collection[str]
) -> Iterator[tuple[StoredVote, dict[str, Any]]]:
    """A row for each vote, or for each criterion of one. In a pair, `a` was shown first."""
    question, parse = db.question, cache(json.loads)
    items = {row["item"]: row for row in db.run("SELECT * FROM items")}
    texts = {(item, system): text for item, system, text, _ in db.run("SELECT * FROM outputs")}
    digests: dict[int, str] = {}
    for vote in votes:
        item = items[vote.item]
        shown = {name: texts[vote.item, name] for name in vote.sides if name}
        columns = ("length_a", "length_b") if question.paired else ()
        lengths = zip(columns, map(len, shown.values()), strict=False)
        rest: dict[str, Any] = {
            **dict(lengths),
            "seconds": round(vote.seconds, 2),
            "time": datetime.fromtimestamp(int(vote.time), UTC).isoformat(),
            "comment": vote.comment,
        }
        if question.mode in ("arena", "label"):
            rest["prompt"] = item["prompt"]
        if question.mode == "arena":
            rest.update(zip(("answer_a", "answer_b"), shown.values(), strict=True))
            rest["self_named"] = int(vote.item in self_named)
        elif shown:
            if vote.case not in digests:
                digests[vote.case] = texts_digest(shown)
            rest["texts"] = digests[vote.case]
        rest |= {_kept(name): value for name, value in parse(item["labels"]).items()}
        for answer in _answered(question, vote, parse(item["criteria"])):
            yield vote, answer | rest


@cache
def _kept(name: str) -> str:
    """The name of a `--by` column, which no reader may take for the vote or its count."""
    roles = ("item", "rater", "label", "winner", "count", "score", "system", "a", "b")
    return f"kept_{name}" if fold(name) in (*Roles().names(*roles), *_OWN_COLUMNS) else name


def _answered(
    question: Question, vote: StoredVote, criteria: list[list[Any]]
) -> Iterator[dict[str, Any]]:
    answer, row = vote.as_shown, {"item": vote.item.strip(), "rater": vote.rater}
    if question.paired:
        a, b = vote.sides
        # Not a and b, which may be the names of systems.
        winner = {"a": "left", "b": "right"}.get(str(answer[0]), answer[0])
        yield {**row, "a": a.strip(), "b": b.strip(), "winner": winner}
        return
    row |= {"system": vote.a.strip()} if vote.a else {}
    if question.mode == "checklist":
        for (text, weight, group), choice in zip(criteria, answer, strict=True):
            passed = int(str(choice))
            yield {**row, "criterion": text, "passed": passed, "weight": weight, "group": group}
    elif question.mode == "rate":
        low, high = question.bounds
        yield {**row, "rating": int(str(answer[0])), "lowest": low, "highest": high}
    else:
        yield {**row, "label": answer[0]}


def export_path(path: Path) -> Path:
    """Only an earlier export is replaced."""
    if path.is_file():
        with closing(File.at(path).lines()) as lines:
            first = next(lines, "")
        if _EXPORT.match(first):
            return path
    return new_table(path)
