"""Short answers: exact match and token F1, as SQuAD defines them (Rajpurkar et al., 2016)."""

import re
import string
from collections import Counter
from functools import lru_cache, partial

from howsure.metrics.mean import Mean, rate

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:an?|the)\b")


@lru_cache(maxsize=1 << 16)
def answer_words(text: str) -> tuple[str, ...]:
    """The words of an answer in lower case, without ASCII punctuation or English articles."""
    return tuple(_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def exact_match(*, normalize: bool) -> Mean:
    if normalize:
        return rate(
            "exact_match", lambda a, b: answer_words(a) == answer_words(b), "exact match", "squad"
        )
    return rate("exact_match", lambda a, b: a.strip() == b.strip(), "exact match", "strict")


def token_f1(*, both_empty: float = 1.0) -> Mean:
    """`both_empty` is the score when neither side has a word: 0 in SQuAD 1.1, 1 in SQuAD 2.0."""
    score = partial(_overlap, both_empty=both_empty)
    return Mean(name="token_f1", label="token F1", score=score, bounds=(0.0, 1.0), percent=True)


def _overlap(prediction: str, reference: str, both_empty: float) -> float:
    ours, theirs = answer_words(prediction), answer_words(reference)
    if ours == theirs:
        return 1.0 if ours else both_empty
    return 2 * (Counter(ours) & Counter(theirs)).total() / (len(ours) + len(theirs))
