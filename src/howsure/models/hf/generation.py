"""Text generation with a local model: greedy decoding and nucleus sampling."""

from collections.abc import Collection, Generator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import transformers

from howsure.core.language import Decoding, Request
from howsure.core.model import Batch, Failure, Output
from howsure.models.hf.decoder import Decoder
from howsure.models.hf.prefix_cache import PrefixCache
from howsure.models.hf.tokenization import Encoded, PromptTokenizer
from howsure.models.hf.wrappers import NOT_FINITE

_USUAL_TOP_K = 50
"""transformers' own, where a checkpoint names none."""
_IGNORED = {
    "num_beams": 1,
    **dict.fromkeys(("min_length", "min_new_tokens", "min_p", "bad_words_ids", "sequence_bias"), 0),
    **dict.fromkeys(("suppress_tokens", "begin_suppress_tokens", "forced_bos_token_id"), 0),
}
"""Each with the value at which it does nothing."""


class _Reply:
    """One reply as it grows. It has its own random numbers, so its batch cannot change it."""

    def __init__(
        self,
        encoded: Encoded,
        seed: int,
        decoding: Decoding,
        tokenizer: PromptTokenizer,
        eos_ids: Collection[int],
        processors: Sequence[Any],
    ) -> None:
        self._encoded, self._decoding = encoded, decoding
        self._tokenizer, self._eos_ids = tokenizer, eos_ids
        self._rng = np.random.default_rng(seed)
        self._processors = processors
        self.tokens: list[int] = []
        self.output: Output | Failure | None = None

    def take(self, logits: torch.Tensor, likeliest: int) -> int:
        """Choose the next token; `output` is set once there will be no more."""
        if not logits[likeliest].isfinite():
            self.output = Failure(NOT_FINITE)
            return likeliest
        if self._processors:
            so_far = torch.tensor([self._encoded.context + self.tokens], device=logits.device)
            for processor in self._processors:
                logits = processor(so_far, logits[None])[0]
            likeliest = int(logits.argmax())
        token = self._sampled(logits) if self._decoding.temperature else likeliest
        self.tokens.append(token)
        ended, full = token in self._eos_ids, len(self.tokens) >= self._decoding.max_tokens
        if ended or full or self._decoding.stop:
            written = self.tokens[:-1] if ended else self.tokens
            text, stopped = self._tokenizer.cut_reply(written, self._encoded, self._decoding.stop)
            if ended or full or stopped:
                usage = {
                    "prompt_tokens": len(self._encoded.context),
                    "output_tokens": len(self.tokens),
                }
                cut = {} if ended or stopped else {"cut": True}
                self.output = {"prediction": text, **cut, **self._encoded.record, **usage}
        return token

    def _sampled(self, logits: torch.Tensor) -> int:
        probabilities = (logits.cpu().double() / self._decoding.temperature).softmax(dim=-1)
        if self._decoding.top_p < 1:
            ordered = probabilities.sort(descending=True).values
            last = int((ordered.cumsum(0) < self._decoding.top_p).sum().clamp(max=len(ordered) - 1))
            probabilities[probabilities < ordered[last]] = 0
        cumulative = probabilities.cumsum(0)
        return int(torch.searchsorted(cumulative, self._rng.random() * cumulative[-1], right=True))


def generate(
    decoder: Decoder, tokenizer: PromptTokenizer, requests: Sequence[Request], decoding: Decoding
) -> Generator[Batch]:
    encoded = [tokenizer.encode(request, decoding.max_tokens) for request in requests]
    config = getattr(decoder.model, "generation_config", None)
    is_verbatim = any(request.verbatim for request in requests)
    processors = _checkpoint_processors(config, decoding) if is_verbatim else []
    if is_verbatim and (ignored := _ignored_settings(config, decoding)):
        encoded = [replace(e, record={**e.record, "ignored_settings": ignored}) for e in encoded]
    configured = getattr(config, "eos_token_id", None)
    configured = configured if isinstance(configured, list) else [configured]
    eos_ids = {decoder.tokenizer.eos_token_id, *configured} - {None}

    def run_batch(places: Sequence[int], prefix: PrefixCache | None) -> Generator[Batch]:
        replies = {
            place: _Reply(
                encoded[place], requests[place].seed, decoding, tokenizer, eos_ids, processors
            )
            for place in places
        }
        contexts, max_tokens = [encoded[place].context for place in places], decoding.max_tokens
        if prefix:
            yield from _generate_with_prefix(decoder, prefix, contexts, replies, max_tokens)
        else:
            pad_id = min(eos_ids, default=0)
            _generate_with_transformers(decoder, contexts, [*replies.values()], max_tokens, pad_id)
            yield [(place, reply.output) for place, reply in replies.items() if reply.output]

    def batch_size_for(waiting: Sequence[int], prefix_length: int) -> int:
        cached, budgets = (prefix_length, 64) if decoder.caches_prefix else (0, 16)
        longest = len(encoded[waiting[0]].context) - cached + decoding.max_tokens
        return max(1, min(decoder.budget // 8, budgets * decoder.budget // longest))

    return decoder.in_batches(encoded, batch_size_for, run_batch, decoding.max_tokens)


def _ignored_settings(config: Any, decoding: Decoding) -> list[str]:
    """What else of a checkpoint's generation_config changes a reply in lm-evaluation-harness."""
    idle = _IGNORED | ({"top_p": 1} if decoding.temperature and decoding.top_p == 1 else {})
    return [name for name, usual in idle.items() if (getattr(config, name, None) or usual) != usual]


def _checkpoint_processors(config: Any, decoding: Decoding) -> list[Any]:
    """What a checkpoint's generation_config does to the logits in lm-evaluation-harness."""
    processors = []
    if (penalty := getattr(config, "repetition_penalty", None) or 1) != 1:
        processors.append(transformers.RepetitionPenaltyLogitsProcessor(float(penalty)))
    if size := getattr(config, "no_repeat_ngram_size", None):
        processors.append(transformers.NoRepeatNGramLogitsProcessor(size))
    top_k = getattr(config, "top_k", None)
    if decoding.temperature and top_k != 0:
        processors.append(transformers.TopKLogitsWarper(top_k or _USUAL_TOP_K))
    return processors


def _generate_with_prefix(
    decoder: Decoder,
    prefix: PrefixCache,
    contexts: Sequence[list[int]],
    replies: dict[int, _Reply],
    max_tokens: int,
) -> Generator[Batch]:
    """A reply leaves the batch as soon as it is finished."""
    live = list(replies.items())
    suffixes = [context[prefix.length :] for context in contexts]
    logits = prefix.begin(suffixes, max_tokens, decoder.budget)
    while True:
        argmax = logits.argmax(dim=-1).tolist()
        for (_, reply), row, likeliest in zip(live, logits, argmax, strict=True):
            reply.take(row, likeliest)
        if done := [(place, reply.output) for place, reply in live if reply.output]:
            yield done
        for slot in reversed(range(len(live))):
            if live[slot][1].output:
                prefix.drop(slot)
                live[slot] = live[-1]
                live.pop()
        if not live:
            return
        logits = prefix.step([reply.tokens[-1] for _, reply in live])


def _generate_with_transformers(
    decoder: Decoder,
    contexts: Sequence[list[int]],
    replies: Sequence[_Reply],
    max_tokens: int,
    pad_id: int,
) -> None:
    """transformers' own loop, which knows every kind of cache. The tokens are still chosen here."""
    width, pad_left = max(map(len, contexts)), not decoder.config.is_encoder_decoder
    ids = torch.full((len(contexts), width), pad_id)
    mask = torch.zeros_like(ids)
    for row, context in enumerate(contexts):
        place = slice(width - len(context), width) if pad_left else slice(len(context))
        ids[row, place], mask[row, place] = torch.tensor(context), 1

    # The logits are taken from the model itself, before a checkpoint's own settings change them.
    raw_logits: list[torch.Tensor] = []

    def force(_: torch.Tensor, processed: torch.Tensor) -> torch.Tensor:
        logits, forced = raw_logits.pop(), torch.full_like(processed, -torch.inf)
        for row, reply in enumerate(replies):
            token = pad_id if reply.output else reply.take(logits[row], int(logits[row].argmax()))
            forced[row, token] = 0
        return forced

    def finished(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return torch.tensor([reply.output is not None for reply in replies], device=ids.device)

    def keep_logits(_module: Any, _inputs: Any, result: Any) -> None:
        raw_logits.append(result.logits[:, -1].float())

    with torch.no_grad(), decoder.inner.register_forward_hook(keep_logits):
        decoder.model.generate(
            input_ids=ids.to(decoder.device),
            attention_mask=mask.to(decoder.device),
            max_new_tokens=max_tokens,
            pad_token_id=pad_id,
            logits_processor=[force],
            stopping_criteria=[finished],
            do_sample=False,
            num_beams=1,
        )
    for reply in replies:
        reply.output = reply.output or Failure("the checkpoint's generation_config ended the reply")
