"""The answers to judge, from run folders or tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from howsure.benchmarks import table_items
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.notes import Note
from howsure.core.task import Item
from howsure.core.task_names import UNNAMED_OUTPUTS
from howsure.core.thinking import after_thinking
from howsure.core.values import as_text
from howsure.evaluation.prediction_files import (
    assumed_prediction,
    prediction_column,
    read_predictions,
)
from howsure.evaluation.sampling import sample
from howsure.io.column_roles import Roles
from howsure.io.source_names import NamedSource, named_sources
from howsure.io.table_reader import is_folder
from howsure.judging.conversations import judged_prompt, judged_reply, with_transcripts
from howsure.runs.folder import RunFolder
from howsure.runs.run import Run
from howsure.runs.selection import without_stopped_twins


@dataclass(frozen=True)
class SystemAnswers:
    task: str
    items: Sequence[Item]
    """An item's one input is its prompt."""
    texts: Mapping[str, Mapping[str, str]]
    """By system, then by item."""


@dataclass(frozen=True)
class _Run:
    system: str
    task: str
    items: Sequence[Item]
    texts: Mapping[str, str]
    notes: Sequence[Note]
    has_ids: bool = True


def read_answers(
    given: Sequence[Any], roles: Roles, limit: int | None, seed: int
) -> tuple[SystemAnswers, list[Note]]:
    runs = [run for source in named_sources(given) for run in _runs(source, roles)]
    notes = [note for run in runs for note in run.notes]
    if len(tasks := list(dict.fromkeys(run.task for run in runs if run.task))) > 1:
        raise HowsureError(
            f"the outputs are for several tasks ({listing(tasks)}); judge one at a time"
        )
    texts: dict[str, Mapping[str, str]] = {}
    for run in runs:
        if texts.setdefault(run.system, run.texts) is not run.texts:
            raise HowsureError(
                f"two sets of outputs are called {run.system}; name each with LABEL= in front, "
                "and give one seed of each"
            )
    if len({len(run.items) for run in runs}) > 1 and not all(run.has_ids for run in runs):
        sizes = listing(f"{run.system} has {len(run.items):,}" for run in runs)
        raise HowsureError(
            f"without ids, outputs pair by position, and their counts differ ({sizes}); add an "
            "item column"
        )
    everything = sorted(_merged(runs), key=lambda item: item.id)
    items = sample(everything, limit, seed, None)
    if len(items) < len(everything):
        message = f"This is a random sample of {len(items):,} of the {len(everything):,} items."
        notes.append(Note("sampled", message))
    for system, own in texts.items():
        if lacking := [item.id for item in items if item.id not in own]:
            message = (
                f"{system} has no answer to {count(len(lacking), 'item')}, such as "
                f"{quoted(lacking[0])}. It is not judged on those, which flatters it if they are "
                "hard."
            )
            notes.append(Note("missing-predictions", message))
    return SystemAnswers(tasks[0] if tasks else UNNAMED_OUTPUTS, items, texts), notes


def _merged(runs: Sequence[_Run]) -> list[Item]:
    """Any of the sources may hold an item's prompt, reference and labels."""
    items: dict[str, Item] = {}
    for run in runs:
        for item in run.items:
            known = items.setdefault(item.id, item)
            if known.inputs and item.inputs and known.inputs[0].split() != item.inputs[0].split():
                raise HowsureError(
                    f"item {quoted(item.id)} has another prompt for {run.system} than before; "
                    "check that the ids mean the same"
                )
            items[item.id] = Item(
                item.id,
                known.inputs or item.inputs,
                known.references or item.references,
                {**item.labels, **known.labels},
            )
    if bare := [item.id for item in items.values() if not item.inputs]:
        raise HowsureError(
            f"item {quoted(bare[0])} has no prompt to show with it; add a prompt column, or "
            "name it with --column prompt=NAME"
        )
    return list(items.values())


def _runs(source: NamedSource, roles: Roles) -> Iterator[_Run]:
    if is_folder(source.data):
        path = Path(source.data).expanduser()
        if not (folders := RunFolder.all_under(path)):
            raise HowsureError(f"{path} holds no run; name a run folder or a table")
        folders, notes = without_stopped_twins(folders)
        for folder in folders:
            run = _of_folder(Run(folder.path), notes)
            yield replace(run, system=source.name) if source.labelled else run
        return
    for part in read_predictions(source, None, roles):
        table = with_transcripts(part.table, roles)
        ids = roles.id_columns(table)
        answer = prediction_column(table, roles)
        notes = [*assumed_prediction(table, roles), *roles.assumed(table, "prompt", "reference")]
        prompt, gold = (
            [c for c in roles.several(table, role) if c != answer]
            for role in ("prompt", "reference")
        )
        found = table_items.items_of(
            table,
            ids=ids,
            inputs=[answer, *prompt],
            references=table_items.text_references(table, gold) if gold else None,
            labels=list(roles.labels),
        )
        items = [
            replace(i, inputs=("\n\n".join(i.inputs[1:]),) if "".join(i.inputs[1:]).strip() else ())
            for i in found
        ]
        texts = {item.id: as_judged(item.inputs[0]) for item in found}
        yield _Run(part.system, part.task, items, texts, notes, bool(ids))


def _of_folder(run: Run, notes: Sequence[Note]) -> _Run:
    system, records = run.manifest.system, run.records()
    items = [replace(i, inputs=(judged_prompt(i),) if any(i.inputs) else ()) for i in run.all_items]
    repeat, texts = records[0].repeat, {}
    if any(record.repeat != repeat or len(record.outputs) > 1 for record in records):
        message = f"Of {system}'s seeds or samples, only the first is judged."
        notes = [*notes, Note("first-seed", message)]
    for record in (record for record in records if record.repeat == repeat):
        # A reply is judged whole, and not the answer that was parsed out of it.
        output = next(iter(record.outputs), {})
        said = output["prediction"] if "prompt" in output else record.prediction
        if isinstance(said, list) and said and isinstance(said[0], dict):
            said = said[0].get("completion", said)
        if output and run.manifest.raw.get("converses"):
            said = judged_reply(record.item, output)
        if said is not None:
            texts[record.item.id] = as_judged(as_text(said))
    return _Run(system, run.manifest.task, items, texts, notes)


def as_judged(text: str) -> str:
    """Without a model's thinking, and trimmed, so that lengths are alike."""
    return trimmed(after_thinking(text) or "")


def trimmed(text: str) -> str:
    """With one kind of line end, and no empty lines around it. Its first line keeps its indent.

    Tokenizers and chat templates put a space or two before a reply. Those are no indent, unless
    they are two or more and the next line is indented too.
    """
    text = text.replace("\r\n", "\n").rstrip()
    body = text.lstrip()
    indent = text.removesuffix(body).rpartition("\n")[2]
    goes_on = body.partition("\n")[2].startswith((" ", "\t"))
    return indent + body if len(indent.expandtabs(4)) >= (2 if goes_on else 4) else body
