"""Key-value cache of a shared prompt prefix, which a causal model then computes only once.

The model's attention is swapped for one that holds the keys and values of the prefix. The
rest of many prompts then goes through as one unpadded row, a tree in which each token sees only its
ancestors; and in generation each sequence keeps only its own keys.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as _sdpa
from transformers import AttentionInterface

ARCHITECTURES = frozenset(
    {
        "gemma",
        "gpt2",
        "gpt_neox",
        "granite",
        "llama",
        "mistral",
        "olmo2",
        "phi",
        "phi3",
        "qwen2",
        "qwen3",
        "smollm3",
    }
)
"""Those whose attention is plain, and which the tests compare with the model's own."""

_NAME = "howsure"
_Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]
_attend: ContextVar[_Attend] = ContextVar("attend")


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: Any, **settings: Any
) -> tuple[Tensor, None]:
    scale = settings.get("scaling") or query.shape[-1] ** -0.5
    output = _attend.get()(module.layer_idx, query, key, value, scale)
    return output.transpose(1, 2).contiguous(), None


AttentionInterface.register(_NAME, _attention)


def can_share(config: Any) -> bool:
    """Not with sliding windows, nor with positions that are scaled by the length of the row."""
    layers = getattr(config, "layer_types", None)
    windowed = (
        set(layers) != {"full_attention"} if layers else getattr(config, "sliding_window", None)
    )
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
    special = getattr(config, "reorder_and_upcast_attn", False) or rope in ("dynamic", "longrope")
    return config.model_type in ARCHITECTURES and not windowed and not special


class Tree:
    """A trie of token sequences, in which common prefixes are merged."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.paths: list[list[int]] = []
        """For each node, the nodes from its root to itself."""
        self._nodes: dict[tuple[int, int], int] = {}

    def add(self, tokens: Sequence[int]) -> list[int]:
        """The sequence's nodes."""
        path: list[int] = []
        for token in tokens:
            node = self._nodes.setdefault((path[-1] if path else -1, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.paths.append([*path, node])
            path = self.paths[node]
        return path


class PrefixCache:
    """Key-value cache of a shared prompt prefix, and of the sequences that continue it."""

    def __init__(self, model: Any, config: Any, tokens: Sequence[int]) -> None:
        self._model, self._config, self.length = model, config, len(tokens)
        self._device = next(model.parameters()).device
        self._prefix: dict[int, tuple[Tensor, Tensor]] = {}
        self._suffixes: dict[int, tuple[Tensor, Tensor]] = {}
        self._lengths = torch.zeros(0, dtype=torch.long)
        self._shape, self._filled = (0, 0), 0

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            self._prefix[layer] = key.contiguous(), value.contiguous()
            return _sdpa(query, key, value, is_causal=True, scale=scale, enable_gqa=True)

        if tokens:
            self._forward(attend, [tokens], [range(len(tokens))], 1)

    def logits(self, tree: Tree, nodes: Sequence[int], *, keep: bool = False) -> Tensor:
        """The next-token logits at some nodes. With `keep`, their keys are kept to step from."""
        blocks = list(self._blocks(tree))

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            if keep:
                self._keep(layer, key[0], value[0], [tree.paths[node] for node in nodes])
            outputs = []
            for block, seen, mask in blocks:
                keys, values = key.index_select(2, seen), value.index_select(2, seen)
                if self.length:
                    pairs = zip(self._prefix[layer], (keys, values), strict=True)
                    keys, values = (torch.cat(pair, dim=2) for pair in pairs)
                outputs.append(
                    _sdpa(query[:, :, block], keys, values, mask, scale=scale, enable_gqa=True)
                )
            return torch.cat(outputs, dim=2)

        positions = [self.length + len(path) - 1 for path in tree.paths]
        return self._forward(attend, [tree.tokens], [positions], self._tensor(nodes))[0]

    def _blocks(self, tree: Tree) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """Runs of nodes, each with the nodes that any of them sees, and its mask over those.

        One mask for the whole tree would spend most of its work on pairs that it hides.
        """
        sees = np.identity(len(tree.tokens), dtype=bool)
        for node, path in enumerate(tree.paths):
            if len(path) > 1:
                sees[node] |= sees[path[-2]]
        dtype = next(self._model.parameters()).dtype
        size = 128 if max(map(len, tree.paths)) > 256 else 64
        size = size if self._device.type == "cpu" else 1024
        for block in (slice(first, first + size) for first in range(0, len(sees), size)):
            seen = np.flatnonzero(sees[block].any(axis=0))
            mask = np.pad(np.where(sees[block, seen], 0, -np.inf), ((0, 0), (self.length, 0)))
            yield block, self._tensor(seen), self._tensor(mask.astype(np.float32)).to(dtype)

    def begin(self, rows: Sequence[Sequence[int]], room: int, budget: int) -> Tensor:
        """Run what follows the prefix in each of some sequences; their next-token logits."""
        self._suffixes, self._filled = {}, 0
        self._lengths = self._tensor([len(row) for row in rows])
        self._shape = len(rows), max(map(len, rows)) + room
        logits = []
        while self._filled < len(rows):
            tree, ends = Tree(), []
            for row in rows[self._filled :]:
                ends.append(tree.add(row)[-1])
                if len(tree.tokens) >= budget:
                    break
            logits.append(self.logits(tree, ends, keep=True))
            self._filled += len(ends)
        return torch.cat(logits)

    def _keep(self, layer: int, key: Tensor, value: Tensor, paths: Sequence[list[int]]) -> None:
        if layer not in self._suffixes:
            rows, width = self._shape
            keys, values = (t.new_zeros(rows, len(t), width, t.shape[-1]) for t in (key, value))
            self._suffixes[layer] = keys, values
        for store, part in zip(self._suffixes[layer], (key, value), strict=True):
            for row, path in enumerate(paths, self._filled):
                store[row, :, : len(path)] = part[:, path]

    def drop(self, row: int) -> None:
        """Forget a finished sequence. The last one takes its place."""
        last = len(self._lengths) - 1
        if row != last:
            for keys, values in self._suffixes.values():
                keys[row], values[row] = keys[last], values[last]
        self._lengths[row] = self._lengths[last]
        self._lengths = self._lengths[:last]

    def step(self, tokens: Sequence[int]) -> Tensor:
        """Add a token to each sequence; the next-token logits."""
        rows, ends = len(tokens), self._lengths
        width, row_ids = int(ends.max()) + 1, self._tensor(range(rows))
        unseen = (self._tensor(range(width)) > ends[:, None])[:, None, None]

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            keys, values = (store[:rows, :, :width] for store in self._suffixes[layer])
            keys[row_ids, :, ends], values[row_ids, :, ends] = key[:, :, 0], value[:, :, 0]
            heads = keys.shape[1]
            grouped = (query * scale).reshape(rows, heads, -1, query.shape[-1])
            scores = (grouped @ keys.mT).masked_fill_(unseen, -torch.inf)
            if self.length:
                shared = torch.einsum("rhgd,htd->rhgt", grouped, self._prefix[layer][0][0])
                scores = torch.cat([shared, scores], dim=-1)
            weights = scores.softmax(dim=-1, dtype=torch.float32).to(query.dtype)
            output = weights[..., self.length :] @ values
            if self.length:
                prefix_values = self._prefix[layer][1][0]
                output += torch.einsum("rhgt,htd->rhgd", weights[..., : self.length], prefix_values)
            return output.reshape(rows, -1, 1, values.shape[-1])

        logits = self._forward(attend, [[t] for t in tokens], (self.length + ends)[:, None], 1)
        self._lengths = ends + 1
        return logits[:, 0]

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self._device)

    def _forward(self, attend: _Attend, tokens: Any, positions: Any, keep: Any) -> Tensor:
        with self._swapped(attend), torch.no_grad():
            inputs = {"input_ids": self._tensor(tokens), "position_ids": self._tensor(positions)}
            logits: Tensor = self._model(**inputs, use_cache=False, logits_to_keep=keep).logits
        return logits.float()

    @contextmanager
    def _swapped(self, attend: _Attend) -> Iterator[None]:
        original, token = self._config._attn_implementation, _attend.set(attend)
        self._config._attn_implementation = _NAME
        try:
            yield
        finally:
            self._config._attn_implementation = original
            _attend.reset(token)
