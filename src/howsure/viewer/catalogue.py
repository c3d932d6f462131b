"""The viewer's list of runs: one entry for each system on each task, kept up with the disk."""

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from howsure.analysis.analyse import analyse, main_evidence
from howsure.core.errors import HowsureError, cause
from howsure.core.findings import Estimate
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import LOGGED_ITEMS, Scores
from howsure.io.source_names import NamedSource, distinct_names
from howsure.io.table_reader import is_path
from howsure.judging.store import JudgeFolder
from howsure.report.page import Page
from howsure.runs import listing
from howsure.runs.folder import RunFolder
from howsure.runs.settings import recorded_settings
from howsure.viewer.judged import Judged
from howsure.viewer.progress import JournalFollower, Progress
from howsure.viewer.reading import Reader
from howsure.viewer.sources import Origin, Stamp, find_origins

_DAMAGE = (AttributeError, LookupError, TypeError, OSError)


@dataclass(frozen=True, kw_only=True)
class Entry:
    origin: Origin
    system: str
    task: str
    """Those two, as its source calls them."""
    name: str
    column: str
    """And as the page does, with whatever tells it from others."""
    row: Mapping[str, Any] = field(default_factory=dict)
    """As `howsure list` has a run: its main score, its size, its settings and its date."""
    problem: str = ""
    """Why it has no score."""
    notes: Sequence[Note] = ()
    """On reading its source."""
    has_items: bool = True
    follower: JournalFollower | None = None
    progress: Progress | None = None

    @property
    def key(self) -> str:
        """What an address calls it."""
        return f"{self.name}/{self.column}"


@dataclass(frozen=True)
class Listing:
    entries: Mapping[str, Entry]
    notes: Sequence[Note]
    unread: int
    """The sources that there was no time for yet."""


class Catalogue:
    def __init__(self, sources: Sequence[NamedSource], reader: Reader, options: Options) -> None:
        self.sources, self._reader, self._options = sources, reader, replace(options, by=())
        read = reader.options
        self._trusts_manifests = not (read.metrics or options.cluster or read.bounds)
        self._lock = threading.Lock()
        self._known: dict[str, tuple[Stamp, list[Entry] | HowsureError]] = {}

    @property
    def names(self) -> list[str]:
        """Of its sources, as they were given."""
        names = (str(s.data) if is_path(s.data) else s.name for s in self.sources)
        return list(dict.fromkeys(names))

    def listing(self, patience: float = float("inf")) -> Listing:
        """What has changed is read again. After so many seconds, the rest waits for next time."""
        with self._lock:
            deadline = time.monotonic() + patience
            origins, notes = find_origins(self.sources)
            known, entries = {}, list[Entry]()
            for origin in sorted(origins, key=lambda origin: origin.kind != "run"):
                stamp, read = self._known.get(origin.name, (None, []))
                if stamp != origin.stamp:
                    is_quick = origin.kind == "run" and self._trusts_manifests
                    if not is_quick and time.monotonic() > deadline:
                        continue
                    read = self._read(origin)
                known[origin.name] = origin.stamp, read
            self._known = known
            for origin in (origin for origin in origins if origin.name in known):
                if isinstance(read := known[origin.name][1], HowsureError):
                    notes.append(Note("dropped-source", f"{origin.name} is left out: {read}."))
                else:
                    entries += map(_with_progress, read)
                    notes += read[0].notes if read else ()
            return Listing(_told_apart(entries), notes, len(origins) - len(known))

    def failure(self, *, of_any: bool) -> HowsureError | None:
        """That of a source that was named itself; or of any, if nothing else could be read."""
        named = {*map(os.path.normpath, self.names), *(source.name for source in self.sources)}
        errors = ((name, read) for name, (_, read) in self._known.items())
        wanted = (read for name, read in errors if of_any or name in named)
        return next((read for read in wanted if isinstance(read, HowsureError)), None)

    def _read(self, origin: Origin) -> list[Entry] | HowsureError:
        read = {"run": self._of_run, "judge": self._of_judge, "other": self._of_scores}
        try:
            return list(read[origin.kind](origin))
        except HowsureError as error:
            return error
        except _DAMAGE as error:
            return HowsureError(f"it is damaged ({type(error).__name__}: {cause(error)})")

    def _of_run(self, origin: Origin) -> Iterator[Entry]:
        assert origin.path is not None
        folder = RunFolder.at(origin.path) or RunFolder(origin.path)
        row = listing.row_of(folder)
        if (task := self._reader.task_of(row["task"])) is None:
            return
        name = row["system"] + (f" (superseded {folder.path.name})" if folder.prefix else "")
        column = listing.task_title(row).replace(row["task"], task, 1)
        entry = Entry(
            origin=origin, system=row["system"], task=task, name=name, column=column, row=row
        )
        if row["complete"]:
            yield entry if self._trusts_manifests else self._measured(entry)
        elif withheld := folder.manifest().get("withheld"):
            yield replace(entry, problem=f"no score, as {withheld}")
        else:
            yield replace(entry, has_items=False, follower=JournalFollower(folder))

    def _of_judge(self, origin: Origin) -> Iterator[Entry]:
        assert origin.path is not None
        manifest = (folder := JudgeFolder(origin.path)).manifest()
        if (task := self._reader.task_of(manifest["task"])) is None:
            return
        judges = ", ".join(judge["name"] for judge in manifest["judges"])
        row = {"written": manifest["written"], "model": None, "settings": {"judge": judges}}
        column = f"{task} (judge {manifest['mode']})"
        blank = Entry(origin=origin, system="", task=task, name="", column=column, row=row)
        if not manifest["complete"]:
            blank = replace(blank, has_items=False, follower=JournalFollower(folder))
            yield from (replace(blank, system=name, name=name) for name in manifest["systems"])
            return
        result = Judged(origin.path).result(self._options)
        page = result.lead.page(result)
        for e in page.main()[0] if page and page.main() else ():
            assert page is not None
            yield replace(blank, system=e.system, name=e.system, row=row | _figures(e, page))

    def _of_scores(self, origin: Origin) -> Iterator[Entry]:
        contents = self._reader.contents(origin)
        evidence = [entry for part in contents.parts for entry in part]
        places = grouped(evidence, lambda e: (e.system, self._reader.task_of(e.task)))
        written = max((seconds for _, seconds, _ in origin.stamp), default=0) / 1e9
        day = datetime.fromtimestamp(written, UTC).isoformat() if written else ""
        for (system, task), (first, *_) in places.items():
            if task is not None:
                row: dict[str, Any] = {
                    "written": day,
                    "model": None,
                    "settings": recorded_settings(first),
                }
                if isinstance(first, Scores):
                    row["items_available"] = first.setup.get(LOGGED_ITEMS, 0)
                entry = Entry(
                    origin=origin, system=system, task=task, name=system, column=task, row=row
                )
                yield self._measured(replace(entry, notes=contents.notes))

    def _measured(self, entry: Entry) -> Entry:
        """With the estimate that `compare` gives it alone."""
        try:
            sources = self._reader.sources_of(entry.origin, entry.system, entry.task, entry.name)
            evidence, _ = self._reader.merged(sources, [entry.task])
            ((main, *_), *_) = main_evidence(evidence, self._reader.asked)
            if isinstance(main, Scores):
                main = replace(main, layout=replace(main.layout, slices=()))
            result = analyse([main], self._options)
        except HowsureError as error:
            return replace(entry, problem=str(error), row={**entry.row, "value": None})
        return replace(entry, row={**entry.row, **_figures(result.estimates[0], Page(result))})


def _figures(e: Estimate, page: Page) -> dict[str, Any]:
    figures = {key: getattr(e, key) for key in ("metric", "value", "low", "high", "level")}
    return figures | {"percent": page.scale(e).percent, "items": e.n, "repeats": e.repeats}


def _with_progress(entry: Entry) -> Entry:
    return replace(entry, progress=entry.follower.progress()) if entry.follower else entry


def _told_apart(entries: Sequence[Entry]) -> dict[str, Entry]:
    """Entries of one name go by the part of their paths in which those differ."""
    by_key = {}
    for alike in grouped(entries, lambda entry: entry.key).values():
        parts = distinct_names([entry.origin.name for entry in alike]) if alike[1:] else [""]
        for entry, part in zip(alike, parts, strict=True):
            named = replace(entry, name=f"{entry.name} ({part})") if part else entry
            by_key[named.key] = named
    return by_key
