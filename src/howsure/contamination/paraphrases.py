"""The search for reworded items, by the similarity of sentence embeddings."""

import re
import threading
from collections.abc import Iterator

import numpy as np

from howsure.contamination.passages import Passages
from howsure.contamination.record_text import BETWEEN_FIELDS
from howsure.contamination.searching import Chunk, Finds, Match, Search, quote
from howsure.contamination.words import words
from howsure.core.values import digest
from howsure.models.hf.embedding import Embedder

_VERSION = 2
_ONE_AT_A_TIME = threading.Lock()
_FEWEST_WORDS, _LONGEST, _AT_ONCE = 4, 1500, 1024
_SENTENCE_END = re.compile(
    r"""(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)\s+(?=["'“(]?\s?[^\W\d_a-z])|(?<=[。！？])|\n"""
)


class ParaphraseSearch(Search):
    """Each passage is held against each sentence, and against each short line or field whole."""

    label, piece_bytes, by_line = "paraphrases", 256 << 10, True

    def __init__(self, passages: Passages, embedder: Embedder, least: float) -> None:
        self._embedder, self._least = embedder, least
        self._texts = passages.texts.texts
        self._vectors: np.ndarray | None = None
        self.fingerprint = digest([_VERSION, embedder.fingerprint(), least, self._texts])

    def search(self, chunk: Chunk, finds: Finds) -> None:
        lines: dict[str, int] = {}
        for line, text in chunk.parts():
            for unit in _units(text):
                lines.setdefault(unit, line)
        units = list(lines)
        with _ONE_AT_A_TIME:
            if self._vectors is None:
                self._vectors = self._embedder.embed(self._texts)
            for start in range(0, len(units), _AT_ONCE):
                some = units[start : start + _AT_ONCE]
                # Rounded, as a batch's other rows move the last digits.
                cosines = (self._vectors @ self._embedder.embed(some).T).round(3)
                best = cosines.argmax(axis=1)
                for passage in np.flatnonzero(cosines.max(axis=1) >= self._least - 1e-6).tolist():
                    unit, cosine = some[best[passage]], float(cosines[passage, best[passage]])
                    finds.add(passage, Match(round(cosine, 3), lines[unit], quote(unit)))


def _units(text: str) -> Iterator[str]:
    for part in text.split(BETWEEN_FIELDS):
        whole = [part] if len(part) <= _LONGEST else []
        for unit in (*whole, *_SENTENCE_END.split(part)):
            if len(words(unit)) >= _FEWEST_WORDS:
                yield unit.strip()
