"""Generation with a local model."""

from collections.abc import Collection, Generator, Sequence
from typing import Any

import numpy as np
import torch

from howsure.core.language import Decoding, Request, until_stop
from howsure.core.model import Batch, Failure, Output
from howsure.core.thinking import opening_think_tag
from howsure.models.hf.decoder import Decoder
from howsure.models.hf.prefix_cache import PrefixCache
from howsure.models.hf.tokenization import Encoded, PromptTokenizer
from howsure.models.hf.wrappers import NOT_FINITE


class _Reply:
    """One reply as it grows. It has its own random numbers, so its batch cannot change it."""

    def __init__(
        self,
        encoded: Encoded,
        seed: int,
        decoding: Decoding,
        wording: PromptTokenizer,
        ends: Collection[int],
    ) -> None:
        self._encoded, self._decoding, self._wording, self._ends = encoded, decoding, wording, ends
        self._rng = np.random.default_rng(seed)
        self._opening = opening_think_tag(encoded.record["prompt"])
        self.tokens: list[int] = []
        self.output: Output | Failure | None = None

    def take(self, logits: torch.Tensor, likeliest: int) -> int:
        """Choose the next token; `output` is set once there will be no more."""
        if not logits[likeliest].isfinite():
            self.output = Failure(NOT_FINITE)
            return likeliest
        token = self._sampled(logits) if self._decoding.temperature else likeliest
        self.tokens.append(token)
        ended, full = token in self._ends, len(self.tokens) >= self._decoding.max_tokens
        if ended or full or self._decoding.stop:
            said = self._wording.reply(
                self.tokens[:-1] if ended else self.tokens, chat=self._encoded.record["chat"]
            )
            text, stopped = until_stop(self._opening + said, self._decoding.stop)
            if ended or full or stopped:
                usage = {
                    "prompt_tokens": len(self._encoded.context),
                    "output_tokens": len(self.tokens),
                }
                cut = {} if ended or stopped else {"cut": True}
                self.output = {"prediction": text, **cut, **self._encoded.record, **usage}
        return token

    def _sampled(self, logits: torch.Tensor) -> int:
        chances = (logits.cpu().double() / self._decoding.temperature).softmax(dim=-1)
        if self._decoding.top_p < 1:
            ordered = chances.sort(descending=True).values
            least = ordered[
                int((ordered.cumsum(0) < self._decoding.top_p).sum().clamp(max=len(ordered) - 1))
            ]
            chances[chances < least] = 0
        running = chances.cumsum(0)
        return int(torch.searchsorted(running, self._rng.random() * running[-1], right=True))


def generate(
    decoder: Decoder, wording: PromptTokenizer, requests: Sequence[Request], decoding: Decoding
) -> Generator[Batch]:
    encoded = [wording.encode(request, decoding.max_tokens) for request in requests]
    stated = getattr(getattr(decoder.model, "generation_config", None), "eos_token_id", None)
    ends = {decoder.tokenizer.eos_token_id, *(stated if isinstance(stated, list) else [stated])} - {
        None
    }

    def work(places: Sequence[int], start: PrefixCache | None) -> Generator[Batch]:
        replies = {p: _Reply(encoded[p], requests[p].seed, decoding, wording, ends) for p in places}
        contexts = [encoded[place].context for place in places]
        if start:
            yield from _shared(decoder, start, contexts, replies, decoding.max_tokens)
        else:
            _plain(
                decoder, contexts, list(replies.values()), decoding.max_tokens, min(ends, default=0)
            )
            yield [(place, reply.output) for place, reply in replies.items() if reply.output]

    def size(waiting: Sequence[int], shared: int) -> int:
        longest = len(encoded[waiting[0]].context) - shared * decoder.shares + decoding.max_tokens
        return max(
            1,
            min(
                decoder.budget // 8, 64 * decoder.budget // longest // (1 if decoder.shares else 4)
            ),
        )

    return decoder.in_batches(encoded, size, work)


def _shared(
    decoder: Decoder,
    start: PrefixCache,
    contexts: Sequence[list[int]],
    replies: dict[int, _Reply],
    most: int,
) -> Generator[Batch]:
    """A reply leaves the batch as soon as it is finished."""
    live = list(replies.items())
    logits = start.begin([context[start.length :] for context in contexts], most, decoder.budget)
    while True:
        for (_, reply), row, likeliest in zip(
            live, logits, logits.argmax(dim=-1).tolist(), strict=True
        ):
            reply.take(row, likeliest)
        if done := [(place, reply.output) for place, reply in live if reply.output]:
            yield done
        for at in reversed(range(len(live))):
            if live[at][1].output:
                start.drop(at)
                live[at] = live[-1]
                live.pop()
        if not live:
            return
        logits = start.step([reply.tokens[-1] for _, reply in live])


def _plain(
    decoder: Decoder,
    contexts: Sequence[list[int]],
    replies: Sequence[_Reply],
    most: int,
    filler: int,
) -> None:
    """transformers' own loop, which knows every kind of cache. The tokens are still chosen here."""
    width, left = max(map(len, contexts)), not decoder.config.is_encoder_decoder
    ids = torch.full((len(contexts), width), filler)
    mask = torch.zeros_like(ids)
    for row, context in enumerate(contexts):
        place = slice(width - len(context), width) if left else slice(len(context))
        ids[row, place], mask[row, place] = torch.tensor(context), 1

    # The logits are taken from the model itself, before a checkpoint's own settings change them.
    raw: list[torch.Tensor] = []

    def force(_: torch.Tensor, changed: torch.Tensor) -> torch.Tensor:
        logits, forced = raw.pop(), torch.full_like(changed, -torch.inf)
        for row, reply in enumerate(replies):
            forced[
                row, filler if reply.output else reply.take(logits[row], int(logits[row].argmax()))
            ] = 0
        return forced

    def finished(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return torch.tensor([reply.output is not None for reply in replies], device=ids.device)

    with (
        torch.no_grad(),
        decoder.inner.register_forward_hook(
            lambda _, __, out: raw.append(out.logits[:, -1].float())
        ),
    ):
        decoder.model.generate(
            input_ids=ids.to(decoder.device),
            attention_mask=mask.to(decoder.device),
            max_new_tokens=most,
            pad_token_id=filler,
            logits_processor=[force],
            stopping_criteria=[finished],
            do_sample=False,
            num_beams=1,
        )
    for reply in replies:
        reply.output = reply.output or Failure("the checkpoint's generation_config ended the reply")
