"""Metrics of a language model's loss on documents. Losses and counts are pooled before dividing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError
from howsure.core.metric import References
from howsure.metrics.context import MetricContext
from howsure.metrics.ratios import Ratio, perplexity

NAMES = {
    "perplexity": ("perplexity", "tokens"),
    "bits_per_byte": ("bits per byte", "bytes"),
    "word_perplexity": ("word perplexity", "words"),
    "loss": ("loss per token", "tokens"),
}


@dataclass(frozen=True, kw_only=True)
class Likelihood(Ratio):
    """A prediction is a document's loss in nats and tokens; the references, its words and bytes.

    A row is the loss and the count that it is divided by.
    """

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        if None in predictions:
            raise HowsureError(f"{self.name} has no worst score to give a document with no loss")
        loss, tokens = np.array(predictions, dtype=float).T[:2]
        words, size = np.array(references, dtype=float).T
        counts = {"tokens": tokens, "words": words, "bytes": size}
        return np.column_stack([loss, counts[NAMES[self.name][1]]])

    def of(self, ratios: Floats) -> Floats:
        if self.name.endswith("perplexity"):
            return perplexity(ratios)
        return ratios / math.log(2) if self.name == "bits_per_byte" else ratios


def likelihood(context: MetricContext) -> Likelihood:
    name = context.name
    return Likelihood(
        name=name,
        takes="loss",
        label=NAMES[name][0],
        bounds=(1.0 if name.endswith("perplexity") else 0.0, math.inf),
        higher_is_better=False,
        tokenizer="" if name == "bits_per_byte" else context.tokenizer,
    )
