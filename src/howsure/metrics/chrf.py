"""Corpus chrF and chrF++ (Popović, 2015 and 2017)."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.metric import Metric, References
from howsure.core.settings import Setting
from howsure.core.statistic import Statistic
from howsure.metrics import ngrams
from howsure.metrics.context import LONGEST_NGRAM, CaseOptions, MetricContext, sacrebleu_signature
from howsure.metrics.tokens import Tokens, Vocabulary, blocks, characters


@dataclass(frozen=True, kw_only=True)
class Chrf(Metric):
    """A row is, by order: the prediction's n-grams, its best reference's, and those they share."""

    kind = "corpus"
    order: int
    word_order: int
    beta: float
    lowercase: bool

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        words, rows = Vocabulary(_split_punctuation), []
        for block in blocks(predictions, references):
            columns = block.texts(self.lowercase)
            counts = _counts(list(map(characters, columns)), self.order)
            if self.word_order:
                of_words = _counts(list(map(words.encode, columns)), self.word_order)
                counts = np.concatenate([counts, of_words], axis=-1)
            by_reference = counts.reshape(*counts.shape[:2], -1)
            with np.errstate(divide="ignore", invalid="ignore"):
                scores = np.array([100 * self._score(sums) for sums in by_reference])
            best = np.where(block.absent, -1, scores).argmax(axis=0)
            rows.append(by_reference[best, np.arange(len(best))])
        return np.concatenate(rows)

    def statistic(self, rows: Floats) -> Statistic:
        return Statistic(len(rows), self._score, rows)

    def _score(self, sums: Floats) -> Floats:
        """Precision and recall are averaged over the orders that both sides have."""
        predicted, gold, shared = np.split(sums, 3, axis=1)
        counted = (predicted > 0) & (gold > 0)
        precision, recall = (
            sum(np.where(counted, shared / total, 0).T) / counted.sum(axis=1)
            for total in (predicted, gold)
        )
        weight = self.beta**2
        score = (1 + weight) * precision * recall / (weight * precision + recall)
        return np.where(score > 0, score, 0.0)

    def sizes(self, rows: Floats) -> Floats:
        return rows[:, self.order + self.word_order]


def _counts(texts: Sequence[Tokens], order: int) -> Floats:
    """References × items × (predicted, gold, shared) × orders."""
    gold = ngrams.totals(np.array([text.lengths for text in texts[1:]]), order)
    predicted = ngrams.totals(texts[0].lengths, order) * (gold > 0)
    return np.stack([predicted, gold, ngrams.matches(texts, order)], axis=2)


def _split_punctuation(words: list[str]) -> list[Sequence[str]]:
    """chrF++ parts one punctuation mark from a word: its last character, or else its first."""

    def split(word: str) -> Sequence[str]:
        cut = -1 if word[-1] in string.punctuation else int(word[0] in string.punctuation)
        return (word[:cut], word[cut:]) if cut and len(word) > 1 else (word,)

    return list(map(split, words))


@dataclass(frozen=True, kw_only=True)
class ChrfOptions(CaseOptions):
    order: Annotated[int, Setting("the longest n-gram.", "N", "chrf_order", (1, LONGEST_NGRAM))] = 6
    beta: Annotated[float, Setting("the weight of recall.", "X", "chrf_beta", (0.001, 1000))] = 2.0


def chrf(context: MetricContext, options: ChrfOptions) -> Chrf:
    """Each `+` in its name adds an order of word n-grams."""
    order, beta, word_order = options.order, options.beta, context.name.count("+")
    parts = [f"eff:yes|nc:{order}|nw:{word_order}|space:no"]
    if beta != ChrfOptions.beta:
        parts.append(f"beta:{beta:g}")
    return Chrf(
        name="chrf" + "+" * word_order,
        label="chrF" + "+" * word_order,
        signature=sacrebleu_signature(context, options.lowercase, *parts),
        takes="text",
        bounds=(0.0, 1.0),
        percent=True,
        order=order,
        word_order=word_order,
        beta=beta,
        lowercase=options.lowercase,
    )
