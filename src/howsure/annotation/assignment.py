"""Assignment: handing cases to raters, and taking their votes."""

import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from sqlite3 import Row

from howsure.annotation.database import Database, new_token
from howsure.annotation.job import LONGEST_COMMENT, Answer, Rules, mirrored
from howsure.core.values import digest

_TURN = """
    SELECT turns.*, item, a, b, prompt, reference, criteria
    FROM turns JOIN cases ON cases.id = "case" JOIN items USING (item)
"""
_NEW_TO_RATER = """NOT EXISTS (
    SELECT 1 FROM turns WHERE rater = :id AND "case" = cases.id AND state != 'lapsed'
)"""
_AHEAD = "FROM cases INDEXED BY wanted WHERE free > 0 AND id > :passed"
_OPEN = f"{_AHEAD} AND {_NEW_TO_RATER}"
_NEW_GOLD = f"FROM cases WHERE gold IS NOT NULL AND {_NEW_TO_RATER}"
_UNSEEN = f"FROM cases WHERE free IS NOT NULL AND {_NEW_TO_RATER}"
_GOLD_MET = f"SELECT id FROM cases WHERE gold IS NOT NULL AND NOT {_NEW_TO_RATER}"
_PROMISED = """
    SELECT total(max(0, ? - (
        SELECT count(*) FROM turns JOIN cases ON cases.id = "case"
        WHERE rater = held.rater AND state != 'lapsed' AND gold IS NULL
    ))) FROM turns AS held INDEXED BY unfinished WHERE held.state IN ('waiting', 'held')
"""
_LARGEST_SPREAD = 500
"""A larger share goes in order, as choosing among so many cases would slow each vote."""
_COUNTED = 200
"""So many cases ahead of a rater are counted. Past that, all that follow are taken as open."""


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


def _gold_every(rules: Rules, cases: int, gold: int) -> int:
    """Never more than a share, so that each rater meets some. A share of one has no room."""
    share = rules.items_per_rater
    every = rules.gold_every or min(10, max(4, 1 + min(cases, share or cases) // gold))
    return min(every, max(2, share or every))


class Assigner:
    def __init__(self, db: Database, clock: Callable[[], float] = time.time) -> None:
        self.db, self.clock, self.rules = db, clock, db.rules
        self._cases = db.cases()
        self._gold = db.value("SELECT count(*) FROM cases WHERE gold IS NOT NULL")
        self._gold_every = self._gold and _gold_every(self.rules, self._cases, self._gold)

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
        if not self._cases or (held and held["shown"] >= self._overdue()):
            return held
        with self.db.writing():
            self._take_back()
            self._hand_out(rater["id"])
        return self.in_hand(rater)

    def has_room(self) -> bool:
        """Whether one who starts now would get any work."""
        if not self._cases:
            return True
        with self.db.writing():
            self._take_back()
            return self._has_unpromised_work()

    def _has_unpromised_work(self) -> bool:
        """Those at work will finish their shares, so not all of a sudden crowd are let in."""
        promised = 0
        if share := self.rules.items_per_rater:
            gold = self._gold and min(self._gold, share // self._gold_every)
            promised = int(self.db.value(_PROMISED, min(self._cases, share - gold)))
        wanted = "SELECT free FROM cases INDEXED BY wanted WHERE free > 0 LIMIT ?"
        return bool(self.db.value(f"SELECT total(free) FROM ({wanted})", promised + 1) > promised)

    def _overdue(self) -> float:
        return self.clock() - 60 * self.rules.hold_minutes

    def _take_back(self) -> None:
        lapsed = self.db.run(
            """UPDATE turns INDEXED BY unfinished SET state = 'lapsed'
            WHERE state IN ('waiting', 'held') AND shown < ? RETURNING "case" """,
            (self._overdue(),),
        ).fetchall()
        for (case,) in lapsed:
            self.db.run("UPDATE cases SET free = free + 1 WHERE id = ?", (case,))
            self.db.run("UPDATE raters SET passed = ?1 - 1 WHERE passed >= ?1", (case,))

    def _hand_out(self, rater_id: int) -> None:
        rater = self.db.row("SELECT * FROM raters WHERE id = ?", rater_id)
        assert rater is not None
        if self.in_hand(rater) or self.has_finished(rater):
            return
        if not (rater["done"] or self._has_unpromised_work()):
            return
        case, is_in_order = self._next_case(rater)
        if self._gold_is_due(rater, is_last=case is None) and (
            gold := self._one(f"SELECT id {_NEW_GOLD} ORDER BY random()", rater)
        ):
            self.open_turn(rater_id, gold, "held")
        elif case:
            self.db.run("UPDATE cases SET free = free - 1 WHERE id = ?", (case,))
            if is_in_order:
                self.db.run("UPDATE raters SET passed = ? WHERE id = ?", (case, rater_id))
            self.open_turn(rater_id, case, "held")

    def _next_case(self, rater: Row) -> tuple[int | None, bool]:
        """With whether it is the first that is open to the rater.

        With shares it is the most wanted of the next few. Strictly in order, the last few cases
        would each take a whole new set of raters. Whoever has begun a share may finish it.
        """
        share, in_order = self.rules.items_per_rater, f"SELECT id, free {_OPEN} ORDER BY id"
        if (not share or share > _LARGEST_SPREAD) and (case := self._one(in_order, rater)):
            return case, True
        if not share:
            return None, False
        most_wanted = "ORDER BY free DESC, id"
        case = self._one(f"SELECT id FROM ({in_order} LIMIT {2 * share}) {most_wanted}", rater)
        return case or self._one(f"SELECT id {_UNSEEN} {most_wanted}", rater), False

    def _one(self, query: str, rater: Row) -> int | None:
        found = self.db.run(f"{query} LIMIT 1", dict(rater)).fetchone()
        return found[0] if found else None

    def open_turn(self, rater: int, case: int, state: str) -> None:
        """A lapsed turn keeps its key and sides, as its form may still be open somewhere."""
        self.db.run(
            """INSERT INTO turns (key, rater, "case", swapped, state, asked, shown)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6)
            ON CONFLICT (rater, "case") DO UPDATE SET state = ?5, shown = ?6""",
            (new_token(), rater, case, secrets.randbits(1), state, self.clock()),
        )

    def _gold_is_due(self, rater: Row, *, is_last: bool) -> bool:
        """Once in each run of so many screens, at a place that the rater cannot know.

        One who has met none gets it late, or when the work runs out.
        """
        if not self._gold:
            return False
        run, place = divmod(rater["done"], self._gold_every)
        drawn = int(digest([rater["joined"], run]), 16) % self._gold_every
        if place == drawn and not is_last:
            return True
        return (is_last or run > 0 or place > drawn) and not self._one(_GOLD_MET, rater)

    def has_finished(self, rater: Row) -> bool:
        quota = self.rules.items_per_rater
        return quota is not None and rater["done"] >= quota

    def may_get_more(self, rater: Row) -> bool:
        """Whether others hold cases that would come to this rater if they were abandoned."""
        held = f"""SELECT 1 FROM turns AS held INDEXED BY unfinished JOIN cases ON cases.id = "case"
            WHERE held.state IN ('waiting', 'held') AND free IS NOT NULL AND {_NEW_TO_RATER}"""
        return not self.has_finished(rater) and bool(self.db.run(held, dict(rater)).fetchone())

    def expected(self, rater: Row) -> int | None:
        """About how many screens the rater will have had, with one in hand; None if endless."""
        quota = self.rules.items_per_rater
        if not self._cases:
            return quota
        if quota:
            gold = self._gold and min(self._gold, 1 + self._cases // self._gold_every)
            return int(min(quota, max(self._cases + gold, rater["done"] + 1)))
        rater = self.db.row("SELECT * FROM raters WHERE id = ?", rater["id"]) or rater
        left = self._cases - rater["passed"]
        if not self.db.run(f"SELECT 1 {_AHEAD} LIMIT 1 OFFSET {_COUNTED}", dict(rater)).fetchone():
            left = self.db.run(f"SELECT count(*) {_OPEN}", dict(rater)).fetchone()[0]
        if self._gold_every:
            gold = self.db.run(f"SELECT count(*) {_NEW_GOLD}", dict(rater)).fetchone()[0]
            left += min(gold, left // (self._gold_every - 1))
        return int(rater["done"] + 1 + left)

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
            if latest and self.db.question.mode == "arena":
                raise RefusedError(409, "Your first vote stands, as the names are now shown.")
            if vote.revision != (latest.revision + 1 if latest else 0) or (
                latest and turn["id"] != rater["last"]
            ):
                raise RefusedError(
                    409,
                    "You had already answered this item, and that answer stands. To change your "
                    "last answer, carry on and choose Back.",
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
            if self._cases:
                self._take_back()
                self._hand_out(rater["id"])

    def _check(self, turn: Row, vote: Vote) -> None:
        wanted = max(1, len(json.loads(turn["criteria"])))
        if len(vote.answer) != wanted or not self.db.question.choices.keys() >= set(vote.answer):
            raise RefusedError(422, "Please give an answer to every question.")
        if len(vote.comment) > LONGEST_COMMENT:
            raise RefusedError(422, f"A comment has at most {LONGEST_COMMENT:,} characters.")
