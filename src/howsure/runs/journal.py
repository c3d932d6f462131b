"""The journal, outputs.jsonl: every output of a model, appended on arrival and never rewritten."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from sys import intern
from typing import Any, BinaryIO, NamedTuple

from howsure.core.model import Output
from howsure.io.files import readable
from howsure.io.writing import json_bytes, writable

Row = dict[str, Any]
"""It has a `key`, which hashes all that could change it, and an `output` or a `failure`."""
_START = 500
"""Bytes of a row, which hold its time."""


class Entry(NamedTuple):
    """Where a row lies, and what choosing among those of one key takes."""

    offset: int
    repeat: str
    answered: bool
    refresh: str
    """When the `--fresh` that it belongs to began, if it belongs to one."""
    scope: str | None
    """Only models of this scope may borrow it. None in the first release's rows."""


class Moment(NamedTuple):
    """A journal at one time. Its start tells it from one that has taken its place since."""

    size: int
    start: bytes


def moment_of(path: Path) -> Moment:
    if not os.path.isfile(path):  # noqa: PTH113
        return Moment(0, b"")
    with readable(str(path)), path.open("rb") as stream:
        return Moment(os.fstat(stream.fileno()).st_size, stream.readline(_START))


class JournalIndex:
    """A journal's rows by key. The outputs stay on disk, as they may not fit in memory."""

    def __init__(
        self,
        path: Path,
        *,
        field: str = "prediction",
        lines: int | None = None,
        as_at: Moment | None = None,
    ) -> None:
        """An output counts if it has that `field`.

        With `lines`, only so many are read; and with `as_at`, those that it had then.
        """
        self.path, self._field = path, field
        self._start = as_at.start if as_at else b""
        self.entries: dict[str, list[Entry]] = {}
        self.models: set[str] = set()
        """The fingerprints that it has rows of."""
        self.released_models: set[str] = set()
        """Those among them that the first release wrote rows of."""
        if not os.path.isfile(path):  # noqa: PTH113
            return
        if as_at and not moment_of(path).start.startswith(self._start):
            return
        with readable(str(path)), path.open("rb") as stream:
            offset = 0
            for line in islice(stream, lines):
                if as_at and offset >= as_at.size:
                    break
                with suppress(KeyError, TypeError, ValueError):  # a damaged line is asked again
                    if line.endswith(b"\n"):
                        self.add(json.loads(line), offset)
                offset += len(line)

    def add(self, row: Mapping[str, Any], offset: int) -> None:
        answered = "failure" not in row or "output" in row
        if answered and self._field not in row["output"]:
            return
        scope = intern(row.get("scope", "")) if "time" in row else None
        refresh = intern(row.get("refresh", ""))
        entry = Entry(offset, intern(row["repeat"]), answered, refresh, scope)
        self.entries.setdefault(row["key"], []).append(entry)
        if model := row.get("model"):
            self.models.add(model)
            if scope is None:
                self.released_models.add(model)

    def latest(self, key: str, repeat: str, refresh: str = "") -> Entry | None:
        """An output before a failure, of the last refresh, and the repeat's own if it has one."""
        entries = [entry for entry in self.entries.get(key, ()) if entry.refresh >= refresh]
        return max(
            entries,
            key=lambda e: (e.answered, e.refresh, e.repeat == repeat, e.offset),
            default=None,
        )

    def rows(self, entries: Iterable[Entry]) -> Iterator[Row]:
        with readable(str(self.path)), self.path.open("rb") as stream:
            if stream.read(len(self._start)) != self._start:
                raise ValueError(f"{self.path.name} has been replaced")
            for entry in entries:
                stream.seek(entry.offset)
                yield json.loads(stream.readline())

    def outputs(self, keys: Iterable[str], repeat: str = "") -> Iterator[tuple[str, Output]]:
        """Of those keys that have one."""
        entries = [entry for key in keys if (entry := self.latest(key, repeat)) and entry.answered]
        return ((row["key"], row["output"]) for row in (self.rows(entries) if entries else ()))


class Journal:
    def __init__(self, path: Path, stream: BinaryIO, index: JournalIndex | None) -> None:
        self._path, self._stream, self._index = path, stream, index

    def append(self, rows: list[Row]) -> None:
        """All the rows reach the operating system, or none of them stays."""
        lines = list(map(json_bytes, rows))
        data = memoryview(b"".join(lines))
        with writable(self._path):
            offset = self._stream.seek(0, os.SEEK_END)
            try:
                while data:
                    data = data[self._stream.write(data) :]
            except OSError:
                self._stream.truncate(offset)
                raise
        for row, line in zip(rows, lines, strict=True):
            if self._index:
                self._index.add(row, offset)
            offset += len(line)


@contextmanager
def open_journal(path: Path, index: JournalIndex | None = None) -> Iterator[Journal]:
    """The caller must hold the folder's lock. Any `index` is kept up to date."""
    with writable(path):
        stream = path.open("a+b", buffering=0)
    with stream:
        with writable(path):
            _drop_torn_line(stream)
        yield Journal(path, stream, index)
        with writable(path):
            os.fsync(stream.fileno())


def count_lines(path: Path) -> int:
    if not path.is_file():
        return 0
    with readable(str(path)), path.open("rb") as stream:
        return sum(block.count(b"\n") for block in iter(lambda: stream.read(1 << 20), b""))


def _drop_torn_line(stream: BinaryIO) -> None:
    """Cut off what a kill left of a line, which the next one would otherwise be joined to."""
    size = end = stream.seek(0, os.SEEK_END)
    while end:
        start = stream.seek(max(0, end - 65_536))
        end = start + stream.read(end - start).rfind(b"\n") + 1
        if end > start:
            break
    if end < size:
        stream.truncate(end)
