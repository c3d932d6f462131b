"""The journal, outputs.jsonl: every output of a model, appended on arrival and never rewritten."""

import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from howsure.core.model import Output
from howsure.io.writing import json_bytes, writable


class Journal:
    """A row has a `key`, which hashes all that could change it, and an `output` or a `failure`."""

    def __init__(self, path: Path, stream: BinaryIO) -> None:
        self._path, self._stream = path, stream

    def outputs(self, keys: Collection[str], repeat: str) -> dict[str, Output]:
        return stored_outputs(self._path, keys, repeat)

    def append(self, rows: Iterable[dict[str, Any]]) -> None:
        """All the rows reach the operating system, or none of them stays."""
        data = memoryview(b"".join(map(json_bytes, rows)))
        with writable(self._path):
            before = self._stream.seek(0, os.SEEK_END)
            try:
                while data:
                    data = data[self._stream.write(data) :]
            except OSError:
                self._stream.truncate(before)
                raise


def stored_outputs(
    path: Path, keys: Collection[str], repeat: str = "", *, field: str = "prediction"
) -> dict[str, Output]:
    """The latest output with that field for each of these keys; the repeat's own, if it has one."""
    others: dict[str, Output] = {}
    of_repeat: dict[str, Output] = {}
    if not (keys and path.is_file()):
        return others
    with path.open("rb") as lines:
        for line in lines:
            try:
                row = json.loads(line)
                if row["key"] in keys and field in row["output"]:
                    (of_repeat if row["repeat"] == repeat else others)[row["key"]] = row["output"]
            except (KeyError, TypeError, ValueError):
                continue  # a failure, or a line that the disk damaged: it is asked again
    return others | of_repeat


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """The caller must hold the folder's lock."""
    with writable(path):
        stream = path.open("a+b", buffering=0)
    with stream:
        with writable(path):
            _drop_torn_line(stream)
        yield Journal(path, stream)
        with writable(path):
            os.fsync(stream.fileno())


def _drop_torn_line(stream: BinaryIO) -> None:
    """Cut off what a kill left of a line, which the next one would otherwise be joined to."""
    end = stream.seek(0, os.SEEK_END)
    while end:
        start = stream.seek(max(0, end - 65_536))
        end = start + stream.read(end - start).rfind(b"\n") + 1
        if end > start:
            break
    stream.truncate(end)
