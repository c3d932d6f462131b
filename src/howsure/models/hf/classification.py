"""Classification and regression with a sequence classifier."""

import time
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from howsure.core.model import Batch, Failure, Inputs, Output, timed
from howsure.models.hf.encoder import Encoder
from howsure.models.hf.failures import NOT_FINITE


def classify(
    encoder: Encoder, requests: Sequence[Inputs], names: Sequence[str], *, multilabel: bool = False
) -> Generator[Batch]:
    """The logits of each request, with the likeliest class; or its one number.

    If it is `multilabel`, with every class whose probability is over a half.
    """

    def tokenize(batch: Sequence[Inputs], **settings: Any) -> Any:
        return encoder.tokenizer(*map(list, zip(*batch, strict=True)), verbose=False, **settings)

    # Only the lengths are kept, as the tokens of a large set would take gigabytes.
    lengths = [
        len(ids)
        for start in range(0, len(requests), 4096)
        for ids in tokenize(requests[start : start + 4096])["input_ids"]
    ]
    for places in encoder.batches([min(length, encoder.max_length) for length in lengths]):
        began, batch = time.perf_counter(), [requests[place] for place in places]
        tokens = tokenize(batch, truncation=True, max_length=encoder.max_length)
        rows = [dict(zip(tokens, row, strict=True)) for row in zip(*tokens.values(), strict=True)]
        outputs = [
            (
                place,
                _output(logits, names, multilabel, truncated=lengths[place] > encoder.max_length),
            )
            for place, (logits,) in zip(places, encoder.forward(rows, "logits"), strict=True)
        ]
        yield timed(outputs, began, len(places))


def _output(
    logits: Any, names: Sequence[str], multilabel: bool, *, truncated: bool
) -> Output | Failure:
    if not np.isfinite(logits).all():
        return Failure(NOT_FINITE)
    output: Output = {"prediction": float(logits[0])}
    if multilabel:
        labels = [name for name, logit in zip(names, logits, strict=True) if logit > 0]
        output = {"prediction": labels, "logits": logits.tolist()}
    elif len(names) > 1:
        output = {"prediction": names[int(logits.argmax())], "logits": logits.tolist()}
    return {**output, "truncated": True} if truncated else output
