"""The result of `overlap`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.contamination.rules import MatchRules
from howsure.core.errors import count, printable
from howsure.core.findings import Estimate, Findings
from howsure.core.task_names import on_task
from howsure.report import columns, wording
from howsure.report.figures import Picture, drawn, point_of
from howsure.report.headlines import score_in_words
from howsure.report.item_parts import Card, ItemList, Passage
from howsure.report.page import Page
from howsure.report.parts import Block, Text, TextTable, say
from howsure.report.plots import Heads
from howsure.report.sections import Row, Section, json_of
from howsure.report.splits import SplitSection
from howsure.report.wording import PERCENT, Scale

_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class TaskCounts:
    task: str
    items: int
    flagged: int
    with_answer: int
    too_short: int


@dataclass(frozen=True, kw_only=True)
class OverlapSection(Section):
    key, heading, scored = "overlap", "Contamination", False

    rules: MatchRules
    tasks: list[TaskCounts]
    corpus_field: Sequence[str]
    files: int
    characters: int
    unread: Sequence[Row]
    computed: int
    reused: int
    folder: str | None
    matches: Sequence[Row]
    """One for each flagged item."""
    split: SplitSection | None = None
    """Where there are systems' scores, those on clean items and on flagged ones."""

    def to_dict(self) -> dict[str, Any]:
        scan = json_of(self, without=["rules", "matches", "split"])
        return {self.key: json_of(self.rules, without=["device"]) | scan, "matches": self.matches}

    def _verdicts(self, findings: Findings) -> Iterator[Text]:
        rates = {e.task: e for e in findings.estimates if e.metric == "flagged" and not e.slice}
        for task in self.tasks:
            judged = count(task.items - task.too_short, "item")
            share = f"{'' if findings.complete else 'at least '}{task.flagged:,} of {judged}"
            sentence = f"{task.task}: {share} flagged"
            headline = f"The corpus seems to hold {share}{on_task(task.task, 'of')}"
            if rate := rates.get(task.task):
                scale = Scale.fitting([rate], percent=True)
                sentence += f", {scale.number(rate.value)}% {scale.limits(rate.low, rate.high)}"
                headline += f", or {score_in_words(rate, scale).replace(' ', '% ', 1)}"
            end = (
                f". The answer is there too for {task.with_answer:,}." if task.with_answer else "."
            )
            yield Text(sentence + end, "verdict", headline=headline + end)

    def blocks(self, findings: Findings) -> Iterator[Block]:
        rules, matches = self.rules, self.matches
        ways = f"{rules.ngram}-grams" + ("" if rules.min_similarity is None else " and paraphrases")
        size = f"{self.characters:,} characters in {count(self.files, 'file')}"
        yield say(f"{ways} · {size}", "heading")
        yield list(self._verdicts(findings))
        if sliced := [e for e in findings.estimates if e.metric == "flagged" and e.slice]:
            rows = [[str(e.slice), f"{e.n:,}", PERCENT.interval(e)] for e in sliced]
            yield [TextTable(rows, "<>>", roomy_head=["slice", "items", "flagged, %"])]
        strongest = sorted(matches, key=lambda m: (-m["overlap"], -(m["similarity"] or 0)))
        for match in strongest[:_SHOWN]:
            passage = columns.shortened(printable(match["passage"]), columns.WIDTH - 4)
            yield [Text(_about_match(match), "point"), Text(f'"{passage}"', "literal")]
        if len(matches) > _SHOWN:
            also = ", and in matches.jsonl" if self.folder else ""
            yield say(f"The other {len(matches) - _SHOWN:,} are in --json{also}.")
        if self.split:
            yield from self.split.blocks(findings)
        elif rates := [e for e in findings.estimates if e.metric == "flagged"]:
            yield say(f"{wording.brackets(rates[0].level)} ({rates[0].method}).", "method")
        if self.folder:
            reused = f" Reused {count(self.reused, 'finished piece')}." if self.reused else ""
            yield say(f"Saved in {self.folder}.{reused}", "log")

    def procedure(self) -> Iterator[str]:
        rules = self.rules
        rule = f"any {rules.ngram} of its words in a row"
        if rules.min_overlap:
            rule = f"{rules.min_overlap:.0%} of its words, in runs of {rules.ngram},"
        yield (
            f"We searched {self.characters:,} characters in {count(self.files, 'file')}, without "
            f"regard to case or punctuation, and flagged an item if {rule} were there. A shorter "
            f"item had to be there whole, and one under {rules.min_words} words was not judged."
        )
        if rules.min_similarity is not None:
            yield (
                f"An item was also flagged if a passage had a cosine similarity of "
                f"{rules.min_similarity:g} with it, by {rules.embedder}."
            )

    def pictures(self, findings: Findings, page: Page | None) -> Iterator[Picture]:
        rates = [e for e in findings.estimates if e.metric == "flagged"]
        scale, has_tasks = Scale.fitting(rates, percent=True), len(self.tasks) > 1

        def name(e: Estimate) -> str:
            return f"{e.task}, {e.slice}" if has_tasks and e.slice else e.slice or e.task

        yield from drawn(
            rates,
            lambda e: point_of(e, name(e), scale),
            "items flagged, %",
            "The share of items that are in the corpus",
            0,
            Heads("items"),
        )
        if self.split:
            yield from self.split.pictures(findings, page)

    def item_lists(self) -> Iterator[ItemList]:
        cards = (
            Card(m["item"], m["passage"][:160], [Passage(_about_match(m), m["passage"])])
            for m in self.matches
        )
        if ids := [match["item"] for match in self.matches]:
            yield ItemList(f"{count(len(ids), 'item')} in the corpus", ids, cards)


def _about_match(match: Row) -> str:
    parts = (
        f"{match['overlap']:.0%} of its words" if match["overlap"] else "",
        f"similarity {match['similarity']:.2f}" if match["by"] == "paraphrase" else "",
        "with its answer" if match["answer"] else "",
        f"{match['file']} line {match['line']}",
    )
    line = f" (line {match['item_line']})" if match["item_line"] else ""
    return f"Item {match['item']}{line}: {', '.join(filter(None, parts))}"
