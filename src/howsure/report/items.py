"""Items, prompts and outputs, for `show` and `--dry-run`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from howsure.core.errors import count
from howsure.core.values import as_text
from howsure.report.parts import Block, Table, Text, quote, say

_LONGEST = 1500
_MOST_SAMPLES = 3


def shown_items(extra: Mapping[str, Any]) -> Iterator[Block]:
    for item in extra["items"]:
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
            block += quote("reference", " | ".join(dict.fromkeys(map(as_text, item["references"]))))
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
                who, "no answer" if answer["prediction"] is None else as_text(answer["prediction"])
            )
            for output in answer["outputs"]:
                if (
                    str(output["prediction"]).strip() != str(answer["prediction"])
                    and "prompt" in output
                ):
                    block += quote("  it wrote", str(output["prediction"]).strip())
        yield block
    yield say(
        f"Of {count(extra['total'], 'item')}, {extra['matching']:,} {extra['which']}; "
        f"this shows {len(extra['items']):,}. --limit sets how many, and --json has whole prompts."
    )


def _samples(answer: Mapping[str, Any]) -> Block:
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


def dry_run(jobs: Sequence[Mapping[str, Any]]) -> Iterator[Block]:
    prompts: dict[str, Mapping[str, Any]] = {}
    for job in jobs:
        if "prompt" in job:
            prompts.setdefault(job["prompt"], job)
    for prompt, job in prompts.items():
        yield quote(f"The first prompt of {job['system']} on {job['task']}", prompt)
    rows = []
    for job in jobs:
        tokens = (
            f"{'' if job['exact'] else 'about '}{job['prompt_tokens']:,}" if "exact" in job else ""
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
    yield [Table(rows, "<>>>>", ["", "requests", "stored", "tokens in", "most out"])]
    yield say("Nothing was run.", "verdict")


def _prompt(prompt: Any) -> str:
    return (
        prompt
        if isinstance(prompt, str)
        else "\n".join(f"[{m['role']}] {m['content']}" for m in prompt)
    )
