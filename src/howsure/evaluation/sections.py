"""The sections of `run`, `score`, `show`, `tasks` and `--dry-run`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import count
from howsure.core.findings import Findings
from howsure.core.values import as_text
from howsure.report.parts import Block, Text, TextTable, quote, say
from howsure.report.sections import Row, Section

_LONGEST = 1500
_MOST_SAMPLES = 3


@dataclass(frozen=True)
class RunsSection(Section):
    runs: Sequence[Row]
    """Each one's `system`, `task` and `folder`, what it spent, and any tests' `outcomes`."""

    def footer(self, wrote: str) -> Iterator[Block]:
        if tested := [run for run in self.runs if "outcomes" in run]:
            several = len({run["task"] for run in tested}) > 1
            rows = [
                [
                    run["system"] + f" {run['task']}" * several,
                    *(f"{n:,}" for n in run["outcomes"].values()),
                ]
                for run in tested
            ]
            yield [TextTable(rows, "<>>>>>", ["samples", *tested[0]["outcomes"]])]
        kept = " ".join([*self._stored(), wrote]).strip()
        yield say(f"{kept} {self._tokens()}".strip(), "log", brief=kept)

    def _total(self, key: str) -> int:
        return sum(run.get(key, 0) for run in self.runs)

    def _stored(self) -> Iterator[str]:
        if folders := [run["folder"] for run in self.runs if run["folder"]]:
            yield f"Saved in {os.path.commonpath(folders) or '.'}."
        if reused := self._total("reused"):
            yield f"Reused {count(reused, 'stored output')}."

    def _tokens(self) -> str:
        read, written = self._total("prompt_tokens"), self._total("output_tokens")
        replies = f" and {written:,} of replies" if written else ""
        return f"The outputs took {read:,} tokens of prompts{replies}." if read else ""


@dataclass(frozen=True)
class ExportSection(Section):
    exported: Sequence[str]

    def written(self) -> Sequence[str]:
        return self.exported


@dataclass(frozen=True)
class TasksSection(Section):
    heading = "Built-in tasks"

    tasks: Sequence[Row]

    def blocks(self, findings: Findings) -> Iterator[Block]:
        rows = [
            [task["name"], ", ".join(task["metrics"][:2]), task["about"]] for task in self.tasks
        ]
        yield [TextTable(rows, "<<<", ["task", "metrics", ""], room=120)]
        yield say("glue runs all ten GLUE sets. Your own task is a .toml file or a table.")


@dataclass(frozen=True)
class DryRunSection(Section):
    heading = "Dry run"

    dry_run: Sequence[Row]
    """For each system and task, what would be asked."""

    def blocks(self, findings: Findings) -> Iterator[Block]:
        prompts: dict[str, Row] = {}
        for job in self.dry_run:
            if "prompt" in job:
                prompts.setdefault(job["prompt"], job)
        for prompt, job in prompts.items():
            yield quote(f"The first prompt of {job['system']} on {job['task']}", prompt)
        rows = []
        for job in self.dry_run:
            tokens = (
                f"{'' if job['exact'] else 'about '}{job['prompt_tokens']:,}"
                if "exact" in job
                else ""
            )
            most = f"{job['most_output_tokens']:,}" if job.get("most_output_tokens") else ""
            rows.append(
                [
                    f"{job['system']} {job['task']}",
                    f"{job['requests']:,}",
                    f"{job['stored']:,}",
                    tokens,
                    most,
                ]
            )
        yield [TextTable(rows, "<>>>>", ["", "requests", "stored", "tokens in", "most out"])]
        yield say("Nothing was run.", "verdict")


@dataclass(frozen=True, kw_only=True)
class ItemsSection(Section):
    heading = "Items"

    items: Sequence[Row]
    matching: int
    total: int
    which: str
    """What the matching items do, such as `differ`."""

    def blocks(self, findings: Findings) -> Iterator[Block]:
        for item in self.items:
            outputs = [output for answer in item["answers"] for output in answer["outputs"]]
            prompts = dict.fromkeys(
                _prompt(output["prompt"]) for output in outputs if "prompt" in output
            )
            block = say(f"item {item['item']}", "heading")
            for text in prompts or map(as_text, item["inputs"]):
                block += quote(
                    "prompt" if prompts else "input",
                    text if len(text) < _LONGEST else f"…{text[-_LONGEST:]}",
                )
            samples = [_samples(answer) for answer in item["answers"]]
            if item["references"] and not any(samples):
                block += quote(
                    "reference", " | ".join(dict.fromkeys(map(as_text, item["references"])))
                )
            for answer, code in zip(item["answers"], samples, strict=True):
                grades = ", ".join(
                    f"{n} {v:.3g}" for n, v in answer["scores"].items() if not isinstance(v, list)
                )
                who = " ".join(
                    filter(None, (answer["system"], answer["repeat"], grades and f"({grades})"))
                )
                if code:
                    block += [Text(f"{who}:", "literal"), *code]
                    continue
                block += quote(
                    who,
                    "no answer" if answer["prediction"] is None else as_text(answer["prediction"]),
                )
                for output in answer["outputs"]:
                    if (
                        str(output["prediction"]).strip() != str(answer["prediction"])
                        and "prompt" in output
                    ):
                        block += quote("  it wrote", str(output["prediction"]).strip())
            yield block
        yield say(
            f"Of {count(self.total, 'item')}, {self.matching:,} {self.which}; "
            f"this shows {len(self.items):,}. --limit sets how many, and --json has whole prompts."
        )


def _samples(answer: Row) -> Block:
    """The first samples of code, each with its outcome. Nothing for any other answer."""
    given = answer["prediction"]
    entries = given if isinstance(given, list) else []
    samples = [entry for entry in entries if isinstance(entry, dict) and "completion" in entry]
    lines: Block = []
    for at, sample in enumerate(samples[:_MOST_SAMPLES], 1):
        name = f"  sample {at} of {len(samples):,}, {sample.get('outcome', 'not run')}"
        lines += quote(name, sample["completion"].strip("\n")[:_LONGEST])
        if sample.get("detail"):
            lines += quote("  which ended in", sample["detail"])
    return lines


def _prompt(prompt: Any) -> str:
    return (
        prompt
        if isinstance(prompt, str)
        else "\n".join(f"[{m['role']}] {m['content']}" for m in prompt)
    )
