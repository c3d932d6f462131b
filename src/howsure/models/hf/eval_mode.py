"""Evaluating a model in the middle of its training, without a trace."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


@contextmanager
def eval_mode(model: Any) -> Iterator[None]:
    """Put a model in evaluation mode; then give back each module's mode and the random state."""
    modes = [(module, module.training) for module in model.modules()]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    gpus = {p.device.index for p in model.parameters() if p.device.type == "cuda"}
    try:
        with torch.random.fork_rng(devices=sorted(gpus)):
            model.eval()
            yield
    finally:
        for module, mode in modes:  # parents come first, so a frozen child keeps its own mode
            module.train(mode)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
