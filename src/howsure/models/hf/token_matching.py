"""Greedy matching of two texts' tokens by the cosine of an encoder's states, for BERTScore."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from howsure.core.errors import HowsureError, require_extra
from howsure.models.hf.checkpoint import Checkpoint

if TYPE_CHECKING:
    from howsure.models.hf.encoder import Encoder

_KEPT_NUMBERS = 1 << 26
"""Of references' states, which the next system needs again."""


class _States(NamedTuple):
    vectors: Any
    """Of length 1. A special token may be matched, but seeks no match itself."""
    is_word: Any
    cut: bool


class TokenMatcher:
    def __init__(
        self, name: str, layer: int | None, prefix_space: bool, device: str | None
    ) -> None:
        require_extra("hf", "bertscore and its encoder")
        self._checkpoint, self._device = Checkpoint.find(name), device
        self._layer, self._prefix_space = layer, prefix_space
        self._kept: dict[str, _States] = {}

    @property
    def fingerprint(self) -> str:
        return self._checkpoint.fingerprint

    @cached_property
    def _encoder(self) -> "Encoder":
        from howsure.models.hf.encoder import Encoder
        from howsure.models.hf.loading import load

        model, tokenizer = load(self._checkpoint, "embed", self._device, "float32")
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        if self._layer is not None:
            _keep_layers(model, self._layer, self._checkpoint.source)
        return Encoder(model, tokenizer, None, None)

    def match(self, pairs: Sequence[tuple[str, str]]) -> list[list[float]]:
        """For each prediction and reference: precision, recall, F, and whether one was cut."""
        distinct = dict.fromkeys(text for pair in pairs for text in pair)
        texts = [text for text in distinct if text not in self._kept]
        states = self._kept | dict(zip(texts, self._states(texts), strict=True))
        if sum(own.vectors.size for own in self._kept.values()) < _KEPT_NUMBERS:
            self._kept |= {gold: states[gold] for _, gold in pairs}
        return [_greedy(states[said], states[gold]) for said, gold in pairs]

    def _states(self, texts: Sequence[str]) -> list[_States]:
        if not texts:
            return []
        encoder = self._encoder
        space = encoder.word_prefix if self._prefix_space else ""
        spaced = [text and space + text for text in texts]
        lengths = list(map(len, encoder.tokenizer(spaced, verbose=False)["input_ids"]))
        tokens = encoder.tokenizer(
            spaced, truncation=True, max_length=encoder.max_length, return_special_tokens_mask=True
        )
        states = {}
        for place, vectors in encoder.last_states(tokens["input_ids"]):
            vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
            is_word = np.array(tokens["special_tokens_mask"][place]) == 0
            states[place] = _States(vectors, is_word, lengths[place] > encoder.max_length)
        return [states[place] for place in range(len(texts))]


def _keep_layers(model: Any, layers: int, name: str) -> None:
    """Drop the later ones, so that the last state is the one that is wanted."""
    import torch

    if layers > (total := model.config.num_hidden_layers):
        raise HowsureError(f"{name} has {total} layers, so it has no layer {layers}")
    stacks = [part for part in model.modules() if isinstance(part, torch.nn.ModuleList)]
    for stack in [stack for stack in stacks if len(stack) == total][:1]:
        del stack[layers:]
    model.config.num_hidden_layers = layers  # ALBERT repeats one layer this often


def _greedy(said: _States, gold: _States) -> list[float]:
    cut = float(said.cut or gold.cut)
    if not (said.is_word.any() and gold.is_word.any()):
        return [0.0, 0.0, 0.0, cut]
    cosines = np.einsum("id,jd->ij", said.vectors, gold.vectors)
    precision = float(cosines.max(axis=1)[said.is_word].mean().clip(0, 1))
    recall = float(cosines.max(axis=0)[gold.is_word].mean().clip(0, 1))
    return [precision, recall, 2 * precision * recall / (precision + recall or 1), cut]
