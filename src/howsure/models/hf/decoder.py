"""A loaded language model, and the batching that generation and log-likelihood share."""

import inspect
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import torch
from torch import Tensor

from howsure.core.errors import HowsureError
from howsure.models.hf import architectures, devices
from howsure.models.hf.attention import OnlyWhereRead, Segment, run_pass
from howsure.models.hf.failures import halved
from howsure.models.hf.working_copy import replaced, with_quick_products
from howsure.models.hf.wrappers import unwrapped
from howsure.models.options import HfOptions

Work = TypeVar("Work")
Done = TypeVar("Done")


class Decoder:
    def __init__(
        self, model: Any, tokenizer: Any, options: HfOptions, *, many_steps: bool = False
    ) -> None:
        self.tokenizer, self.batch_size = tokenizer, options.batch_size
        self._largest_batch = options.batch_size or 1 << 30
        weights = list(model.parameters())
        self.device, self._devices = weights[0].device, {weight.device for weight in weights}
        inner = unwrapped(model)
        self.is_seq2seq = bool(inner.config.is_encoder_decoder)
        self.config = inner.config if self.is_seq2seq else inner.config.get_text_config()
        self._itemsize = inner.dtype.itemsize
        self._keeps_logits = "logits_to_keep" in inspect.signature(inner.forward).parameters
        adapters = getattr(model, "peft_config", {}).values()
        self.adds_tokens = any(adapter.is_prompt_learning for adapter in adapters)
        # Added tokens shift every position, and activated LoRA looks for its cue in a whole row.
        reads_row = self.adds_tokens or any(
            getattr(adapter, "alora_invocation_tokens", None) for adapter in adapters
        )
        can_share = not self.is_seq2seq and architectures.can_share(inner.config)
        self.shares = options.sharing and can_share and self._keeps_logits and not reads_row
        self.longest_in_company = architectures.longest_in_company(self.config)
        self.budget = 512 * devices.width(self.device)
        """About how many tokens' logits a pass gives."""
        self.most_replies = options.batch_size or self.budget // 8
        if self.shares:
            model = replaced(model, self._only_where_read)
        room = devices.spare_memory(self._devices) if many_steps else 0
        self.model = with_quick_products(model, room)
        self.most_tokens = max(2048 if self.model is model else 512, self.budget)
        """In a pass. torch's products on a CPU grow quicker up to 2,048 rows. oneDNN's are at full
        speed by 512, and the whole pass is then quickest."""

    def _only_where_read(self, name: str, part: Any) -> OnlyWhereRead | None:
        last = self.config.num_hidden_layers - 1
        by_token = rf"\.(layers|h)\.{last}\.(mlp|block_sparse_moe|self_attn\.o_proj)$"
        return OnlyWhereRead(part) if re.search(by_token, name) else None

    def cache_room(self) -> int:
        """How many tokens' keys and values the free memory holds."""
        a_token = architectures.cache_bytes(self.config, self._itemsize)
        return devices.spare_memory(self._devices) // a_token

    def shared_logits(self, segments: Sequence[Segment]) -> Tensor:
        return run_pass(self.model, self.config, self.device, segments)

    def padded(self, rows: Sequence[Sequence[int]], *, left: bool = False) -> dict[str, Tensor]:
        """The model's inputs for rows of any lengths."""
        width = max(map(len, rows))
        ids = torch.zeros(len(rows), width, dtype=torch.long)
        mask = torch.zeros_like(ids)
        for place, row in enumerate(rows):
            columns = slice(width - len(row), width) if left else slice(len(row))
            ids[place] = row[0]  # any ordinary token will do, and a pad token need not exist
            ids[place, columns], mask[place, columns] = torch.tensor(row), 1
        return {"input_ids": ids.to(self.device), "attention_mask": mask.to(self.device)}

    def last_logits(self, rows: Sequence[Sequence[int]], counts: Sequence[int]) -> Tensor:
        """The next-token logits at the last `count` positions of each row, one after another.

        Padding goes on the right, where no kind of causal model can see it.
        """
        width = max(map(len, rows))
        spans = [(len(row) - count, len(row)) for row, count in zip(rows, counts, strict=True)]
        kept = width - min(start for start, _ in spans)
        settings = {"logits_to_keep": kept} if self._keeps_logits else {}
        with torch.no_grad():
            logits = self.model(**self.padded(rows), use_cache=False, **settings).logits
        shift = logits.shape[1] - width
        parts = [logits[row, start + shift : end + shift] for row, (start, end) in enumerate(spans)]
        return (torch.cat(parts) if len(parts) > 1 else parts[0]).float()

    def padded_size(self, rows: Iterable[tuple[int, int]], most_tokens: int) -> int:
        """How many of some requests make a padded batch, given each one's rows and their length."""
        size = height = width = 0
        for count, length in rows:
            height, width = height + count, max(width, length)
            if size >= (self.batch_size or 1) and height * width > most_tokens:
                break
            if size and width > self.longest_in_company:
                break
            size += 1
        return size

    def in_batches(
        self,
        work: Iterable[Work],
        size_for: Callable[[Sequence[Work]], int],
        run: Callable[[Sequence[Work]], list[Done]],
        too_much: HowsureError | None = None,
    ) -> Iterator[tuple[list[tuple[Work, Done]], float]]:
        """Each batch's work beside its results, and when the batch began.

        `size_for` says how much of what comes next makes a batch. After running out of memory,
        batches are half the size.
        """
        rest, waiting = iter(work), list[Work]()
        ahead = self.batch_size or self.budget
        while waiting := waiting + list(islice(rest, ahead - len(waiting))):
            batch = waiting[: min(size_for(waiting), self._largest_batch)]
            start = time.perf_counter()
            try:
                results = run(batch)
            except RuntimeError as error:
                self._largest_batch = halved(len(batch), error, too_much)
                continue
            del waiting[: len(batch)]
            yield list(zip(batch, results, strict=True)), start
