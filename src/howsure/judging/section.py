"""The results of `judge`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from howsure.core.errors import count, listing
from howsure.core.findings import Estimate, Findings
from howsure.judging.verdicts import BOUNDS, METRICS, Mode
from howsure.metrics.mean import Mean
from howsure.ranking.leaderboard import METRIC as RATING
from howsure.ranking.section import ratings_table
from howsure.report import wording
from howsure.report.figures import Pictures, drawn, point_of
from howsure.report.headlines import score_in_words
from howsure.report.page import Page
from howsure.report.parts import Block, Text, TextTable, grid, say
from howsure.report.plots import Heads
from howsure.report.scores import ScoreTables
from howsure.report.sections import Section, json_of
from howsure.report.wording import PERCENT, Scale

_JUDGED = {
    "pairwise": "compared answers in pairs",
    "rate": "rated each answer",
    "checklist": "checked each answer against yes/no criteria",
}


_ROWS = {
    "first_rate": "prefers the first, %",
    "consistency": "same after a swap, %",
    "longer_rate": "prefers the longer, %",
    "longer_excess": "  more than people do",
    "self_preference": "own family, over judges",
    "self_preference_over_humans": "own family, over people",
    "agreement": "agrees with people, %",
    "cohen_kappa": "kappa with people",
    "cohen_kappa_quadratic": "quadratic kappa with people",
}
_HEADLINES = {
    "agreement": "agrees with people",
    "consistency": "keeps its verdict after the answers are swapped",
    "first_rate": "prefers the answer that comes first",
}
_TWO_PLACES = Scale(percent=False, decimals=2)


@dataclass(frozen=True, kw_only=True)
class JudgingSection(Section):
    key, heading = "judging", "Judged by a model"

    mode: Mode
    judges: Sequence[str]
    systems: Sequence[str]
    unparsed: int
    asked: bool = False
    """Whether this command asked the judges, and did not read their verdicts from a table."""

    def to_dict(self) -> dict[str, Any]:
        return {self.key: json_of(self, without=["asked"])}

    def page(self, findings: Findings) -> Page:
        """The systems' scores, without the ratings and the figures about the judges."""
        scores, name = _scores(findings, self.mode), METRICS[self.mode]
        words = name.replace("_", " ")
        labels = {
            f"calibrated_{name}": f"{words} that people would give",
            name: f"{words} by {listing(self.judges, most=3)}",
            f"length_controlled_{name}": f"{words} at equal length",
        }
        metrics = {
            (e.task, e.metric): Mean(
                name=e.metric,
                label=labels[e.metric],
                bounds=BOUNDS[self.mode],
                percent=self.mode != "rate",
            )
            for e in scores
        }
        return Page(replace(findings, estimates=tuple(scores), evidence=()), metrics)

    def blocks(self, findings: Findings) -> Iterator[Block]:
        scores, mode = _scores(findings, self.mode), self.mode
        audit = [e for e in findings.estimates if e.details.get("of") == "judge"]
        ratings = [e for e in findings.estimates if _is_ranking(e, mode)]
        *scored, footer = list(ScoreTables(self.page(findings)).blocks()) or [[]]
        yield from scored
        valued = [e for e in scores if e.slice is None and e.details.get("judge_worth") is not None]
        if len(self.systems) <= 3:
            mirrored = mode == "pairwise" and len(self.systems) == 2
            for e in valued[-1:] if mirrored else valued:
                yield say(_worth(e, PERCENT if mode != "rate" else _TWO_PLACES))
        for place in dict.fromkeys(e.slice for e in ratings):
            ranked = [e for e in ratings if e.slice == place]
            yield [
                Text(f"Bradley-Terry ratings{f' ({place})' if place else ''}:"),
                ratings_table(ranked, Scale(percent=False, decimals=0)),
            ]
        yield from _audit(findings, audit, self.judges)
        if audit and not footer:
            footer = say(f"{wording.brackets(audit[0].level)}.", "method")
        nothing = "There is nothing to measure: that takes pairs, several judges, or --human."
        yield footer or say("" if findings.notes else nothing)

    def procedure(self) -> Iterator[str]:
        orders = ", once in each order" if self.mode == "pairwise" and self.asked else ""
        judges = "judges" if len(self.judges) > 1 else "judge"
        yield f"The {judges} {listing(self.judges)} {_JUDGED[self.mode]}{orders}."
        if self.unparsed:
            yield f"No verdict could be read in {count(self.unparsed, 'case')}."

    def headlines(self, findings: Findings, page: Page | None) -> Iterator[Text]:
        """An audit has no scores, so it begins with what says most of the judges."""
        yield from super().headlines(findings, page)
        audit = [] if _scores(findings, self.mode) else _of_judges(findings, self.judges)
        for metric, words in _HEADLINES.items():
            valued = (e for e in audit if e.metric == metric and e.value is not None)
            if ranked := sorted(valued, key=lambda e: e.value or 0):
                ends = [(ranked[-1], "highest"), (ranked[0], "lowest")]
                for e, end in ends if ranked[1:] else [(ranked[0], "")]:
                    share = score_in_words(e, PERCENT).replace(" ", "% of cases ", 1)
                    which = f", the {end} figure here" if end else ""
                    yield Text(f"{e.system} {words} in {share}{which}.")
                return

    def pictures(self, findings: Findings, page: Page | None) -> Pictures:
        yield from super().pictures(findings, page)
        yield from drawn(
            [e for e in _of_judges(findings, self.judges) if _ROWS[e.metric].endswith(", %")],
            lambda e: point_of(e, _ROWS[e.metric].removesuffix(", %"), PERCENT, series=e.system),
            "% of cases",
            "How the judges behave" if self.judges[1:] else f"How {self.judges[0]} behaves",
            50,
            Heads("measure", series="judge"),
        )


@dataclass(frozen=True, kw_only=True)
class SampleSection(Section):
    key, heading, scored = "sample", "A sample to label", False

    mode: Mode
    n: int
    widths: Sequence[Mapping[str, float]]
    """The `half_width` to expect, by the judge's `correlation` with people."""

    def blocks(self, findings: Findings) -> Iterator[Block]:
        scale = PERCENT if self.mode != "rate" else _TWO_PLACES
        words = {
            "pairwise": "winner with a, b or tie",
            "rate": "rating from 1 to 10",
            "checklist": "passed with yes or no",
        }
        instructions = (
            f"The sheet has {count(self.n, 'row')}. Fill in {words[self.mode]}, from the top "
            "down, and pass it as --human. A system's calibrated "
            f"{METRICS[self.mode].replace('_', ' ')} will then have an interval of about:"
        )
        rows = [
            [
                f"± {scale.amount(width['half_width'])}",
                f"if the judge's correlation with people is {width['correlation']:g}",
            ]
            for width in self.widths
        ]
        yield [Text(instructions), TextTable(rows, "><", roomy_head=["interval", "when"])]


def _scores(findings: Findings, mode: str) -> list[Estimate]:
    return [e for e in findings.estimates if "of" not in e.details and not _is_ranking(e, mode)]


def _is_ranking(e: Estimate, mode: str) -> bool:
    """A Bradley-Terry rating, whose metric has the name of a judge's own ratings."""
    return mode == "pairwise" and e.metric == RATING


def _worth(e: Estimate, scale: Scale) -> str:
    details = e.details
    return (
        f"Alone, {count(details['human_n'], 'human label')} give {e.system} "
        f"{scale.number(details['human_value'])} "
        f"{scale.limits(details['human_low'], details['human_high'])}. The judge was worth about "
        f"{details['judge_worth']:,.0f} more."
    )


def _interval(e: Estimate) -> str:
    return (_TWO_PLACES if "kappa" in e.metric or "alpha" in e.metric else PERCENT).interval(e)


def _of_judges(findings: Findings, judges: Sequence[str]) -> list[Estimate]:
    """Each judge's own figures. The panel's `agreement` is not with people."""
    audit = (e for e in findings.estimates if e.details.get("of") == "judge")
    return [e for e in audit if e.system in judges and e.metric in _ROWS]


def _audit(findings: Findings, audit: Sequence[Estimate], judges: Sequence[str]) -> Iterator[Block]:
    per_judge = _of_judges(findings, judges)
    cells = {(_ROWS[e.metric], e.system): _interval(e) for e in per_judge}
    rows = [label for metric, label in _ROWS.items() if any(e.metric == metric for e in per_judge)]
    if rows:
        yield [
            Text("The judges:" if len(judges) > 1 else "The judge:"),
            *grid("measure", rows, judges, cells),
        ]
    if panel := [e for e in audit if e not in per_judge]:
        intervals = {e.metric: _interval(e) for e in panel}
        yield say(
            f"The judges agree with each other on {intervals['agreement'].replace(' ', '% ', 1)} "
            f"of cases; Krippendorff's alpha is {intervals['krippendorff_alpha']}."
        )
