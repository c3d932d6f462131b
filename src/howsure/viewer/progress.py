"""How far an unfinished run has come, from what has been added to its journal since last time."""

import json
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass

from howsure.io.files import readable
from howsure.runs.folder import ITEMS, OUTPUTS, RunFolder
from howsure.runs.refresh import unfinished_refresh


@dataclass(frozen=True)
class Progress:
    done: int
    total: int | None
    """Of requests, which a judge's folder does not state."""
    last: float | None
    """When it last stored any, in seconds since 1970."""


class JournalFollower:
    """It takes no lock, as that could refuse the run its own."""

    def __init__(self, folder: RunFolder) -> None:
        manifest = folder.manifest()
        models = manifest.get("models") or manifest.get("judges") or []
        self._path, self._begun = folder.path / OUTPUTS, manifest["written"][:19]
        self._fingerprints = {model["fingerprint"] for model in models}
        self._refresh = refresh.started if (refresh := unfinished_refresh(folder.path)) else ""
        self._total, self._items = None, None
        if "items" in manifest and folder.file(ITEMS).is_file():
            self._total = manifest["items"] * max(1, len(models))
            self._items = {row["item"] for row in folder.rows(ITEMS)}
        self._offset, self._done = 0, set[Hashable]()

    def progress(self) -> Progress:
        if not self._path.is_file():
            return Progress(0, self._total, None)
        with readable(str(self._path)), self._path.open("rb") as stream:
            stream.seek(self._offset)
            for line in (line for line in stream if line.endswith(b"\n")):
                self._offset += len(line)
                with suppress(KeyError, TypeError, ValueError):  # as the run passes over it
                    self._count(json.loads(line))
            last = self._path.stat().st_mtime
        return Progress(min(len(self._done), self._total or len(self._done)), self._total, last)

    def _count(self, row: dict[str, str]) -> None:
        """Older outputs count if the run can reuse them: those of a model with a fingerprint."""
        is_reused = row["model"] and "output" in row and row.get("refresh", "") >= self._refresh
        if row["model"] not in self._fingerprints or not (is_reused or row["time"] >= self._begun):
            return
        if self._items is None:
            self._done.add(row["key"])
        elif row["item"] in self._items:
            self._done.add((row["item"], row["repeat"], row["model"] or row["key"]))
