"""The results of `study check` and `study run`."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from howsure.core.errors import count
from howsure.core.findings import Comparison, Findings
from howsure.metrics.mean import Mean
from howsure.report import columns, leaderboard, wording
from howsure.report.parts import Block, Text, say
from howsure.report.scores import Page

About = Mapping[str, Any]
_QUESTIONS = {
    "falsifiable": "Is the claim falsifiable and specific?",
    "baseline": "Is there a baseline?",
    "same_conditions": "Do both get the same items, examples, order and seeds?",
    "large_enough": "Is the set large enough?",
    "not_tuned": "Was the set kept out of tuning?",
    "uncontaminated": "Is it free of contamination?",
    "raters_agree": "Do the raters reach kappa 0.6?",
    "judge_calibrated": "Is the judge calibrated?",
}


def page(findings: Findings) -> Page:
    """A judged metric has no evidence to describe it."""
    judged = {
        e.place: Mean(name=e.metric, label=e.metric.replace("_", " "), percent="rate" in e.metric)
        for e in findings.estimates
    }
    return Page(findings, judged)


def blocks(findings: Findings) -> Iterator[Block]:
    about = findings.extra["study"]
    if "outcome" in about["hypotheses"][0]:
        yield from _outcomes(findings, about)
    else:
        yield from _checklists(about)
    if deviations := about["deviations"]:
        said = f"The plan has {count(len(deviations), 'deviation')} from its first record."
        yield say(said, "verdict")
        yield [
            Text("Deviations", "heading"),
            *(Text(_deviation(each), "bullet") for each in deviations),
        ]
    if about["recorded"]:
        yield say(_methods(about), "method")


def _point(point: About) -> Text:
    mend = f" Mend: {point['mend']}" if point["mend"] else ""
    standing = point["standing"].replace("unmet", "UNMET")
    return Text(f"{standing}: {_QUESTIONS[point['point']]} {point['reason']}{mend}", "bullet")


def _checklists(about: About) -> Iterator[Block]:
    for h in about["hypotheses"]:
        yield [
            Text(f"{h['name']}: {h['statement'] or '(no statement)'}", "heading"),
            *map(_point, h["checklist"]),
        ]
    times = Counter(point["standing"] for h in about["hypotheses"] for point in h["checklist"])
    tally = ", ".join(f"{times[word]} {word}" for word in ("met", "unmet", "unknown"))
    ready = "is not ready" if times["unmet"] else "has no known fault"
    yield say(f"The design {ready}. Its points: {tally}.", "verdict")


def _outcomes(findings: Findings, about: About) -> Iterator[Block]:
    whole = page(findings)
    for h in about["hypotheses"]:
        stop = "." * (not (h["statement"] or "").endswith((".", "!", "?")))
        stated = f': "{h["statement"]}"{stop}' if h["statement"] else "."
        claim = f"{h['name']} is {h['outcome'] or 'not measured yet'}{stated}"
        if h["comparison"] is None:
            yield say(claim, "verdict")
            continue
        c = findings.comparisons[h["comparison"]]
        own = [e for e in findings.estimates if e.details["hypothesis"] == h["name"]]
        yield say(f"{claim} {_because(h, c, whole)}", "verdict")
        yield [
            Text(f"{h['name']} · {whole.heading(own)}", "heading"),
            leaderboard.board(whole.ranked(own), whole.scale(c)),
        ]
        yield say(h["motivation"] and f"Motivation: {h['motivation']}")
        if open_points := [point for point in h["checklist"] if point["standing"] != "met"]:
            yield [Text("Points of the design that are not met:"), *map(_point, open_points)]


def _because(h: About, c: Comparison, whole: Page) -> str:
    scale = whole.scale(c)
    if not (c.margin and h["outcome"] == "supported" and c.verdict != "equivalent"):
        said = wording.verdict(replace(c, pairing_gain=None), scale, whole.unit(c))
    else:
        gap = f"{scale.amount(c.value, signed=True)} {scale.limits(c.low, c.high)}"
        said = f"{c.system} is no worse than {c.baseline} by {scale.amount(c.margin)}: {gap}."
    if c.margin and h["outcome"] == "refuted":
        return f"{said} That is beyond the margin of {scale.amount(c.margin)}."
    if c.margin and h["outcome"] == "inconclusive":
        return f"{said} The interval lies on both sides of the margin of {scale.amount(c.margin)}."
    opposite = {"better": "worse", "worse": "better"}.get(h["direction"])
    if h["outcome"] == "refuted" and c.verdict != opposite:
        least = scale.amount(h["smallest_effect"] or 0)
        return f"If it holds, it is by less than {least}, the smallest effect that matters. {said}"
    return said


def _deviation(change: About) -> str:
    was, now = (
        columns.shortened(json.dumps(change[key], ensure_ascii=False), 300)
        for key in ("was", "now")
    )
    what = f"was {was}, and is {now}"
    if None in (change["was"], change["now"]):
        what = f"was added, as {now}" if change["was"] is None else f"was removed; it was {was}"
    reason = f" The reason given: {change['reason']}" if change["reason"] else ""
    return f"{change['time'][:10]}: {change['key']} {what}.{reason}"


def _methods(about: About) -> str:
    first, size = about["recorded"], len(about["hypotheses"])
    when = (
        "before any result" if first["before_results"] else "when its results may have been known"
    )
    shared = f"Tests are two-sided, at α = {about['alpha']:g}"
    if size > 1 and about["correction"] == "holm":
        shared += (
            f", shared among the {size} hypotheses by Holm's steps, taken apart for "
            "supporting and for refuting. A difference has the interval "
            f"of the step that decided it, at up to {wording.percentage(1 - about['alpha'] / size)}"
        )
    elif size > 1:
        shared += f", with no correction for the {size} hypotheses"
    changed = f", and has since had {count(len(about['deviations']), 'change')}" * bool(
        about["deviations"]
    )
    return (
        f"The plan was recorded on {first['time'][:10]} (hash {first['hash'][:12]}), "
        f"{when}{changed}. "
        f"{shared}. A score's brackets are its {wording.percentage(1 - about['alpha'])} interval."
    )
