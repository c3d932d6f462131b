"""Notes on what a scan did and did not look at."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from howsure.contamination.corpus import CorpusSource
from howsure.contamination.matches import TOO_SHORT, Checked
from howsure.core.errors import count
from howsure.core.notes import Note

_NAMED = 10

NOT_PROOF = Note(
    "not-proof",
    "A higher score on flagged items is evidence that the model learned them, not proof: they may "
    "be easier. A system that was not trained on this corpus shows how much easier.",
)
SIMILAR = Note(
    "similar-not-same",
    "Embeddings also flag texts that are only on the same topic, most of all in a corpus of the "
    "task's own kind. Read some matches, and raise --min-similarity if they are not rewordings.",
)


def about_unread(unread: Sequence[Mapping[str, Any]]) -> Iterator[Note]:
    for fault in unread[:_NAMED]:
        line = f" line {fault['line']}" if fault["line"] else ""
        yield Note("unreadable-file", f"{fault['file']}{line}: {fault['problem']}.")
    if unread:
        yield Note(
            "incomplete",
            f"{count(len(unread), 'file')} could not be searched whole, so no item is known to be "
            "clean. Mend or leave out each; the same command then searches only what is missing.",
        )


def about_items(
    checked: Sequence[Checked],
    sources: Sequence[CorpusSource],
    templated: int,
    shortest: int,
    shared: int,
) -> Iterator[Note]:
    paths = {os.path.realpath(source.path) for source in sources if source.path}
    for task in checked:
        name, origin = task.prepared.task.name, task.prepared.dataset.origin
        if short := len(task.those(TOO_SHORT)):
            counted = " without the wrong options" if "B" in task.prepared.input_names else ""
            yield Note(
                "too-short",
                f"{name} has {count(short, 'item')} of under {shortest} words{counted}, too short "
                "to judge. Such items count as neither flagged nor clean.",
            )
        if os.path.realpath(origin) in paths:
            yield Note("own-data", f"The corpus holds {origin}, which is the task's own data.")
    if templated:
        yield Note(
            "template",
            f"{count(templated, 'item')} have words that over {shared:,} items share. Those are "
            "taken for a template, and ignored; --max-shared sets that number.",
        )
