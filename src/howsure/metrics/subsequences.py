"""Longest common subsequences, for ROUGE-L and ROUGE-Lsum."""

from typing import Any

import numpy as np

from howsure.core.arrays import Floats, Ints
from howsure.core.errors import HowsureError
from howsure.metrics.tokens import Tokens, spans

LONGEST_TEXT = 50_000
_WORD = 63
_CELLS = 500_000


def lengths(predicted: Tokens, gold: Tokens) -> Floats:
    """For each pair of texts, the length of their longest common subsequence."""
    from rapidfuzz.distance import LCSseq

    if (longest := max(predicted.lengths.max(), gold.lengths.max())) > LONGEST_TEXT:
        raise HowsureError(
            f"a text has {longest:,} tokens, past ROUGE-L's limit of {LONGEST_TEXT:,}"
        )
    numbers = np.cumsum(np.bincount(np.concatenate([predicted.ids, gold.ids])) > 0)

    def strings(tokens: Tokens) -> list[str]:
        """A character for each token, which is what rapidfuzz is quickest on."""
        text = numbers[tokens.ids].astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        ends = np.cumsum(tokens.lengths).tolist()
        return [text[start:end] for start, end in zip(tokens.starts.tolist(), ends, strict=True)]

    return np.array(list(map(LCSseq.similarity, strings(predicted), strings(gold))), dtype=float)


def union_hits(
    predicted: Tokens, predicted_counts: Ints, gold: Tokens, gold_counts: Ints
) -> Floats:
    """Lin's (2004) summary-level hits. The texts are sentences, and each item has so many.

    A reference token is a hit if it is in its sentence's subsequence with any of our sentences,
    but no token is a hit more often than we wrote it.
    """
    items = len(predicted_counts)
    gold_item = np.repeat(np.arange(items), gold_counts)
    partners = predicted_counts[gold_item]
    reference = np.repeat(np.arange(len(gold_item)), partners)
    candidate = spans((np.cumsum(predicted_counts) - predicted_counts)[gold_item], partners)
    size = int(max(predicted.ids.max(initial=0), gold.ids.max(initial=0))) + 1
    marked = np.zeros(len(gold.ids), dtype=bool)
    short = gold.lengths[reference] <= _WORD
    for dtype, pairs in ((np.int64, np.flatnonzero(short)), (object, np.flatnonzero(~short))):
        if not len(pairs):
            continue
        masks = _Masks(gold, size, dtype)
        pairs = pairs[np.argsort(-predicted.lengths[candidate[pairs]], kind="stable")]
        cells = np.cumsum(predicted.lengths[candidate[pairs]])
        for part in np.split(pairs, np.flatnonzero(np.diff(cells // _CELLS)) + 1):
            masks.mark(marked, reference[part], predicted.take(candidate[part]))
    hits, hit_counts = np.unique(
        (gold_item[gold.owners] * size + gold.ids)[marked], return_counts=True
    )
    written = np.sort(predicted.joined(predicted_counts).owners * size + predicted.ids)
    times = np.searchsorted(written, hits, side="right") - np.searchsorted(written, hits)
    clipped = np.minimum(hit_counts, times)
    return np.bincount(hits // size, weights=clipped, minlength=items).astype(float)


class _Masks:
    """Where each token stands in each reference sentence, as bits.

    Sentences of up to 63 tokens use machine words, and longer ones Python's integers.
    """

    def __init__(self, sentences: Tokens, size: int, dtype: Any) -> None:
        self.sentences, self.size, self.dtype = sentences, size, dtype
        owners = sentences.owners
        tokens = np.flatnonzero((sentences.lengths[owners] <= _WORD) == (dtype is not object))
        self.places = (tokens - sentences.starts[owners[tokens]]).astype(dtype)
        self.tokens, self.owners = tokens, owners[tokens]
        self.keys, key = np.unique(self.owners * size + sentences.ids[tokens], return_inverse=True)
        self.bits = np.zeros(len(self.keys) + 1, dtype=dtype)
        np.bitwise_or.at(self.bits, key, 1 << self.places)
        self.keys = np.append(self.keys, np.iinfo(np.int64).max)

    def mark(self, marked: Any, references: Ints, candidates: Tokens) -> None:
        """Mark the tokens in each pair's subsequence. The candidates come longest first.

        Where several subsequences are longest, rouge-score's is taken: walking back from the ends,
        equal tokens always pair, and the reference gives way unless that would shorten it.
        """
        keys = np.repeat(references, candidates.lengths) * self.size + candidates.ids
        slots = np.searchsorted(self.keys, keys)
        equal = np.where(self.keys[slots] == keys, self.bits[slots], 0)
        # The bit-parallel recurrence of Crochemore et al. (2001), for all pairs at once: a clear
        # bit is a reference token at which the subsequence grows.
        state = np.full(len(references), -1, dtype=self.dtype)
        columns = []
        for column in range(int(candidates.lengths[0])):
            live = int(np.count_nonzero(candidates.lengths > column))
            same, state = equal[candidates.starts[:live] + column], state[:live]
            kept = state & same
            state = (state + kept) | (state - kept)
            columns.append((same, same | ~state))
        sizes = self.sentences.lengths[references]
        left = (1 << sizes.astype(self.dtype)) - 1
        taken = np.zeros(len(references), dtype=self.dtype)
        shifts = [1 << power for power in range(int(sizes.max()).bit_length())]
        for same, stops in reversed(columns):
            reach = stops & left[: len(same)]
            for shift in shifts:  # all bits up to the highest
                reach |= reach >> shift
            hit = (reach ^ (reach >> 1)) & same
            taken[: len(same)] |= hit
            left[: len(same)] = reach ^ hit
        union = np.zeros(len(self.sentences.lengths), dtype=self.dtype)
        np.bitwise_or.at(union, references, taken)
        marked[self.tokens] |= ((union[self.owners] >> self.places) & 1).astype(bool)
