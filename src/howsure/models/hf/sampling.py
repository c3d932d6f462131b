"""Choosing each reply's next token, on the device and for a whole batch at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from howsure.core.language import Decoding
from howsure.core.limiter import current_limiter
from howsure.models.hf.reply import Reply

_USUAL_TOP_K = 50
"""transformers' own, where a checkpoint names none."""
_IGNORED = {
    "num_beams": 1,
    **dict.fromkeys(("min_length", "min_new_tokens", "min_p", "bad_words_ids", "sequence_bias"), 0),
    **dict.fromkeys(("suppress_tokens", "begin_suppress_tokens", "forced_bos_token_id"), 0),
}
"""Each with the value at which it does nothing."""


class Sampler:
    """Given a checkpoint's generation_config, it does with it what lm-evaluation-harness does."""

    def __init__(self, decoding: Decoding, config: Any = None) -> None:
        self._decoding, self._config = decoding, config
        self._penalty = float(getattr(config, "repetition_penalty", None) or 1)
        self._ngram = getattr(config, "no_repeat_ngram_size", None)
        top_k = getattr(config, "top_k", None)
        has_top_k = config is not None and decoding.temperature and top_k != 0
        self._top_k = (top_k or _USUAL_TOP_K) if has_top_k else 0

    def ignored_settings(self) -> list[str]:
        """What else of the generation_config changes a reply in lm-evaluation-harness."""
        takes_all = self._decoding.temperature and self._decoding.top_p == 1
        idle = _IGNORED | ({"top_p": 1} if takes_all else {})
        given = {name: getattr(self._config, name, None) for name in idle}
        return [name for name, usual in idle.items() if (given[name] or usual) != usual]

    def advance(self, replies: Sequence[Reply], logits: Tensor) -> None:
        """Give each reply its next token, from its row of logits."""
        current_limiter().stop_if_late()
        is_finite = logits.amax(dim=-1).isfinite()
        logits = self._processed(logits, replies)
        if self._decoding.temperature:
            tokens = self._sampled(logits, [reply.rng.random() for reply in replies])
        else:
            tokens = logits.argmax(dim=-1)
        for reply, token in zip(replies, tokens.where(is_finite, -1).tolist(), strict=True):
            reply.take(token if token >= 0 else None)

    def _processed(self, logits: Tensor, replies: Sequence[Reply]) -> Tensor:
        if self._penalty != 1:
            so_far = [list({*reply.context, *reply.tokens}) for reply in replies]
            width = max(map(len, so_far))
            ids = [own + own[:1] * (width - len(own)) for own in so_far]
            penalise = transformers.RepetitionPenaltyLogitsProcessor(self._penalty)
            logits = penalise(torch.tensor(ids, device=logits.device), logits)
        if self._ngram:
            forbid = transformers.NoRepeatNGramLogitsProcessor(self._ngram)
            texts = (torch.tensor([r.context + r.tokens], device=logits.device) for r in replies)
            logits = torch.cat(list(map(forbid, texts, torch.split(logits, 1))))
        if self._top_k:
            logits = transformers.TopKLogitsWarper(self._top_k)(None, logits)
        return logits

    def _sampled(self, logits: Tensor, draws: list[float]) -> Tensor:
        dtype = torch.float32 if logits.is_mps else torch.float64  # MPS has no float64
        probabilities = (logits.to(dtype) / self._decoding.temperature).softmax(dim=-1)
        if self._decoding.top_p < 1:
            ordered = _descending(probabilities)
            last = (ordered.cumsum(dim=-1) < self._decoding.top_p).sum(dim=-1, keepdim=True)
            least = ordered.gather(-1, last.clamp(max=ordered.shape[-1] - 1))
            probabilities.masked_fill_(probabilities < least, 0)
        cumulative = probabilities.cumsum(dim=-1)
        shares = cumulative.new_tensor(draws).clamp(max=1 - torch.finfo(dtype).eps)
        points = shares[:, None] * cumulative[:, -1:]
        return torch.searchsorted(cumulative, points, right=True)[:, 0]


def _descending(rows: Tensor) -> Tensor:
    if rows.is_cpu:  # where NumPy sorts many times as fast
        return torch.from_numpy(-np.sort(-rows.numpy()))
    return rows.sort(descending=True).values
