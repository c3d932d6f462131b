"""A task's items as entries to search for."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from howsure.benchmarks import registry
from howsure.contamination.passages import Entry
from howsure.contamination.record_text import dialogue, text_in, turns_in
from howsure.core.harness import is_task
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.prompt import lettered
from howsure.core.task import DataRequest, Item
from howsure.core.values import as_text
from howsure.evaluation.prepare import PreparedTask, prepare
from howsure.evaluation.suites import with_data
from howsure.io.column_roles import Roles
from howsure.io.records import flat
from howsure.io.row import Row
from howsure.io.table_reader import read_table
from howsure.metrics.registry import NO_METRIC

_BLANK = re.compile(r"(?<!\w)_+(?!\w)")
_AROUND_A_BLANK = ["before", "after"]


def prepare_tasks(
    task: Any, request: DataRequest, options: Options
) -> tuple[list[PreparedTask], list[Note]]:
    """Those that have data, and a note on the rest. A bare table need have no answers."""
    metrics = []
    if registry.is_table(task):
        roles = Roles(request.columns)
        table = read_table(
            task if request.data is None else request.data, roles.names("prompt", "reference")
        )
        metrics = ["exact_match" if roles.several(table, "reference") else NO_METRIC]
        request = replace(request, data=table)
    tasks = registry.resolve([task], request.split, metrics)
    request = replace(request, alone=registry.share_data(tasks))
    optional = registry.only_in_suites([task])
    return with_data(tasks, optional, lambda each: prepare(each, request, options))


def entries_of(prepared: PreparedTask) -> list[Entry]:
    names = prepared.input_names
    has_options = {"A", "B"} <= set(names)
    entries = []
    for item in prepared.items:
        inputs = dict(zip(names, map(_own_words, item.inputs), strict=True))
        options = lettered(inputs) if has_options else {}
        asked = {n: text for n, text in inputs.items() if n not in options and n not in item.labels}
        if is_task(prepared.task.name):
            asked = _fields_in_prompt(item) or asked
        answers = [as_text(reference) for reference in item.references or ()]
        if prepared.runs_code or prepared.scores_documents:  # whose references are no answers
            answers = [item.worked] if item.worked else []
        letter = next(
            (name for name, text in options.items() if {name, name.lower(), text} & {*answers}), ""
        )
        entry = Entry(
            texts=tuple(asked.values()),
            options=tuple(options.items()),
            answers=tuple(answers),
            letter=letter,
            blank=_blank(asked) if options else None,
            variants=tuple(_variants(item.inputs)),
        )
        entries.append(entry)
    return entries


def _fields_in_prompt(item: Item) -> dict[str, str]:
    """Of a harness's document, the texts that its prompt is made of, without the template's words.

    A field may also hold the whole prompt, as where a sentence's end is left for the model. A lone
    word, such as a label, may stand in a prompt by chance.
    """
    prompt = as_text(item.inputs[0]).strip()
    texts = {name: value.strip() for name, value in flat(item.fields) if isinstance(value, str)}
    shown = {
        text: name
        for name, text in texts.items()
        if " " in text and (text in prompt or (prompt and prompt in text))
    }
    whole = [text for text in shown if not any(text in other for other in shown.keys() - {text})]
    return {shown[text]: text for text in sorted(whole, key=prompt.find)}


def _own_words(value: Any) -> str:
    """Of a conversation, without its roles or instructions; of an object, without its keys."""
    if turns := turns_in(value):
        return "\n\n".join(turn.text for turn in dialogue(turns))
    return text_in(value) if isinstance(value, list | tuple | dict) else as_text(value)


def _variants(inputs: Sequence[Any]) -> Iterator[str]:
    """A conversation with its roles, and the texts of a list or an object that came as JSON."""
    for value in inputs:
        if isinstance(value, str) and value.startswith(('[{"', '["', '{"')):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
                yield _own_words(value)
        if len(turns := dialogue(turns_in(value))) > 1:
            yield "\n".join(f"{turn.role}: {turn.text}" for turn in turns)


def _blank(asked: dict[str, str]) -> tuple[str, str] | None:
    """The texts on each side of a question's one blank."""
    sides = list(asked.values())
    if list(asked) != _AROUND_A_BLANK:
        question = "\n".join(sides)
        sides = _BLANK.split(question) if "_" in question else []
    return (sides[0], sides[1]) if len(sides) == 2 else None


def line_of(item: Item) -> int | None:
    row = item.fields
    if isinstance(row, Row) and row.table.lines is not None:
        return int(row.table.lines[row.index])
    return None
