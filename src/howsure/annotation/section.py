"""Where an annotation job stands, in words and cells, for reports and the owner's page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from howsure.agreement.section import against_bar
from howsure.core import defaults
from howsure.core.errors import count, printable
from howsure.core.findings import Estimate, Findings
from howsure.ranking.section import RankingSection, in_slice
from howsure.report import wording
from howsure.report.leaderboard import rank_range
from howsure.report.page import FEW, Page
from howsure.report.parts import Block, Text, TextTable, named_rows, say
from howsure.report.sections import Row, Section
from howsure.report.wording import Scale, without_options

_NOUNS = {"pairwise": "pair", "rate": "answer", "checklist": "answer", "label": "text"}
_RATERS_SHOWN = 20


@dataclass(frozen=True)
class Bar:
    """An interval's places on a line, in percent."""

    low: float
    value: float
    high: float
    mark: float | None = None
    zero: float | None = None


@dataclass(frozen=True)
class OwnerTable:
    """The leaderboard as the owner's page has it."""

    heads: list[str]
    rows: list[tuple[list[str], Bar | None]]
    verdicts: list[str]


@dataclass(frozen=True, kw_only=True)
class JobSection(Section):
    key, heading = "annotation", "Human judgments"

    mode: str
    votes: int
    """Those that count, of all that are `stored`."""
    stored: int
    cases: int | None
    """None in an arena, as are the next four."""
    finished: int | None
    raters_per_item: int | None
    lacking: int | None
    raters_needed: int | None
    """The fewest new ones, without whom the job cannot be finished."""
    agreement: Estimate | None
    bar: float = defaults.AGREEMENT_BAR
    raters: Sequence[Row]

    def to_dict(self) -> dict[str, Any]:
        job = {field.name: getattr(self, field.name) for field in fields(JobSection)}
        return {self.key: job | {"agreement": self.agreement and self.agreement.to_dict()}}

    def progress(self) -> str:
        votes = count(self.votes, "vote")
        rest = self.stored - self.votes
        aside = f" Gold, replaced or left out: {rest:,} more." if rest else ""
        if self.cases is None:
            return f"{votes}.{aside}"
        lacking = f"; {self.lacking:,} more will finish the job" if self.lacking else ""
        if self.raters_needed:
            lacking += f", but that takes at least {count(self.raters_needed, 'new rater')}"
        return (
            f"{self.finished:,} of {count(self.cases, _NOUNS[self.mode])} have their "
            f"{count(self.raters_per_item or 0, 'rater')}, with {votes}{lacking}.{aside}"
        )

    def agreement_in_words(self) -> str:
        if (agreement := self.agreement) is None:
            return "No item has two raters' votes, so their agreement is unknown."
        if "band" not in agreement.details:
            return "The raters' agreement is undefined so far: the votes are too few, or all alike."
        name = "Cohen's kappa" if agreement.metric == "cohen_kappa" else "Krippendorff's alpha"
        scale = Scale(percent=False, decimals=2)
        return against_bar(self.bar, agreement, f"{name} {scale.interval(agreement)}")

    def agreement_bar(self) -> Bar | None:
        if (agreement := self.agreement) is None:
            return None
        three = agreement.low, agreement.value, agreement.high
        return _bar(three, min(0, agreement.low or 0), 1, self.bar, 0)

    def board(self, findings: Findings) -> OwnerTable:
        mode, paired = self.mode, isinstance(self, RankingSection)
        ranked = sorted(
            findings.estimates,
            key=lambda e: (e.system if mode == "label" else "", e.slice or "", -(e.value or 0)),
        )
        scale = Scale.fitting(ranked, percent=mode in ("checklist", "label"))
        scale = Scale(False, 0, points=True) if paired else scale
        ends = [x for e in ranked for x in (e.low, e.high) if x is not None] or [0]
        rows = []
        for e in ranked:
            cells = [e.system, scale.interval(e), f"{e.n:,}"]
            if paired:
                cells.insert(1, rank_range(e) + in_slice(e.slice))
            elif mode == "label":
                cells.insert(1, e.metric.removeprefix("share:"))
            rows.append((cells, _bar((e.low, e.value, e.high), min(ends), max(ends))))
        heads = {
            "rate": ["Mean rating", "Items"],
            "checklist": ["Points met, %", "Items"],
            "label": ["Label", "Share, %", "Items"],
        }.get(mode, ["Rank", "Rating", "Votes"])
        few = findings.comparisons if len(findings.comparisons) <= FEW and mode != "label" else ()
        unit = "vote" if paired else "item"
        verdicts = [without_options(wording.verdict(c, scale, unit)) for c in few]
        return OwnerTable(["System", *heads], rows, verdicts)

    @cached_property
    def _shares(self) -> dict[str, str]:
        """The columns that some rater has."""
        heads = {"gold": "Gold right", "first": "Chose A"}
        return {key: head for key, head in heads.items() if any(r[key] for r in self.raters)}

    def rater_heads(self) -> list[str]:
        return ["Votes", "Median time", *self._shares.values(), "Flags"]

    def rater_cells(self, rater: Row) -> list[str]:
        shares = [rater[key] for key in self._shares]
        return [
            f"{rater['votes']:,}",
            "" if rater["seconds"] is None else f"{rater['seconds']:.1f} s",
            *(f"{share['hits']:,} of {share['n']:,}" if share else "" for share in shares),
            ", ".join([*rater["flags"], "left out"] if rater["left_out"] else rater["flags"]),
        ]

    def blocks(self, findings: Findings) -> Iterator[Block]:
        yield say(self.progress(), "verdict")
        if not self.stored:
            return
        if self.mode != "arena":
            yield say(self.agreement_in_words(), "verdict")
        active = sorted((r for r in self.raters if r["votes"]), key=lambda r: not r["flags"])
        heads = self.rater_heads()
        rows = [[rater["rater"], *self.rater_cells(rater)] for rater in active[:_RATERS_SHOWN]]
        rest = len(active) - len(rows)
        yield [
            replace(named_rows("Rater", rows, f"<{'>' * (len(heads) - 1)}<", *heads), room=100),
            *say(f"Another {rest:,} are in --json." if rest else ""),
        ]
        if self.mode == "label" and findings.estimates:
            shown = self.board(findings)
            yield [TextTable([cells for cells, _ in shown.rows], "<<>>", shown.heads)]
        else:
            for block in super().blocks(findings):
                yield [_unadvised(part) if isinstance(part, Text) else part for part in block]

    def headlines(self, findings: Findings, page: Page | None) -> Iterator[Text]:
        return map(_unadvised, super().headlines(findings, page))


@dataclass(frozen=True, kw_only=True)
class RankedJobSection(JobSection, RankingSection):
    """A job of votes on pairs, whose leaderboard is that of `rank`."""

    def to_dict(self) -> dict[str, Any]:
        return {"controls": self.controls, "next_pairs": self.next_pairs, **super().to_dict()}


@dataclass(frozen=True, kw_only=True)
class LinksSection(Section):
    key, scored = "links", False

    db: str
    mode: str
    cases: int
    owner: str
    raters: Mapping[str, str]
    open: str | None

    def blocks(self, findings: Findings) -> Iterator[Block]:
        size = f", {count(self.cases, _NOUNS[self.mode])}" if self.cases else ""
        yield say(f"Serving {self.db} ({self.mode}{size}).")
        yield [Text("The owner's page. Keep it to yourself:"), Text(self.owner, "literal")]
        if self.raters:
            names = {printable(name): link for name, link in self.raters.items()}
            room = max(map(len, names))
            rows = [Text(f"{name:<{room}}  {link}", "literal") for name, link in names.items()]
            yield [Text("A link for each rater. The owner's page makes more:"), *rows]
        if self.open:
            yield [
                Text("The open link, by which anyone can become a rater:"),
                Text(self.open, "literal"),
            ]


def _unadvised(part: Text) -> Text:
    brief = part.brief and without_options(part.brief)
    return replace(part, text=without_options(part.text), brief=brief)


def _bar(three: tuple[Any, Any, Any], start: float, end: float, *mark: float) -> Bar | None:
    if None in three or end <= start:
        return None
    return Bar(*(round(2 + 96 * (x - start) / (end - start), 1) for x in (*three, *mark)))
