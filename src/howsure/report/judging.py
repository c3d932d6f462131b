"""The results of `judge`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from howsure.core.errors import count, listing
from howsure.core.findings import Estimate, Findings
from howsure.core.verdicts import BOUNDS, METRICS
from howsure.metrics.mean import Mean
from howsure.report import ratings, wording
from howsure.report.parts import Block, Table, Text, grid, say
from howsure.report.scores import Page
from howsure.report.wording import Scale

ROWS = {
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
_RATE, _COEFFICIENT = Scale(percent=True, decimals=1), Scale(percent=False, decimals=2)


def _scores(findings: Findings) -> list[Estimate]:
    return [e for e in findings.estimates if not {"of", "rank_low"} & e.details.keys()]


def page(findings: Findings) -> Page:
    """The systems' scores, without the ratings and the figures about the judges."""
    about, scores = findings.extra["judging"], _scores(findings)
    mode, name = about["mode"], METRICS[about["mode"]]
    plain = name.replace("_", " ")
    labels = {
        f"calibrated_{name}": f"{plain} that people would give",
        name: f"{plain} by {listing(about['judges'], most=3)}",
        f"length_controlled_{name}": f"{plain} at equal length",
    }
    metrics = {
        (e.task, e.metric): Mean(
            name=e.metric, label=labels[e.metric], bounds=BOUNDS[mode], percent=mode != "rate"
        )
        for e in scores
    }
    return Page(replace(findings, estimates=tuple(scores), evidence=()), metrics)


def blocks(findings: Findings) -> Iterator[Block]:
    about, scores = findings.extra["judging"], _scores(findings)
    mode = about["mode"]
    audit = [e for e in findings.estimates if e.details.get("of") == "judge"]
    board = [e for e in findings.estimates if "rank_low" in e.details]
    *scored, footer = list(page(findings).blocks()) or [[]]
    yield from scored
    valued = [e for e in scores if e.slice is None and e.details.get("judge_worth") is not None]
    if len(about["systems"]) <= 3:
        mirrored = mode == "pairwise" and len(about["systems"]) == 2
        for e in valued[-1:] if mirrored else valued:
            yield say(_worth(e, _RATE if mode != "rate" else _COEFFICIENT))
    for place in dict.fromkeys(e.slice for e in board):
        ranked = [e for e in board if e.slice == place]
        yield [
            Text(f"Bradley-Terry ratings{f' ({place})' * bool(place)}:"),
            ratings.board(ranked, Scale(percent=False, decimals=0)),
        ]
    yield from _audit(audit, about["judges"])
    if audit and not footer:
        footer = say(f"{wording.brackets(audit[0].level)}.", "method")
    nothing = "There is nothing to measure: that takes pairs, several judges, or --human."
    yield footer or say(nothing * (not findings.notes))


def _worth(e: Estimate, scale: Scale) -> str:
    own = e.details
    return (
        f"Alone, {count(own['human_n'], 'human label')} give {e.system} "
        f"{scale.number(own['human_value'])} "
        f"{scale.limits(own['human_low'], own['human_high'])}. The judge was worth about "
        f"{own['judge_worth']:,.0f} more."
    )


def _figure(e: Estimate) -> str:
    return (_COEFFICIENT if "kappa" in e.metric or "alpha" in e.metric else _RATE).figure(e)


def _audit(audit: Sequence[Estimate], judges: Sequence[str]) -> Iterator[Block]:
    own = [e for e in audit if e.system in judges and e.metric in ROWS]
    cells = {(ROWS[e.metric], e.system): _figure(e) for e in own}
    rows = [label for metric, label in ROWS.items() if any(e.metric == metric for e in own)]
    if rows:
        yield [Text("The judges:" if len(judges) > 1 else "The judge:"), *grid(rows, judges, cells)]
    if panel := [e for e in audit if e not in own]:
        said = {e.metric: _figure(e) for e in panel}
        yield say(
            f"The judges agree with each other on {said['agreement'].replace(' ', '% ', 1)} of "
            f"cases; Krippendorff's alpha is {said['krippendorff_alpha']}."
        )


def sample(findings: Findings) -> Iterator[Block]:
    about = findings.extra["sample"]
    scale = _RATE if about["mode"] != "rate" else _COEFFICIENT
    words = {
        "pairwise": "winner with a, b or tie",
        "rate": "rating from 1 to 10",
        "checklist": "passed with yes or no",
    }
    said = (
        f"The sheet has {count(about['n'], 'row')}. Fill in {words[about['mode']]}, from the top "
        "down, and pass it as --human. A system's calibrated "
        f"{METRICS[about['mode']].replace('_', ' ')} will then have an interval of about:"
    )
    rows = [
        [
            f"± {scale.amount(each['half_width'])}",
            f"if the judge's correlation with people is {each['correlation']:g}",
        ]
        for each in about["widths"]
    ]
    yield [Text(said), Table(rows, "><")]
