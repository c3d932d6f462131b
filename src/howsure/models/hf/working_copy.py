"""A copy of a model's structure with quicker parts. It shares the weights, and changes nothing."""

import copy
import platform
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

SMALLEST = 1 << 16
"""Smaller layers, such as an adapter's, have little to gain."""
_RECORDED = ("output_attentions", "output_hidden_states", "output_router_logits")


def replaced(module: Any, new: Callable[[str, Any], nn.Module | None], name: str = "") -> Any:
    """With the parts for which `new`, given a part's name and the part, returns another."""
    if not name and _records_outputs(module):
        return module
    if (other := new(name, module)) is not None:
        return other
    if "forward" in vars(module):  # torch.compile and accelerate bind theirs to the original
        return module
    parts = {
        key: None if part is None else replaced(part, new, f"{name}.{key}")
        for key, part in module._modules.items()
    }
    if parts == module._modules:
        return module
    twin = copy.copy(module)
    twin._modules = parts
    return twin


def _records_outputs(model: Any) -> bool:
    """transformers would hook the shared parts for that again with every copy, and for good."""
    configs = (vars(part)["config"] for part in model.modules() if "config" in vars(part))
    return any(getattr(config, name, False) for config in configs for name in _RECORDED)


@cache
def onednn_wins() -> bool:
    """torch multiplies with Intel's MKL. oneDNN is far quicker on AMD's processors, and at many
    rows no quicker on Intel's. A rule, not a timing, so that a machine keeps its digits."""
    listing = Path("/proc/cpuinfo")
    processor = listing.read_text() if listing.exists() else platform.processor()
    return bool(torch.backends.mkldnn.is_available()) and "AuthenticAMD" in processor  # type: ignore[no-untyped-call]


def with_quick_products(model: Any, room: int = 0) -> Any:
    """With oneDNN for float32 products on a CPU, where it wins.

    If a second copy of the weights fits in `room` bytes, they are packed for it. That pays when
    they are multiplied by a few rows many times, as in generation.
    """
    if not onednn_wins() or not torch.backends.mkldnn.enabled or torch.is_autocast_enabled("cpu"):
        return model
    pack = sum(part.weight.nbytes for part in model.modules() if _is_product(part)) <= room
    return replaced(model, lambda _, part: _on_onednn(part, pack) if _is_product(part) else None)


def _is_product(part: Any) -> bool:
    """Not a subclass of layer or of weight, as quantised, pruned and sharded ones are."""
    if type(part) not in (nn.Linear, Conv1D) or "forward" in vars(part):
        return False
    weight = part.weight
    is_plain = type(weight) is nn.Parameter and weight.dtype == torch.float32
    return is_plain and weight.is_cpu and weight.numel() >= SMALLEST


def _on_onednn(part: Any, pack: bool) -> Any:
    weight = part.weight.detach().T if type(part) is Conv1D else part.weight.detach()
    if pack:
        weight = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 64)

    def forward(states: Tensor) -> Any:
        if not states.numel():  # an expert that got no token
            return part.forward(states)
        return torch.ops.mkldnn._linear_pointwise(states, weight, part.bias, "none", [], "")

    twin = copy.copy(part)
    twin.forward = forward
    return twin
