"""The results of `study check` and `study run`."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any

from howsure.core import defaults
from howsure.core.errors import count, listing
from howsure.core.findings import Comparison, Findings
from howsure.core.grouping import grouped
from howsure.core.task_names import on_task
from howsure.metrics.mean import Mean
from howsure.report import columns, leaderboard, methods, wording
from howsure.report.figures import Picture, drawn, pair_of, point_of
from howsure.report.headlines import in_words, measure_of
from howsure.report.page import Page
from howsure.report.parts import Block, Text, say
from howsure.report.plots import Heads
from howsure.report.sections import Row, Section, json_of
from howsure.report.wording import without_options
from howsure.studies.checklist import DesignPoint
from howsure.studies.plan import JUDGED, Hypothesis, Plan
from howsure.studies.record import History

_STATED = (
    *("name", "statement", "motivation", "system", "baseline", "task", "metric", "direction"),
    *("margin", "smallest_effect", "human_labels"),
)
_QUESTIONS = {
    "falsifiable": "Is the claim falsifiable and specific?",
    "baseline": "Is there a baseline?",
    "same_conditions": "Do both get the same items, examples, order and seeds?",
    "large_enough": "Is the set large enough?",
    "not_tuned": "Was the set kept out of tuning?",
    "uncontaminated": "Is it free of contamination?",
    "raters_agree": f"Do the raters reach kappa {defaults.AGREEMENT_BAR:g}?",
    "judge_calibrated": "Is the judge calibrated?",
}


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A hypothesis, its checklist, and what a run made of it."""

    hypothesis: Hypothesis
    checklist: Mapping[str, DesignPoint]
    outcome: str | None = None
    comparison: int | None = None
    """Its place among the result's."""

    def to_dict(self, *, was_run: bool) -> dict[str, Any]:
        h = self.hypothesis
        return {
            **{key: getattr(h, key) or None for key in _STATED},
            "judge": list(h.judge),
            "clean_only": h.clean_only,
            "checklist": [
                {"point": name, **json_of(point)} for name, point in self.checklist.items()
            ],
            **({"outcome": self.outcome, "comparison": self.comparison} if was_run else {}),
        }


@dataclass(frozen=True, kw_only=True)
class StudySection(Section):
    key, scored = "study", False

    plan: Plan
    record: History
    claims: Sequence[Claim]
    was_run: bool

    def to_dict(self) -> dict[str, Any]:
        plan = self.plan
        study = {
            "title": plan.name,
            "file": str(plan.path),
            **{key: getattr(plan, key) for key in ("alpha", "power", "correction", "seed")},
            **json_of(self.record),
            "hypotheses": [claim.to_dict(was_run=self.was_run) for claim in self.claims],
        }
        return {self.key: study}

    def title(self, findings: Findings) -> str:
        return self.plan.name

    def input_hashes(self) -> Mapping[str, str]:
        return self.record.inputs

    def page(self, findings: Findings) -> Page:
        """A judged metric has no evidence to describe it."""
        judged = {
            e.place: Mean(
                name=e.metric, label=e.metric.replace("_", " "), percent="rate" in e.metric
            )
            for e in findings.estimates
        }
        return Page(findings, judged)

    def blocks(self, findings: Findings) -> Iterator[Block]:
        if self.was_run:
            yield from self._outcomes(findings)
        else:
            yield from self._checklists()
        if deviations := self.record.deviations:
            summary = f"The plan has {count(len(deviations), 'deviation')} from its first record."
            yield say(summary, "verdict")
            yield [
                Text("Deviations", "heading"),
                *(Text(_deviation(change), "bullet") for change in deviations),
            ]
        if self.record.recorded:
            yield say(self._methods(self.record.recorded), "method")

    def _checklists(self) -> Iterator[Block]:
        for claim in self.claims:
            h = claim.hypothesis
            yield [
                Text(f"{h.name}: {h.statement or '(no statement)'}", "heading"),
                *starmap(_point, claim.checklist.items()),
            ]
        times = Counter(
            point.standing for claim in self.claims for point in claim.checklist.values()
        )
        tally = ", ".join(f"{times[word]} {word}" for word in ("met", "unmet", "unknown"))
        ready = "is not ready" if times["unmet"] else "has no known fault"
        yield say(f"The design {ready}. Its points: {tally}.", "verdict")

    def _outcomes(self, findings: Findings) -> Iterator[Block]:
        whole = self.page(findings)
        for claim in self.claims:
            h = claim.hypothesis
            stop = "" if h.statement.endswith((".", "!", "?")) else "."
            stated = f': "{h.statement}"{stop}' if h.statement else "."
            outcome = f"{h.name} is {claim.outcome or 'not measured yet'}{stated}"
            if claim.comparison is None:
                yield say(outcome, "verdict")
                continue
            c = findings.comparisons[claim.comparison]
            estimates = [e for e in findings.estimates if e.details["hypothesis"] == h.name]
            headline = f"{outcome} {in_words(c, whole.scale(c), measure_of(whole, c))}"
            yield say(f"{outcome} {_because(claim, c, whole)}", "verdict", headline=headline)
            yield [
                Text(f"{h.name} · {whole.heading(estimates)}", "heading"),
                leaderboard.board(whole.ranked(estimates), whole.scale(c)),
            ]
            yield say(f"Motivation: {h.motivation}" if h.motivation else "")
            if open_points := [
                _point(name, p) for name, p in claim.checklist.items() if p.standing != "met"
            ]:
                yield [Text("Points of the design that are unmet or unknown:"), *open_points]

    def _methods(self, first: Row) -> str:
        size, alpha, changes = len(self.claims), self.plan.alpha, len(self.record.deviations)
        when = (
            "before any result"
            if first["before_results"]
            else "when its results may have been known"
        )
        shared = f"Tests are two-sided, at α = {alpha:g}"
        if size > 1 and self.plan.correction == "holm":
            shared += (
                f", shared among the {size} hypotheses by Holm's steps, taken apart for "
                "supporting and for refuting. A difference has the interval "
                f"of the step that decided it, at up to {wording.percentage(1 - alpha / size)}"
            )
        elif size > 1:
            shared += f", with no correction for the {size} hypotheses"
        changed = f", and has since had {count(changes, 'change')}" if changes else ""
        return (
            f"The plan was recorded on {first['time'][:10]} (hash {first['hash'][:12]}), "
            f"{when}{changed}. "
            f"{shared}. A score's brackets are its {wording.percentage(1 - alpha)} interval."
        )

    def _compared(self, findings: Findings) -> Iterator[tuple[Claim, Comparison]]:
        for claim in self.claims:
            if claim.comparison is not None:
                yield claim, findings.comparisons[claim.comparison]

    def testing(self, findings: Findings, page: Page | None, options: Row) -> Iterator[str]:
        """Hypotheses that were treated alike share a sentence."""
        treatments = [
            (claim.hypothesis.name, sentence)
            for claim, c in self._compared(findings)
            for sentence in _treatment(claim.hypothesis, c)
        ]
        for sentence, group in grouped(treatments, lambda pair: pair[1]).items():
            yield f"For {listing((name for name, _ in group), most=100)}, {sentence}."
        yield from methods.resampled(findings, {"seed": self.plan.seed})

    def pictures(self, findings: Findings, page: Page | None) -> Iterator[Picture]:
        for claim, c in self._compared(findings):
            yield from _picture(claim, c, self.page(findings))


def _point(name: str, point: DesignPoint) -> Text:
    mend = f" Mend: {point.mend}" if point.mend else ""
    standing = point.standing.replace("unmet", "UNMET")
    return Text(f"{standing}: {_QUESTIONS[name]} {point.reason}{mend}", "bullet")


def _because(claim: Claim, c: Comparison, whole: Page) -> str:
    h, scale = claim.hypothesis, whole.scale(c)
    if not (c.margin and claim.outcome == "supported" and c.verdict != "equivalent"):
        text = without_options(wording.verdict(replace(c, pairing_gain=None), scale, whole.unit(c)))
    else:
        gap = scale.gap(c)
        text = f"{c.system} is no worse than {c.baseline} by {scale.amount(c.margin)}: {gap}."
    if c.margin and claim.outcome == "refuted":
        return f"{text} That is beyond the margin of {scale.amount(c.margin)}."
    if c.margin and claim.outcome == "inconclusive":
        return f"{text} The interval lies on both sides of the margin of {scale.amount(c.margin)}."
    opposite = {"better": "worse", "worse": "better"}.get(h.direction)
    if claim.outcome == "refuted" and c.verdict != opposite:
        least = scale.amount(h.smallest_effect or 0)
        return f"If it holds, it is by less than {least}, the smallest effect that matters. {text}"
    return text


def _deviation(change: Row) -> str:
    was, now = (
        columns.shortened(json.dumps(change[key], ensure_ascii=False), 300)
        for key in ("was", "now")
    )
    what = f"was {was}, and is {now}"
    if None in (change["was"], change["now"]):
        what = f"was added, as {now}" if change["was"] is None else f"was removed; it was {was}"
    reason = f" The reason given: {change['reason']}" if change["reason"] else ""
    return f"{change['time'][:10]}: {change['key']} {what}.{reason}"


def _treatment(h: Hypothesis, c: Comparison) -> Iterator[str]:
    if h.judge:
        corrected = ", corrected by human labels" if h.human_labels else ""
        yield f"the scores are the verdicts of {listing(h.judge)}{corrected}"
    elif h.human_labels and c.metric in JUDGED:
        yield "the scores are the labels of human raters"
    if h.clean_only:
        yield f"only the {c.n:,} items that a scan of the training data found clean were used"
    yield (
        f"{'higher' if c.higher_is_better else 'lower'} {c.metric} is better, and the difference "
        f"is {'paired' if c.paired else 'unpaired'} (interval: {c.method}; test: {c.test})"
    )
    if h.direction == "equivalent":
        yield f"support needs the whole interval within ±{h.margin}"
    elif h.direction == "not_worse":
        yield f"support needs the interval to rule out a loss of {h.margin}"
    else:
        yield (
            "support needs a significant gap in the stated direction, and an interval that falls "
            f"short of {h.smallest_effect or 0:g} refutes"
        )


def _picture(claim: Claim, c: Comparison, page: Page) -> Iterator[Picture]:
    h, times = claim.hypothesis, page.scale(c).factor
    size = (c.margin or h.smallest_effect or 0.0) * times
    what = "the margin" if h.margin else "what is too small to matter"
    band = (-size, size) if size else None
    return drawn(
        [c],
        lambda c: point_of(c, pair_of(c), page.scale(c), aside=claim.outcome, band=band),
        f"difference in {page.label(c)}{on_task(c.task)}" + (", in points" if times > 1 else ""),
        f"{h.name}: the difference{f' ({what} is shaded)' if size else ''}",
        0,
        Heads("systems", "outcome"),
    )
