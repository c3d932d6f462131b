"""Devices: choosing one, and how much work and memory each has room for."""

import getpass
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import psutil
import torch
from filelock import FileLock, Timeout

from howsure.core.errors import HowsureError, cause
from howsure.models.options import EVERY_GPU

_MOST_OF_THE_HOST = 8 << 30
"""The system reports the whole machine's memory, of which a container or a job has only a part."""


def device_named(name: str | None) -> torch.device:
    if name not in (None, EVERY_GPU):
        try:
            return torch.empty(1, device=name).device
        except (AssertionError, ImportError, RuntimeError) as error:
            raise HowsureError(
                f"--device {name} cannot be used ({cause(error)}); leave it out to have one chosen"
            ) from None
    # current_accelerator names what torch was built for, and in 2.6 raises if that is nothing.
    accelerator = torch.accelerator.is_available() and torch.accelerator.current_accelerator()
    return accelerator or torch.device("cpu")


def device_map(name: str | None, *, may_spread: bool) -> dict[str, Any]:
    """The arguments of `from_pretrained` that put a model's weights in their place.

    A model goes on one GPU if it fits, and otherwise fills one after another. A cluster's worker
    keeps to a GPU of its own, unless it is told to take them all.
    """
    device = device_named(name)
    if device.type != "cuda" or torch.cuda.device_count() == 1:
        return {"device_map": {"": device}}
    if name in (None, "cuda") and _is_a_worker():
        return {"device_map": {"": torch.device("cuda", _claimed_gpu()[0])}}
    if name not in (None, EVERY_GPU) or not may_spread:
        return {"device_map": {"": device}}
    torch.cuda.empty_cache()  # or the model before this one would seem to be there still
    free = [torch.cuda.mem_get_info(gpu)[0] for gpu in range(torch.cuda.device_count())]
    return {"device_map": "sequential", "max_memory": dict(enumerate(n * 4 // 5 for n in free))}


def _is_a_worker() -> bool:
    with suppress(KeyError, ValueError):
        return bool(sys.modules["distributed"].get_worker())
    return False


@cache
def _claimed_gpu() -> tuple[int, FileLock]:
    """The first GPU that has the fewest of this machine's workers, held until the process ends.

    Locks go by a GPU's UUID, as each worker may see the GPUs under other numbers.
    """
    for turn in count():
        for gpu in range(torch.cuda.device_count()):
            uuid = torch.cuda.get_device_properties(gpu).uuid
            name = f"howsure-{getpass.getuser()}-{uuid}-{turn}.lock"
            lock = FileLock(Path(tempfile.gettempdir(), name), thread_local=False)
            with suppress(Timeout):
                lock.acquire(blocking=False)
                return gpu, lock
    raise AssertionError


def width(device: torch.device) -> int:
    """How many times a CPU's batch keeps the device busy."""
    return {"cpu": 1, "mps": 2}.get(device.type, 8)


def spare_memory(devices: Collection[torch.device]) -> int:
    """The bytes that a cache may take, spread evenly. The rest is left for the passes."""
    return len(devices) * min(map(_spare, devices))


def _spare(device: torch.device) -> int:
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return (torch.cuda.mem_get_info(device)[0] + unused) * 2 // 3
    if device.type == "mps":
        free = torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
        return max(0, min(free, int(psutil.virtual_memory().available))) // 2
    return min(int(psutil.virtual_memory().available) // 2, _MOST_OF_THE_HOST)
