"""Which blocks a result has, by the keys that its command added."""

from collections.abc import Callable, Iterable

from howsure.core.findings import Findings
from howsure.report import (
    agreement,
    annotating,
    auditing,
    extras,
    judging,
    overlap,
    ratings,
    splits,
    studies,
)
from howsure.report.parts import Block, Text
from howsure.report.scores import Page

_KINDS: dict[str, Callable[[Findings], Iterable[Block]]] = {
    "links": annotating.links,
    "annotation": annotating.blocks,
    "study": studies.blocks,
    "audit": auditing.blocks,
    "overlap": overlap.blocks,
    "contrast": splits.blocks,
    "agreement": agreement.blocks,
    "next_pairs": ratings.blocks,
    "judging": judging.blocks,
    "sample": judging.sample,
}
SCORES = "scores"
SCORED = (SCORES, "judging", "annotation")
"""The kinds whose answer is the systems' scores."""


def kind_of(findings: Findings) -> str:
    return next((key for key in _KINDS if key in findings.extra), SCORES)


def page_of(findings: Findings) -> Page | None:
    kind = kind_of(findings)
    if kind == "judging":
        return judging.page(findings)
    if kind == "study":
        return studies.page(findings)
    if "power" in findings.extra or "next_pairs" in findings.extra:
        return None
    return Page(findings) if kind in (*SCORED, "audit") else None


def body(findings: Findings) -> list[Block]:
    kind = kind_of(findings)
    own = Page(findings).blocks() if kind == SCORES else _KINDS[kind](findings)
    return [block for block in (*own, *extras.blocks(findings.extra)) if block]


def gate(findings: Findings) -> Block:
    """A study's checklist is a gate that has said it all."""
    if not (found := findings.gate) or not found.option.startswith("--"):
        return []
    outcome = "passed" if found.passed else "FAILED"
    baselines = {c.baseline for c in findings.comparisons}
    if len(baselines) == 1 and kind_of(findings) in SCORED:
        outcome += f", with {baselines.pop()} as the baseline"
    if found.passed and any(note.code == "missing-items" for note in findings.notes):
        outcome += "; see the note on missing items"
    return [
        Text(f"The gate {found.option} {found.fail_on} {outcome}.", "verdict"),
        *(Text(failure, "bullet") for failure in found.failures or found.tolerated),
    ]
