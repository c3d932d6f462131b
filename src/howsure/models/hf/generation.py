"""Text generation with a local model: greedy decoding and nucleus sampling."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import torch

from howsure.core.language import Decoding, Request
from howsure.core.model import Batch, Failure, Output, timed
from howsure.models.hf.architectures import READS_PADDING
from howsure.models.hf.continuous_batching import generate_continuously
from howsure.models.hf.decoder import Decoder
from howsure.models.hf.reply import Ending, Reply
from howsure.models.hf.sampling import Sampler
from howsure.models.hf.tokenization import Encoded, PromptTokenizer
from howsure.models.hf.wrappers import unwrapped


def generate(
    decoder: Decoder, tokenizer: PromptTokenizer, requests: Sequence[Request], decoding: Decoding
) -> Generator[Batch]:
    config = getattr(decoder.model, "generation_config", None)
    sampler = Sampler(decoding, config if any(request.verbatim for request in requests) else None)
    configured = getattr(config, "eos_token_id", None)
    configured = configured if isinstance(configured, list) else [configured]
    ending = Ending(decoding, tokenizer, {decoder.tokenizer.eos_token_id, *configured} - {None})
    encoded = _encoded(tokenizer, requests, decoding.max_tokens)
    if ignored := sampler.ignored_settings():
        encoded = [replace(e, record={**e.record, "ignored_settings": ignored}) for e in encoded]
    replies = [Reply(i, encoded[i], request.seed, ending) for i, request in enumerate(requests)]
    longest = decoder.longest_in_company - decoding.max_tokens if decoder.shares else 0
    sharing = [reply for reply in replies if len(reply.context) <= longest]
    yield from generate_continuously(decoder, sampler, sharing, decoding.max_tokens)
    rest = [reply for reply in replies if len(reply.context) > longest]
    yield from _in_padded_batches(decoder, sampler, rest, ending)


def _encoded(
    tokenizer: PromptTokenizer, requests: Sequence[Request], reserve: int
) -> list[Encoded]:
    """An item's samples come one after another, and are tokenized once."""
    encoded: list[Encoded] = []
    for before, request in zip([None, *requests], requests, strict=False):
        is_same = before and replace(before, seed=request.seed) == request
        encoded.append(encoded[-1] if is_same else tokenizer.encode(request, reserve))
    return encoded


def _in_padded_batches(
    decoder: Decoder, sampler: Sampler, replies: list[Reply], ending: Ending
) -> Generator[Batch]:
    max_tokens = ending.decoding.max_tokens

    def size_for(waiting: Sequence[Reply]) -> int:
        if decoder.config.model_type in READS_PADDING or decoder.adds_tokens:
            length = len(waiting[0].context)
            waiting = list(takewhile(lambda reply: len(reply.context) == length, waiting))
        shapes = ((1, len(reply.context) + max_tokens) for reply in waiting)
        # All the prompts go through at once, which takes far more memory than their keys do.
        size = decoder.padded_size(shapes, min(16 * decoder.budget, decoder.cache_room()))
        return min(size, decoder.most_replies)

    def run(batch: Sequence[Reply]) -> list[Output | Failure]:
        _generate_with_transformers(decoder, sampler, batch, ending)
        ended = Failure("the checkpoint's generation_config ended the reply")
        return [reply.output or ended for reply in batch]

    longest_first = sorted(replies, key=lambda reply: -len(reply.context))
    for done, start in decoder.in_batches(longest_first, size_for, run):
        yield timed([(reply.place, output) for reply, output in done], start, len(done))


def _generate_with_transformers(
    decoder: Decoder, sampler: Sampler, replies: Sequence[Reply], ending: Ending
) -> None:
    """transformers' own loop, which knows every kind of cache. The tokens are still chosen here."""
    pad_id = min(ending.eos_ids, default=0)
    for reply in replies:
        reply.begin()

    # The logits are taken from the model itself, before a checkpoint's own settings change them.
    raw_logits: list[torch.Tensor] = []

    def force(_: torch.Tensor, processed: torch.Tensor) -> torch.Tensor:
        rows = [row for row, reply in enumerate(replies) if not reply.output]
        logits = raw_logits.pop()
        if rows:
            sampler.advance([replies[row] for row in rows], logits[rows])
        tokens = [[pad_id if reply.output else reply.last_token] for reply in replies]
        forced = torch.full_like(processed, -torch.inf)
        return forced.scatter_(1, torch.tensor(tokens, device=forced.device), 0)

    def finished(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return torch.tensor([reply.output is not None for reply in replies], device=ids.device)

    def keep_logits(_module: Any, _inputs: Any, result: Any) -> None:
        raw_logits[:] = [result.logits[:, -1].float()]

    inputs = decoder.padded([reply.context for reply in replies], left=not decoder.is_seq2seq)
    with torch.no_grad(), unwrapped(decoder.model).register_forward_hook(keep_logits):
        decoder.model.generate(
            **inputs,
            max_new_tokens=ending.decoding.max_tokens,
            pad_token_id=pad_id,
            logits_processor=[force],
            stopping_criteria=[finished],
            do_sample=False,
            num_beams=1,
        )
