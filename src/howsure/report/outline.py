"""The order of a result's blocks, which every renderer follows: the body, then the gate."""

from howsure.core.errors import listing
from howsure.report.parts import Block, Text, say
from howsure.report.result import Result


def body(result: Result) -> list[Block]:
    files = [name for section in result.sections for name in section.written()]
    wrote = f"Wrote {listing(files)}." if files else ""
    footer = [block for section in result.sections for block in section.footer(wrote)]
    blocks = *result.lead.blocks(result), *(footer or [say(wrote, "log")])
    return [block for block in blocks if block]


def gate(result: Result) -> Block:
    """A study's checklist is a gate that has said it all."""
    if not (check := result.gate) or not check.option.startswith("--"):
        return []
    outcome = "passed" if check.passed else "FAILED"
    baselines = {c.baseline for c in result.comparisons}
    if len(baselines) == 1 and check.option == "--fail-on" and result.lead.scored:
        outcome += f", with {baselines.pop()} as the baseline"
    if check.passed and any(note.code == "missing-items" for note in result.notes):
        outcome += "; see the note on missing items"
    return [
        Text(f"The gate {check.title} {outcome}.", "verdict"),
        *(
            Text(failure, "bullet")
            for failure in check.failures or (*check.tolerated, *check.cleared)
        ),
    ]
