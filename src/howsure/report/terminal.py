"""A result as a person reads it in a terminal."""

from howsure.core.findings import Findings
from howsure.report import agreement, annotating, columns, extras, judging, overlap, ratings, splits
from howsure.report.scores import Page


def render(findings: Findings) -> str:
    if "links" in findings.extra:
        blocks = list(annotating.links(findings.extra["links"]))
    elif "annotation" in findings.extra:
        blocks = list(annotating.blocks(findings))
    elif "overlap" in findings.extra:
        blocks = list(overlap.blocks(findings))
    elif "split" in findings.extra:
        blocks = list(splits.blocks(findings))
    elif "agreement" in findings.extra:
        blocks = list(agreement.blocks(findings))
    elif "next_pairs" in findings.extra:
        blocks = list(ratings.blocks(findings))
    elif "judging" in findings.extra:
        blocks = list(judging.blocks(findings))
    elif "sample" in findings.extra:
        blocks = [judging.sample(findings.extra["sample"])]
    else:
        blocks = list(Page(findings).blocks())
    blocks += extras.blocks(findings.extra)
    for note in findings.notes:
        blocks.append(columns.paragraph(f"Note ({note.code}): {note.message}", "  "))
    if gate := findings.gate:
        outcome = "passed" if gate.passed else "FAILED"
        blocks.append([f"The gate {gate.option} {gate.fail_on} {outcome}."])
        for failure in gate.failures:
            blocks[-1] += columns.paragraph(f"- {failure}", "  ")
    return "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks if block)
