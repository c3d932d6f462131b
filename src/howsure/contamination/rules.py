"""What counts as a match."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from howsure.contamination.corpus import CorpusSource
from howsure.core import defaults
from howsure.core.errors import HowsureError

MOST_EMBEDDED = 200_000_000


@dataclass(frozen=True)
class MatchRules:
    ngram: int
    min_words: int
    max_shared: int | None
    min_overlap: float
    min_similarity: float | None
    """None unless paraphrases are looked for."""
    embedder: str | None
    device: str | None

    @classmethod
    def parse(
        cls,
        ngram: int,
        min_words: int | None,
        max_shared: int | None,
        min_overlap: float,
        paraphrase: bool,
        min_similarity: float | None,
        embedder: str | None,
        device: str | None,
    ) -> Self:
        if paraphrase:
            min_similarity = defaults.SIMILARITY if min_similarity is None else min_similarity
            embedder = embedder or defaults.EMBEDDER
        elif min_similarity is not None or embedder or device:
            raise HowsureError("--min-similarity, --embedder and --device are for --paraphrase")
        shortest = min(ngram, defaults.MIN_WORDS) if min_words is None else min_words
        for name, value, least, most in (
            ("ngram", ngram, 1, 200),
            ("min-words", shortest, 1, ngram),
            ("max-shared", max_shared, 1, 10**9),
            ("min-overlap", min_overlap, 0, 1),
            ("min-similarity", min_similarity, 0, 1),
        ):
            if value is not None and not least <= value <= most:
                raise HowsureError(f"--{name} is {value:g}; give from {least} to {most:,}")
        return cls(ngram, shortest, max_shared, min_overlap, min_similarity, embedder, device)

    def check_size(self, sources: Sequence[CorpusSource]) -> None:
        if self.embedder and (size := sum(source.weight for source in sources)) > MOST_EMBEDDED:
            raise HowsureError(
                f"the corpus has about {size / 1e6:,.0f} MB, past the limit of "
                f"{MOST_EMBEDDED / 1e6:.0f} MB for --paraphrase; give it the fine-tuning data alone"
            )
