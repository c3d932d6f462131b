"""A whole scan: pieces go to workers, what they find is joined, and finished ones are kept."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from howsure.contamination.corpus import CorpusSource, Piece, parquet_pieces
from howsure.contamination.reading import PieceResult, search_piece
from howsure.contamination.searching import Finds, Match, Search
from howsure.core.errors import HowsureError, listing
from howsure.core.model import Progress
from howsure.parallel.workers import SharedHandle, Workers
from howsure.runs.journal import Journal

_ALWAYS_CUT = 128
"""A compressed file of so many pieces is cut even among many others, so that it can be resumed."""


@dataclass
class _Track:
    """How far one file has come."""

    source: CorpusSource
    lines: dict[int, int] = field(default_factory=dict)
    """In each finished piece."""
    characters: int = 0
    ended: bool = False
    faults: list[tuple[int, int | None, str]] = field(default_factory=list)

    def line(self, piece: int, line: int) -> int:
        return 1 + line + sum(size for number, size in self.lines.items() if number < piece)


class Scan:
    def __init__(
        self, search: Search, sources: Sequence[CorpusSource], fields: tuple[str, ...]
    ) -> None:
        self.search, self.fields = search, fields
        self.finds, self.reused, self.computed = Finds(), 0, 0
        self._tracks = [_Track(source) for source in sources]
        self._numbers = {source.name: at for at, source in enumerate(sources)}
        self._stored: dict[str, int] = {}
        self._done, self._total = 0.0, sum(source.weight for source in sources)

    def run(
        self, workers: Workers, journal: Journal | None, stored: Path | None, progress: Progress
    ) -> None:
        """`stored` is the journal's file, if what it has may be used."""
        megabytes = max(1, round(self._total / 1e6))
        self._index(stored)
        with workers.sharing(self.search) as parcel:
            for piece, outcome in self._outcomes(workers, parcel, stored):
                self.computed += 1
                self._take(piece, outcome)
                if journal and outcome.problem is None and piece.form != "memory":
                    kept = {
                        name: getattr(outcome, name) for name in ("lines", "characters", "last")
                    }
                    row = {"key": piece.key(self.search.fingerprint), "file": piece.source.name}
                    journal.append([{**row, **kept, **outcome.finds.to_json()}])
                progress(self.search.label, min(megabytes - 1, int(self._done / 1e6)), megabytes)
        if self.computed:
            progress(self.search.label, megabytes, megabytes)

    def _outcomes(
        self, workers: Workers, parcel: SharedHandle, stored: Path | None
    ) -> Iterator[tuple[Piece, PieceResult]]:
        def waiting() -> Iterator[Piece]:
            for track in self._tracks:
                try:
                    for piece in self._pieces(track, workers.size):
                        if stored and (outcome := self._recalled(piece, stored)):
                            self.reused += 1
                            self._take(piece, outcome)
                        else:
                            yield piece
                except HowsureError as error:
                    problem = str(error).replace(track.source.path, track.source.name)
                    track.faults.append((0, None, problem.partition(": ")[2] or problem))

        return workers.map(search_piece, parcel, waiting())

    def _index(self, stored: Path | None) -> None:
        """Where each piece stands in the journal, which may be too large to hold."""
        if stored and stored.is_file():
            with stored.open("rb") as lines:
                place = 0
                for line in lines:
                    self._stored[line[9:41].decode(errors="replace")] = place
                    place += len(line)

    def _recalled(self, piece: Piece, stored: Path) -> PieceResult | None:
        if (place := self._stored.get(piece.key(self.search.fingerprint))) is None:
            return None
        with stored.open("rb") as lines:
            lines.seek(place)
            try:
                row = json.loads(lines.readline())
                return PieceResult(
                    Finds.from_json(row), row["lines"], row["characters"], row["last"]
                )
            except (KeyError, TypeError, ValueError):
                return None  # a line that the disk damaged: the piece is searched again

    def _pieces(self, track: _Track, workers: int) -> Iterator[Piece]:
        """A compressed file's length is unknown, so its pieces go on until one finds the end.

        Each worker that has a piece of it unpacks it, so among many files it is left whole.
        """
        source, size = track.source, self.search.piece_bytes
        form = source.form(self.fields)
        if form == "parquet":
            yield from parquet_pieces(source, self.fields, size)
            return
        whole = Piece(source, form, self.fields)
        numbers = (
            itertools.count() if source.file.compressed else range(-(-source.size // size) or 1)
        )
        cut = (Piece(source, form, self.fields, n, n * size, (n + 1) * size) for n in numbers)
        first = next(cut)
        begun = [piece.key(self.search.fingerprint) in self._stored for piece in (whole, first)]
        small = source.weight < min(_ALWAYS_CUT * size, self._total / (2 * workers))
        if form in ("whole", "memory") or (
            source.file.compressed and (begun[0] or (small and not begun[1]))
        ):
            yield whole
            return
        yield first
        yield from itertools.takewhile(lambda _: not track.ended, cut)

    def _take(self, piece: Piece, outcome: PieceResult) -> None:
        number = self._numbers[piece.source.name]
        track = self._tracks[number]
        self.finds.join(outcome.finds, number, piece.number)
        track.lines[piece.number] = outcome.lines
        track.characters += outcome.characters
        track.ended |= outcome.last and piece.source.file.compressed
        if outcome.problem:
            track.faults.append((piece.number, outcome.problem_line, outcome.problem))
        whole = piece.end is None
        self._done += piece.source.weight if whole else outcome.characters

    def where(self, match: Match) -> dict[str, Any]:
        track = self._tracks[match.file]
        return {"file": track.source.name, "line": track.line(match.piece, match.line)}

    @property
    def characters(self) -> int:
        return sum(track.characters for track in self._tracks)

    @property
    def is_damaged(self) -> bool:
        return any(track.faults for track in self._tracks)

    def unread(self) -> Iterator[dict[str, Any]]:
        """Each file that was not searched whole, and its first fault."""
        for track in self._tracks:
            place: dict[str, Any] = {"file": track.source.name, "line": None}
            if track.faults:
                piece, line, problem = min(track.faults, key=lambda fault: fault[0])
                yield {
                    **place,
                    "line": None if line is None else track.line(piece, line),
                    "problem": problem,
                }
            elif self.fields and not track.characters and sum(track.lines.values()):
                yield {**place, "problem": f"no record has text under {listing(self.fields)}"}
