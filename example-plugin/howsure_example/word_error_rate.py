"""A statistic of the whole corpus: all word errors, over all words of the references."""

from rapidfuzz.distance import Levenshtein

import howsure


@howsure.metric(corpus=True, bounds=(0, float("inf")), higher_is_better=False)
def word_error_rate(predictions: list[str | None], references: list[str]) -> float:
    pairs = zip(predictions, references, strict=True)
    errors = sum(Levenshtein.distance((said or "").split(), gold.split()) for said, gold in pairs)
    return errors / sum(len(gold.split()) for gold in references)
