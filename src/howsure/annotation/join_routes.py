"""The open link, by which a visitor becomes one rater, however often they press Start."""

import re
import secrets
import time
from dataclasses import dataclass
from sqlite3 import Row

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from howsure.annotation import raters
from howsure.annotation.assignment import Assigner, RefusedError
from howsure.annotation.database import new_token
from howsure.annotation.pages import Pages, go, no_such_link, replaced_link
from howsure.core.errors import HowsureError, quoted
from howsure.core.values import digest
from howsure.io.table import spelling_key

JOINS_A_MINUTE = 120
_YEAR = 365 * 24 * 3600


@dataclass
class JoinRoutes:
    assigner: Assigner
    pages: Pages

    def routes(self) -> list[Route]:
        return [Route("/join/{token}", self.join, methods=["GET", "POST"])]

    async def join(self, request: Request) -> Response:
        """The first page gives the browser a secret ticket, from which its rater's link is made.

        So a Start whose reply never came leads to the same rater, and an id alone leads to none.
        """
        is_start = request.method == "POST"  # a link's preview in a chat must not become a rater
        form = await self.pages.form(request) if is_start else {}
        db, given = self.assigner.db, request.path_params["token"].encode()
        if not (db.rules.open_link and secrets.compare_digest(given, db.setting("open").encode())):
            raise no_such_link()
        name = request.query_params.get("name", "").strip()
        ticket = request.cookies.get("ticket") or form.get("ticket", "")
        ticket = ticket if re.fullmatch(r"[0-9a-f]{32}", ticket) else new_token()
        salt = db.setting("salt")
        token = digest([salt, ticket, spelling_key(name)])
        # Cookies take no heed of the port, so each job has its own name for this one.
        cookie = f"rater-{salt[:8]}"
        latest = request.cookies.get(cookie) or request.cookies.get("rater", "")
        rater = self._known(latest, name) or raters.with_token(db, token)
        if rater is None:
            self._check_new(name, token, "" if name else latest)
            if not self.assigner.has_room():
                return self.pages.show("full")
            if not is_start:
                page = self.pages.show("welcome", action="", name=None, ticket=ticket)
                return _with_cookies(page, request, {"ticket": ticket})
            rater = self._admit(name, token)
        cookies = {cookie: rater["token"], "ticket": ticket}
        return _with_cookies(go(f"/r/{rater['token']}"), request, cookies)

    def _known(self, token: str, name: str) -> Row | None:
        """Whom this browser last joined as, unless the link has another id."""
        rater = raters.with_token(self.assigner.db, token)
        return rater if rater and spelling_key(name) in ("", spelling_key(rater["name"])) else None

    def _check_new(self, name: str, *tokens: str) -> None:
        if any(raters.was_replaced(self.assigner.db, token) for token in tokens):
            raise replaced_link()
        if re.search(r"\{.*\}", name):
            raise RefusedError(
                422,
                f"This link has {quoted(name)} where the crowd platform should have put your id. "
                "Please tell whoever runs this job.",
            )
        if name and raters.called(self.assigner.db, name):
            raise RefusedError(
                409,
                f"{quoted(name)} has already joined. If that is you, carry on in the browser where "
                "you started, or copy the address from there to here. If you cannot, ask whoever "
                "runs this job for your link: your answers are saved.",
            )

    def _admit(self, name: str, token: str) -> Row:
        db = self.assigner.db
        recent = "SELECT count(*) FROM raters WHERE anonymous AND joined > ?"
        if db.value(recent, time.time() - 60) >= JOINS_A_MINUTE:
            raise RefusedError(429, "Too many people are joining. Please try again in a minute.")
        try:
            with db.writing():
                rater = raters.invite(db, name, guest_token=token)
                db.run("UPDATE raters SET started = 1 WHERE id = ?", (rater["id"],))
        except HowsureError as error:
            raise RefusedError(422, f"You cannot join: {error}.") from None
        self.assigner.next_turn(rater)  # before another takes the last place
        return rater


def _with_cookies(response: Response, request: Request, cookies: dict[str, str]) -> Response:
    """For the open link, and for any that replaces it."""
    secure = request.url.scheme == "https"
    for name, value in cookies.items():
        response.set_cookie(name, value, _YEAR, path="/join/", secure=secure, httponly=True)
    return response
