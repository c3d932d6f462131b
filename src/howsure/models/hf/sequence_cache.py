"""The keys and values of sequences that grow after one prefix, each in a row of its own."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from howsure.models.hf.attention import Layer, Segment
from howsure.models.hf.prefix_cache import Prefix, Tree, mask_of


class SequenceCache:
    """Sequences fill the first rows. A spare row keeps the newest prompt, for its samples."""

    def __init__(self, prefix: Prefix, rows: int, width: int) -> None:
        self.prefix, self.rows, self.width = prefix, rows, width
        self.lengths: list[int] = []
        self._layers: dict[int, tuple[Tensor, Tensor]] = {}
        self._zeroed = 0
        """Columns are cleared as they come into use, so a CPU gives no memory to the others."""
        self._spare: list[int] = []
        self._prompts = _Prompts(prefix)

    @property
    def prompt_tokens(self) -> int:
        """Those that the next pass has to compute."""
        return len(self._prompts.tokens)

    def add(self, tokens: list[int]) -> None:
        """Start a sequence in the next row."""
        row = len(self.lengths)
        for store in self._stores():
            store[row, :, : self._zeroed] = 0  # a masked NaN would still spoil a sum
            if tokens == self._spare:
                store[row, :, : len(tokens)] = store[self.rows, :, : len(tokens)]
        if tokens != self._spare:
            self._prompts.paths[row] = self._prompts.paths[self.rows] = self._prompts.add(tokens)
        self.lengths.append(len(tokens))

    def drop(self, row: int) -> None:
        """Forget a finished sequence. The last one takes its place."""
        last = len(self.lengths) - 1
        for store in self._stores() if row != last else ():
            store[row, :, : self._zeroed] = store[last, :, : self._zeroed]
        self.lengths[row] = self.lengths[last]
        self.lengths.pop()

    def step(self, tokens: list[int]) -> list[Segment]:
        """The part of a pass that adds a token to each sequence, and reads the logits after it."""
        prompts, self._prompts = self._prompts, _Prompts(self.prefix)
        prompts.cache = self  # no sooner, as a cycle of references would keep the memory
        if self.rows in prompts.paths:
            self._spare = [prompts.tokens[node] for node in prompts.paths[self.rows]]
        if (used := max(self.lengths) + 1) > self._zeroed:
            before, self._zeroed = self._zeroed, min(self.width, used + 63)
            for store in self._stores():
                store[: len(self.lengths), :, before : self._zeroed] = 0
        step = _Step(self, tokens, np.array(self.lengths))
        self.lengths = [length + 1 for length in self.lengths]
        return [prompts, step] if self._layers else [self.prefix, prompts, step]

    def of_layer(self, layer: Layer, value: Tensor) -> tuple[Tensor, Tensor]:
        """Rows × heads × columns × width. Keys are in float32, in which they are multiplied."""
        if layer.index not in self._layers:
            shape = self.rows + 1, len(value), self.width, value.shape[-1]
            stores = value.new_empty(shape, dtype=torch.float32), value.new_empty(shape)
            for store in stores:
                store[: len(self.lengths), :, : self._zeroed] = 0
            self._layers[layer.index] = stores
        return self._layers[layer.index]

    def _stores(self) -> Iterator[Tensor]:
        return chain.from_iterable(self._layers.values())


class _Prompts(Tree):
    """The starts of new sequences, whose keys and values go to their rows."""

    cache: SequenceCache

    def __init__(self, prefix: Prefix) -> None:
        super().__init__(prefix)
        self.paths: dict[int, list[int]] = {}
        """By row."""
        self._places: dict[torch.device, Sequence[Tensor]] = {}

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if key.device not in self._places:
            places = [(row, *pair) for row, path in self.paths.items() for pair in enumerate(path)]
            self._places[key.device] = torch.tensor(places, device=key.device).unbind(dim=1)
        rows, columns, nodes = self._places[key.device]
        for store, part in zip(self.cache.of_layer(layer, value), (key, value), strict=True):
            store[rows, :, columns] = part.transpose(0, 1)[nodes].to(store.dtype)
        return super().attend(layer, query, key, value)


class _Step:
    """The next token of each sequence. The prefix is multiplied once for them all."""

    def __init__(self, cache: SequenceCache, tokens: list[int], columns: Any) -> None:
        self._cache, self._columns, self._length = cache, columns, len(cache.prefix.tokens)
        self.tokens, self.read = tokens, list(range(len(tokens)))
        self.positions: list[int] = (self._length + columns).tolist()
        self._views: dict[Any, tuple[int, slice, Tensor, Tensor, Tensor]] = {}

    def _view(self, layer: Layer, query: Tensor) -> tuple[int, slice, Tensor, Tensor, Tensor]:
        """Where what is seen of the prefix starts; the columns seen; the mask; where keys go."""
        window = layer.window or max(self.positions) + 1
        start = self._cache.prefix.first_seen(layer, min(self.positions))
        seen = slice(max(0, self._columns.min() - window + 1), self._columns.max() + 1)
        back = self._columns[:, None] - np.r_[start - self._length : 0, seen]
        places = torch.tensor([self.read, self._columns.tolist()], device=query.device)
        return start, seen, mask_of((back >= 0) & (back < window), query), places[0], places[1]

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, kind = query.float() * layer.scale, (layer.window, query.device)
        if kind not in self._views:
            self._views[kind] = self._view(layer, query)
        start, seen, mask, rows, columns = self._views[kind]
        keys, values = self._cache.of_layer(layer, value)
        keys[rows, :, columns] = key.transpose(0, 1).float()
        values[rows, :, columns] = value.transpose(0, 1)
        heads, size, shared = len(key), len(self.tokens), self._length - start
        by_row = torch.unflatten(query, 0, (heads, -1)).permute(2, 0, 1, 3)
        scores = (by_row @ keys[:size, :, seen].mT).permute(1, 2, 0, 3)
        if shared:
            prefix_keys, prefix_values = (
                t[:, start:] for t in self._cache.prefix.cache[layer.index]
            )
            before = query.reshape(heads, -1, query.shape[-1]) @ prefix_keys.float().mT
            scores = torch.cat([torch.unflatten(before, 1, (-1, size)), scores], dim=-1)
        weights = layer.weights(scores, mask).to(value.dtype)
        own = weights[..., shared:].permute(2, 0, 1, 3) @ values[:size, :, seen]
        output = own.permute(1, 2, 0, 3)
        if shared:
            output = output + (weights[..., :shared].flatten(1, 2) @ prefix_values).view_as(output)
        return output.flatten(0, 1)
