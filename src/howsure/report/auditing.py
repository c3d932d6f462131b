"""The result of `audit`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from howsure.core import defaults
from howsure.core.errors import count, listing, quoted
from howsure.core.findings import Estimate, Findings
from howsure.report import wording
from howsure.report.parts import Block, Table, Text, say
from howsure.report.scores import Page
from howsure.report.wording import Scale

About = Mapping[str, Any]
Figures = Mapping[str, Estimate]
_COEFFICIENT, _RATE = Scale(percent=False, decimals=3), Scale(percent=True, decimals=1)
_SHOWN = 5
_PROPERTIES = {
    "reliable": "reliable",
    "discriminative": "discriminative",
    "not_saturated": "not saturated",
    "valid": "valid",
    "uncontaminated": "free of contamination",
}
_CORRECTED = {"holm": " after Holm's correction", "bh": " after Benjamini-Hochberg", "none": ""}


def blocks(findings: Findings) -> Iterator[Block]:
    about, page = findings.extra["audit"], Page(findings)
    (scores,) = page.main()
    own = [e for e in findings.estimates if "of" in e.details]
    figures, scale = {e.metric: e for e in own}, page.scale(scores[0])
    yield say(f"{page.heading(scores)} · {count(about['systems'], 'system')}", "heading")
    yield say(_verdict(about), "verdict")
    evidence = {
        "reliable": _reliable(figures, scale),
        "discriminative": _discriminative(about, scale),
        "not_saturated": _saturation(figures, scale),
        "valid": _validity(about, own),
        "uncontaminated": _contamination(about, figures),
    }
    for key, name in _PROPERTIES.items():
        title = Text(f"{name.capitalize()}: {about['properties'][key]}", "heading")
        yield [title, *(Text(said, "bullet") for said in evidence[key])]
    if suspects := about["suspect_items"][:_SHOWN]:
        rows = [
            [
                s["item"],
                scale.number(s["score"]),
                f"{_COEFFICIENT.number(s['value'])} {_COEFFICIENT.limits(s['low'], s['high'])}",
                wording.p_value(s["p_adjusted"]),
            ]
            for s in suspects
        ]
        head = ["", "score", "correlation with the rest", "adjusted p"]
        yield [
            Text("The items to read first, for a wrong label", "heading"),
            Table(rows, "<>>>", head),
        ]
    methods = "; ".join(dict.fromkeys(e.method for e in own))
    yield say(
        f"{wording.brackets(own[0].level)}, or for reliability and correlations, of systems "
        f"({methods}). All figures are for systems like these.",
        "method",
    )


def _verdict(about: About) -> str:
    openings = {
        "met": "is shown to be",
        "unmet": "falls short of being",
        "unknown": "may or may not be",
        "not checked": "was not checked for being",
    }
    sentences: list[str] = []
    for standing, words in openings.items():
        if names := [
            name for key, name in _PROPERTIES.items() if about["properties"][key] == standing
        ]:
            joined = " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
            sentences.append(f"{'It' if sentences else about['task']} {words} {joined}.")
    return " ".join(sentences)


def _share(e: Estimate) -> str:
    return f"{count(e.details['count'], 'item')}, {_RATE.figure(e).replace(' ', '% ', 1)}"


def _reliable(figures: Figures, scale: Scale) -> Iterator[str]:
    name, alpha = (
        ("KR-20", figures["kr20"])
        if "kr20" in figures
        else ("Cronbach's alpha", figures["cronbach_alpha"])
    )
    yield f"{name} is {_COEFFICIENT.figure(alpha)}; the bar is {defaults.RELIABILITY_BAR}."
    halves = _COEFFICIENT.figure(figures["split_half"])
    yield f"Two halves of the items agree on the ranking at {halves}."
    if seeds := figures.get("seed_sd"):
        finer = Scale(scale.percent, scale.decimals + 1)
        yield f"A system's SD across seeds is {finer.figure(seeds)}."
    else:
        yield "The spread across seeds is unknown, as each system has one run."


def _discriminative(about: About, scale: Scale) -> Iterator[str]:
    yield (
        f"Among the top {about['top']}, {about['separable']:,} of {count(about['pairs'], 'pair')} "
        f"can be told apart{_CORRECTED[about['correction']]}; the bar is half."
    )
    if about["detectable"] is not None:
        least, most = map(scale.number, about["detectable_range"])
        yield (
            f"One planned comparison finds a gap of {scale.amount(about['detectable'])} four times "
            f"in five (the median; from {least} to {most} over those pairs)."
        )


def _saturation(figures: Figures, scale: Scale) -> Iterator[str]:
    if not (headroom := figures.get("headroom")):
        yield "The scores have no known range; pass --bounds."
        return
    yield (
        f"The best system, {headroom.details['best']}, is {scale.amount(headroom.value)} "
        f"{scale.limits(headroom.low, headroom.high)} from perfect; the bar is 5% of the range."
    )
    yield f"Solved by no system: {_share(figures['solved_by_none'])}."
    yield f"Solved by all: {_share(figures['solved_by_all'])}."


def _validity(about: About, own: Sequence[Estimate]) -> Iterator[str]:
    figures = {e.metric: e for e in own}
    for e in own:
        if "against" in e.details:
            yield (
                f"The rank correlation with {e.details['against']} is {_COEFFICIENT.figure(e)}, "
                f"over {e.n:,} systems; the bar is {defaults.VALIDITY_BAR}."
            )
            if e.high is not None and e.high < 0:
                yield "If less is better on that measure, as for a rank, give it with a minus sign."
    if "spearman" not in figures:
        yield "No other measure of these systems was given; pass --against."
    suspects = about["suspect_items"]
    sure = sum(s["p_adjusted"] < 1 - own[0].level for s in suspects)
    yield (
        f"Stronger systems do worse on {count(len(suspects), 'item')}"
        + f", and on {sure or 'none'} by more than chance explains" * bool(suspects)
        + "."
    )
    if about["duplicates"] is None:
        yield "The sources have no inputs, so duplicates are not checked."
    else:
        clashes = sum(bool(each["conflicting"]) for each in about["duplicates"])
        other = f" In {count(clashes, 'set')} of them the answers differ." * bool(clashes)
        yield f"An earlier item's input is repeated by {_share(figures['duplicates'])}.{other}"
    if commonest := figures.get("commonest_answer"):
        lopsided = " That is unbalanced." * ("unbalanced_answers" in about["faults"])
        yield (
            f"The commonest of {count(commonest.details['answers'], 'answer')}, "
            f"{quoted(commonest.details['answer'], 30)}, is that of {_share(commonest)}.{lopsided}"
        )
    else:
        yield "The sources have no references, so their balance is not checked."


def _contamination(about: About, figures: Figures) -> Iterator[str]:
    if flagged := figures.get("flagged"):
        bar = f"{defaults.NEGLIGIBLE_SHARE:.0%}"
        yield f"The corpus that was scanned has {_share(flagged)}; the bar is {bar}."
    if split := about["over_time"]:
        more = split["worse_than_others"]
        yield (
            f"On items from {split['date']} on, {len(split['worse']):,} of {about['systems']:,} "
            f"systems are shown to be worse, and {len(more):,} of those to fall more than the "
            f"others{f' ({listing(more)})' * bool(more)}."
        )
    if not (flagged or split):
        yield "Pass --overlap with the folder of a scan, or --split-date."
