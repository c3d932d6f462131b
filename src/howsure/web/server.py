"""A web server in a thread of its own, and the result that stands for it."""

import errno
import socket
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Self

import uvicorn
from starlette.applications import Starlette

from howsure.core.errors import HowsureError, cause
from howsure.report.result import Result


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        mend = "pass another --port" if error.errno == errno.EADDRINUSE else "check --host"
        raise HowsureError(f"cannot listen on {host}:{port} ({cause(error)}); {mend}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


class Server(threading.Thread):
    def __init__(self, application: Starlette, listener: socket.socket) -> None:
        super().__init__(daemon=True)
        self.listener = listener
        self.ended = threading.Event()
        """Waited on in place of `join`: once Ctrl-C has broken into that, it waits no more."""
        # The access log would hold the links.
        config = uvicorn.Config(
            application,
            access_log=False,
            log_config=None,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=3,
        )
        self.uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        try:
            with self.listener, closing(self):
                self.uvicorn.run([self.listener])
        finally:
            self.ended.set()

    def close(self) -> None:
        """What else to end, in this thread, after the last request."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Serving(Result):
    """A running server. `print` gives its links, and a `with` block stops it at the end."""

    _server: Server = field(compare=False)
    _then: Callable[[], object] | None = field(default=None, compare=False)

    def wait(self) -> None:
        """Serve until interrupted."""
        while not self._server.ended.wait(0.5):  # on Windows, an endless wait ignores Ctrl-C
            pass

    def stop(self) -> None:
        self._server.uvicorn.should_exit = True
        self._server.ended.wait()
        if self._then:
            self._then()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
