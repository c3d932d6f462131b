"""Which of the runs under a folder are read together, and what a reader must know of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.notes import Note, RunName
from howsure.runs.folder import STOPPED_EARLY, RunFolder, skipped_in


def without_stopped_twins(folders: Sequence[RunFolder]) -> tuple[list[RunFolder], list[Note]]:
    """A run that stopped early gives way to the finished run of all its items."""
    by_path = {str(folder.path): folder for folder in folders}
    kept, notes = [], []
    for path, folder in by_path.items():
        whole = by_path.get(path.removesuffix(STOPPED_EARLY), folder)
        if whole is folder or not whole.manifest().get("complete"):
            kept.append(folder)
            continue
        who = RunName(*(whole.manifest()[key] for key in ("system", "task")))
        gist = "The run of {} that stopped early is left out, as one that did not is there."
        notes.append(who.note("dropped-source", gist))
    return kept, notes


def sample_note(who: RunName, manifest: Mapping[str, Any]) -> Iterator[Note]:
    """If the run was made on only some of its task's items."""
    size, available = _asked(manifest), manifest["data"]["items"]
    if size < available and not manifest.get("layout", {}).get("stopped_early"):
        yield Note(
            "sampled",
            f"{who} has only a sample of the items: {size:,} of {available:,}.",
            who.about("Only a sample of the items was run: {}.", size, available),
        )


def fuller_result_note(who: RunName, folder: RunFolder) -> Iterator[Note]:
    """If the folder keeps an earlier result on more items, as it does after a smoke test."""
    size = _asked(folder.manifest())
    for earlier in reversed(folder.superseded()):
        with suppress(HowsureError, KeyError):
            if (more := _asked(earlier.manifest())) > size:
                message = f"An earlier result of {who}, on {more:,} items, goes by {earlier.path}."
                yield Note("superseded", message)
                return


def _asked(manifest: Mapping[str, Any]) -> int:
    return int(manifest["items"]) + len(skipped_in(manifest))
