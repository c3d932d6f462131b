"""Unwrapping a loaded transformers model, and the failure that any of its heads can give."""

from typing import Any

NOT_FINITE = "the model's output is not finite; check its weights, or its --dtype"


def unwrapped(model: Any) -> Any:
    """The transformers model within any wrappers (PEFT, torch.compile, data parallel), or None."""
    return next((part for part in model.modules() if "config" in vars(part)), None)
