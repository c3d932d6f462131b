"""What a report holds, whatever its format."""

from dataclasses import dataclass, replace
from typing import Self

from howsure.core.errors import listing
from howsure.core.findings import Findings
from howsure.core.notes import Note
from howsure.report import methods, outline, ratings, repeating
from howsure.report.headlines import headlines
from howsure.report.parts import Block, Part, Table, Text
from howsure.report.scores import Page

_TITLES = {
    "audit": "Audit",
    "overlap": "Contamination",
    "contrast": "Before and after a date",
    "agreement": "Agreement",
    "annotation": "Human judgments",
    "next_pairs": "Ranking",
    "judging": "Judged by a model",
    "sample": "A sample to label",
    "power": "Power",
    "tasks": "Built-in tasks",
    "items": "Items",
    "dry_run": "Dry run",
}


@dataclass(frozen=True)
class Document:
    title: str
    verdicts: list[str]
    body: list[Block]
    notes: tuple[Note, ...]
    methods: str
    repeat: Block
    page: Page | None
    """The systems' scores, if the result is about such."""

    @classmethod
    def of(cls, findings: Findings) -> Self:
        page = outline.page_of(findings)
        blocks = outline.body(findings)
        texts = [part for block in blocks for part in block if isinstance(part, Text)]
        verdicts = [
            *["The work is unfinished, and so is this report."] * (not findings.complete),
            *(text.text for text in texts if text.role == "verdict"),
            *(headlines(page) if page and outline.kind_of(findings) in outline.SCORED else ()),
            *(ratings.headlines(findings) if "next_pairs" in findings.extra else ()),
        ]
        gate = [part.text for part in outline.gate(findings) if isinstance(part, Text)]

        def is_said(part: object) -> bool:
            return isinstance(part, Text) and (
                part.role in ("verdict", "method", "log")
                or (part.role == "plain" and any(said.endswith(part.text) for said in verdicts))
            )

        body = [[_headed(part) for part in block if not is_said(part)] for block in blocks]
        brackets = [text.text for text in texts if text.role == "method"]
        return cls(
            _title(findings),
            [*verdicts, *gate],
            [block for block in body if block],
            findings.notes,
            methods.paragraph(findings, page, brackets),
            repeating.recipe(findings),
            page,
        )


def _headed(part: Part) -> Part:
    return replace(part, head=part.head or part.roomy_head) if isinstance(part, Table) else part


def _title(findings: Findings) -> str:
    if "study" in findings.extra:
        return str(findings.extra["study"]["title"])
    kind = next((title for key, title in _TITLES.items() if key in findings.extra), "")
    systems = list(dict.fromkeys(e.system for e in findings.estimates))
    tasks = list(dict.fromkeys(e.task for e in findings.estimates))
    where = listing(tasks) if len(tasks) <= 2 else f"{len(tasks):,} tasks"
    if kind or not systems:
        return ": ".join(filter(None, (kind, where))) or "Result"
    who = " and ".join(systems) if len(systems) <= 2 else f"{len(systems):,} systems"
    return f"{who} on {where}"
