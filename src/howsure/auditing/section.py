"""The result of `audit`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from howsure.core import defaults
from howsure.core.errors import count, listing, quoted
from howsure.core.findings import Estimate, Findings
from howsure.core.scores import Scores
from howsure.core.task_names import is_named
from howsure.report import plots, wording
from howsure.report.figures import Picture, Pictures, of_systems
from howsure.report.page import Page
from howsure.report.parts import Block, LeftOut, Text, named_rows, say
from howsure.report.privacy import is_private
from howsure.report.sections import Row, Section
from howsure.report.wording import COEFFICIENT, PERCENT, Scale

ByMetric = Mapping[str, Estimate]
_SHOWN = 5
_PROPERTIES = {
    "reliable": "reliable",
    "discriminative": "discriminative",
    "not_saturated": "not saturated",
    "valid": "valid",
    "uncontaminated": "free of contamination",
}
_CORRECTED = {"holm": " after Holm's correction", "bh": " after Benjamini-Hochberg", "none": ""}


@dataclass(frozen=True, kw_only=True)
class AuditSection(Section):
    key, heading, scored = "audit", "Audit", False

    task: str
    metric: str
    systems: int
    items: int
    top: int
    correction: str
    properties: Mapping[str, str]
    """Whether each is `met`, `unmet`, `unknown` or `not checked`."""
    pairs: int
    separable: int
    detectable: float | None
    detectable_range: Sequence[float] | None
    difficulty: Sequence[int] | None = None
    """A histogram of the items' mean scores. It and the next two need a known range."""
    unsolved: Sequence[str] | None = None
    solved: Sequence[str] | None = None
    suspect_items: Sequence[Row]
    duplicates: Sequence[Row] | None
    faults: Sequence[str]
    over_time: Row | None = None

    def page(self, findings: Findings) -> Page:
        return Page(findings)

    def blocks(self, findings: Findings) -> Iterator[Block]:
        page = Page(findings)
        (scores,) = page.main()
        statistics = [e for e in findings.estimates if "of" in e.details]
        by_metric, scale = {e.metric: e for e in statistics}, page.scale(scores[0])
        yield say(f"{page.heading(scores)} · {count(self.systems, 'system')}", "heading")
        yield say(_verdict(self), "verdict")
        private = is_private(self.task) or any(
            isinstance(entry, Scores) and entry.private for entry in findings.evidence
        )
        evidence = {
            "reliable": _reliable(by_metric, scale),
            "discriminative": _discriminative(self, scale),
            "not_saturated": _saturation(by_metric, scale),
            "valid": _validity(self, statistics, private=private),
            "uncontaminated": _contamination(self, by_metric),
        }
        for key, name in _PROPERTIES.items():
            title = Text(f"{name.capitalize()}: {self.properties[key]}", "heading")
            yield [title, *(Text(sentence, "bullet") for sentence in evidence[key])]
        if suspects := self.suspect_items[:_SHOWN]:
            rows = [
                [
                    s["item"],
                    scale.number(s["score"]),
                    f"{COEFFICIENT.number(s['value'])} {COEFFICIENT.limits(s['low'], s['high'])}",
                    wording.p_value(s["p_adjusted"]),
                ]
                for s in suspects
            ]
            head = ["score", "correlation with the rest", "adjusted p"]
            yield [
                Text("The items to read first, for a wrong label", "heading"),
                named_rows("item", rows, "<>>>", *head),
            ]
        methods = "; ".join(dict.fromkeys(e.method for e in statistics))
        yield say(
            f"{wording.brackets(statistics[0].level)}, or for reliability and correlations, of "
            f"systems ({methods}). All figures are for systems like these.",
            "method",
        )

    def pictures(self, findings: Findings, page: Page | None) -> Pictures:
        page = Page(findings)
        yield from of_systems(page, page.ranked(page.main()[0])[: self.top])
        if self.systems > self.top:
            yield LeftOut(f"the scores of all but the top {self.top}, which --json has")
        if self.difficulty:
            axis = "an item's mean score over the systems, % of the range"
            caption = "How hard the items are. Those at the ends tell little."
            yield Picture(plots.histogram(self.difficulty, axis), caption)


def _verdict(audit: AuditSection) -> str:
    openings = {
        "met": "is shown to be",
        "unmet": "falls short of being",
        "unknown": "may or may not be",
        "not checked": "was not checked for being",
    }
    sentences: list[str] = []
    name = audit.task if is_named(audit.task) else "The benchmark"
    for status, words in openings.items():
        if names := [said for key, said in _PROPERTIES.items() if audit.properties[key] == status]:
            joined = " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
            sentences.append(f"{'It' if sentences else name} {words} {joined}.")
    return " ".join(sentences)


def _share(e: Estimate) -> str:
    return f"{count(e.details['count'], 'item')}, {PERCENT.interval(e).replace(' ', '% ', 1)}"


def _reliable(by_metric: ByMetric, scale: Scale) -> Iterator[str]:
    name, key = ("KR-20", "kr20") if "kr20" in by_metric else ("Cronbach's alpha", "cronbach_alpha")
    alpha = by_metric[key]
    yield f"{name} is {COEFFICIENT.interval(alpha)}; the bar is {defaults.RELIABILITY_BAR}."
    halves = COEFFICIENT.interval(by_metric["split_half"])
    yield f"Two halves of the items agree on the ranking at {halves}."
    if seeds := by_metric.get("seed_sd"):
        finer = Scale(scale.percent, scale.decimals + 1)
        yield f"A system's SD across seeds is {finer.interval(seeds)}."
    else:
        yield "The spread across seeds is unknown, as each system has one run."


def _discriminative(audit: AuditSection, scale: Scale) -> Iterator[str]:
    yield (
        f"Among the top {audit.top}, {audit.separable:,} of {count(audit.pairs, 'pair')} "
        f"can be told apart{_CORRECTED[audit.correction]}; the bar is half."
    )
    if audit.detectable_range:
        least, most = map(scale.number, audit.detectable_range)
        yield (
            f"One planned comparison finds a gap of {scale.amount(audit.detectable)} four times "
            f"in five (the median; from {least} to {most} over those pairs)."
        )


def _saturation(by_metric: ByMetric, scale: Scale) -> Iterator[str]:
    if not (headroom := by_metric.get("headroom")):
        yield "The scores have no known range; pass --bounds."
        return
    yield (
        f"The best system, {headroom.details['best']}, is {scale.amount(headroom.value)} "
        f"{scale.limits(headroom.low, headroom.high)} from perfect; the bar is 5% of the range."
    )
    yield f"Solved by no system: {_share(by_metric['solved_by_none'])}."
    yield f"Solved by all: {_share(by_metric['solved_by_all'])}."


def _validity(
    audit: AuditSection, statistics: Sequence[Estimate], *, private: bool
) -> Iterator[str]:
    by_metric = {e.metric: e for e in statistics}
    for e in statistics:
        if "against" in e.details:
            yield (
                f"The rank correlation with {e.details['against']} is {COEFFICIENT.interval(e)}, "
                f"over {e.n:,} systems; the bar is {defaults.VALIDITY_BAR}."
            )
            if e.high is not None and e.high < 0:
                yield "If less is better on that measure, as for a rank, give it with a minus sign."
    if "spearman" not in by_metric:
        yield "No other measure of these systems was given; pass --against."
    suspects = audit.suspect_items
    sure = sum(s["p_adjusted"] < 1 - statistics[0].level for s in suspects)
    beyond = f", and on {sure or 'none'} by more than chance explains" if suspects else ""
    yield f"Stronger systems do worse on {count(len(suspects), 'item')}{beyond}."
    if audit.duplicates is None:
        yield "The sources have no inputs, so duplicates are not checked."
    else:
        clashes = sum(bool(group["conflicting"]) for group in audit.duplicates)
        other = f" In {count(clashes, 'set')} of them the answers differ." if clashes else ""
        yield f"An earlier item's input is repeated by {_share(by_metric['duplicates'])}.{other}"
    if commonest := by_metric.get("commonest_answer"):
        lopsided = " That is unbalanced." if "unbalanced_answers" in audit.faults else ""
        answer = "" if private else f", {quoted(commonest.details['answer'], 30)},"
        yield (
            f"The commonest of {count(commonest.details['answers'], 'answer')}{answer} is that of "
            f"{_share(commonest)}.{lopsided}"
        )
    else:
        yield "The sources have no references, so their balance is not checked."


def _contamination(audit: AuditSection, by_metric: ByMetric) -> Iterator[str]:
    if flagged := by_metric.get("flagged"):
        bar = f"{defaults.NEGLIGIBLE_SHARE:.0%}"
        yield f"The corpus that was scanned has {_share(flagged)}; the bar is {bar}."
    if split := audit.over_time:
        more = split["worse_than_others"]
        names = f" ({listing(more)})" if more else ""
        yield (
            f"On items from {split['date']} on, {len(split['worse']):,} of {audit.systems:,} "
            f"systems are shown to be worse, and {len(more):,} of those to fall more than the "
            f"others{names}."
        )
    if not (flagged or split):
        yield "Pass --overlap with the folder of a scan, or --split-date."
