"""The pages behind a rater's link, and behind the open link."""

import itertools
import re
import secrets
import time
from dataclasses import dataclass
from sqlite3 import Row

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from howsure.annotation import raters
from howsure.annotation.arena import Arena
from howsure.annotation.assignment import Assigner, RefusedError, Vote
from howsure.annotation.pages import Pages, go, no_such_link
from howsure.annotation.screens import Screens, sides_of
from howsure.core.errors import HowsureError

JOINS_A_MINUTE = 120
_YEAR = 365 * 24 * 3600


@dataclass
class RaterRoutes:
    assigner: Assigner
    pages: Pages
    screens: Screens
    arena: Arena | None

    def routes(self) -> list[Route]:
        return [
            Route("/r/{token}", self.work),
            Route("/r/{token}/vote", self.vote, methods=["POST"]),
            Route("/r/{token}/start", self.start, methods=["POST"]),
            Route("/r/{token}/ask", self.ask, methods=["POST"]),
            Route("/r/{token}/back", self.back),
            Route("/join/{token}", self.join, methods=["GET", "POST"]),
        ]

    def _rater(self, request: Request) -> tuple[Row, str]:
        """With their link."""
        if (rater := raters.with_token(self.assigner.db, request.path_params["token"])) is None:
            raise no_such_link()
        if rater["left_out"]:
            raise RefusedError(403, "This link has been closed. Thank you for your work.")
        request.state.home = f"/r/{rater['token']}"
        return rater, request.state.home

    def _page(self, name: str, rater: Row, status: int = 200, **values: object) -> Response:
        shared = {"home": f"/r/{rater['token']}", "done": rater["done"], "name": rater["name"]}
        return self.pages.show(name, status, rater=shared, **values)

    async def start(self, request: Request) -> Response:
        rater, home = self._rater(request)
        await self.pages.form(request)
        self.assigner.db.run("UPDATE raters SET started = 1 WHERE id = ?", (rater["id"],))
        return go(home)

    async def work(self, request: Request) -> Response:
        rater, home = self._rater(request)
        if not rater["started"]:
            return self.pages.show("welcome", action=f"{home}/start", name=rater["name"])
        turn = self.assigner.in_hand(rater) if self.arena else self.assigner.next_turn(rater)
        if self.arena and turn and turn["state"] == "waiting":
            await self.arena.wait_for(turn, 1.0)
            turn = self.assigner.in_hand(rater)
        total = self.assigner.expected(rater)
        if turn and turn["state"] == "waiting":
            return self._page("waiting", rater, prompt=turn["prompt"], total=total)
        if turn:
            return self._page("item", rater, screen=self.screens.of(turn), total=total, names=None)
        if not self.arena or self.assigner.has_finished(rater):
            code, more = raters.completion_code(rater), self.assigner.may_get_more(rater)
            return self._page("finished", rater, code=code, more=more)
        last = self.assigner.turn('rater = ? ORDER BY "case" DESC', rater["id"])
        if last and last["state"] == "failed":
            problem = "A model could not answer. Please send your prompt again, or another."
            return self._page("ask", rater, total=total, prompt=last["prompt"], problem=problem)
        return self._page("ask", rater, total=total, prompt="", problem=None)

    async def ask(self, request: Request) -> Response:
        prompt = (await self.pages.form(request)).get("prompt", "").strip()
        rater, home = self._rater(request)
        if self.arena is None:
            raise no_such_link()
        try:
            self.arena.ask(rater, prompt)
        except RefusedError as error:
            total = self.assigner.expected(rater)
            return self._page("ask", rater, error.status, total=total, prompt=prompt, problem=error)
        return go(home)

    async def vote(self, request: Request) -> Response:
        form = await self.pages.form(request)
        rater, home = self._rater(request)  # after the wait, so that it is not stale
        answer = itertools.takewhile(bool, (form.get(f"answer{at}") for at in itertools.count()))
        revision = form.get("revision", "")
        if not (revision.isdecimal() and len(revision) < 9):
            raise RefusedError(422, "The form was not whole. Please try again.")
        comment = form.get("comment", "").strip()
        self.assigner.take(rater, Vote(form.get("key", ""), int(revision), list(answer), comment))
        return go(f"{home}/back" if self.arena else home)

    async def back(self, request: Request) -> Response:
        """The item that was last voted on. In the arena it has the names, and cannot be changed."""
        rater, home = self._rater(request)
        if (turn := self.assigner.turn("turns.id = ?", rater["last"])) is None:
            return go(home)
        names = sides_of(turn) if self.arena else None
        return self._page("item", rater, screen=self.screens.of(turn), total=None, names=names)

    async def join(self, request: Request) -> Response:
        """Each browser becomes a rater, and a cookie leads it back to its own link."""
        db, token = self.assigner.db, request.path_params["token"]
        matches = secrets.compare_digest(token.encode(), db.setting("open").encode())
        if not (db.rules.open_link and matches):
            raise no_such_link()
        known = raters.with_token(db, request.cookies.get("rater", ""))
        name = request.query_params.get("name", "")
        if known and re.fullmatch(rf"{re.escape(name)}(-\d+)?" if name else ".*", known["name"]):
            return go(f"/r/{known['token']}")
        if request.method != "POST":  # a link's preview in a chat must not become a rater
            return self.pages.show("welcome", action="", name=None)
        await self.pages.form(request)
        recent = "SELECT count(*) FROM raters WHERE anonymous AND joined > ?"
        if db.value(recent, time.time() - 60) >= JOINS_A_MINUTE:
            raise RefusedError(429, "Too many people are joining. Please try again in a minute.")
        try:
            with db.writing():
                rater = raters.invite(db, name, anonymous=True)
                db.run("UPDATE raters SET started = 1 WHERE id = ?", (rater["id"],))
        except HowsureError as error:
            raise RefusedError(422, f"You cannot join: {error}.") from None
        response = go(f"/r/{rater['token']}")
        response.set_cookie("rater", rater["token"], _YEAR, path=f"/join/{token}", httponly=True)
        return response
