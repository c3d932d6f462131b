"""Calls of a user's function, several at once: on threads, or on the event loop."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import TypeVar

from howsure.core.limiter import current_limiter
from howsure.core.model import Batch

T = TypeVar("T")
_GLANCE = 0.1
"""How soon a wait notices an interrupt."""


def at_once(start: Callable[[T], Future[Batch]], work: Iterable[T], most: int) -> Generator[Batch]:
    """Yield what has landed. After an interrupt or an error, what is in flight still lands."""
    limiter, waiting = current_limiter(), list(work)[::-1]
    flying, landed = set[Future[Batch]](), SimpleQueue[Future[Batch]]()
    error: BaseException | None = None
    try:
        while True:
            while waiting and len(flying) < most and not error and limiter.allows_request():
                flying.add(future := start(waiting.pop()))
                future.add_done_callback(landed.put)
            if not flying:
                break
            limiter.stop_if_late()
            batch: Batch = []
            for future in _all_landed(landed):
                flying.remove(future)
                error = error or future.exception()
                batch += [] if future.exception() else future.result()
            limiter.in_flight = len(flying)
            if batch:
                yield batch
    finally:
        for future in flying:
            future.cancel()
    if error:
        raise error
    if waiting:
        limiter.stop_if_due()


def _all_landed(landed: SimpleQueue[Future[Batch]]) -> list[Future[Batch]]:
    try:
        first = landed.get(timeout=_GLANCE)
    except Empty:
        return []
    return [first, *(landed.get() for _ in range(landed.qsize()))]
