"""Unwrapping a loaded transformers model."""

from typing import Any


def unwrapped(model: Any) -> Any:
    """The transformers model within any wrappers (PEFT, torch.compile, data parallel), or None."""
    return next((part for part in model.modules() if "config" in vars(part)), None)
