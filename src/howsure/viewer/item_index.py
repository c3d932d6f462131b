"""What only reading a system's every trace can tell: its faults, its usage, and where a word is."""

import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from itertools import repeat
from pathlib import Path

import numpy as np

from howsure.core.arrays import Bools, Floats, Ints
from howsure.core.traces import Traces
from howsure.io.writing import writable
from howsure.report.side_by_side import SideBySide

USAGE = ("latency", "prompt_tokens", "output_tokens", "cost")
_CHUNK = 1 << 21


class ItemIndex:
    """The texts wait in a temporary file with no name, so that they need not fit in memory."""

    def __init__(self, traces: Traces | None, names: Sequence[str], repeats: Sequence[str]) -> None:
        self.names, size = names, len(names)
        self.faults = {kind: np.zeros(size, bool) for kind in ("unparsed", "cut", "failed")}
        self.usage: Floats = np.full((len(repeats), size, len(USAGE)), np.nan)
        with writable(Path(tempfile.gettempdir())):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._starts = np.cumsum([0, *map(self._file.write, self._read(traces, repeats))])
            self._file.flush()

    def _read(self, traces: Traces | None, repeats: Sequence[str]) -> Iterator[bytes]:
        rows = {name: row for row, name in enumerate(repeats)}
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

    def containing(self, text: str, among: Bools) -> Ints:
        """Those of some items that have the text, in any letter case."""
        needle, items, found = _folded(text), np.flatnonzero(among), []
        chunks = self._starts[items] // _CHUNK
        for batch in np.split(items, np.flatnonzero(np.diff(chunks)) + 1) if len(items) else ():
            starts, ends = self._starts[batch], self._starts[batch + 1]
            chunk = os.pread(self._file.fileno(), ends[-1] - starts[0], starts[0])
            spans = (starts - starts[0]).tolist(), (ends - starts[0]).tolist()
            found.append(batch[np.array(list(map(chunk.find, repeat(needle), *spans))) >= 0])
        return np.concatenate(found) if found else items


def _folded(text: str) -> bytes:
    return text.casefold().encode(errors="replace")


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
