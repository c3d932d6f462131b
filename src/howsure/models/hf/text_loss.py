"""The loss of whole texts under a local model, and its divergence from a baseline's."""

import math
from collections import defaultdict
from collections.abc import Generator, Sequence
from functools import partial
from itertools import accumulate

import numpy as np
import torch
from numpy.typing import NDArray

from howsure.core.errors import HowsureError
from howsure.core.model import Batch, Failure, Output, timed
from howsure.models.hf.decoder import Decoder
from howsure.models.hf.failures import NOT_FINITE
from howsure.models.hf.loglikelihood import loglikelihoods
from howsure.models.hf.windows import Window, Windows


def text_loss(
    decoder: Decoder, texts: Sequence[str], windows: Windows, baseline: Decoder | None = None
) -> Generator[Batch]:
    """With a baseline, each output also has its text's sum of `kl` and count of `agreed` tokens."""
    record, sums = windows.record(), defaultdict[int, NDArray[np.float64]](lambda: np.zeros(4))
    began: dict[int, float] = {}
    unanswered = set(range(len(texts)))

    def size_for(waiting: Sequence[Window]) -> int:
        shapes = [(1, len(window.tokens) - 1) for window in waiting]
        return min(d.padded_size(shapes, d.most_tokens) for d in (decoder, baseline or decoder))

    def answer(place: int) -> tuple[int, Output | Failure]:
        unanswered.remove(place)
        loss, tokens, kl, agreed = sums[place].tolist()
        against = {"kl": kl, "agreed": int(agreed)} if baseline else {}
        output = {"prediction": loss, "tokens": int(tokens), **against, **record}
        return place, output if math.isfinite(loss + kl) else Failure(NOT_FINITE)

    longest_first = sorted(unanswered, key=lambda place: -len(texts[place]))
    work = (window for place in longest_first for window in windows.of(place, texts[place]))
    too_much = HowsureError(
        f"out of memory on a window of {windows.size:,} tokens; lower --max-length"
    )
    run = partial(_sums, decoder, baseline)
    for done, start in decoder.in_batches(work, size_for, run, too_much):
        for window, own in done:
            sums[window.text] += own
            began.setdefault(window.text, start)
        together = len({window.text for window, _ in done})
        for place in (window.text for window, _ in done if window.is_last):
            yield timed([answer(place)], began[place], together)
    yield [answer(place) for place in sorted(unanswered)]  # those with no token


def _sums(
    decoder: Decoder, baseline: Decoder | None, batch: Sequence[Window]
) -> list[tuple[float, int, float, float]]:
    """Each window's loss, tokens, divergence and tokens at which the two agree."""
    rows, counts = [window.tokens[:-1] for window in batch], [window.scored for window in batch]
    logits = decoder.last_logits(rows, counts)
    spans = [range(end - n, end) for n, end in zip(counts, accumulate(counts), strict=True)]
    targets = [window.tokens[-window.scored :] for window in batch]
    scores = loglikelihoods(logits, list(zip(targets, spans, strict=True)))
    kl, agreed = np.zeros(len(logits)), np.ones(len(logits))
    if baseline and baseline is not decoder:
        kl, agreed = _divergence(baseline.last_logits(rows, counts).to(logits.device), logits)
    return [
        (-score.logprob, len(span), kl[span].sum(), agreed[span].sum())
        for score, span in zip(scores, spans, strict=True)
    ]


def _divergence(baseline: torch.Tensor, logits: torch.Tensor) -> NDArray[np.float64]:
    """At each position, KL(baseline ‖ system) in nats, and whether their likeliest tokens agree.

    Adding Σ(q − p), which is 0, cancels the rounding of the two normalisers in float32.
    """
    size = min(baseline.shape[-1], logits.shape[-1])  # past the vocabulary, an output is padding
    rows, parts = 16 if logits.is_cpu else 256, []
    chunks = (torch.split(each[:, :size], rows) for each in (baseline, logits))
    for theirs, ours in zip(*chunks, strict=True):
        log_p, log_q = theirs.log_softmax(dim=-1), ours.log_softmax(dim=-1)
        p, q = log_p.exp(), log_q.exp()
        terms = (q - p) + torch.where(p == 0, 0, p * (log_p - log_q))
        agrees = theirs.argmax(dim=-1) == ours.argmax(dim=-1)
        parts.append(torch.stack([terms.sum(dim=-1).clamp(min=0), agrees]))
    return np.array(torch.cat(parts, dim=1).tolist())
