"""The attention that stands in for a model's own, so that one row can hold many sequences.

A pass is a row of segments. Each says what its tokens see, and the model does all else as usual.
Tensors here are heads × tokens × width.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from howsure.models.hf.architectures import window_of

_NAME = "howsure"


@dataclass(frozen=True)
class Layer:
    index: int
    is_last: bool
    """Nothing sees its outputs, so only those that are read need be right."""
    scale: float
    window: int | None
    softcap: float | None
    sinks: Tensor | None
    """For each head, a score that takes its share of the attention and gives nothing back."""

    @property
    def is_plain(self) -> bool:
        return self.softcap is None and self.sinks is None

    def attend(self, query: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        """The mask is queries × keys, and is added to the scores."""
        heads, group = len(keys), len(query) // len(keys)
        grouped = query.reshape(heads, -1, query.shape[-1])  # so that no key is copied for a group
        if self.is_plain:
            parts = grouped[None], keys[None], values[None], mask.repeat(group, 1)
            output = scaled_dot_product_attention(*parts, scale=self.scale)
        else:
            scores = (grouped.float() * self.scale) @ keys.float().mT
            weights = self.weights(scores.view(heads, group, *mask.shape), mask)
            output = weights.to(values.dtype).flatten(1, 2) @ values
        return output.reshape(len(query), len(mask), -1)

    def weights(self, scores: Tensor, mask: Tensor) -> Tensor:
        """From scores of key heads × group × queries × keys, in float32: float16 overflows."""
        if self.softcap is not None:
            scores = scores.div_(self.softcap).tanh_().mul_(self.softcap)
        scores += mask
        if self.sinks is None:
            return scores.softmax(dim=-1)
        sinks = self.sinks.float().reshape(len(scores), -1, 1, 1).expand(*scores.shape[:-1], 1)
        return torch.cat([scores, sinks], dim=-1).softmax(dim=-1)[..., :-1]


class Segment(Protocol):
    tokens: list[int]
    positions: list[int]
    read: list[int]
    """Which of its tokens' logits are wanted."""

    def attend(self, layer: Layer, query: Tensor, key: Tensor, value: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class _Pass:
    config: Any
    segments: Sequence[Segment]
    read: Tensor


_current: ContextVar[_Pass] = ContextVar("pass")


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: Any, **settings: Any
) -> tuple[Tensor, None]:
    config, segments = _current.get().config, _current.get().segments
    layer = Layer(
        index=module.layer_idx,
        is_last=module.layer_idx == config.num_hidden_layers - 1,
        scale=settings.get("scaling") or query.shape[-1] ** -0.5,
        window=window_of(config, module.layer_idx),
        softcap=settings.get("softcap"),
        sinks=settings.get("s_aux"),
    )
    sizes = [len(segment.tokens) for segment in segments]
    # An adapter in float32, or autocast, may leave the three in different dtypes.
    parts = (torch.split(t[0].to(value.dtype), sizes, dim=1) for t in (query, key, value))
    with torch.autocast(query.device.type, enabled=False):  # which would undo float32
        outputs = [
            segment.attend(layer, *own).transpose(0, 1)
            for segment, *own in zip(segments, *parts, strict=True)
        ]
    return torch.cat(outputs)[None], None


AttentionInterface.register(_NAME, _attention)


def run_pass(model: Any, config: Any, device: torch.device, segments: Sequence[Segment]) -> Tensor:
    """The logits that the segments read, in order. A segment may see what earlier ones keep."""
    segments = [segment for segment in segments if segment.tokens]
    starts = accumulate((len(segment.tokens) for segment in segments), initial=0)
    places = [start + i for s, start in zip(segments, starts, strict=False) for i in s.read]
    tokens = [token for segment in segments for token in segment.tokens]
    positions = [position for segment in segments for position in segment.positions]
    row, read = (torch.tensor(values, device=device) for values in ([tokens, positions], places))
    # The places go as a list, as the last layer may be on another GPU than the first.
    with _swapped(_Pass(config, segments, read)), torch.no_grad():
        output = model(
            input_ids=row[:1], position_ids=row[1:], use_cache=False, logits_to_keep=places
        )
    logits: Tensor = output.logits[0].float()
    return logits


@contextmanager
def _swapped(current: _Pass) -> Iterator[None]:
    original, token = current.config._attn_implementation, _current.set(current)
    current.config._attn_implementation = _NAME
    try:
        yield
    finally:
        current.config._attn_implementation = original
        _current.reset(token)


class OnlyWhereRead(torch.nn.Module):
    """A part of the last layer that works token by token, spared those whose logits go unread."""

    def __init__(self, part: Callable[[Tensor], Any]) -> None:
        super().__init__()
        self.part = part

    def forward(self, states: Tensor) -> Any:
        current = _current.get(None)
        if current is None or len(current.read) == states.shape[1]:
            return self.part(states)
        read = current.read.to(states.device)
        output = self.part(states[:, read])
        # A mixture of experts may return its router's scores too.
        some, *rest = output if isinstance(output, tuple) else (output,)
        whole = some.new_zeros(1, states.shape[1], some.shape[-1]).index_copy_(1, read, some)
        return (whole, *rest) if isinstance(output, tuple) else whole
