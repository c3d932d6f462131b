"""Sentence embeddings: the mean of an encoder's last states, as sentence-transformers takes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from howsure.core.errors import require_extra
from howsure.models.hf.checkpoint import Checkpoint

MOST_TOKENS = 256


class Embedder:
    """A sentence encoder. Its weights are loaded on first use, and so where the work is done."""

    def __init__(self, name: str, device: str | None) -> None:
        require_extra("hf", "sentence embeddings")
        self._checkpoint, self._device = Checkpoint.find(name.removeprefix("hf:")), device
        self._encoder: Any = None

    def fingerprint(self) -> str:
        return self._checkpoint.fingerprint

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row of length 1 for each text."""
        from howsure.models.hf.encoder import Encoder
        from howsure.models.hf.loading import load

        if self._encoder is None:
            loaded = load(self._checkpoint, "embed", self._device, "float32")
            self._encoder = Encoder(*loaded, None, MOST_TOKENS)
        encoder = self._encoder
        tokens = encoder.tokenizer(list(texts), truncation=True, max_length=encoder.max_length)
        ids = tokens["input_ids"]
        vectors = np.empty((len(texts), encoder.config.hidden_size), dtype=np.float32)
        for batch in encoder.batches(list(map(len, ids))):
            outputs = encoder.forward([{"input_ids": ids[i]} for i in batch], "last_hidden_state")
            for place, (states,) in zip(batch, outputs, strict=True):
                vectors[place] = states[: len(ids[place])].mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors
