"""Short answers: accuracy, and exact match and token F1, as in SQuAD (Rajpurkar et al., 2016)."""

import re
import string
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any

from howsure.core.classes import class_key
from howsure.core.metric import Caution, References
from howsure.core.settings import Setting
from howsure.metrics.hidden_labels import hidden_labels
from howsure.metrics.mean import Mean, rate

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:an?|the)\b")


@lru_cache(maxsize=1 << 16)
def answer_words(text: str) -> tuple[str, ...]:
    """The words of an answer in lower case, without ASCII punctuation or English articles."""
    return tuple(_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


@dataclass(frozen=True, kw_only=True)
class Accuracy(Mean):
    def cautions(
        self, predictions: Sequence[Any], references: Sequence[References]
    ) -> Iterator[Caution]:
        return hidden_labels(predictions, references)


def accuracy() -> Mean:
    """The share of labels that are right, whatever their letter case and spacing."""
    share = rate("accuracy", lambda a, b: class_key(a) == class_key(b), takes="class")
    return Accuracy(**vars(share))


def exact_match(
    *,
    normalize: Annotated[
        bool, Setting("ignore case and punctuation; for exact_match, articles too.", flag=True)
    ] = False,
) -> Mean:
    key: Callable[[str], object] = answer_words if normalize else str.strip
    signature = "squad" if normalize else "strict"
    return rate("exact_match", lambda a, b: key(a) == key(b), "exact match", signature, "text")


def token_f1(both_empty: float) -> Mean:
    """`both_empty` is the score when neither side has a word: 0 in SQuAD 1.1, 1 in SQuAD 2.0."""
    score = partial(_overlap, both_empty=both_empty)
    return Mean(
        name="token_f1",
        label="token F1",
        score=score,
        takes="text",
        bounds=(0.0, 1.0),
        percent=True,
    )


def _overlap(prediction: str, reference: str, both_empty: float) -> float:
    predicted, gold = answer_words(prediction), answer_words(reference)
    if predicted == gold:
        return 1.0 if predicted else both_empty
    return 2 * (Counter(predicted) & Counter(gold)).total() / (len(predicted) + len(gold))


TOKEN_F1 = token_f1(both_empty=1.0)
