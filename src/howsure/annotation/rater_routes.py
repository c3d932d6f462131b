"""The pages behind a rater's link."""

import itertools
from dataclasses import dataclass
from sqlite3 import Row

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from howsure.annotation import raters
from howsure.annotation.arena import Arena
from howsure.annotation.assignment import Assigner, RefusedError, Vote
from howsure.annotation.formatting import formatted
from howsure.annotation.pages import Pages, go, no_such_link, replaced_link
from howsure.annotation.screens import Screens
from howsure.judging.answers import trimmed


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
            Route("/r/{token}/give-up", self.give_up, methods=["POST"]),
            Route("/r/{token}/back", self.back),
        ]

    def _rater(self, request: Request) -> tuple[Row, str]:
        """With their link."""
        db, token = self.assigner.db, request.path_params["token"]
        if (rater := raters.with_token(db, token)) is None:
            raise replaced_link() if raters.was_replaced(db, token) else no_such_link()
        if rater["left_out"]:
            raise RefusedError(403, "This link has been closed. Thank you for your work.")
        request.state.home = f"/r/{rater['token']}"
        return rater, request.state.home

    def _page(self, name: str, rater: Row, status: int = 200, **values: object) -> Response:
        shared = {"home": f"/r/{rater['token']}", "done": rater["done"]}
        return self.pages.show(name, status, rater=shared, **values)

    async def start(self, request: Request) -> Response:
        rater, home = self._rater(request)
        await self.pages.form(request)
        self.assigner.db.run("UPDATE raters SET started = 1 WHERE id = ?", (rater["id"],))
        return go(home)

    async def work(self, request: Request) -> Response:
        rater, home = self._rater(request)
        if not rater["started"]:
            if not self.assigner.has_room():
                return self.pages.show("full")
            return self.pages.show("welcome", action=f"{home}/start", name=rater["name"])
        turn = self.assigner.next_turn(rater)
        if self.arena and turn and turn["state"] == "waiting":
            await self.arena.wait_for(turn, 1.0)
            turn = self.assigner.in_hand(rater)
            if turn and turn["state"] == "waiting":
                return self._waiting(rater, turn, self.arena.seconds)
        if turn:
            total = self.assigner.allocation.expected(rater)
            return self._page("item", rater, screen=self.screens.of(turn), total=total)
        if self.arena and not self.assigner.allocation.has_finished(rater):
            return self._next_prompt(rater)
        if not rater["done"]:
            return self.pages.show("full")
        code = raters.completion_code(self.assigner.db, rater)
        more = self.assigner.allocation.may_get_more(rater)
        return self._page("finished", rater, code=code, more=more)

    def _waiting(self, rater: Row, turn: Row, seconds: float) -> Response:
        page = self._page("waiting", rater, prompt=formatted(turn["prompt"]), seconds=seconds)
        page.headers["Retry-After"] = "1"  # by which the page's script knows to ask again
        return page

    def _next_prompt(self, rater: Row) -> Response:
        """A prompt that got no answers is back in the box."""
        last = self.assigner.turn('rater = ? ORDER BY "case" DESC', rater["id"])
        if last is None or last["state"] == "done":
            return self._ask_page(rater, "", None)
        problem = "A model could not answer. Please send your prompt again, or another."
        return self._ask_page(rater, last["prompt"], problem if last["state"] == "failed" else None)

    def _ask_page(
        self, rater: Row, prompt: str, problem: str | None, status: int = 200
    ) -> Response:
        total = self.assigner.allocation.expected(rater)
        is_open = self.assigner.in_hand(rater) is not None
        return self._page(
            "ask", rater, status, total=total, prompt=prompt, problem=problem, is_open=is_open
        )

    async def ask(self, request: Request) -> Response:
        prompt = trimmed((await self.pages.form(request)).get("prompt", ""))
        rater, home = self._rater(request)
        if self.arena is None:
            raise no_such_link()
        try:
            self.arena.ask(rater, prompt)
        except RefusedError as error:
            return self._ask_page(rater, prompt, str(error), error.status)
        return go(home)

    async def give_up(self, request: Request) -> Response:
        await self.pages.form(request)
        rater, home = self._rater(request)
        if self.arena is None:
            raise no_such_link()
        self.arena.give_up(rater)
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
        return self._page("item", rater, screen=self.screens.of(turn), total=None)
