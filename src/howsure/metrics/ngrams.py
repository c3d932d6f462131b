"""Counting the n-grams that texts share, by sorting.

Each position becomes one integer: its item, then the tokens that start there, then which text it
is from. One sort puts equal n-grams side by side for every order at once. Each text ends in a token
of its own, so an n-gram that runs past the end matches nothing.
"""

from collections.abc import Sequence

import numpy as np

from howsure.core.arrays import Floats, Ints
from howsure.metrics.tokens import Tokens

_BITS = 63


def totals(lengths: Ints, order: int) -> Floats:
    """How many n-grams of each order up to `order` there are in texts of these lengths."""
    counts: Floats = np.maximum(lengths[..., None] - np.arange(order, dtype=float), 0)
    return counts


def matches(texts: Sequence[Tokens], order: int, *, pooled: bool = False) -> Floats:
    """References × items × orders: the first text's n-grams that are in each other, clipped.

    If `pooled`, there is one row, with each n-gram clipped to its count in any one reference.
    """
    items = len(texts[0].lengths)
    tokens, key, source = _flat(texts, order)
    token_bits, source_bits = int(tokens.max()).bit_length(), (len(texts) - 1).bit_length()
    matched = np.zeros((1 if pooled else len(texts) - 1, items, order))
    owner = np.arange(items)  # the item of each value that the key starts from
    done = 0
    while done < order:
        room = _BITS - source_bits - len(owner).bit_length()
        step = min(order - done, max(1, room // token_bits))
        for offset in range(done, done + step):
            key <<= token_bits
            key |= tokens[offset : offset + len(key)]
        ordered = key << source_bits
        ordered |= source
        ordered.sort()
        sources = (ordered & ((1 << source_bits) - 1)).astype(np.int32)
        running = [_running(sources == reference) for reference in range(1, len(texts))]
        changes = ordered[1:] ^ ordered[:-1]
        for extra in range(step):
            shift = source_bits + token_bits * (step - 1 - extra)
            edges = np.concatenate([[0], np.flatnonzero(changes >= 1 << shift) + 1, [len(key)]])
            gold = np.array([np.diff(counts.take(edges)) for counts in running])
            predicted = np.diff(edges).astype(np.int32) - gold.sum(axis=0, dtype=np.int32)
            shared = np.minimum(gold.max(axis=0, keepdims=True) if pooled else gold, predicted)
            if extra == 0:
                heads = ordered.take(edges[:-1]) >> (source_bits + token_bits * step)
                firsts = edges[np.searchsorted(owner[heads], np.arange(items))]
            # Every item has its end tokens, so each has at least one group.
            first_groups = np.searchsorted(edges, firsts)
            matched[:, :, done + extra] = np.add.reduceat(shared, first_groups, axis=1)
        done += step
        if done < order:  # the key is full: go on from its rank among the distinct keys
            distinct, key = np.unique(key, return_inverse=True)
            owner = owner[distinct >> (token_bits * step)]
    return matched


def _running(marks: np.typing.NDArray[np.bool_]) -> np.typing.NDArray[np.int32]:
    counts = np.zeros(len(marks) + 1, dtype=np.int32)
    np.cumsum(marks, out=counts[1:], dtype=np.int32)
    return counts


def _flat(texts: Sequence[Tokens], order: int) -> tuple[Ints, Ints, Ints]:
    """All tokens, renumbered without gaps and with each text's end; their items; their sources."""
    ids = np.concatenate([text.ids for text in texts])
    lengths = np.concatenate([text.lengths for text in texts])
    numbers = np.cumsum(np.bincount(ids) > 0) + len(texts) - 1
    items = len(texts[0].lengths)
    source = np.repeat(np.arange(len(texts)), items)
    tokens = np.insert(numbers.take(ids), np.cumsum(lengths), source)
    item = np.repeat(np.tile(np.arange(items), len(texts)), lengths + 1)
    return np.append(tokens, np.zeros(order, dtype=np.int64)), item, np.repeat(source, lengths + 1)
