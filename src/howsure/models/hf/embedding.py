"""Sentence embeddings: the mean of an encoder's last states, as sentence-transformers takes it."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from howsure.core.errors import require_extra
from howsure.models.hf.checkpoint import Checkpoint

if TYPE_CHECKING:
    from howsure.models.hf.encoder import Encoder

MOST_TOKENS = 256


class Embedder:
    """A sentence encoder. Its weights are loaded on first use, and so where the work is done."""

    def __init__(self, name: str, device: str | None) -> None:
        require_extra("hf", "sentence embeddings")
        self._checkpoint, self._device = Checkpoint.find(name.removeprefix("hf:")), device

    def fingerprint(self) -> str:
        return self._checkpoint.fingerprint

    @cached_property
    def _encoder(self) -> "Encoder":
        from howsure.models.hf.encoder import Encoder
        from howsure.models.hf.loading import load

        return Encoder(*load(self._checkpoint, "embed", self._device, "float32"), None, MOST_TOKENS)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row of length 1 for each text."""
        encoder = self._encoder
        tokens = encoder.tokenizer(list(texts), truncation=True, max_length=encoder.max_length)
        vectors = np.empty((len(texts), encoder.config.hidden_size), dtype=np.float32)
        for place, states in encoder.last_states(tokens["input_ids"]):
            vectors[place] = states.mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors
