"""What only reading a system's every trace can tell: its faults, its usage, and where a word is."""

import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from howsure.core.arrays import Bools, Floats
from howsure.core.traces import Traces
from howsure.io.writing import writable
from howsure.report.side_by_side import SideBySide

USAGE = ("latency", "prompt_tokens", "output_tokens")
_CHUNK = 1 << 21


class ItemIndex:
    """The texts wait in a temporary file with no name, so that they need not fit in memory."""

    def __init__(self, traces: Traces | None, names: Sequence[str], repeats: Sequence[str]) -> None:
        self.names, size = names, len(names)
        self.faults = {kind: np.zeros(size, bool) for kind in ("unparsed", "cut", "failed")}
        self.usage: Floats = np.full((len(repeats), size, len(USAGE)), np.nan)
        self._chunks: list[tuple[int, int, int]] = []
        """Each one's first item, and its start and size in the file."""
        with writable(Path(tempfile.gettempdir())):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._store(self._read(traces, repeats))

    def _read(self, traces: Traces | None, repeats: Sequence[str]) -> Iterator[bytes]:
        rows = {repeat: row for row, repeat in enumerate(repeats)}
        for item, name in enumerate(self.names):
            texts = [name]
            for trace in traces.of(name) if traces else ():
                texts += trace.texts()
                cut = any(sample.cut for sample in trace.samples)
                for kind, has_it in (
                    ("unparsed", trace.unparsed),
                    ("cut", cut),
                    ("failed", trace.failure),
                ):
                    if has_it:
                        self.faults[kind][item] = True
                if trace.usage and trace.repeat in rows:
                    self.usage[rows[trace.repeat], item] = [
                        trace.usage.get(k, np.nan) for k in USAGE
                    ]
            yield _folded("\n".join(texts))

    def _store(self, texts: Iterator[bytes]) -> None:
        first, waiting, size = 0, list[bytes](), 0
        for item, text in enumerate(texts, 1):
            waiting.append(text)
            if (size := size + len(text)) > _CHUNK or item == len(self.names):
                start = self._file.tell()
                self._chunks.append((first, start, self._file.write(b"\0".join(waiting))))
                first, waiting, size = item, [], 0
        self._file.flush()

    def containing(self, text: str) -> Bools:
        """In any letter case."""
        needle, found = _folded(text), np.zeros(len(self.names), bool)
        for first, start, size in self._chunks:
            if needle in (chunk := os.pread(self._file.fileno(), size, start)):
                hits = [needle in own for own in chunk.split(b"\0")]
                found[first : first + len(hits)] = hits
        return found


def _folded(text: str) -> bytes:
    return text.casefold().encode(errors="replace").replace(b"\0", b" ")


class Indexes:
    """Each lasts as long as the scores that it is of, and serves all their metrics."""

    def __init__(self) -> None:
        self._of_traces = weakref.WeakKeyDictionary[Traces, ItemIndex]()
        self._of_lineups = weakref.WeakKeyDictionary[SideBySide, list[ItemIndex]]()

    def of(self, lineup: SideBySide) -> list[ItemIndex]:
        """One for each system, in the lineup's order of items."""
        if lineup not in self._of_lineups:
            self._of_lineups[lineup] = [self._of_side(lineup, s) for s in range(len(lineup.sides))]
        return self._of_lineups[lineup]

    def _of_side(self, lineup: SideBySide, side: int) -> ItemIndex:
        scores, names = lineup.sides[side], lineup.names(side)
        index = self._of_traces.get(scores.traces) if scores.traces else None
        if index is None or index.names != names:
            index = ItemIndex(scores.traces, names, scores.repeats)
            if scores.traces:
                self._of_traces[scores.traces] = index
        return index
