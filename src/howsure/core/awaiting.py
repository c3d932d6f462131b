"""Running users' async functions, all on one event loop that lasts as long as the process.

A client that was opened in one call then serves the next, and a notebook's own loop is left alone.
"""

import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")
_STARTING = threading.Lock()


@cache
def _loop(_process: int) -> "AbstractEventLoop":
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="howsure-async", daemon=True).start()
    return loop


def is_async(function: Callable[..., Any]) -> bool:
    while isinstance(function, partial):
        function = function.func
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def started(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    import asyncio

    with _STARTING:
        loop = _loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(coroutine, loop)


async def contained(awaitable: Awaitable[T]) -> T:
    """An exit would end the loop that all calls share, and a cancellation would pass for ours."""
    import asyncio

    try:
        return await awaitable
    except (SystemExit, asyncio.CancelledError) as error:
        raise RuntimeError(f"it ended in {error!r}") from None


def settled(value: Any) -> Any:
    """What a function returned, once it has been awaited if it must be."""
    return started(contained(value)).result() if inspect.isawaitable(value) else value
