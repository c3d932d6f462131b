"""ROUGE-N, -L and -Lsum (Lin, 2004): rouge-score's values on ASCII, and words in any script."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Annotated, Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError
from howsure.core.metric import References
from howsure.core.settings import Setting, Settings
from howsure.metrics import ngrams, subsequences
from howsure.metrics.context import LONGEST_NGRAM, ROUGE_NAME, MetricContext
from howsure.metrics.mean import Mean
from howsure.metrics.stemming import stem
from howsure.metrics.tokens import Block, Vocabulary, blocks, lengths_of

_PARTS = ("precision", "recall", None)
_ASCII_WORD = re.compile("[a-z0-9]+")
_UNSPACED = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan", "Yi")


@cache
def _any_script() -> Callable[[str], list[str]]:
    """Runs of letters, marks and digits; where a script has no spaces, a letter with its marks."""
    import regex

    unspaced = "[" + "".join(rf"\p{{{script}}}" for script in _UNSPACED) + "ー]"
    pattern = rf"[{unspaced}&&[\p{{L}}\p{{N}}]]\p{{M}}*|(?:[[\p{{L}}\p{{N}}]--{unspaced}]\p{{M}}*)+"
    words = regex.compile(pattern, regex.V1)
    invisible = regex.compile(r"[\p{Cf}--\u200b]", regex.V1)
    return lambda text: list(words.findall(invisible.sub("", text)))


def _ascii_words(text: str) -> list[str]:
    return _ASCII_WORD.findall(text.lower())


def words_of(text: str) -> list[str]:
    if text.isascii():
        return _ascii_words(text)
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _any_script()(unicodedata.normalize("NFKC", folded))


@dataclass(frozen=True, kw_only=True)
class RougeOptions(Settings):
    stem: Annotated[bool, Setting("stem English words.", flag=True)] = False
    ascii: Annotated[
        bool, Setting("drop all but a-z and 0-9, as rouge-score does.", flag="rouge_ascii")
    ] = False
    multi_reference: Annotated[
        str, Setting("of several references.", "NAME", True, choices=("best", "pooled"))
    ] = "best"


class Scorer:
    """Scores every kind of ROUGE that was asked for in one pass over the texts."""

    def __init__(self, options: RougeOptions) -> None:
        self.kinds: list[str] = []
        self.pooled = options.multi_reference == "pooled"
        stemmed = cache(lambda word: stem(word) if len(word) > 3 and word.isascii() else word)

        def split(words: list[str]) -> list[Sequence[str]]:
            pieces = map(_ascii_words if options.ascii else words_of, words)
            return [list(map(stemmed, tokens)) if options.stem else tokens for tokens in pieces]

        self._vocabulary = Vocabulary(split)
        self._last: tuple[object, object, Floats] | None = None

    def scores(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        """Items × kinds × (precision, recall, F)."""
        if not (self._last and self._last[0] is predictions and self._last[1] is references):
            scores = np.concatenate(list(map(self._block, blocks(predictions, references))))
            self._last = predictions, references, scores
        return self._last[2]

    def _block(self, block: Block) -> Floats:
        lines = [[text.split("\n") for text in column] for column in block.columns]
        counts = list(map(lengths_of, lines))
        sentences = [self._vocabulary.encode(list(chain.from_iterable(column))) for column in lines]
        texts = [tokens.joined(count) for tokens, count in zip(sentences, counts, strict=True)]
        sizes = np.array([text.lengths for text in texts])
        order = max((int(kind) for kind in self.kinds if kind.isdigit()), default=0)
        hits = {}
        if order:
            shared = ngrams.matches(texts, order)
            hits = {str(n + 1): shared[:, :, n] for n in range(order)}
        if not all(kind.isdigit() for kind in self.kinds):
            longest = [subsequences.lengths(texts[0], reference) for reference in texts[1:]]
            hits["L"] = hits["Lsum"] = np.array(longest)
        if "Lsum" in self.kinds and np.max(counts) > 1:
            references = zip(sentences[1:], counts[1:], strict=True)
            unions = [subsequences.union_hits(sentences[0], counts[0], *r) for r in references]
            hits["Lsum"] = np.array(unions)
        by_kind = []
        for kind in self.kinds:
            totals = np.maximum(sizes + 1 - int(kind), 0) if kind.isdigit() else sizes
            by_kind.append(self._fractions(hits[kind], totals, block))
        return np.stack(by_kind, axis=1)

    def _fractions(self, hits: Floats, sizes: Any, block: Block) -> Floats:
        """`hits` is references × items; `sizes` has the prediction's row before those."""
        predicted, gold = sizes[:1], sizes[1:]
        if self.pooled:
            hits, gold = hits.sum(axis=0)[None], gold.sum(axis=0)[None]
            predicted = predicted * block.present
        precision, recall = hits / np.maximum(predicted, 1), hits / np.maximum(gold, 1)
        f = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
        best = f.argmax(axis=0)
        scores: Floats = np.stack([precision, recall, f], axis=2)[best, np.arange(len(best))]
        return scores


@dataclass(frozen=True, kw_only=True)
class Rouge(Mean):
    scorer: Scorer = field(compare=False, repr=False)
    column: tuple[int, int]
    """Its kind's place among the scorer's, and its part's."""

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        return self.scorer.scores(predictions, references)[:, self.column[0], self.column[1], None]


def rouge(context: MetricContext, options: RougeOptions) -> Rouge:
    name = context.name
    scorer = context.shared.setdefault(options, Scorer(options))
    match = ROUGE_NAME.fullmatch(name)
    assert match is not None
    kind, part = match.groups()
    if kind.isdigit() and int(kind) > LONGEST_NGRAM:
        raise HowsureError(f"{name} is past the limit of {LONGEST_NGRAM}-grams")
    if kind not in scorer.kinds:
        scorer.kinds.append(kind)
    several = "" if context.references == 1 else f"|multi:{options.multi_reference}"
    letters = "ascii" if options.ascii else "unicode"
    words = f"tok:{letters}|stem:{'yes' if options.stem else 'no'}"
    return Rouge(
        name=name,
        label=f"ROUGE-{kind} {part or 'F'}",
        signature=f"{context.nrefs}|{words}{several}",
        bounds=(0.0, 1.0),
        percent=True,
        takes="text",
        scorer=scorer,
        column=(scorer.kinds.index(kind), _PARTS.index(part)),
    )
