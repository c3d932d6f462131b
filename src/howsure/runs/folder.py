"""A run folder, `OUT/SYSTEM/TASK/`. docs/runs.md describes its files."""

import json
import platform
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self

from howsure.core.errors import HowsureError
from howsure.core.task import Item
from howsure.core.values import as_text, digest
from howsure.core.version import __version__
from howsure.io.files import File
from howsure.io.json_reader import read_json, read_json_lines
from howsure.io.writing import json_bytes, replacing, writable, write_lines
from howsure.runs.journal import Journal, open_journal

FORMAT = 1
MANIFEST, ITEMS, OUTPUTS, SCORES = "run.json", "items.jsonl", "outputs.jsonl", "scores.jsonl"
OUTCOMES_FILE, RESAMPLES = "outcomes.jsonl", "resamples.jsonl"
_PACKAGES = ("numpy", "torch", "transformers", "tokenizers", "peft")


class _FieldsNotKept(dict[str, Any]):
    """An empty dict would let `fields.get` answer with its default, and give a wrong score."""

    def __getitem__(self, name: object, *_: object) -> NoReturn:
        raise HowsureError(
            f"the run did not keep its items' fields, such as {name}; repeat its command with "
            "this metric, which reuses the stored outputs"
        )

    get = __contains__ = __getitem__


@dataclass(frozen=True)
class RunFolder:
    path: Path
    manifest_name: ClassVar[str] = MANIFEST

    @classmethod
    def under(cls, out: str | Path, system: str, task: str) -> Self:
        parts = [system.replace("/", "__"), *task.split("/")]
        return cls(Path(out).expanduser().joinpath(*map(safe_name, parts)))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The operating system drops the lock when a process dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            with writable(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
                lock.acquire()
        except HowsureError as error:
            if isinstance(error.__context__, Timeout):
                raise HowsureError(
                    f"another process is writing to {self.path}; wait for it, or pass another --out"
                ) from None
            raise
        try:
            if (self.path / self.manifest_name).exists():
                self.manifest()  # a newer format is refused before anything is written
            yield
        finally:
            lock.release()

    def manifest(self) -> dict[str, Any]:
        path = self.path / self.manifest_name
        manifest = read_json(File.at(path))
        version = manifest.get("format") if isinstance(manifest, dict) else None
        if not isinstance(version, int):
            raise HowsureError(f"{path} was not written by howsure; move it away")
        if version > FORMAT:
            raise HowsureError(
                f"{self.path} is in run format {version}, and this howsure reads up to {FORMAT}; "
                "upgrade howsure"
            )
        return dict(manifest)

    def finished_manifest(self) -> dict[str, Any]:
        if not (manifest := self.manifest()).get("complete"):
            raise HowsureError(
                f"the run in {self.path} is unfinished; repeat its command to resume it"
            )
        return manifest

    def journal(self) -> AbstractContextManager[Journal]:
        return open_journal(self.path / OUTPUTS)

    @contextmanager
    def locked_journal(self, name: str = OUTPUTS) -> Iterator[Journal]:
        with self.locked(), open_journal(self.path / name) as journal:
            yield journal

    def rows(self, name: str) -> Iterator[Any]:
        """Of one of its JSON Lines files."""
        return (row for _, row in read_json_lines(File.at(self.path / name)))

    def items(self) -> list[Item]:
        return [
            Item(
                row["item"],
                tuple(row["inputs"]),
                row["references"],
                row["labels"],
                fields=row.get("fields", _FieldsNotKept()),
            )
            for row in self.rows(ITEMS)
        ]

    def begin(
        self, description: Mapping[str, Any], items: Sequence[Item], *, fields: bool = False
    ) -> None:
        """Mark the run unfinished first, so that old scores never pass for the new model's."""
        self.write_manifest(description, complete=False)
        rows = (item_row(i) | ({"fields": _stored_fields(i)} if fields else {}) for i in items)
        write_lines(self.path / ITEMS, rows)

    def finish(self, description: Mapping[str, Any], scores: Iterable[Mapping[str, Any]]) -> None:
        write_lines(self.path / SCORES, scores)
        self.write_manifest(description, complete=True)

    def write_manifest(self, description: Mapping[str, Any], *, complete: bool) -> None:
        written = datetime.now(UTC).isoformat(timespec="seconds")
        head = {"format": FORMAT, "complete": complete, "written": written}
        manifest = {**head, **description, "packages": package_versions()}
        with replacing(self.path / self.manifest_name) as stream:
            stream.write(json_bytes(manifest, indent=2))


def item_row(item: Item) -> dict[str, Any]:
    """An item as items.jsonl has it."""
    references = None if item.references is None else list(item.references)
    return {
        "item": item.id,
        "inputs": list(item.inputs),
        "references": references,
        "labels": dict(item.labels),
    }


def _stored_fields(item: Item) -> dict[str, Any]:
    """What JSON has no form for, such as a date, becomes its text."""
    return dict(json.loads(json.dumps(dict(item.fields), default=as_text)))


@cache
def package_versions() -> dict[str, str]:
    from importlib import metadata

    packages = {"howsure": __version__, "python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            packages[name] = metadata.version(name)
    return packages


def safe_name(name: str) -> str:
    """A name as one harmless part of a path. If it had to change, a hash keeps it distinct."""
    plain = re.sub(r"[^\w.+@=-]|^[.-]|\.$", "_", name)[:60]
    return plain if plain == name and name else f"{plain}-{digest(name)[:8]}"
