"""Where a job stands: which votes count, what is still lacking, and how its raters do."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from howsure.annotation import raters
from howsure.annotation.allocation import Allocation
from howsure.annotation.database import Database
from howsure.annotation.figures import Figures
from howsure.annotation.flags import rater_records
from howsure.annotation.names import Names
from howsure.annotation.section import JobSection, RankedJobSection
from howsure.annotation.votes import StoredVote, label_rows, stored_votes
from howsure.core import defaults
from howsure.core.errors import HowsureError, count, listing, unknown
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.io import annotation_exports
from howsure.ranking.section import RankingSection
from howsure.report.result import Result

LEFT_OUT_BATTLES = "left_out_battles"
"""The setting with the arena's items whose votes the owner has left out."""
_NO_RECORD = {"votes": 0, **dict.fromkeys(("seconds", "gold", "first")), "flags": ()}


@dataclass
class JobProgress:
    db: Database
    level: float = defaults.LEVEL
    exclude: Collection[str] = ()
    exclude_flagged: bool = False
    exclude_self_named: bool = False

    def __post_init__(self) -> None:
        db = self.db
        if self.exclude_self_named and db.question.mode != "arena":
            raise HowsureError("--exclude-self-named is for an arena's votes; leave it out")
        db.run("BEGIN")  # one moment's view, while votes still come in
        self.votes, self.accounts = stored_votes(db), {r["name"]: r for r in raters.everyone(db)}
        for name in set(self.exclude) - self.accounts.keys():
            raise unknown("rater", name, self.accounts, place="--exclude")
        self._names = Names(db)
        self.self_named = self._names.self_named()
        self.left_out_battles = set(db.setting(LEFT_OUT_BATTLES, []))
        self.left_out_battles |= self.self_named if self.exclude_self_named else set()
        self._left_out = {name for name, r in self.accounts.items() if r["left_out"]}
        self._left_out.update(self.exclude)
        self._figures = self._counted()
        current, apart = [v for v in self.votes if not v.replaced], self._figures.standing_apart()
        self.records = rater_records(current, db.question, db.rules, self.level, apart)
        if self.exclude_flagged and (flagged := self._flagged()):
            self._left_out.update(flagged)
            self._figures = self._counted()

    def _counted(self) -> Figures:
        counted = [vote for vote in self.votes if self._status(vote) == annotation_exports.COUNTED]
        return Figures(self.db, counted, self.level)

    def _status(self, vote: StoredVote) -> str:
        if vote.replaced:
            return "replaced"
        if vote.gold:
            return "gold"
        is_out = vote.rater in self._left_out or vote.item in self.left_out_battles
        return "left_out" if is_out else annotation_exports.COUNTED

    def _flagged(self) -> list[str]:
        """Of the raters who count."""
        flagged = (name for name in self.accounts if self.records.get(name, _NO_RECORD)["flags"])
        return [name for name in flagged if name not in self._left_out]

    def export(self, *, everything: bool) -> list[dict[str, Any]]:
        if not everything:
            return [row for _, row in label_rows(self.db, self._figures.votes, self.self_named)]
        rows = label_rows(self.db, self.votes, self.self_named)
        return [{**row, annotation_exports.STATUS: self._status(vote)} for vote, row in rows]

    def result(self) -> Result:
        leaderboard, agreement = self._figures.leaderboard(), self._figures.agreement()
        section = JobSection(
            mode=self.db.question.mode,
            votes=len(self._figures.votes),
            stored=len(self.votes),
            **self._completion(),
            agreement=next(iter(agreement.estimates), None),
            raters=[
                {
                    "rater": name,
                    **self.records.get(name, _NO_RECORD),
                    "left_out": name in self._left_out,
                    "code": raters.completion_code(self.db, account),
                }
                for name, account in self.accounts.items()
            ],
        )
        if isinstance(leaderboard.lead, RankingSection):
            section = RankedJobSection(**vars(section), **vars(leaderboard.lead))
        notes = (*self._notes(), *leaderboard.notes, *agreement.notes)
        return replace(leaderboard, notes=notes, sections=(section,))

    def _completion(self) -> dict[str, Any]:
        cases, wanted = self.db.cases(), self.db.rules.raters_per_item
        by_case = grouped(self._figures.votes, lambda vote: vote.case).values()
        lacking = cases * wanted - sum(min(len(votes), wanted) for votes in by_case)
        completion = {
            "cases": cases,
            "finished": sum(len(votes) >= wanted for votes in by_case),
            "raters_per_item": wanted,
            "lacking": lacking,
            "raters_needed": self._raters_needed(by_case, lacking),
        }
        return completion if cases else dict.fromkeys(completion)

    def _raters_needed(self, by_case: Collection[list[StoredVote]], lacking: int) -> int:
        """The fewest new ones: nobody gets a case twice or more than a share, and guests leave."""
        allocation = Allocation(self.db)
        most, labelled = allocation.most_cases(), Counter(v.rater for v in self._figures.votes)
        overdue = self.db.rules.overdue(time.time())
        holders = "SELECT rater FROM turns WHERE state IN ('waiting', 'held') AND shown >= ?"
        at_work = {rater for (rater,) in self.db.run(holders, (overdue,))}
        room = {
            name: most - labelled[name]
            for name, account in self.accounts.items()
            if name not in self._left_out and not allocation.has_finished(account)
            if labelled[name] < most and (account["id"] in at_work or not account["anonymous"])
        }
        # A case can have the raters with room, and those without who have already voted on it.
        of_others = (sum(vote.rater not in room for vote in votes) for votes in by_case)
        fewest = min(of_others, default=0) if len(by_case) == self.db.cases() else 0
        for_shares = math.ceil((lacking - sum(room.values())) / most) if most else 0
        return max(0, self.db.rules.raters_per_item - len(room) - fewest, for_shares)

    def _notes(self) -> Iterator[Note]:
        if flagged := self._flagged():
            yield Note(
                "flagged-raters",
                f"The votes of {count(len(flagged), 'flagged rater')} ({listing(flagged)}) are "
                "counted. A flag is a reason to look, not proof. Leave them out on the owner's "
                "page, or with annotate export --exclude-flagged.",
            )
        if marked := sum(vote.item in self.self_named for vote in self._figures.votes):
            yield Note(
                "self-named",
                f"In {count(marked, 'counted vote')} a model gave its own name or its maker's, so "
                "the rater may have known it. Leave such votes out on the owner's page, or with "
                "annotate export --exclude-self-named.",
            )
        yield from self._names.notes()
