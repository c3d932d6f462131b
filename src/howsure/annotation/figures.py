"""The leaderboard and the raters' agreement, from the votes that count."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from howsure.agreement import disputes
from howsure.agreement.analysis import measure_agreement
from howsure.agreement.coefficients import RatedItems, pairable
from howsure.agreement.pair_order import FIRST, SECOND
from howsure.agreement.reading import Ratings, read_ratings
from howsure.agreement.scales import LabelScale
from howsure.analysis.analyse import analyse
from howsure.analysis.leaderboards import with_leaderboards
from howsure.annotation.database import Database
from howsure.annotation.votes import StoredVote, bare_rows
from howsure.core import defaults
from howsure.core.arrays import texts
from howsure.core.errors import HowsureError
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.io import annotation_exports
from howsure.io.column_roles import Roles
from howsure.io.table import Table
from howsure.metrics.mean import Mean, rate
from howsure.ranking.analysis import rank_table
from howsure.report.result import Result
from howsure.report.wording import without_options

_WINNERS_IN_ORDER = (FIRST, "tie", "both_bad", SECOND)


class Figures:
    """They come from the rows that are exported, by the road that `rank` and `agree` take."""

    def __init__(self, db: Database, votes: Sequence[StoredVote], level: float) -> None:
        self.votes, self._level = votes, level
        self._question, self._task = db.question, db.setting("task")
        self._rows = list(bare_rows(db, votes))
        self._options = Options(level=level, resamples=defaults.NO_RESAMPLING)
        self._scale = "ordinal" if self._question.mode == "rate" else "nominal"
        # One reading of an answer settles all the points of its checklist.
        self._cluster = "item" if self._question.mode == "checklist" else None

    @cached_property
    def _table(self) -> Table:
        cells = {name: texts(str(row[name]) for row in self._rows) for name in self._rows[0]}
        return Table(self._task, dict.fromkeys(annotation_exports.COLUMNS, cells["item"]) | cells)

    @cached_property
    def _ratings(self) -> Ratings | None:
        return self._read(LabelScale(scale=self._scale, missing=("",)))

    def _read(self, scale: LabelScale) -> Ratings | None:
        """The ratings of the cases that have two votes or more, if there are any."""
        if len({vote.case for vote in self.votes}) == len(self.votes):
            return None
        roles = Roles(labels=[self._cluster] if self._cluster else [])
        ratings, _ = read_ratings(self._table, self._task, roles, scale)
        return pairable(ratings, np.arange(len(ratings.items.codes)))

    def standing_apart(self) -> set[str]:
        """Of pairs, a rater must still be far from the others with a tie as a near miss."""
        apart = self._far_apart(self._ratings, self._scale)
        if apart and self._question.paired:
            apart &= self._far_apart(self._read(LabelScale(order=_WINNERS_IN_ORDER)), "ordinal")
        return apart

    def _far_apart(self, ratings: Ratings | None, scale: str) -> set[str]:
        if ratings is None:
            return set()
        options = replace(self._options, cluster=self._cluster)
        return set(disputes.far_apart(RatedItems(ratings, scale, options, defaults.AGREEMENT_BAR)))

    def agreement(self) -> Result:
        if self._ratings is None:
            return Result()
        result = measure_agreement(self._ratings, self._options, scale=self._scale, brief=True)
        untold = "not-computed"  # of measures that are not shown here
        return _told(replace(result, notes=tuple(n for n in result.notes if n.code != untold)))

    def leaderboard(self) -> Result:
        try:
            return _told(self._leaderboard()) if self._rows else Result()
        except HowsureError as error:
            return Result(notes=(Note("not-computed", f"There is no leaderboard yet: {error}."),))

    def _leaderboard(self) -> Result:
        if self._question.paired:
            return rank_table(self._table, Roles(), self._options, task=self._task)
        evidence = [
            self._scores(system, metric, rows)
            for system, rows in sorted(grouped(self._rows, lambda r: r.get("system", "")).items())
            for metric in self._metrics()
        ]
        return with_leaderboards(analyse(evidence, Options(level=self._level)))

    def _metrics(self) -> list[Mean]:
        if self._question.mode == "rate":
            return [Mean(name="rating", bounds=self._question.bounds)]
        if self._question.mode == "checklist":
            return [rate("pass_rate", None, "pass rate")]
        return [
            rate(f"share:{label}", None, f"share of {label}") for label in self._question.choices
        ]

    def _scores(self, system: str, metric: Mean, rows: Sequence[dict[str, Any]]) -> Scores:
        """Raters are averaged within an item; they are not more items."""

        def mean(own: list[dict[str, Any]]) -> float:
            if self._question.mode == "label":
                return fmean(metric.name == f"share:{row['label']}" for row in own)
            weights = [row.get("weight", 1.0) for row in own]
            values = [row["rating" if "rating" in row else "passed"] for row in own]
            return fmean(values, weights if any(weights) else None)

        items = grouped(rows, lambda row: str(row["item"]))
        return Scores(
            system=system or self._task,
            task=self._task,
            metric=metric,
            rows=np.array(list(map(mean, items.values()))).reshape(1, -1, 1),
            ids=texts(items),
        )


def _told(result: Result) -> Result:
    messages = ((note.code, without_options(note.message)) for note in result.notes)
    return replace(result, notes=tuple(Note(code, text) for code, text in messages if text))
