"""Where an annotation job stands, in words and cells, for reports and the owner's page."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import count, printable
from howsure.core.findings import Findings
from howsure.report import ratings, wording
from howsure.report.agreement import standing_against
from howsure.report.parts import Block, Table, Text, say
from howsure.report.scores import Page
from howsure.report.wording import Scale

About = Mapping[str, Any]
_RATE = Scale(percent=True, decimals=0)
_NOUNS = {"pairwise": "pair", "rate": "answer", "checklist": "answer", "label": "text"}
_FEW, _RATERS_SHOWN = 3, 20


def progress(about: About) -> str:
    votes = count(about["votes"], "vote")
    rest = about["stored"] - about["votes"]
    aside = f" Another {rest:,} are gold, replaced or left out." * bool(rest)
    if about["cases"] is None:
        return f"{votes}.{aside}"
    lacking = f"; {about['lacking']:,} more will finish the job" * bool(about["lacking"])
    return (
        f"{about['finished']:,} of {count(about['cases'], _NOUNS[about['mode']])} have their "
        f"{count(about['raters_per_item'], 'rater')}, with {votes}{lacking}.{aside}"
    )


def agreement(about: About) -> str:
    if (found := about["agreement"]) is None:
        return "No item has two raters' votes, so their agreement is unknown."
    if "band" not in found:
        return "The raters' agreement is undefined so far: the votes are too few, or all alike."
    name = "Cohen's kappa" if found["metric"] == "cohen_kappa" else "Krippendorff's alpha"
    scale = Scale(percent=False, decimals=2)
    figure = f"{name} {scale.number(found['value'])} {scale.limits(found['low'], found['high'])}"
    return standing_against(about["bar"], found, figure)


@dataclass(frozen=True)
class Bar:
    """An interval's places on a line, in percent."""

    low: float
    value: float
    high: float
    mark: float | None = None
    zero: float | None = None


def _bar(three: tuple[Any, Any, Any], start: float, end: float, *mark: float) -> Bar | None:
    if None in three or end <= start:
        return None
    return Bar(*(round(2 + 96 * (x - start) / (end - start), 1) for x in (*three, *mark)))


def agreement_bar(about: About) -> Bar | None:
    if (found := about["agreement"]) is None:
        return None
    three = found["low"], found["value"], found["high"]
    return _bar(three, min(0, found["low"] or 0), 1, about["bar"], 0)


@dataclass(frozen=True)
class Board:
    heads: list[str]
    rows: list[tuple[list[str], Bar | None]]
    verdicts: list[str]


def board(findings: Findings) -> Board:
    mode = findings.extra["annotation"]["mode"]
    paired = "next_pairs" in findings.extra
    ranked = sorted(
        findings.estimates,
        key=lambda e: (e.system * (mode == "label"), e.slice or "", -(e.value or 0)),
    )
    scale = Scale.fitting(ranked, percent=mode in ("checklist", "label"))
    scale = Scale(False, 0, points=True) if paired else scale
    ends = [x for e in ranked for x in (e.low, e.high) if x is not None] or [0]
    rows = []
    for e in ranked:
        cells = [e.system, scale.figure(e), f"{e.n:,}"]
        if paired:
            cells.insert(1, ratings.rank_range(e) + f" in {e.slice}" * bool(e.slice))
        elif mode == "label":
            cells.insert(1, e.metric.removeprefix("share:"))
        rows.append((cells, _bar((e.low, e.value, e.high), min(ends), max(ends))))
    heads = {
        "rate": ["Mean rating", "Items"],
        "checklist": ["Points met, %", "Items"],
        "label": ["Label", "Share, %", "Items"],
    }.get(mode, ["Rank", "Rating", "Votes"])
    few = findings.comparisons if len(findings.comparisons) <= _FEW and mode != "label" else ()
    unit = "vote" if paired else "item"
    return Board(["System", *heads], rows, [wording.verdict(c, scale, unit) for c in few])


def _shares(about: About) -> dict[str, str]:
    """The columns that some rater has."""
    heads = {"gold": "Gold right", "first": "Chose A"}
    return {key: head for key, head in heads.items() if any(r[key] for r in about["raters"])}


def rater_heads(about: About) -> list[str]:
    return ["Votes", "Median time", *_shares(about).values(), "Flags"]


def rater_cells(about: About, rater: Mapping[str, Any]) -> list[str]:
    shares = [rater[key] for key in _shares(about)]
    return [
        f"{rater['votes']:,}",
        "" if rater["seconds"] is None else f"{rater['seconds']:.1f} s",
        *(f"{share['hits']:,} of {share['n']:,}" if share else "" for share in shares),
        ", ".join([*rater["flags"], *["left out"] * rater["left_out"]]),
    ]


def blocks(findings: Findings) -> Iterator[Block]:
    about = findings.extra["annotation"]
    yield say(progress(about), "verdict")
    if not about["stored"]:
        return
    if about["mode"] != "arena":
        yield say(agreement(about), "verdict")
    active = sorted((r for r in about["raters"] if r["votes"]), key=lambda r: not r["flags"])
    heads = ["", *rater_heads(about)]
    rows = [[rater["rater"], *rater_cells(about, rater)] for rater in active[:_RATERS_SHOWN]]
    rest = len(active) - len(rows)
    yield [
        Table(rows, "<" + ">" * (len(heads) - 2) + "<", heads, room=100),
        *say(f"Another {rest:,} are in --json." * bool(rest)),
    ]
    if "next_pairs" in findings.extra:
        yield from ratings.blocks(findings)
    elif about["mode"] == "label" and findings.estimates:
        shown = board(findings)
        yield [Table([cells for cells, _ in shown.rows], "<<>>", shown.heads)]
    else:
        yield from Page(findings).blocks()


def links(findings: Findings) -> Iterator[Block]:
    served = findings.extra["links"]
    size = f", {count(served['cases'], _NOUNS[served['mode']])}" if served["cases"] else ""
    yield say(f"Serving {served['db']} ({served['mode']}{size}).")
    yield [Text("The owner's page. Keep it to yourself:"), Text(served["owner"], "literal")]
    if served["raters"]:
        names = {printable(name): link for name, link in served["raters"].items()}
        room = max(map(len, names))
        rows = [Text(f"{name:<{room}}  {link}", "literal") for name, link in names.items()]
        yield [Text("A link for each rater. The owner's page makes more:"), *rows]
    if served["open"]:
        yield [
            Text("The open link, by which anyone can become a rater:"),
            Text(served["open"], "literal"),
        ]
