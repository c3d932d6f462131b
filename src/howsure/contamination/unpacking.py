"""A file's bytes by their place, whether it is compressed or not."""

import re
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from isal import igzip, isal_zlib

from howsure.contamination.corpus import CorpusSource
from howsure.core.errors import HowsureError, cause
from howsure.io.files import readable

LONGEST_LINE = 256 << 20
LINE_END, SPACE = re.compile(rb"\n"), re.compile(rb"\s")
_STEP = 1 << 20
_kept = threading.local()


class Bytes:
    """A compressed file is read once from start to end, as long as places only grow."""

    def __init__(self, source: CorpusSource) -> None:
        self.source, self._stack = source, ExitStack()
        self._stream: IO[bytes] | None = None
        self._start, self._held = 0, bytearray()

    def __del__(self) -> None:
        self._stack.close()

    @classmethod
    def of(cls, source: CorpusSource) -> "Bytes":
        """A thread keeps its last file open, so that a later piece need not unpack it anew."""
        if getattr(_kept, "bytes", None) is None or _kept.bytes.source != source:
            cls.let_go()
            _kept.bytes = cls(source)
        kept: Bytes = _kept.bytes
        return kept

    @staticmethod
    def let_go() -> None:
        if getattr(_kept, "bytes", None):
            _kept.bytes._stack.close()
        _kept.bytes = None

    def _open(self) -> IO[bytes]:
        if self._stream is None:
            if self.source.path.lower().endswith(".gz"):
                self._stream = self._stack.enter_context(igzip.open(self.source.path))
            elif self.source.file.compressed:
                self._stream = self._stack.enter_context(self.source.file.open())
            else:
                self._stream = self._stack.enter_context(Path(self.source.path).open("rb"))  # noqa: SIM115
        return self._stream

    def read(self, start: int, end: int) -> bytes:
        """Fewer bytes come back only at the file's end."""
        try:
            with readable(self.source.name):
                stream = self._open()
                if not self.source.file.compressed:
                    stream.seek(start)
                    return stream.read(end - start)
                return self._unpacked(stream, start, end)
        except isal_zlib.error as error:
            raise HowsureError(f"cannot read {self.source.name}: {cause(error)}") from None

    def _unpacked(self, stream: IO[bytes], start: int, end: int) -> bytes:
        if start < self._start:  # isal before 1.9 cannot go back to the start
            self._stack.close()
            self._stream, self._start, self._held = None, 0, bytearray()
            stream = self._open()
        while self._start + len(self._held) < end and (more := stream.read(_STEP)):
            if self._start + len(self._held) < start - 1:
                self.forget(start - 1)
            self._held += more
        return bytes(memoryview(self._held)[start - self._start : end - self._start])

    def forget(self, before: int) -> None:
        spare = max(0, min(before - self._start, len(self._held)))
        del self._held[:spare]
        self._start += spare

    def edge(self, place: int, separator: re.Pattern[bytes]) -> int:
        """The first place from this one that follows a separator; or the file's start or end."""
        at, step = place - 1, 1 << 12
        while place and (data := self.read(at, at + step)):
            if match := separator.search(data):
                return at + match.end()
            at, step = at + len(data), min(2 * step, _STEP)
            if at - place > LONGEST_LINE:
                raise HowsureError(
                    f"{self.source.name} has a line or word past the limit of "
                    f"{LONGEST_LINE >> 20} MB"
                )
        return max(at, place) if place else 0
