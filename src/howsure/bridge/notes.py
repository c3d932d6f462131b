"""Notes on a task of the harness's, which its file and its items show before any model is asked."""

from collections.abc import Iterator

from howsure.bridge.documents import has_random_prompts, place_of
from howsure.bridge.harness_code import harness_code
from howsure.bridge.loading import Loaded
from howsure.bridge.requests import shots_of
from howsure.core.errors import listing, quoted
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.evaluation.prepare import PreparedTask


def task_notes(loaded: Loaded, prepared: PreparedTask, shots: int | None) -> Iterator[Note]:
    name, tasks = prepared.task.name, loaded.subtasks
    if shots and any(not shots_of(task, shots) for task in tasks.values()):
        yield Note(
            "fixed-shots", f"The file of {name} sets num_fewshot to 0, which outranks --shots."
        )
    items = grouped(prepared.items, lambda item: place_of(loaded, item)[0])
    if absent := [subtask for subtask in tasks if subtask not in items]:
        yield Note(
            "group-total",
            f"The sample of {name} has no item of {listing(absent, most=3)}, so its total is that "
            "of the other subtasks. A larger --limit takes them in.",
        )
    with harness_code(f"reading the documents of {name}"):
        is_random = any(has_random_prompts(tasks[key], own[0].fields) for key, own in items.items())
    if is_random:
        yield Note(
            "different-prompts",
            f"The code of {name} words its prompts at random. They are the same for every system "
            "here, but need not be those of a run of the harness's.",
        )
    for subtask, (first, *_) in items.items():
        config = tasks[subtask].config
        is_word = isinstance(target := config.doc_to_target, str) and target.isidentifier()
        if is_word and target not in first.fields and not config.process_results:
            yield Note(
                "constant-reference",
                f"Every right answer of {name} is the word {quoted(target)}, as its doc_to_target "
                f"is none of its fields ({listing(first.fields)}).",
            )
