"""Assignment: handing cases to raters, and taking their votes."""

import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from sqlite3 import Row

from howsure.annotation.allocation import Allocation
from howsure.annotation.database import Database, new_token
from howsure.annotation.job import LONGEST_COMMENT, Answer, mirrored

_TURN = """
    SELECT turns.*, item, a, b, prompt, reference, criteria
    FROM turns JOIN cases ON cases.id = "case" JOIN items USING (item)
"""


class RefusedError(Exception):
    """What a rater asked for cannot be done. The message is for them, so it names no system."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Vote:
    """As the form sent it: `answer` speaks of the sides that were shown."""

    key: str
    revision: int
    answer: Answer
    comment: str = ""


class Assigner:
    def __init__(self, db: Database, clock: Callable[[], float] = time.time) -> None:
        self.db, self.clock, self.rules = db, clock, db.rules
        self.allocation = Allocation(db)

    def recount(self) -> None:
        """After the number of raters for an item has changed, or who counts among them."""
        self.db.run(
            "UPDATE cases SET free = ? WHERE free IS NOT NULL", (self.rules.raters_per_item,)
        )
        self.db.run("""
            UPDATE cases SET free = free - taken FROM (
                SELECT "case", count(*) AS taken FROM turns JOIN raters ON raters.id = rater
                WHERE state IN ('held', 'done') AND NOT left_out GROUP BY "case"
            ) WHERE "case" = cases.id
        """)
        self.db.run("UPDATE raters SET passed = 0")

    def leave_out(self, rater: int, left_out: bool) -> None:
        """Their votes stay in the file, and their items go to others."""
        with self.db.writing():
            self.db.run("UPDATE raters SET left_out = ? WHERE id = ?", (left_out, rater))
            self.db.run(
                "UPDATE turns SET state = 'lapsed' WHERE rater = ? AND state = 'held'", (rater,)
            )
            self.recount()

    def turn(self, condition: str, *values: object) -> Row | None:
        return self.db.row(f"{_TURN} WHERE {condition}", *values)

    def in_hand(self, rater: Row) -> Row | None:
        return self.turn("rater = ? AND state IN ('waiting', 'held')", rater["id"])

    def next_turn(self, rater: Row) -> Row | None:
        """The case that the rater has, or else a new one; None if there is none for them now."""
        held = self.in_hand(rater)
        if not self.allocation.cases or (
            held and held["shown"] >= self.rules.overdue(self.clock())
        ):
            return held
        with self.db.writing():
            self._take_back()
            self._hand_out(rater["id"])
        return self.in_hand(rater)

    def has_room(self) -> bool:
        """Whether one who starts now would get any work."""
        if not self.allocation.cases:
            return True
        with self.db.writing():
            self._take_back()
            return self.allocation.has_unpromised_work()

    def _take_back(self) -> None:
        lapsed = self.db.run(
            """UPDATE turns INDEXED BY unfinished SET state = 'lapsed'
            WHERE state IN ('waiting', 'held') AND shown < ? RETURNING "case" """,
            (self.rules.overdue(self.clock()),),
        ).fetchall()
        for (case,) in lapsed:
            self.db.run("UPDATE cases SET free = free + 1 WHERE id = ?", (case,))
            self.db.run("UPDATE raters SET passed = ?1 - 1 WHERE passed >= ?1", (case,))

    def _hand_out(self, rater_id: int) -> None:
        rater = self.db.row("SELECT * FROM raters WHERE id = ?", rater_id)
        assert rater is not None
        if self.in_hand(rater) or (case := self.allocation.next_case(rater)) is None:
            return
        self.db.run("UPDATE cases SET free = free - 1 WHERE id = ?", (case.id,))  # gold's is NULL
        if case.is_first_open:
            self.db.run("UPDATE raters SET passed = ? WHERE id = ?", (case.id, rater_id))
        self.open_turn(rater_id, case.id, "held")

    def open_turn(self, rater: int, case: int, state: str) -> None:
        """A lapsed turn keeps its key and sides, as its form may still be open somewhere."""
        self.db.run(
            """INSERT INTO turns (key, rater, "case", swapped, state, asked, shown)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)
            ON CONFLICT (rater, "case") DO UPDATE SET state = ?5, shown = ?6""",
            (new_token(), rater, case, secrets.randbits(1), state, self.clock()),
        )

    def latest_vote(self, turn: Row) -> Vote | None:
        found = self.db.row(
            "SELECT * FROM votes WHERE turn = ? ORDER BY revision DESC LIMIT 1", turn["id"]
        )
        if found is None:
            return None
        answer = json.loads(found["answer"])
        shown = mirrored(answer) if self._is_turned(turn) else answer
        return Vote(turn["key"], found["revision"], shown, found["comment"])

    def _is_turned(self, turn: Row) -> bool:
        return bool(turn["swapped"] and turn["b"])

    def take(self, rater: Row, vote: Vote) -> None:
        """Store a vote, and hand out the next case. The same form sent twice counts once.

        A vote that comes after its case went back to the pool is kept too.
        """
        with self.db.writing():
            turn = self.turn("key = ? AND rater = ?", vote.key, rater["id"])
            if turn is None or turn["state"] in ("waiting", "failed"):
                raise RefusedError(403, "This item was not given to you.")
            self._check(turn, vote)
            latest = self.latest_vote(turn)
            if latest and (latest.answer, latest.comment) == (vote.answer, vote.comment):
                return
            is_new = vote.comment and not (latest and latest.comment == vote.comment)
            unsaved = f" This comment was not saved: “{vote.comment}”" if is_new else ""
            if latest and self.db.question.mode == "arena":
                raise RefusedError(
                    409, f"Your first vote stands, as the names are now shown.{unsaved}"
                )
            if vote.revision != (latest.revision + 1 if latest else 0) or (
                latest and turn["id"] != rater["last"]
            ):
                raise RefusedError(
                    409,
                    "You had already answered this item, and that answer stands. To change your "
                    f"last answer, carry on and choose Back.{unsaved}",
                )
            answer = mirrored(vote.answer) if self._is_turned(turn) else vote.answer
            now = self.clock()
            self.db.run(
                "INSERT INTO votes VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (
                    *(turn["id"], vote.revision, json.dumps(answer), vote.comment),
                    *(max(0.0, now - turn["shown"]), now),
                ),
            )
            if latest:
                # The clock of the case in hand starts again, as the rater was not looking at it.
                if held := self.in_hand(rater):
                    self.open_turn(rater["id"], held["case"], "held")
                return
            if turn["state"] == "lapsed":
                self.db.run("UPDATE cases SET free = free - 1 WHERE id = ?", (turn["case"],))
            self.db.run("UPDATE turns SET state = 'done' WHERE id = ?", (turn["id"],))
            self.db.run(
                "UPDATE raters SET done = done + 1, last = ? WHERE id = ?",
                (turn["id"], rater["id"]),
            )
            if self.allocation.cases:
                self._take_back()
                self._hand_out(rater["id"])

    def _check(self, turn: Row, vote: Vote) -> None:
        wanted = max(1, len(json.loads(turn["criteria"])))
        if len(vote.answer) != wanted or not self.db.question.choices.keys() >= set(vote.answer):
            raise RefusedError(422, "Please give an answer to every question.")
        if len(vote.comment) > LONGEST_COMMENT:
            raise RefusedError(422, f"A comment has at most {LONGEST_COMMENT:,} characters.")
