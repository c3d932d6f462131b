"""Searching one piece of a corpus. This is what a worker does."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from howsure.contamination import hashing
from howsure.contamination.corpus import Piece, stamp_of
from howsure.contamination.searching import Chunk, Finds, Search
from howsure.contamination.unpacking import LINE_END, SPACE, Bytes
from howsure.contamination.words import Alphabet, words
from howsure.core.errors import HowsureError, cause
from howsure.io.files import readable
from howsure.io.table_reader import JSON, read_table

BLOCK_BYTES = 1 << 18
LARGEST_WHOLE = 1 << 30
_ROWS = 512
_BOM = b"\xef\xbb\xbf"
_DECODER = msgspec.json.Decoder()


@dataclass
class PieceResult:
    finds: Finds = field(default_factory=Finds)
    lines: int = 0
    characters: int = 0
    last: bool = True
    """Whether the file ends within this piece."""
    problem: str | None = None
    problem_line: int | None = None

    def fault(self, problem: str, line: int | None = None) -> None:
        if self.problem is None:
            self.problem, self.problem_line = problem, line


def search_piece(search: Search, piece: Piece) -> PieceResult:
    """What can be read of a damaged file is searched all the same."""
    outcome, source = PieceResult(), piece.source
    reader = _Reader(piece, search, outcome)
    chunks = getattr(reader, piece.form)()
    while True:
        try:
            if (chunk := next(chunks, None)) is None:
                with readable(source.name):
                    if piece.form != "memory" and stamp_of(source.path)[:2] != source.stamp[:2]:
                        outcome.fault("it changed during the scan")
                break
        except (HowsureError, RecursionError) as error:
            outcome.fault(str(error).removeprefix(f"cannot read {source.name}: "))
            outcome.last = True
            break
        search.search(chunk, outcome.finds)
        outcome.characters += chunk.characters if chunk.records is not None else 0
    if outcome.last or not source.file.compressed:
        Bytes.let_go()
    return outcome


def warm_up() -> None:
    """Load the compiled code, which takes as long as a piece."""
    empty = Alphabet(np.zeros(128, np.uint8), np.zeros(129, np.int32), np.zeros(1, np.int32))
    hashing.read_words("", empty)


@dataclass
class _Reader:
    """A method for each form of file, which yields its chunks and counts its lines."""

    piece: Piece
    search: Search
    outcome: PieceResult

    def _stretches(self, *, by_line: bool) -> Iterator[tuple[Bytes, bytes, int, int]]:
        """Whole lines or words, where they end, and their line ends.

        A piece has those that start within it.
        """
        piece, separator = self.piece, LINE_END if by_line else SPACE
        if piece.source.file.compressed and piece.source.stamp[1:] and not piece.source.size:
            raise HowsureError("it is empty, which no compressed file is")
        file = Bytes.of(piece.source)
        start = file.edge(piece.start, separator)
        while piece.end is None or start < piece.end:
            file.forget(start - 1 if piece.end is None else min(start, piece.end) - 1)
            wanted = start + BLOCK_BYTES
            end = file.edge(min(wanted, piece.end or wanted), separator)
            if not (data := file.read(start, end)):
                return
            lines = int(np.count_nonzero(np.frombuffer(data, dtype=np.uint8) == ord("\n")))
            yield file, data if start else data.removeprefix(_BOM), end, lines
            self.outcome.lines += lines
            start = end
        self.outcome.last = not file.read(start, start + 1)

    def text(self) -> Iterator[Chunk]:
        for file, data, end, _ in self._stretches(by_line=self.search.by_line):
            line, ahead = self.outcome.lines, self._ahead(file, end)
            text = self._decoded(data, line)
            self.outcome.characters += len(text) * (not text.isspace())
            yield Chunk.of_text(text + ahead.decode(errors="replace"), line)

    def _ahead(self, file: Bytes, start: int) -> bytes:
        """Enough that a match which starts before `start` is whole, with what follows it."""
        needed, after = self.search.lookahead
        size = 8 * needed
        while needed:
            data = file.read(start, start + size)
            if len(data) < size or len(words(data.decode(errors="ignore"))) > needed:
                return file.read(start, file.edge(start + size + 4 * after, SPACE))
            size *= 2
        return b""

    def _decoded(self, data: bytes, line: int) -> str:
        if b"\0" in data:
            raise HowsureError("it holds a NUL byte, so it is not UTF-8 text")
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            line += data.count(b"\n", 0, error.start)
            self.outcome.fault(f"byte 0x{data[error.start]:02x} is not UTF-8", line)
            return data.decode(errors="replace")

    def lines(self) -> Iterator[Chunk]:
        for _, data, _, lines in self._stretches(by_line=True):
            first, size = self.outcome.lines, lines + (not data.endswith(b"\n"))
            try:
                records = _DECODER.decode_lines(data)
            except (ValueError, msgspec.DecodeError):  # which older versions keep apart
                records = []
            numbers: Any = range(first, first + size)
            if len(records) != size:
                by_line = dict(self._one_by_one(data, first))
                records, numbers = list(by_line.values()), list(by_line)
            yield Chunk.of_records(records, numbers, self.piece.fields)

    def _one_by_one(self, data: bytes, first: int) -> Iterator[tuple[int, Any]]:
        """Python's parser also takes NaN and half a surrogate pair, which real corpora have."""
        for number, line in enumerate(data.split(b"\n"), first):
            try:
                if line.strip():
                    yield number, json.loads(line.decode("utf-8-sig"), strict=False)
            except ValueError as error:
                what = "not UTF-8" if isinstance(error, UnicodeError) else "cut off, or not JSON"
                self.outcome.fault(f"it is {what}", number)

    def parquet(self) -> Iterator[Chunk]:
        import pyarrow
        import pyarrow.parquet

        piece, at = self.piece, 0
        assert piece.end is not None
        try:
            with pyarrow.parquet.ParquetFile(piece.source.path, buffer_size=1 << 20) as file:
                for batch in file.iter_batches(_ROWS, [piece.group], use_threads=False):
                    rows = batch[max(0, piece.start - at) : piece.end - at]
                    yield from self._rows(rows.to_pylist())
                    if (at := at + len(batch)) >= piece.end:
                        return
        except (OSError, ValueError, pyarrow.ArrowException) as error:
            raise HowsureError(cause(error)) from None

    def whole(self) -> Iterator[Chunk]:
        """One JSON value, or a table. Its rows count as lines."""
        source = self.piece.source
        if source.weight > LARGEST_WHOLE:
            raise HowsureError(
                "it is past the limit of 1 GB for this format; save it as JSON Lines"
            )
        if source.file.suffix in JSON:
            try:
                value = json.loads(source.file.text(), strict=False)
            except ValueError as error:
                raise HowsureError(f"it is cut off, or not JSON ({error})") from None
            yield from self._rows(value if isinstance(value, list) else [value])
            return
        table = read_table(source.path, self.piece.fields)
        rows = zip(*map(table.values, table.columns), strict=True)
        records = [dict(zip(table.columns, row, strict=True)) for row in rows]
        lines = range(len(records)) if table.lines is None else (table.lines - 1).tolist()
        yield Chunk.of_records(records, lines, self.piece.fields)

    def memory(self) -> Iterator[Chunk]:
        return self._rows(self.piece.source.records)

    def _rows(self, records: Any) -> Iterator[Chunk]:
        for start in range(0, len(records), _ROWS):
            some, first = records[start : start + _ROWS], self.outcome.lines
            yield Chunk.of_records(some, range(first, first + len(some)), self.piece.fields)
            self.outcome.lines += len(some)
