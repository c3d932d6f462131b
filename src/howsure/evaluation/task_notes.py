"""Notes on a task's items: samples, data of another size, and odd references."""

from collections import Counter
from collections.abc import Iterator, Sequence

from howsure.core.errors import count, listing
from howsure.core.harness import is_task
from howsure.core.item_columns import references_of
from howsure.core.notes import Note, Subject
from howsure.evaluation.prepare import PreparedTask, dated_from

_TOO_MANY_FOR_CHANCE = 4


def task_notes(tasks: Sequence[PreparedTask], *, exported: bool) -> Iterator[Note]:
    """What a reader must know of the items that are used."""
    samples = []
    for prepared in tasks:
        task, available = prepared.task, len(prepared.dataset.items)
        yield from prepared.dataset.notes
        if after := prepared.request.after:
            whole, available = available, len(dated_from(after, task, prepared.dataset))
            yield Note(
                "newer-items",
                f"Of {task.name}'s {count(whole, 'item')}, only the {available:,} that are dated "
                f"{after} or later are used.",
            )
        if len(prepared.items) < available:
            samples.append(f"{len(prepared.items):,} of {available:,} in {task.name}")
    if samples:
        yield Note("sampled", f"This is a random sample of the items: {listing(samples)}.")
    for prepared in tasks:
        yield from other_size(prepared)
        yield from _empty_references(prepared)
        yield from _one_right_letter(prepared)
    if hidden := [p.task.name for p in tasks if p.request.split in p.task.hidden]:
        mend = "" if exported else " Pass --export FILE.zip for a file to submit."
        yield Note(
            "unscored-split",
            f"The test labels of {listing(hidden, most=3)} are not public, so nothing is "
            f"scored.{mend}",
        )


def other_size(prepared: PreparedTask) -> Iterator[Note]:
    """A file that is given as a benchmark may be an excerpt, or another split."""
    task, request, size = prepared.task, prepared.request, len(prepared.dataset.items)
    usual = task.card.size if task.card and request.split == task.splits[0] else None
    if usual and request.data is not None and size != usual and not prepared.scores_documents:
        ending = ", so scores are not comparable with published ones."
        yield Note(
            "other-size",
            f"The data has {count(size, 'item')}, where {task.name} has {usual:,}{ending}",
            Subject("The data of {} is not of the usual size" + ending, task=task.name),
        )


def _empty_references(prepared: PreparedTask) -> Iterator[Note]:
    name = prepared.task.name
    blank = sum(map(references_of(prepared.items).count, [(), ("",)]))
    if blank and not is_task(name) and prepared.reads_references and not prepared.task.may_abstain:
        message = f"{name} has an empty reference for {count(blank, 'item')}."
        gist = "Some items of {} have an empty reference."
        ending = " They are scored against it."
        yield Note("empty-references", message + ending, Subject(gist + ending, task=name))


def _one_right_letter(prepared: PreparedTask) -> Iterator[Note]:
    """Options that were never shuffled reward a model's liking for a letter."""
    items = prepared.dataset.items
    lettered_task = prepared.classes and prepared.metrics and prepared.has_options
    if lettered_task and len(items) >= _TOO_MANY_FOR_CHANCE:
        gold, times = Counter(item.references for item in items).most_common(1)[0]
        if gold and times == len(items):
            yield Note(
                "constant-reference",
                f"Every right answer of {prepared.task.name} is {gold[0]}, so a model that leans "
                "to that letter scores well with no skill. Shuffle the options.",
            )
