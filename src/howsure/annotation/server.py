"""The web server of one job, in a thread of its own."""

import errno
import socket
import sqlite3
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from howsure.annotation.arena import Arena
from howsure.annotation.assignment import Assigner, RefusedError
from howsure.annotation.owner_routes import OwnerRoutes
from howsure.annotation.pages import Pages, no_such_link, static
from howsure.annotation.rater_routes import RaterRoutes
from howsure.annotation.screens import Screens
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


def application(assigner: Assigner, arena: Arena | None, names: Iterable[str]) -> Starlette:
    pages = Pages(assigner.db)

    async def problem(request: Request, error: Exception) -> Response:
        if isinstance(error, sqlite3.Error):
            error = RefusedError(503, f"That could not be saved ({error}). Please try again.")
        refusal = error if isinstance(error, RefusedError) else no_such_link()
        home = getattr(request.state, "home", None)
        return pages.show("problem", refusal.status, message=str(refusal), home=home)

    return Starlette(
        routes=[
            *RaterRoutes(assigner, pages, Screens(assigner, names), arena).routes(),
            *OwnerRoutes(assigner, pages).routes(),
            Route("/static/{name}", static),
        ],
        exception_handlers=dict.fromkeys(
            (RefusedError, sqlite3.OperationalError, ClientDisconnect, 404, 405), problem
        ),
    )


class Server(threading.Thread):
    """Every use of the database is in this thread's one loop, so each request sees it whole."""

    def __init__(
        self, assigner: Assigner, arena: Arena | None, names: Iterable[str], listener: socket.socket
    ) -> None:
        super().__init__(daemon=True)
        self.assigner, self.arena, self.listener = assigner, arena, listener
        # The access log would hold the links.
        config = uvicorn.Config(
            application(assigner, arena, names),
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
            self.uvicorn.run([self.listener])
        finally:
            self.listener.close()
            if self.arena:
                self.arena.close()
            self.assigner.db.close()


@dataclass(frozen=True, kw_only=True, repr=False)
class Serving(Result):
    """A running server. `print` gives its links, and a `with` block stops it at the end."""

    _server: Server = field(compare=False)
    _then: Callable[[], object] | None = field(default=None, compare=False)

    def wait(self) -> None:
        """Serve until interrupted."""
        while self._server.is_alive():
            self._server.join(0.5)

    def stop(self) -> None:
        self._server.uvicorn.should_exit = True
        self._server.join()
        if self._then:
            self._then()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
