"""The result of `overlap`."""

from collections.abc import Iterator, Mapping
from typing import Any

from howsure.core.errors import count, printable
from howsure.core.findings import Findings
from howsure.report import columns, splits, wording
from howsure.report.parts import Block, Table, Text, say
from howsure.report.wording import Scale

_SHOWN = 5


def sentences(findings: Findings) -> Iterator[str]:
    rates = {e.task: e for e in findings.estimates if e.metric == "flagged" and not e.slice}
    for task in findings.extra["overlap"]["tasks"]:
        judged = count(task["items"] - task["too_short"], "item")
        said = (
            f"{task['task']}: {'' if findings.complete else 'at least '}{task['flagged']:,} of "
            f"{judged} flagged"
        )
        if rate := rates.get(task["task"]):
            scale = Scale.fitting([rate], percent=True)
            said += f", {scale.number(rate.value)}% {scale.limits(rate.low, rate.high)}"
        answered = f" The answer is there too for {task['with_answer']:,}." * bool(
            task["with_answer"]
        )
        yield f"{said}.{answered}"


def about_match(match: Mapping[str, Any]) -> str:
    parts = (
        match["overlap"] and f"{match['overlap']:.0%} of its words",
        match["by"] == "paraphrase" and f"similarity {match['similarity']:.2f}",
        match["answer"] and "with its answer",
        f"{match['file']} line {match['line']}",
    )
    line = f" (line {match['item_line']})" if match["item_line"] else ""
    return f"Item {match['item']}{line}: {', '.join(filter(None, parts))}"


def blocks(findings: Findings) -> Iterator[Block]:
    about, matches = findings.extra["overlap"], findings.extra["matches"]
    ways = f"{about['ngram']}-grams" + " and paraphrases" * (about["min_similarity"] is not None)
    size = f"{about['characters']:,} characters in {count(about['files'], 'file')}"
    yield say(f"{ways} · {size}", "heading")
    yield [Text(said, "verdict") for said in sentences(findings)]
    if sliced := [e for e in findings.estimates if e.metric == "flagged" and e.slice]:
        scale = Scale(percent=True, decimals=1)
        yield [Table([[str(e.slice), f"{e.n:,}", scale.figure(e)] for e in sliced], "<>>")]
    for match in sorted(matches, key=lambda m: (-m["overlap"], -(m["similarity"] or 0)))[:_SHOWN]:
        passage = columns.shortened(printable(match["passage"]), columns.WIDTH - 4)
        yield [Text(about_match(match), "point"), Text(f'"{passage}"', "literal")]
    if len(matches) > _SHOWN:
        also = ", and in matches.jsonl" * bool(about["folder"])
        yield say(f"The other {len(matches) - _SHOWN:,} are in --json{also}.")
    if "contrast" in findings.extra:
        yield from splits.blocks(findings)
    elif rates := [e for e in findings.estimates if e.metric == "flagged"]:
        yield say(f"{wording.brackets(rates[0].level)} ({rates[0].method}).", "method")
    if about["folder"]:
        reused = f" Reused {count(about['reused'], 'finished piece')}." * bool(about["reused"])
        yield say(f"Saved in {about['folder']}.{reused}", "log")
