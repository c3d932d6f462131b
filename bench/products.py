"""How quickly this processor multiplies matrices, and how much of that a model's run needs."""

import platform
import re
from pathlib import Path

from bench.measuring import best_of

ROWS, INNER, OUTER = 512, 576, 1536
"""A pass through SmolLM2's widest layer."""


def processor():
    listing = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"(.+?)\s*: (.*)", listing.read_text() if listing.exists() else ""))
    if "cpu family" not in fields:
        return platform.processor() or platform.machine()
    return f"{fields['model name']}, family {fields['cpu family']}"


def matrix_speed():
    """In float32 operations a second: the best of torch's own product and oneDNN's, packed."""
    import torch

    states, weight = torch.randn(ROWS, INNER), torch.randn(OUTER, INNER)
    calls = [lambda: torch.nn.functional.linear(states, weight)]
    if torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, ROWS)
        calls.append(
            lambda: torch.ops.mkldnn._linear_pointwise(states, packed, None, "none", [], "")
        )
    return 2 * ROWS * INNER * OUTER / min(best_of(200, *calls))


def operations(model, call):
    """Those of the model's linear layers during a call. Attention's own products are left out."""
    import torch

    counts = []

    def count(layer, states, _):
        counts.append(2 * states[0].numel() * layer.out_features)

    layers = (part for part in model.modules() if isinstance(part, torch.nn.Linear))
    hooks = [layer.register_forward_hook(count) for layer in layers]
    call()
    for hook in hooks:
        hook.remove()
    return sum(counts)
