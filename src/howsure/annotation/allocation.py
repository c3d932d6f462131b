"""Allocation: who gets which case next, by the rules for shares and gold. It writes nothing."""

from sqlite3 import Row
from typing import NamedTuple

from howsure.annotation.database import Database
from howsure.annotation.job import Rules
from howsure.core.values import digest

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


class NextCase(NamedTuple):
    id: int
    is_first_open: bool = False
    """Whether no earlier case is open to the rater."""


class Allocation:
    def __init__(self, db: Database) -> None:
        self.db, self.rules = db, db.rules
        self.cases = db.cases()
        self._gold = db.value("SELECT count(*) FROM cases WHERE gold IS NOT NULL")
        self._gold_every = self._gold and _gold_every(self.rules, self.cases, self._gold)

    def next_case(self, rater: Row) -> NextCase | None:
        if self.has_finished(rater) or not (rater["done"] or self.has_unpromised_work()):
            return None
        case = self._most_wanted(rater)
        if self._gold_is_due(rater, is_last=case is None) and (
            gold := self._one(f"SELECT id {_NEW_GOLD} ORDER BY random()", rater)
        ):
            return NextCase(gold)
        return case

    def has_unpromised_work(self) -> bool:
        """Those at work will finish their shares, so not all of a sudden crowd are let in."""
        promised = 0
        if self.rules.items_per_rater:
            promised = int(self.db.value(_PROMISED, self.most_cases()))
        wanted = "SELECT free FROM cases INDEXED BY wanted WHERE free > 0 LIMIT ?"
        return bool(self.db.value(f"SELECT total(free) FROM ({wanted})", promised + 1) > promised)

    def most_cases(self) -> int:
        """That one rater can label: a share, less the gold that it is sure to hold."""
        if not (share := self.rules.items_per_rater):
            return self.cases
        gold = self._gold and min(self._gold, share // self._gold_every)
        return int(min(self.cases, share - gold))

    def _most_wanted(self, rater: Row) -> NextCase | None:
        """The first that is open, or with shares, the one of the next few that lacks most raters.

        Strictly in order, the last few cases would each take a whole new set of shares.
        """
        share, in_order = self.rules.items_per_rater, f"SELECT id, free {_OPEN} ORDER BY id"
        if (not share or share > _LARGEST_SPREAD) and (case := self._one(in_order, rater)):
            return NextCase(case, is_first_open=True)
        if not share:
            return None
        by_want = "ORDER BY free DESC, id"
        case = self._one(f"SELECT id FROM ({in_order} LIMIT {2 * share}) {by_want}", rater)
        # Whoever has begun a share may finish it, on cases that have their raters.
        case = case or self._one(f"SELECT id {_UNSEEN} {by_want}", rater)
        return NextCase(case) if case else None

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
        share = self.rules.items_per_rater
        return share is not None and rater["done"] >= share

    def may_get_more(self, rater: Row) -> bool:
        """Whether others hold cases that would come to this rater if they were abandoned."""
        held = f"""SELECT 1 FROM turns AS held INDEXED BY unfinished JOIN cases ON cases.id = "case"
            WHERE held.state IN ('waiting', 'held') AND free IS NOT NULL AND {_NEW_TO_RATER}"""
        return not self.has_finished(rater) and bool(self.db.run(held, dict(rater)).fetchone())

    def expected(self, rater: Row) -> int | None:
        """About how many screens the rater will have had, with one in hand; None if endless."""
        share = self.rules.items_per_rater
        if not self.cases:
            return share
        if share:
            gold = self._gold and min(self._gold, 1 + self.cases // self._gold_every)
            return int(min(share, max(self.cases + gold, rater["done"] + 1)))
        rater = self.db.row("SELECT * FROM raters WHERE id = ?", rater["id"]) or rater
        left = self.cases - rater["passed"]
        if not self.db.run(f"SELECT 1 {_AHEAD} LIMIT 1 OFFSET {_COUNTED}", dict(rater)).fetchone():
            left = self.db.run(f"SELECT count(*) {_OPEN}", dict(rater)).fetchone()[0]
        if self._gold_every:
            gold = self.db.run(f"SELECT count(*) {_NEW_GOLD}", dict(rater)).fetchone()[0]
            left += min(gold, left // (self._gold_every - 1))
        return int(rater["done"] + 1 + left)

    def _one(self, query: str, rater: Row) -> int | None:
        found = self.db.run(f"{query} LIMIT 1", dict(rater)).fetchone()
        return found[0] if found else None


def _gold_every(rules: Rules, cases: int, gold: int) -> int:
    """Never more than a share, so that each rater meets some. A share of one has no room."""
    share = rules.items_per_rater
    every = rules.gold_every or min(10, max(4, 1 + min(cases, share or cases) // gold))
    return min(every, max(2, share or every))
