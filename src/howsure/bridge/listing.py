"""`howsure tasks`: the harness's tasks that a search finds, and the page of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from howsure.bridge import index
from howsure.bridge.definitions import Definition
from howsure.bridge.selection import select
from howsure.core.errors import count, listing
from howsure.core.findings import Findings
from howsure.core.harness import PREFIX
from howsure.evaluation.task_list import TasksSection, has_words
from howsure.report.parts import Block, TextTable, facts_table, say
from howsure.report.sections import Row

_MOST_SHOWN = 12


def search(words: Sequence[str]) -> list[Row]:
    """Those in whose name or data set each word starts one. The shortest names come first."""
    known = index.stock()
    found = [each for each in known.values() if has_words(f"{each.name} {each.dataset}", words)]
    found.sort(key=lambda each: (not has_words(each.name, words), len(each.name), each.name))
    return [_row(each, known) for each in found]


def pages(spec: str) -> list[Row]:
    """With each one's `file`, for a file of the user's to include."""
    selection = select(spec)
    chosen = (selection.definitions[name] for name in selection.names)
    return [{**_row(each, selection.definitions), "file": each.file or None} for each in chosen]


def _row(definition: Definition, known: dict[str, Definition]) -> Row:
    within = list(_within(definition, known, ()))
    tasks = [each for each in within if each.kind == "task"]
    refused = next((each for each in within if each.refusal), None)
    return {
        "name": PREFIX + definition.name,
        "kind": definition.kind,
        "tasks": len({task.name for task in tasks}),
        "output_types": list(dict.fromkeys(task.output_type for task in tasks)),
        "metrics": list(definition.metrics or dict.fromkeys(m for t in tasks for m in t.metrics)),
        "datasets": list(dict.fromkeys(task.dataset for task in tasks if task.dataset)),
        "refusal": refused and f"{refused.name} {refused.refusal}",
    }


def _within(
    definition: Definition, known: dict[str, Definition], holders: tuple[str, ...]
) -> Iterator[Definition]:
    yield definition
    for name in definition.members:
        if name in known and name not in holders:
            yield from _within(known[name], known, (*holders, definition.name))


@dataclass(frozen=True)
class HarnessTasksSection(TasksSection):
    heading = "Tasks"

    lm_eval_tasks: Sequence[Row]

    def blocks(self, findings: Findings) -> Iterator[Block]:
        if self.tasks:
            yield from super().blocks(findings)
        found = self.lm_eval_tasks
        if len(found) == 1 and "file" in found[0]:
            yield from _page(found[0])
            return
        rows = [
            [row["name"], *(row["metrics"] or [""])[:1], _kind(row)] for row in found[:_MOST_SHOWN]
        ]
        head = ["lm-evaluation-harness", "first metric"]
        yield [TextTable(rows, "<<<", [*head, ""], [*head, "what it is"], room=120)]
        more = len(found) - len(rows)
        rest = f"There are {more:,} more: add a word, or see --json. " if more else ""
        yield say(f"{rest}howsure tasks {PREFIX}NAME describes one.")


def _kind(row: Row) -> str:
    kind = listing(row["output_types"])
    kind = kind if row["kind"] == "task" else f"a {row['kind']} of {count(row['tasks'], 'task')}"
    return f"{kind}, refused" if row["refusal"] else kind


def _page(row: Row) -> Iterator[Block]:
    yield say(f"{row['name']} · {_kind(row)}", "heading")
    facts = {
        "data": listing(row["datasets"]),
        "requests": listing(row["output_types"]),
        "metrics": listing(row["metrics"], most=10),
    }
    yield facts_table(facts)
    if row["file"]:
        yield say(row["file"], "literal")
    usable = "howsure run with --dry-run shows its first prompt and its size."
    yield say(f"It cannot be run: {row['refusal']}." if row["refusal"] else usable, "verdict")
