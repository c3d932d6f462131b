"""Reading the scores of what the viewer found, and merging them as `compare` does."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

from howsure.core.findings import Findings
from howsure.core.notes import Note
from howsure.core.scores import Evidence, Scores
from howsure.core.task_names import UNNAMED_TASK
from howsure.io.source_names import NamedSource
from howsure.metrics.precomputed import standard_name
from howsure.runs.folder import RunFolder
from howsure.runs.run import Run
from howsure.runs.stored_scores import stored_scores
from howsure.sources.merging import merge_sources, task_aliases, with_systems
from howsure.sources.reading import ReadOptions, read_source
from howsure.viewer.sources import Origin, Stamp

_MOST_KEPT = 250_000
"""Items, of the sources that were read last."""


@dataclass(frozen=True)
class Contents:
    parts: Sequence[Sequence[Evidence]]
    """Of each of an origin's sources, under its own names."""
    notes: Sequence[Note]

    @property
    def size(self) -> int:
        runs = {
            (e.system, e.task): e.n for part in self.parts for e in part if isinstance(e, Scores)
        }
        return sum(runs.values()) * len(self.parts)


class Reader:
    def __init__(self, options: ReadOptions) -> None:
        self.asked = list(map(standard_name, options.metrics))
        self.options = replace(options, only_finished=True, metrics=self.asked)
        self._aliases = task_aliases(options.tasks)
        self._lock = threading.RLock()
        self._kept: dict[tuple[str, Stamp], Contents] = {}
        self._for_good: dict[str, Contents] = {}

    def task_of(self, name: str) -> str | None:
        """What `compare` calls a source's task; None if `--task` leaves it out."""
        if not self._aliases:
            return name or UNNAMED_TASK
        known = self._aliases.get(name) or self._aliases.get(name.partition(":")[2])
        return known if name else next(iter(self._aliases.values()))

    def contents(self, origin: Origin) -> Contents:
        with self._lock:
            if not origin.stamp:  # a pipe, or data in memory
                if origin.name not in self._for_good:
                    self._for_good[origin.name] = self._read(origin)
                return self._for_good[origin.name]
            key = origin.name, origin.stamp
            self._kept[key] = self._kept.pop(key) if key in self._kept else self._read(origin)
            while (
                sum(kept.size for kept in self._kept.values()) > _MOST_KEPT and len(self._kept) > 1
            ):
                del self._kept[next(iter(self._kept))]
            return self._kept[key]

    def _read(self, origin: Origin) -> Contents:
        folder = RunFolder.at(origin.path) if origin.kind == "run" and origin.path else None
        if folder and folder.manifest().get("withheld"):
            run = Run(folder.path, withheld=True)
            return Contents([stored_scores(run, self.options.metrics, self.options.code)], [])
        parts, notes = [], list[Note]()
        for source in origin.sources:
            read, own_notes = read_source(source, replace(self.options, tasks=list(self._aliases)))
            parts.append(with_systems(source, read))
            notes += own_notes
        return Contents(parts, notes)

    def sources_of(self, origin: Origin, system: str, task: str, name: str) -> list[NamedSource]:
        """One system's scores on one task, to be merged under that name."""
        parts = (
            tuple(e for e in part if e.system == system and self.task_of(e.task) == task)
            for part in self.contents(origin).parts
        )
        return [NamedSource(Findings(evidence=part), name, True) for part in parts if part]

    def merged(
        self, sources: Sequence[NamedSource], tasks: Sequence[str]
    ) -> tuple[list[Evidence], list[Note]]:
        asked = [given for given in self.options.tasks if given.partition("=")[0] in tasks]
        return merge_sources(sources, replace(self.options, tasks=asked))
