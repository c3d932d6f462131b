"""A loaded language model, and the batching that generation and log-likelihood share."""

import inspect
import time
from collections.abc import Callable, Generator, Sequence
from typing import Any

import torch

from howsure.core.model import Batch, timed, too_large
from howsure.models.hf.prefix_cache import PrefixCache, can_share
from howsure.models.hf.shared_prefixes import common_length, prefix_groups
from howsure.models.hf.tokenization import Encoded
from howsure.models.hf.wrappers import unwrapped

_TOKENS_A_GROUP, _TOKENS_A_STEP = 64, 16
"""What a further group costs, in tokens of a prompt: for itself, and for each step of a reply."""
_LONGEST_IN_A_TREE, _LONGEST_IN_A_BATCH = 2048, 8192
"""A tree of tokens takes memory in the square of its length, so a longer prompt is its own prefix.
Replies are worth more of that, as they are then not made in a batch."""


class Decoder:
    def __init__(self, model: Any, tokenizer: Any, batch_size: int | None) -> None:
        self.model, self.tokenizer, self.batch_size = model, tokenizer, batch_size
        self.device = next(model.parameters()).device
        inner = unwrapped(model)
        self.inner, self.config = inner, inner.config
        self._keeps_logits = "logits_to_keep" in inspect.signature(inner.forward).parameters
        # An adapter that adds tokens of its own would shift every position.
        adds_tokens = any(c.is_prompt_learning for c in getattr(model, "peft_config", {}).values())
        self.caches_prefix = can_share(self.config) and self._keeps_logits and not adds_tokens
        self.budget = 512 if self.device.type == "cpu" else 4096
        """About how many tokens go through at once."""

    def last_logits(self, tokens: Sequence[int], count: int) -> torch.Tensor:
        """The next-token logits at the last `count` positions of one sequence."""
        settings = {"logits_to_keep": count} if self._keeps_logits else {}
        with torch.no_grad():
            result = self.model(
                input_ids=torch.tensor([tokens], device=self.device), use_cache=False, **settings
            )
        logits: torch.Tensor = result.logits[0, -count:].float()
        return logits

    def in_batches(
        self,
        encoded: Sequence[Encoded],
        batch_size_for: Callable[[Sequence[int], int], int],
        run_batch: Callable[[Sequence[int], PrefixCache | None], Generator[Batch]],
        max_tokens: int = 0,
    ) -> Generator[Batch]:
        """Run batches of requests that share a prefix, which is computed once.

        `batch_size_for` says how many of some waiting requests make a batch, given the prefix's
        length. After running out of memory, what is unfinished is run in batches of half the size.

        Replies of up to `max_tokens` go longest prompt first. Requests that are only scored go in
        the order of their tokens, so that a batch holds those that have most in common.
        """
        max_batch = self.batch_size or len(encoded)
        groups = [list(range(len(encoded)))]
        if self.caches_prefix:
            overhead = _TOKENS_A_GROUP + _TOKENS_A_STEP * max_tokens
            longest = _LONGEST_IN_A_BATCH if max_tokens else _LONGEST_IN_A_TREE
            groups = prefix_groups([request.context for request in encoded], overhead, longest)
        for waiting in filter(None, groups):
            if max_tokens:
                waiting.sort(key=lambda place: -len(encoded[place].context))
            contexts, prefix = [encoded[place].context for place in waiting], None
            length = min(common_length(contexts), min(map(len, contexts)) - 1)
            while waiting:
                size = self.batch_size or batch_size_for(waiting, length)
                batch = waiting[: min(size, max_batch)]
                try:
                    if self.caches_prefix and prefix is None:
                        prefix = PrefixCache(self.model, self.config, contexts[0][:length])
                    start = time.perf_counter()
                    for done in run_batch(batch, prefix):
                        for place, _ in done:
                            waiting.remove(place)
                        yield timed(done, start, len(batch))
                except torch.OutOfMemoryError:
                    if len(batch) == 1:
                        raise too_large("fewer --shots") from None
                    max_batch = len(batch) // 2
