"""Finding what the viewer opens: each run, log, table and judge's folder among its sources."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from howsure.core.errors import HowsureError, listing
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.io.source_names import NamedSource, distinct_names
from howsure.io.table_reader import is_path
from howsure.judging.store import VERDICTS
from howsure.runs import superseded
from howsure.runs.finding import walk
from howsure.runs.folder import JUDGE_MANIFEST, MANIFEST
from howsure.sources.reading import is_log, unread_tables

Stamp = tuple[tuple[str, int, int], ...]
Kind = Literal["run", "judge", "other"]
_OUTSIDE = "Left out, as a link leads outside the sources"


@dataclass(frozen=True, eq=False)
class Origin:
    """What is read as one."""

    kind: Kind
    sources: Sequence[NamedSource]
    """Several only if they have one label."""
    path: Path | None
    """Of its folder or file. None for what can be read only once, or has a label."""
    stamp: Stamp = ()
    """It changes whenever its scores do."""

    @property
    def name(self) -> str:
        return str(self.path or self.sources[0].name)


class _Candidate(NamedTuple):
    kind: Kind
    path: Path
    files: list[Path]
    """Those that it may read, with its main one first."""


def find_origins(sources: Sequence[NamedSource]) -> tuple[list[Origin], list[Note]]:
    origins, notes = list[Origin](), list[Note]()
    roots = [path.resolve() for source in sources if (path := _path(source))]
    for source in (source for source in sources if not source.labelled):
        found, source_notes = _in_source(source, roots)
        origins += found
        notes += source_notes
    for labelled in grouped((s for s in sources if s.labelled), lambda s: s.name).values():
        parts = [_in_source(source, roots) for source in labelled]
        stamp = tuple(each for found, _ in parts for origin in found for each in origin.stamp)
        if refusals := [
            note for _, part_notes in parts for note in part_notes if _OUTSIDE in note.message
        ]:
            notes += refusals
        else:
            origins.append(Origin("other", labelled, None, stamp))
    return list({origin.name: origin for origin in origins}.values()), notes


def _path(source: NamedSource) -> Path | None:
    """A pipe has none, as it can be read only once."""
    path = Path(source.data).expanduser() if is_path(source.data) else None
    return path if path and (path.is_dir() or path.is_file()) else None


def _in_source(source: NamedSource, roots: Sequence[Path]) -> tuple[list[Origin], list[Note]]:
    if (root := _path(source)) is None:
        return [Origin("other", [source], None)], []
    if root.name in (MANIFEST, JUDGE_MANIFEST, VERDICTS) and root.is_file():
        beside = sorted(file.name for file in root.parent.iterdir())
        folders = [c for c in _in_folder(root.parent, beside) if c.kind != "other"]
        candidates = folders or [_Candidate("other", root, [root])]
        roots = [*roots, root.resolve().parent]
    elif root.is_file():
        beside = [root.name, *(file.name for file in root.parent.glob("samples_*.jsonl"))]
        files = next((c.files for c in _in_folder(root.parent, beside) if c.path == root), [root])
        return [Origin("other", [source], root, _stamp(files))], []
    else:
        candidates = [c for folder, names in walk(root) for c in _in_folder(Path(folder), names)]
    notes = list(unread_tables(root, [c.files[0] for c in candidates]))
    if not candidates:  # a folder of tables
        candidates, notes = [_Candidate("other", root, sorted(root.iterdir()))], []
    logs = [str(path) for kind, path, _ in candidates if kind == "other" and path != root]
    names = dict(zip(logs, distinct_names(logs), strict=True))
    origins, outside = [], []
    for kind, path, files in candidates:
        if not _are_inside(path, files, roots):
            outside.append(path)
            continue
        data = files[0] if kind == "run" and files[0].name == MANIFEST else path
        named = replace(source, data=data, name=names.get(str(path), source.name))
        origins.append(Origin(kind, [named], path, _stamp(files if kind == "other" else files[:1])))
    if outside:
        message = f"{_OUTSIDE}: {listing(outside, most=3)}. To see one, name it as a source too."
        notes.append(Note("dropped-source", message))
    return origins, notes


def _in_folder(folder: Path, names: Sequence[str]) -> Iterator[_Candidate]:
    earlier = superseded.PREFIX + MANIFEST
    if main := next((n for n in (MANIFEST, earlier, JUDGE_MANIFEST) if n in names), None):
        files = [folder / name for name in (main, *names)]
        yield _Candidate("judge" if main == JUDGE_MANIFEST else "run", folder, files)
        return
    samples = [folder / name for name in names if name.startswith("samples_")]
    for path in (folder / name for name in names if not name.startswith("samples_")):
        try:
            if is_log(path):
                date = path.stem.removeprefix("results").rpartition("_")[2]  # as lm-eval pairs them
                paired = [file for file in samples if file.stem.endswith(date)]
                yield _Candidate("other", path, [path, *paired])
        except HowsureError:  # which reading it will report
            yield _Candidate("other", path, [path])


def _are_inside(path: Path, files: Sequence[Path], roots: Sequence[Path]) -> bool:
    targets = (each.resolve() for each in (path, *filter(os.path.islink, files)))
    return all(any(target.is_relative_to(root) for root in roots) for target in targets)


def _stamp(files: Sequence[Path]) -> Stamp:
    statuses = ((file.name, file.stat()) for file in files if file.exists())
    return tuple((name, status.st_mtime_ns, status.st_size) for name, status in statuses)
