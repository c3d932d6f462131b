"""The web server of one job, in a thread of its own."""

import socket
import sqlite3

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from howsure.annotation.arena import Arena
from howsure.annotation.assignment import Assigner, RefusedError
from howsure.annotation.join_routes import JoinRoutes
from howsure.annotation.names import Names
from howsure.annotation.owner_routes import OwnerRoutes
from howsure.annotation.pages import Pages, no_such_link, static
from howsure.annotation.rater_routes import RaterRoutes
from howsure.annotation.screens import Screens
from howsure.web.server import Server, Serving

__all__ = ["JobServer", "Serving"]  # programs may know the second by this module


def application(assigner: Assigner, arena: Arena | None, names: Names) -> Starlette:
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
            *JoinRoutes(assigner, pages).routes(),
            *OwnerRoutes(assigner, pages, arena).routes(),
            Route("/static/{name}", static),
        ],
        exception_handlers=dict.fromkeys(
            (RefusedError, sqlite3.OperationalError, ClientDisconnect, 404, 405), problem
        ),
    )


class JobServer(Server):
    """Every use of the database is in this thread's one loop, so each request sees it whole."""

    def __init__(
        self, assigner: Assigner, arena: Arena | None, names: Names, listener: socket.socket
    ) -> None:
        super().__init__(application(assigner, arena, names), listener)
        self.assigner, self.arena = assigner, arena

    def close(self) -> None:
        self.assigner.db.close()  # which moves the latest votes into the file itself
        if self.arena:
            self.arena.close()
