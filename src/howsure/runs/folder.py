"""A run folder, `OUT/SYSTEM/TASK/`. docs/runs.md describes its files."""

import json
import os
import platform
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self

from howsure.core.errors import HowsureError
from howsure.core.notes import Note, RunName, Subject
from howsure.core.task import Item
from howsure.core.values import as_text, digest
from howsure.core.version import __version__
from howsure.io.files import File
from howsure.io.json_reader import read_json, read_json_lines
from howsure.io.writing import json_bytes, replacing, writable, write_lines
from howsure.runs import superseded
from howsure.runs.finding import folders_with
from howsure.runs.journal import Journal, count_lines, open_journal

FORMAT = 1
MANIFEST, ITEMS, OUTPUTS, SCORES = "run.json", "items.jsonl", "outputs.jsonl", "scores.jsonl"
JUDGE_MANIFEST = "judge.json"
OUTCOMES_FILE, RESAMPLES = "outcomes.jsonl", "resamples.jsonl"
STOPPED_EARLY = "@until-decided"
"""After the name of the folder of a run that stopped at a verdict."""
_PACKAGES = ("numpy", "torch", "transformers", "tokenizers", "peft")
NO_SCORE = "none of its metrics gives a score"
"""One reason for which a result is withheld."""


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
    prefix: str = ""
    """Before the names of its files, if it is that of a superseded result."""
    manifest_name: ClassVar[str] = MANIFEST
    result_files: ClassVar[tuple[str, ...]] = (ITEMS, SCORES)
    """Two results are the same if these are."""

    @classmethod
    def at(cls, path: Path) -> Self | None:
        """The current or superseded result that lies in this very folder, if one does."""
        folders = (cls(path, prefix) for prefix in ("", superseded.PREFIX))
        return next((f for f in folders if os.path.isfile(f.file(f.manifest_name))), None)  # noqa: PTH113

    @classmethod
    def all_under(cls, root: Path) -> list[Self]:
        """A superseded result is among them only if it is `root` itself."""
        if (named := cls.at(root)) and named.prefix:
            return [named]
        return list(map(cls, folders_with(root, cls.manifest_name)))

    @classmethod
    def under(cls, out: str | Path, system: str, task: str) -> Self:
        parts = [system.replace("/", "__"), *task.split("/")]
        return cls(Path(out).expanduser().joinpath(*map(safe_name, parts)))

    def file(self, name: str) -> Path:
        return self.path / f"{self.prefix}{name}"

    @property
    def home(self) -> Path:
        """The folder that holds its journals."""
        return self.path.resolve().parents[1] if self.prefix else self.path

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
        path = self.file(self.manifest_name)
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
        if (manifest := self.manifest()).get("complete"):
            return manifest
        state = "is unfinished; repeat its command to resume it"
        if (withheld := manifest.get("withheld")) == NO_SCORE:
            state = f"is unfinished, as {withheld}; repeat its command, whose notes say why"
        elif withheld:
            way = "--failed skip" if manifest.get("failures") else "a larger --max-tokens"
            state = f"is unfinished, as {withheld}; repeat its command, perhaps with {way}"
            state += " or --failed wrong"
        if earlier := self.superseded():
            state += f". Its last finished result is in {earlier[-1].path}"
        raise HowsureError(f"the run in {self.path} {state}")

    def superseded(self) -> list[Self]:
        """Oldest first."""
        folders = (type(self).at(path) for path in superseded.superseded_in(self.path))
        return [folder for folder in folders if folder]

    def reopen(self, description: Mapping[str, Any]) -> Path | None:
        """Mark it unfinished. It returns where any finished result was put, for `settle`."""
        copy = self._keep_result()
        self.write_manifest({**description, "supersedes": copy and int(copy.name)}, complete=False)
        return copy

    def _keep_result(self) -> Path | None:
        """Copy a finished result before it is replaced, or find the copy that a broken run made."""
        manifest = self.manifest() if self.file(self.manifest_name).exists() else {}
        if not manifest.get("complete"):
            number = str(manifest.get("supersedes"))
            return next((f.path for f in self.superseded() if f.path.name == number), None)
        files, lines = (*self.result_files, RESAMPLES), count_lines(self.path / OUTPUTS)
        return superseded.keep_copy(self.path, self.manifest_name, files, lines)

    def settle(self, copy: Path | None) -> Path | None:
        """Once the new result is written: where the one that it superseded is, if they differ."""
        return copy and superseded.without_duplicate(copy, self.result_files)

    @contextmanager
    def locked_journal(self, name: str) -> Iterator[Journal]:
        with self.locked(), open_journal(self.path / name) as journal:
            yield journal

    def rows(self, name: str) -> Iterator[Any]:
        """Of one of its JSON Lines files."""
        return (row for _, row in read_json_lines(File.at(self.file(name))))

    def items(self) -> list[Item]:
        """Those with equal labels share them, to save memory."""
        labels, not_kept = dict[str, Any](), _FieldsNotKept()
        return [
            Item(
                row["item"],
                tuple(row["inputs"]),
                row["references"],
                labels.setdefault(repr(row["labels"]), row["labels"]),
                fields=row.get("fields", not_kept),
                doc_hash=row.get("doc_hash", ""),
            )
            for row in self.rows(ITEMS)
        ]

    def begin(
        self, description: Mapping[str, Any], items: Sequence[Item], *, fields: bool = False
    ) -> Path | None:
        """Mark the run unfinished first, so that old scores never pass for the new model's.

        It returns where any finished result was put, for `settle`.
        """
        copy = self.reopen(description)
        fields = fields and not isinstance(items[0].fields, _FieldsNotKept)
        rows = (item_row(i) | ({"fields": _stored_fields(i)} if fields else {}) for i in items)
        write_lines(self.path / ITEMS, rows)
        return copy

    def finish(self, description: Mapping[str, Any], scores: Iterable[Mapping[str, Any]]) -> None:
        write_lines(self.path / SCORES, scores)
        self.write_manifest(description, complete=not description.get("withheld"))

    def write_manifest(self, description: Mapping[str, Any], *, complete: bool) -> None:
        written = datetime.now(UTC).isoformat(timespec="seconds")
        head = {"format": FORMAT, "complete": complete, "written": written}
        manifest = {**head, **description, "packages": package_versions()}
        with replacing(self.path / self.manifest_name) as stream:
            stream.write(json_bytes(manifest, indent=2))


def skipped_in(manifest: Mapping[str, Any]) -> Collection[str]:
    """The ids of the items that failed, and were left out."""
    return () if manifest.get("failed") == "wrong" else manifest.get("failures", ())


def notes_to_save(notes: Iterable[Note], key: str = "notes") -> dict[str, Any]:
    """For a manifest: what whoever reads its result later must know too."""
    saved = [
        {"code": note.code, "message": note.message}
        | ({"subject": asdict(note.subject)} if note.subject else {})
        for note in notes
    ]
    return {key: saved} if saved else {}


def saved_notes(manifest: Mapping[str, Any], key: str = "notes") -> list[Note]:
    return [
        Note(
            note["code"], note["message"], Subject(**note["subject"]) if "subject" in note else None
        )
        for note in manifest.get(key, ())
    ]


def superseded_note(who: RunName, kept: Path) -> Note:
    return Note(
        "superseded",
        f"An earlier result of {who} is superseded. It is kept, and goes by {kept}.",
        who.about("Earlier results of {} are superseded. They are kept: see howsure list."),
    )


def item_row(item: Item) -> dict[str, Any]:
    """An item as items.jsonl has it."""
    references = None if item.references is None else list(item.references)
    return {
        "item": item.id,
        "inputs": list(item.inputs),
        "references": references,
        "labels": dict(item.labels),
        **({"doc_hash": item.doc_hash} if item.doc_hash else {}),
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
