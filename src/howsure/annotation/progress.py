"""A job's progress: its votes, its raters' quality and agreement, and the leaderboard."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median
from typing import Any

import numpy as np
import scipy

from howsure.agreement.analysis import measure_agreement
from howsure.agreement.reading import read_ratings
from howsure.agreement.scales import LabelScale
from howsure.analysis.analyse import analyse
from howsure.analysis.leaderboards import with_leaderboards
from howsure.annotation import raters
from howsure.annotation.database import Database
from howsure.annotation.job import Question, Rules
from howsure.annotation.section import JobSection, RankedJobSection
from howsure.annotation.votes import StoredVote, bare_rows, label_rows, stored_votes
from howsure.core import defaults
from howsure.core.arrays import texts
from howsure.core.errors import HowsureError, count, listing, unknown
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.io import annotation_exports
from howsure.io.column_roles import Roles
from howsure.io.table import Table
from howsure.metrics.mean import Mean, rate
from howsure.ranking.analysis import rank_table
from howsure.ranking.section import RankingSection
from howsure.report.result import Result
from howsure.stats.proportions import mcnemar, wilson

_UNTOLD = ("table-layout", "single-ratings", "not-computed", "doubtful-label", "turned-pairs")
_GOLD_BAR, _GOLD_ALPHA = 0.8, 0.05
_SIDE_SHARE, _SIDE_ALPHA = 0.8, 0.01
_FEWEST_TIMED, _OF_OTHERS = 5, 0.25
_FEWEST_ALIKE, _ALIKE_ALPHA = 10, 0.001


@dataclass
class JobProgress:
    """Estimates come from the rows that are exported, by the road that `rank` and `agree` take."""

    db: Database
    level: float = defaults.LEVEL
    exclude: Collection[str] = ()
    exclude_flagged: bool = False

    def __post_init__(self) -> None:
        self.options = Options(level=self.level, resamples=defaults.NO_RESAMPLING)
        self.db.run("BEGIN")  # one moment's view, while votes still come in
        self.question, self.task = self.db.question, self.db.setting("task")
        self.votes = stored_votes(self.db)
        current = [vote for vote in self.votes if not vote.replaced]
        records = _rater_records(current, self.question, self.db.rules, self.level)
        nothing = {"votes": 0, **dict.fromkeys(("seconds", "gold", "first")), "flags": ()}
        self.raters = []
        for rater in raters.everyone(self.db):
            name, record = rater["name"], records.get(rater["name"], nothing)
            out = rater["left_out"] or name in self.exclude
            out = bool(out or (self.exclude_flagged and record["flags"]))
            code = raters.completion_code(rater)
            self.raters.append({"rater": name, **record, "left_out": out, "code": code})
        names = [rater["rater"] for rater in self.raters]
        for name in set(self.exclude) - set(names):
            raise unknown("rater", name, names, place="--exclude")
        self._left_out = {rater["rater"] for rater in self.raters if rater["left_out"]}
        self.counted = [vote for vote in self.votes if self._status(vote) == "counted"]

    def _status(self, vote: StoredVote) -> str:
        if vote.replaced:
            return "replaced"
        return "gold" if vote.gold else "left_out" if vote.rater in self._left_out else "counted"

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        return list(bare_rows(self.db, self.counted))

    def export(self, *, everything: bool) -> list[dict[str, Any]]:
        if not everything:
            return [row for _, row in label_rows(self.db, self.counted)]
        rows = label_rows(self.db, self.votes)
        return [{**row, annotation_exports.STATUS: self._status(vote)} for vote, row in rows]

    def result(self) -> Result:
        notes = list(self._notes())
        leaderboard, agreement = Result(), Result()
        if self.rows:
            cells = {name: texts(str(row[name]) for row in self.rows) for name in self.rows[0]}
            columns = Table(
                self.task, dict.fromkeys(annotation_exports.COLUMNS, cells["item"]) | cells
            )
            try:
                leaderboard = self._leaderboard(columns)
            except HowsureError as error:
                notes.append(Note("not-computed", f"There is no leaderboard yet: {error}."))
            if len({vote.case for vote in self.counted}) < len(self.counted):
                agreement = self._agreement(columns)
        relevant = [
            note for note in (*leaderboard.notes, *agreement.notes) if note.code not in _UNTOLD
        ]
        wanted = self.db.rules.raters_per_item
        cases = self.db.cases()
        votes = Counter(vote.case for vote in self.counted).values()
        section = JobSection(
            mode=self.question.mode,
            votes=len(self.counted),
            stored=len(self.votes),
            cases=cases or None,
            finished=sum(n >= wanted for n in votes) if cases else None,
            raters_per_item=wanted if cases else None,
            lacking=cases * wanted - sum(min(n, wanted) for n in votes) if cases else None,
            agreement=next(iter(agreement.estimates), None),
            raters=self.raters,
        )
        if isinstance(leaderboard.lead, RankingSection):
            section = RankedJobSection(**vars(section), **vars(leaderboard.lead))
        return replace(leaderboard, notes=(*notes, *relevant), sections=(section,))

    def _notes(self) -> Iterator[Note]:
        if flagged := [r["rater"] for r in self.raters if r["flags"] and not r["left_out"]]:
            yield Note(
                "flagged-raters",
                f"The votes of {count(len(flagged), 'flagged rater')} ({listing(flagged)}) are "
                "counted. A flag is a reason to look, not proof. annotate export --exclude-flagged "
                "leaves them out.",
            )

    def _agreement(self, columns: Table) -> Result:
        scale = "ordinal" if self.question.mode == "rate" else "nominal"
        stated = LabelScale(scale=scale, missing=("",))
        ratings, notes = read_ratings(columns, self.task, Roles(), stated)
        return measure_agreement(ratings, self.options, scale=scale, notes=notes, brief=True)

    def _leaderboard(self, columns: Table) -> Result:
        if self.question.paired:
            return rank_table(columns, Roles(), self.options, task=self.task)
        evidence = [
            self._scores(system, metric, rows)
            for system, rows in sorted(grouped(self.rows, lambda r: r.get("system", "")).items())
            for metric in self._metrics()
        ]
        return with_leaderboards(analyse(evidence, Options(level=self.level)))

    def _metrics(self) -> list[Mean]:
        if self.question.mode == "rate":
            return [Mean(name="rating", bounds=self.question.bounds)]
        if self.question.mode == "checklist":
            return [rate("pass_rate", None, "pass rate")]
        return [
            rate(f"share:{label}", None, f"share of {label}") for label in self.question.choices
        ]

    def _scores(self, system: str, metric: Mean, rows: Sequence[dict[str, Any]]) -> Scores:
        """Raters are averaged within an item; they are not more items."""

        def mean(own: list[dict[str, Any]]) -> float:
            if self.question.mode == "label":
                return fmean(metric.name == f"share:{row['label']}" for row in own)
            weights = [row.get("weight", 1.0) for row in own]
            values = [row["rating" if "rating" in row else "passed"] for row in own]
            return fmean(values, weights if any(weights) else None)

        items = grouped(rows, lambda row: str(row["item"]))
        return Scores(
            system=system or self.task,
            task=self.task,
            metric=metric,
            rows=np.array(list(map(mean, items.values()))).reshape(1, -1, 1),
            ids=texts(items),
        )


def _rater_records(
    votes: Sequence[StoredVote], question: Question, rules: Rules, level: float
) -> dict[str, dict[str, Any]]:
    """By rater, with flags for one who fails gold items, rushes, or always gives one answer.

    `votes` are those that stand, gold among them.
    """
    by_rater = grouped(votes, lambda vote: vote.rater)
    paces = {name: median(vote.seconds for vote in cast) for name, cast in by_rater.items()}
    timed = [paces[name] for name, cast in by_rater.items() if len(cast) >= _FEWEST_TIMED]
    least = rules.min_seconds
    if least is None:
        usual = median(timed) if len(timed) >= 3 else 0.0
        least = max(1.0 if question.mode == "label" else 2.0, _OF_OTHERS * usual)
    answers = Counter(tuple(vote.as_shown) for vote in votes)
    records = {}
    for name, cast in by_rater.items():
        checks = [question.is_right(vote.answer, vote.gold) for vote in cast if vote.gold]
        answered = Counter(tuple(vote.as_shown) for vote in cast)
        first, second = (answered[side,] if question.paired else 0 for side in "ab")
        flags = list(_flags(checks, first, second))
        if len(cast) >= _FEWEST_TIMED and paces[name] < least:
            flags.append("rushed")
        if "one-sided" not in flags and _never_varies(answered, answers - answered):
            flags.append("one-answer")
        records[name] = {
            "votes": len(cast),
            "seconds": round(paces[name], 2),
            "gold": _share(sum(checks), len(checks), level),
            "first": _share(first, first + second, level),
            "flags": flags,
        }
    return records


def _flags(checks: Sequence[bool], first: int, second: int) -> Iterator[str]:
    """Exact binomial tests. Sides are random, so a fair rater picks each half the time."""
    if checks and scipy.special.bdtr(sum(checks), len(checks), _GOLD_BAR) < _GOLD_ALPHA:
        yield "fails-gold"
    lopsided = max(first, second) >= _SIDE_SHARE * (first + second)
    if lopsided and mcnemar(first, second) < _SIDE_ALPHA:
        yield "one-sided"


def _never_varies(own: Counter[Any], others: Counter[Any]) -> bool:
    """Whether one answer every time is too long a run for how often the others give it."""
    if len(own) > 1 or own.total() < _FEWEST_ALIKE:
        return False
    share = (others[next(iter(own))] + 1) / (others.total() + 1)
    return bool(share ** own.total() < _ALIKE_ALPHA)


def _share(hits: int, n: int, level: float) -> dict[str, Any] | None:
    if not n:
        return None
    found = wilson(hits / n, n, level)
    return {"hits": hits, "n": n, "value": found.value, "low": found.low, "high": found.high}
