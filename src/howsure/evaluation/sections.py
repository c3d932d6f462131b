"""The sections of `run`, `score`, `show` and `--dry-run`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import count, listing
from howsure.core.findings import Findings
from howsure.core.limiter import money
from howsure.core.messages import as_reply, is_conversation, readable, split_turns, turns_of
from howsure.core.model import every_step, logprobs_of, scored_in_windows
from howsure.core.replies import answer_key, continuation
from howsure.core.task_names import on_task
from howsure.core.traces import BY_LENGTH
from howsure.core.values import as_text, start_of
from howsure.report.parts import Block, Text, TextTable, named_rows, quote, say, unpublished
from howsure.report.privacy import is_private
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
            rows = []
            for run in tested:
                name = f"{run['system']} {run['task']}" if several else run["system"]
                rows.append([name, *(f"{n:,}" for n in run["outcomes"].values())])
            yield [TextTable(rows, "<>>>>>", ["samples", *tested[0]["outcomes"]])]
        kept = " ".join([*self._stored(), wrote]).strip()
        yield say(f"{kept} {self._tokens()}".strip(), "log", brief=kept)

    def _total(self, key: str) -> Any:
        return sum(run.get(key, 0) for run in self.runs)

    def _stored(self) -> Iterator[str]:
        if folders := [run["folder"] for run in self.runs if run["folder"]]:
            yield f"Saved in {os.path.commonpath(folders) or '.'}."
        if reused := self._total("reused"):
            yield f"Reused {count(reused, 'stored output')}."
        if spent := self._total("spent"):
            asked = (run for run in self.runs if run.get("computed") and "prompt_tokens" in run)
            unpriced = listing(dict.fromkeys(run["system"] for run in asked if "spent" not in run))
            rest = f", leaving out {unpriced}, with no price" if unpriced else ""
            yield f"Spent {money(spent)}{rest}."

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
            block = quote(f"The first prompt of {job['system']}{on_task(job['task'])}", prompt)
            yield unpublished(block) if is_private(job["task"]) else block
        rows = []
        for job in self.dry_run:
            tokens = ""
            if "exact" in job:
                tokens = f"{'' if job['exact'] else 'about '}{job['prompt_tokens']:,}"
            most = f"{job['most_output_tokens']:,}" if job.get("most_output_tokens") else ""
            name = f"{job['system']} {job['task']}"
            rows.append([name, f"{job['requests']:,}", f"{job['stored']:,}", tokens, most])
        yield [named_rows("run", rows, "<>>>>", "requests", "stored", "tokens in", "most out")]
        yield say(self._most_cost())
        yield say("Nothing was run.", "verdict")

    def _most_cost(self) -> str:
        priced = [job for job in self.dry_run if "most_cost" in job]
        most = sum(job["most_cost"] for job in priced)
        plain = sum(job["most_cost_without_thinking"] for job in priced)
        unless = f", or {money(plain)} if no model reasons" if plain < most else ""
        unpriced = listing(dict.fromkeys(j["system"] for j in self.dry_run if "most_cost" not in j))
        rest = f" That leaves out {unpriced}, with no price." if unpriced else ""
        return f"It could cost up to {money(most)}{unless}.{rest}" if priced else ""


@dataclass(frozen=True, kw_only=True)
class ItemsSection(Section):
    heading = "Items"

    items: Sequence[Row]
    matching: int
    total: int
    which: str
    """What the matching items do, such as `differ`."""
    private: bool = False

    def blocks(self, findings: Findings) -> Iterator[Block]:
        yield from (unpublished(b) if self.private else b for b in map(_item, self.items))
        yield say(
            f"Of {count(self.total, 'item')}, {self.matching:,} {self.which}; "
            f"this shows {len(self.items):,}. --limit sets how many, and -v has whole prompts."
        )


def _item(item: Row) -> Block:
    """An item's prompts or inputs, its references, and each system's answer."""
    outputs = [output for answer in item["answers"] for output in answer["outputs"]]
    firsts = (every_step(o)[0] if _converses(item, o) else o for o in outputs)
    prompts = dict.fromkeys(readable(output["prompt"]) for output in firsts if "prompt" in output)
    block = say(f"item {item['item']}", "heading")
    for text in prompts or map(readable, _opening(item)):
        end = f"…{text[-_LONGEST:]}" if len(text) > _LONGEST else None
        block += quote("prompt" if prompts else "input", text, end)
    is_document = any(map(scored_in_windows, outputs))
    if item["references"] and not (is_document or any(map(_samples, item["answers"]))):
        block += quote("reference", " | ".join(dict.fromkeys(map(as_text, item["references"]))))
    for answer in item["answers"]:
        block += _conversation(item, answer) or _answer(answer)
    for verdict in item.get("verdicts", ()):
        said = "no verdict" if verdict["verdict"] is None else as_text(verdict["verdict"])
        about = " ".join([" against ".join(verdict["systems"]), verdict["criterion"]]).strip()
        block += quote(f"{verdict['judge']} on {about}", said)
        block += quote("  it wrote", verdict["reply"].strip()) if verdict["reply"] else []
        block += quote("  it failed", verdict["failure"]) if "failure" in verdict else []
    return block


def _converses(item: Row, output: Row) -> bool:
    return "tool_calls" in output or any(map(is_conversation, item["inputs"]))


def _opening(item: Row) -> list[Any]:
    inputs = item["inputs"] or item.get("sources", {}).values()
    return [split_turns(each)[0] if is_conversation(each) else each for each in inputs]


def _long(name: str, text: str) -> Block:
    return quote(name, text, start_of(text, _LONGEST) if len(text) > _LONGEST else None)


def _conversation(item: Row, answer: Row) -> Block:
    """All that followed the prompt, in each sample, with the checks that it failed."""
    outputs, checks = answer["outputs"], answer.get("checks", ())
    if not (checks or any(_converses(item, output) for output in outputs)):
        return []
    later = turns_of(item["inputs"])[1]
    block: Block = []
    size = max(len(outputs), len(checks))
    for number in range(size):
        sample = checks[number] if checks else {"results": (), "tool_calls": ()}
        output = {"prediction": answer["prediction"], "tool_calls": sample["tool_calls"]}
        output = dict(outputs[number]) if len(outputs) == size else output
        name = _label(answer) if not number else ""
        name += f"{', ' if name else '  '}sample {number + 1}" if size > 1 else ""
        block += quote(name, as_reply(continuation(output, later)) or "no answer")
        if isinstance(returned := output["prediction"], dict) and answer_key(returned):
            block += _long("  it returned", as_text(returned))
        for result in (result for result in sample["results"] if not result["passed"]):
            block += quote(f"  it failed {result['name']}", result["reason"])
    return block


def _label(answer: Row) -> str:
    numbers = {name: v for name, v in answer["scores"].items() if isinstance(v, int | float)}
    scores = (f"{name} {value:.3g}" for name, value in numbers.items())
    label = " ".join(filter(None, (answer["system"], answer["repeat"])))
    if grades := ", ".join(scores):
        label += f" ({grades})"
    return label


def _answer(answer: Row) -> Block:
    label = _label(answer)
    if code := _samples(answer):
        return [Text(f"{label}:", "literal"), *code]
    prediction = answer["prediction"]
    said = "no answer" if prediction is None else as_text(prediction)
    for output in filter(scored_in_windows, answer["outputs"]):
        said = _of_document(output)
    by_length = next(filter(answer["scores"].__contains__, BY_LENGTH), None)
    if by_length and answer["scores"].get("accuracy") != answer["scores"][by_length]:
        said += f", the likeliest; {by_length} allows for length, and may take another"
    block = quote(label, said)
    if "failure" in answer:
        block += quote("  it failed", answer["failure"])
    for output in answer["outputs"]:
        reply = str(output["prediction"]).strip()
        if options := answer.get("scored") or output.get("options"):
            pairs = zip(options, logprobs_of(output), strict=False)
            block += quote(
                "  log-probabilities", "\n".join(f"{x:.2f}  {text}" for text, x in pairs)
            )
        elif answer_key(output["prediction"]) and output["prediction"] != prediction:
            block += _long("  it returned", as_text(output["prediction"]))
        elif "prompt" in output and reply != str(prediction):
            block += quote("  it wrote", reply)
    for reply in answer.get("replies", ()):
        block += quote("  it wrote", reply.strip())
    return block


def _of_document(output: Row) -> str:
    tokens = max(1, output["tokens"])
    said = f"loss {output['prediction'] / tokens:.3g} on {count(output['tokens'], 'token')}"
    if "kl" not in output:
        return said
    return (
        f"{said}, kl {output['kl'] / tokens:.3g}, top-1 agreement {output['agreed'] / tokens:.1%}"
    )


def _samples(answer: Row) -> Block:
    """The first samples of code, each with its outcome. Nothing for any other answer."""
    entries = answer["prediction"] if isinstance(answer["prediction"], list) else []
    samples = [entry for entry in entries if isinstance(entry, dict) and "completion" in entry]
    lines: Block = []
    for number, sample in enumerate(samples[:_MOST_SAMPLES], 1):
        name = f"  sample {number} of {len(samples):,}, {sample.get('outcome', 'not run')}"
        lines += _long(name, sample["completion"].strip("\n"))
        if sample.get("detail"):
            lines += quote("  which ended in", sample["detail"])
    return lines
