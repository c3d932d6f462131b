"""How a pass fails: with an output that is not finite, or by running out of memory."""

import torch

from howsure.core.errors import HowsureError
from howsure.core.model import too_large

NOT_FINITE = "the model's output is not finite; check its weights, or its --dtype"
_OUT_OF_MEMORY = ("out of memory", "Invalid buffer size", "can't allocate memory")
"""On MPS and on a CPU the error is a plain RuntimeError, which says one of these."""


def is_out_of_memory(error: RuntimeError) -> bool:
    said = str(error)
    return isinstance(error, torch.OutOfMemoryError) or any(s in said for s in _OUT_OF_MEMORY)


def halved(size: int, error: RuntimeError, too_much: HowsureError | None = None) -> int:
    """The size of batch to try after an error, which is raised unless a smaller one may help."""
    if not is_out_of_memory(error):
        raise error
    if size <= 1:
        raise too_much or too_large("fewer --shots") from None
    return size // 2
