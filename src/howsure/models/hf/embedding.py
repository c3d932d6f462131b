"""Sentence embeddings: the mean of an encoder's last states, as sentence-transformers takes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from howsure.core.errors import require_extra
from howsure.models.hf.checkpoint import Checkpoint

MOST_TOKENS = 256


class Embedder:
    """The weights are loaded on first use, and so where the work is done."""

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
        ids = encoder.tokenizer(list(texts), truncation=True, max_length=encoder.max_length)[
            "input_ids"
        ]
        vectors = np.empty((len(texts), encoder.config.hidden_size), dtype=np.float32)
        for batch in encoder.batches(list(map(len, ids))):
            states = encoder.forward([{"input_ids": ids[at]} for at in batch], "last_hidden_state")
            vectors[batch] = [
                own[: len(ids[at])].mean(axis=0) for at, (own,) in zip(batch, states, strict=True)
            ]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors
