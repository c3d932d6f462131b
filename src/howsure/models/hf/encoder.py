"""Running an encoder on rows of tokens, in batches of like length."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from howsure.core.errors import HowsureError, cause
from howsure.core.model import too_large
from howsure.models.hf.failures import halved
from howsure.models.hf.working_copy import with_quick_products
from howsure.models.hf.wrappers import unwrapped

Tokens = Mapping[str, Sequence[int]]
"""One row: `input_ids`, and `token_type_ids` if the tokenizer makes them."""

_TOKENS, _GPU_TOKENS = {"cpu": 1024, "mps": 4096}, 16_384


class Encoder:
    def __init__(
        self, model: Any, tokenizer: Any, batch_size: int | None, max_length: int | None
    ) -> None:
        self.model = with_quick_products(model)
        self.tokenizer, self.batch_size = tokenizer, batch_size
        self.device = next(model.parameters()).device
        self.config = unwrapped(model).config
        self.chosen_length = max_length
        self.max_length = min(self._positions(), tokenizer.model_max_length, max_length or 1 << 20)

    def _positions(self) -> int:
        for name, part in self.model.named_modules():
            if name.endswith("position_embeddings") and isinstance(part, torch.nn.Embedding):
                # RoBERTa and its kin start counting after the padding index.
                first = 0 if part.padding_idx is None else part.padding_idx + 1
                return part.num_embeddings - first
        return int(getattr(self.config, "max_position_embeddings", 0) or 1 << 20)

    @cached_property
    def word_prefix(self) -> str:
        """A space, where a word that follows one has other tokens, as in byte-level BPE."""
        return " " if self.tokenizer.tokenize(" a") != self.tokenizer.tokenize("a") else ""

    def batches(
        self, lengths: Sequence[int], rows: Sequence[int] | None = None
    ) -> Iterator[list[int]]:
        """Positions of requests, longest first, so that too little memory shows at once.

        A request may take several `rows`. Batches are filled in one fixed order, so a resumed run
        forms the very batches, and gets the very numbers, of an unbroken one.
        """
        budget = _TOKENS.get(self.device.type, _GPU_TOKENS)
        batch: list[int] = []
        used = room = 0
        for place in np.argsort(-np.array(lengths), kind="stable").tolist():
            needs = rows[place] if rows else 1
            if batch and used + needs > room:
                yield batch
                batch = []
            if not batch:
                used, room = 0, self.batch_size or budget // max(1, lengths[place])
            batch.append(place)
            used += needs
        if batch:
            yield batch

    def forward(self, rows: Sequence[Tokens], *outputs: str) -> list[list[Any]]:
        """The named outputs of each row, as float32 arrays. Out of memory, the batch is halved."""
        half = len(rows) // 2
        # A decoder used as a classifier finds its last token by the padding id in its config.
        if len(rows) == 1 or getattr(self.config, "pad_token_id", None) is not None:
            try:
                return self._forward(rows, outputs)
            except RuntimeError as error:
                half = halved(len(rows), error, too_large())
        return self.forward(rows[:half], *outputs) + self.forward(rows[half:], *outputs)

    def last_states(self, ids: Sequence[Sequence[int]]) -> Iterator[tuple[int, Any]]:
        """Each row's position, and the last layer's vector for each of its tokens."""
        for batch in self.batches(list(map(len, ids))):
            outputs = self.forward([{"input_ids": ids[i]} for i in batch], "last_hidden_state")
            for place, (states,) in zip(batch, outputs, strict=True):
                yield place, states[: len(ids[place])]

    def _forward(self, rows: Sequence[Tokens], outputs: Sequence[str]) -> list[list[Any]]:
        lengths = np.array([len(row["input_ids"]) for row in rows])
        mask = np.arange(max(1, lengths.max())) < lengths[:, None]
        arrays = {"attention_mask": mask.astype(np.int64)}
        for key in rows[0].keys() - {"attention_mask"}:
            padding = getattr(self.config, "pad_token_id", 0) if key == "input_ids" else 0
            arrays[key] = np.full(mask.shape, padding or 0, dtype=np.int64)
            arrays[key][mask] = np.concatenate([row[key] for row in rows])
        tensors = {key: torch.from_numpy(array).to(self.device) for key, array in arrays.items()}
        try:
            # Not inference_mode: what a model caches under it cannot be used in training again.
            with torch.no_grad():
                result = self.model(**tensors)
        except IndexError as error:
            raise HowsureError(
                f"the model cannot take its tokenizer's output ({cause(error)}); "
                "check that the two belong together"
            ) from error
        columns = [result[name].float().cpu().numpy() for name in outputs]
        return [list(parts) for parts in zip(*columns, strict=True)]
