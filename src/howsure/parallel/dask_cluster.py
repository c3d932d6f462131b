"""Parallel map over the workers of an existing Dask cluster."""

import gc
import os
import pickle
import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from howsure.core.errors import HowsureError, StoppedError, cause, listing, require_extra
from howsure.core.version import __version__
from howsure.parallel.workers import Parallel, R, SharedHandle, T

CONNECT_SECONDS, WAIT_SECONDS = 10, 120
_STALE_SECONDS = 60


@dataclass(frozen=True)
class _Package:
    """A pickled object, and how to import the user's own modules, which it may refer to."""

    name: str
    client: str
    content: bytes
    folders: tuple[str, ...]
    modules: tuple[str, ...]


@dataclass
class _Opened:
    value: Any
    client: str
    used: float


_opened: dict[str, _Opened] = {}
_opening = threading.Lock()


def _work_on_worker(work: Callable[[Any, Any], Any], package: _Package, pickled: bytes) -> Any:
    """Run one task. A package is opened once on each worker, so a model in it is loaded once.

    Tasks travel as bytes, as Dask would look for its own keys among a list's texts.
    """
    task = pickle.loads(pickled)
    with _opening:
        if package.name not in _opened:
            _open(package)
        opened = _opened[package.name]
    try:
        return work(opened.value, task)
    finally:
        opened.used = time.monotonic()


def _open(package: _Package) -> None:
    for name, other in list(_opened.items()):  # what a killed command left
        if other.client != package.client and time.monotonic() - other.used > _STALE_SECONDS:
            _forget(name)
    if all(other.client != package.client for other in _opened.values()):
        sys.path[:] = [*package.folders, *(p for p in sys.path if p not in package.folders)]
        for module in package.modules:  # a worker outlives the edits of a user's code
            sys.modules.pop(module, None)
        invalidate_caches()
    try:
        value = pickle.loads(package.content)
    except (AttributeError, ImportError) as error:
        raise HowsureError(
            f"a worker cannot load the model ({cause(error)}); workers must see the same files "
            "and packages as this command"
        ) from None
    _opened[package.name] = _Opened(value, package.client, time.monotonic())


def _forget(name: str) -> None:
    _opened.pop(name, None)
    gc.collect()


def _own_code() -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The folders to import from, and the loaded modules, that are no installed packages."""
    installed = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]))
    folders = [str(Path(folder).absolute()) for folder in sys.path]
    folders = [f for f in folders if not f.startswith(installed) and "-packages" not in f]
    top_level = set()
    for name, module in list(sys.modules.items()):
        if "." in name or name in ("__main__", "__mp_main__", "howsure"):
            continue
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        depth = 1 if file.endswith(f"{os.sep}__init__.py") else 0
        if file.endswith(".py") and str(Path(file).parents[depth]) in folders:
            top_level.add(name)
    return tuple(folders), tuple(n for n in list(sys.modules) if n.partition(".")[0] in top_level)


class Cluster(Parallel):
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._last_seen = time.monotonic()
        self.size = 1
        self._while_waiting()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            raise StoppedError(
                "one piece of work killed several workers; see their logs, and their memory limit"
            ) from None
        except (CancelledError, OSError, RuntimeError) as error:
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise StoppedError(f"the scheduler at {self._address} was lost") from None

    def _while_waiting(self) -> None:
        """Count the workers again, as they may come and go."""
        try:
            threads = sum(self._client.nthreads().values())
        except (AttributeError, CancelledError, OSError, RuntimeError):
            raise StoppedError(f"the scheduler at {self._address} was lost") from None
        if threads:
            self.size, self._last_seen = threads, time.monotonic()
        elif time.monotonic() - self._last_seen > WAIT_SECONDS:
            raise StoppedError(f"{self._address} has had no worker for {WAIT_SECONDS} seconds")

    def ask_each(self, question: Callable[..., R], *arguments: Any) -> list[R]:
        """Every worker's answer, once there is a worker."""
        while True:
            with self._reaching():
                if answers := self._client.run(question, *arguments):
                    return list(answers.values())
            time.sleep(1)
            self._while_waiting()

    @contextmanager
    def sharing(self, shared: object) -> Iterator[SharedHandle]:
        """Send an object as a task's result, which the scheduler makes again if its worker dies."""
        import cloudpickle

        try:
            content = cloudpickle.dumps(shared)
        except (pickle.PicklingError, TypeError) as error:
            raise HowsureError(
                f"the model cannot be sent to the workers ({cause(error)}); name it as "
                "python:module:name"
            ) from None
        package = _Package(secrets.token_hex(8), self._client.id, content, *_own_code())
        with self._reaching():
            sent = self._client.submit(pickle.loads, pickle.dumps(package), pure=False)
        try:
            yield sent
        finally:
            if self._client.status == "running":
                with suppress(CancelledError, OSError):
                    self._client.run(_forget, package.name, on_error="ignore")

    def _submit(self, work: Callable[[Any, T], Any], parcel: SharedHandle, task: T) -> Any:
        with self._reaching():
            pickled = pickle.dumps(task)
            return self._client.submit(_work_on_worker, work, parcel, pickled, pure=False)

    def _result(self, future: Any) -> Any:
        if time.monotonic() - self._last_seen > 5:
            self._while_waiting()
        with self._reaching():
            return future.result()

    def _abandon(self, futures: list[Any]) -> None:
        if futures and self._client.status == "running":
            with suppress(CancelledError, OSError):
                self._client.cancel(futures)


@contextmanager
def connect_cluster(scheduler: Any) -> Iterator[Cluster]:
    """A cluster's workers, from an address, a scheduler's file, or a `Client` (left open)."""
    require_extra("cluster", "Dask clusters")
    import dask
    from distributed import Client

    client = scheduler
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"}):
        if not isinstance(scheduler, Client):
            is_file = str(scheduler).endswith(".json")
            if is_file and not Path(scheduler).is_file():
                raise HowsureError(f"--scheduler {scheduler}: no such file; start the scheduler")
            try:
                where = {"scheduler_file" if is_file else "address": str(scheduler)}
                client = Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise HowsureError(
                    f"cannot reach a Dask scheduler at {scheduler} ({cause(error)}); check the "
                    "address, such as tcp://HOST:8786"
                ) from None
        try:
            # Not the package's metadata, which is out of date in a clone that was pulled.
            versions = client.run(resolve_name, "howsure:__version__", on_error="return")
            if stale := [worker for worker, version in versions.items() if version != __version__]:
                raise HowsureError(
                    f"the workers {listing(stale, most=3)} lack howsure {__version__}; install it "
                    "there"
                )
            yield Cluster(client, client.scheduler.address)
        finally:
            if client is not scheduler:
                with suppress(OSError):
                    client.close(timeout=5)
