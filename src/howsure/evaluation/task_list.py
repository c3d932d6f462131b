"""`howsure tasks`: the list, a search of it, and one task's page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from howsure.benchmarks.registry import USUAL_SETS
from howsure.core.errors import count, listing
from howsure.core.findings import Findings
from howsure.core.metric import OfParts
from howsure.core.prompt import Prompt
from howsure.core.task import Task
from howsure.metrics import registry
from howsure.report.parts import Block, TextTable, facts_table, quote, say
from howsure.report.sections import Row, Section

DISAGREEMENT = 0.2
"""The share of items on which two systems are taken to differ, for the least gap."""


def row_of(task: Task) -> dict[str, object]:
    return {
        "name": task.name,
        "about": task.about,
        "metrics": [
            getattr(metric, "name", None) or getattr(metric, "__name__", metric)
            for metric in task.metrics
        ],
        "splits": list(task.splits),
        "version": task.version,
        "suites": [suite for suite, names in USUAL_SETS.items() if task.name in names],
    }


def matches(task: Task, words: Sequence[str]) -> bool:
    """Whether each word starts one in what is said of the task."""
    card = task.card and (task.card.source, task.card.authors)
    return has_words(f"{list(row_of(task).values())} {card or ''}", words)


def has_words(text: str, words: Sequence[str]) -> bool:
    """Whether each starts a word of the text, in any letter case."""
    said = text.casefold()
    return all(re.search(rf"(?<![a-z]){re.escape(word.casefold())}", said) for word in words)


def page_of(task: Task, detectable: float | None) -> dict[str, object]:
    """Its row, with all else that is known without its data."""
    facts = ("source", "revision", "part", "authors", "licence", "size", "clusters")
    metrics = (spec.maker for spec in registry.choose(task.metrics))
    parts = [metric.part for metric in metrics if isinstance(metric, OfParts)]
    return {
        **row_of(task),
        **{fact: getattr(task.card, fact, None) or None for fact in facts},
        "unit": task.layout.unit,
        "cluster": task.layout.cluster,
        "slices": list(dict.fromkeys([*task.layout.slices, *parts])),
        "prompts": {name: _described(prompt) for name, prompt in task.prompts.items()},
        "chat_prompt": task.chat_prompt,
        "detectable": detectable,
    }


def _described(prompt: Prompt) -> dict[str, object]:
    return {key: value for key, value in prompt.description().items() if key != "examples"}


@dataclass(frozen=True)
class TasksSection(Section):
    heading = "Built-in tasks"

    tasks: Sequence[Row]

    def blocks(self, findings: Findings) -> Iterator[Block]:
        if len(self.tasks) == 1 and "prompts" in self.tasks[0]:
            yield from _page(self.tasks[0])
            return
        head = ["task", "main metric"]
        rows = [[task["name"], task["metrics"][0], task["about"]] for task in self.tasks]
        yield [TextTable(rows, "<<<", [*head, ""], [*head, "what it is"], room=120)]
        yield say(
            f"{' and '.join(USUAL_SETS)} run the usual sets for those models, and glue all ten of "
            "its own. howsure tasks NAME describes one. Your own task is a .toml file or a table. "
            "With the lm-eval extra, a search also finds lm-evaluation-harness's."
        )


def _page(task: Row) -> Iterator[Block]:
    yield say(" · ".join(filter(None, (task["name"], task["about"]))), "heading")
    size = count(task["size"], task["unit"]) if task["size"] else ""
    facts = {
        "authors": task["authors"],
        "source": ", ".join(filter(None, (task["source"], task["part"]))),
        "revision": task["revision"],
        "licence": task["licence"],
        "size": size,
        "splits": listing(filter(None, task["splits"])),
        "metrics": listing(task["metrics"]),
        "clustered by": task["cluster"],
        "slices": listing(task["slices"]),
        "in": listing(task["suites"]),
    }
    yield facts_table(facts)
    for place, (name, prompt) in enumerate(task["prompts"].items()):
        uses = ["the default"] if not place else []
        uses += ["for chat models"] if name == task["chat_prompt"] else []
        uses += [count(prompt["shots"], "shot")]
        uses += [f"up to {prompt['max_tokens']:,} tokens"] if prompt["max_tokens"] else []
        uses += [f"scores {prompt['continuation']}"] if "continuation" in prompt else []
        text = "\n\n".join(filter(None, (prompt[key] for key in ("system", "header", "template"))))
        yield quote(f"prompt {name} ({', '.join(uses)})", text)
    yield say(_least_gap(task), "verdict")


def _least_gap(task: Row) -> str:
    pilot = "howsure power gives the figure for your systems, from their runs."
    if (gap := task["detectable"]) is None:
        return f"The least gap that it can detect depends on how the scores vary. {pilot}"
    clusters = ""
    if task["clusters"]:
        clusters = f", and the items of each of its {task['clusters']:,} clusters go together"
    elif task["cluster"]:
        clusters = "; its clusters may raise that"
    return (
        f"It can detect a gap of {100 * gap:.1f} points (80% power, α = 0.05), if two systems "
        f"differ on {max(DISAGREEMENT, gap):.0%} of its items{clusters}. {pilot}"
    )
