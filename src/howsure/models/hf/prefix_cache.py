"""A shared prompt prefix, computed once, and the tree of tokens that continues it in many ways.

Both are segments of a pass. In the tree each token sees the prefix and its own ancestors.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from howsure.models.hf.attention import Layer

_Block = tuple[Tensor, int, Tensor, Tensor]
"""Some nodes; where what they see of the prefix starts; the nodes that they see; and their mask."""


def mask_of(sees: NDArray[np.bool_], like: Tensor) -> Tensor:
    """What to add to the scores."""
    seen = torch.as_tensor(sees, device=like.device)
    return like.new_zeros(sees.shape).masked_fill_(~seen, -torch.inf)


def _block_size(device: torch.device, longest: int) -> int:
    """One mask for all queries would spend most of its work on pairs that it hides."""
    if device.type != "cpu":
        return 1024
    return 128 if longest > 256 else 64


class Prefix:
    def __init__(self, tokens: list[int]) -> None:
        self.tokens, self.positions, self.read = tokens, list(range(len(tokens))), list[int]()
        self.cache: dict[int, tuple[Tensor, Tensor]] = {}
        """Each layer's keys and values, once it has been through a pass."""

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        # A copy, as a view would hold on to the whole pass.
        key, value = (t.clone(memory_format=torch.contiguous_format) for t in (key, value))
        self.cache[layer.index] = key, value
        if layer.is_last:
            return torch.zeros_like(query)
        length = len(self.tokens)
        window = min(layer.window or length, length)
        if layer.is_plain and window == length:
            group = len(query) // len(key)
            key, value = (t.repeat_interleave(group, dim=0)[None] for t in (key, value))
            return scaled_dot_product_attention(
                query[None], key, value, is_causal=True, scale=layer.scale
            )[0]
        outputs, size = [], _block_size(query.device, length)
        places = torch.arange(length, device=query.device)
        for first in range(0, length, size):
            block, seen = slice(first, first + size), slice(max(0, first - window), first + size)
            back = places[block, None] - places[seen]
            mask = key.new_zeros(back.shape).masked_fill_((back < 0) | (back >= window), -torch.inf)
            outputs.append(layer.attend(query[:, block], key[:, seen], value[:, seen], mask))
        return torch.cat(outputs, dim=1)

    def first_seen(self, layer: Layer, position: int) -> int:
        """Where the part starts that a token at this position sees. The length, if it sees none."""
        first = position - layer.window + 1 if layer.window else 0
        return min(max(0, first), len(self.tokens))


class Tree:
    """A trie of token sequences after a prefix, in which common starts are merged."""

    def __init__(self, prefix: Prefix) -> None:
        self.prefix = prefix
        self.tokens, self.positions, self.read = list[int](), list[int](), list[int]()
        self._nodes: dict[tuple[int, int], int] = {}
        """By parent and token."""
        self._blocks: dict[Any, list[_Block]] = {}

    def add(self, tokens: Sequence[int]) -> list[int]:
        """The sequence's nodes."""
        path, node = [], -1
        for position, token in enumerate(tokens, len(self.prefix.tokens)):
            node = self._nodes.setdefault((node, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.positions.append(position)
            path.append(node)
        return path

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        kind = layer.window, layer.is_last, query.device
        if kind not in self._blocks:
            self._blocks[kind] = list(self._in_blocks(layer, query))
        output = torch.zeros_like(query)
        for nodes, start, seen, mask in self._blocks[kind]:
            keys, values = key.index_select(1, seen), value.index_select(1, seen)
            if start < len(self.prefix.tokens):
                pairs = zip(self.prefix.cache[layer.index], (keys, values), strict=True)
                keys, values = (torch.cat([before[:, start:], own], dim=1) for before, own in pairs)
            attended = layer.attend(query.index_select(1, nodes), keys, values, mask)
            output.index_copy_(1, nodes, attended)
        return output

    def _in_blocks(self, layer: Layer, like: Tensor) -> Iterator[_Block]:
        ancestors = np.identity(len(self.tokens), dtype=bool)
        for (parent, _), node in self._nodes.items():
            if parent >= 0:
                ancestors[node, :node] = ancestors[parent, :node]
        positions, length = np.array(self.positions), len(self.prefix.tokens)
        wanted = np.array(self.read if layer.is_last else range(len(self.tokens)), dtype=int)
        size = _block_size(like.device, positions.max() - length)
        for nodes in (wanted[first : first + size] for first in range(0, len(wanted), size)):
            hidden_until = positions[nodes, None] - layer.window if layer.window else -1
            sees = ancestors[nodes] & (positions > hidden_until)
            seen = np.flatnonzero(sees.any(axis=0))
            start = self.prefix.first_seen(layer, int(positions[nodes].min()))
            before = np.broadcast_to(np.arange(start, length), (len(nodes), length - start))
            mask = mask_of(np.hstack([before > hidden_until, sees[:, seen]]), like)
            on_device = (torch.as_tensor(places, device=like.device) for places in (nodes, seen))
            yield next(on_device), start, next(on_device), mask
