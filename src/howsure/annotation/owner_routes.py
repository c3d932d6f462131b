"""The pages behind the owner's link."""

import secrets
from contextlib import closing
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from howsure.annotation import roster
from howsure.annotation.database import Database
from howsure.annotation.desk import Desk, RefusedError
from howsure.annotation.pages import Pages, go, no_such_link
from howsure.annotation.standing import Standing
from howsure.core.errors import HowsureError
from howsure.report import annotating

_COMMENTS = 20


@dataclass
class OwnerRoutes:
    desk: Desk
    pages: Pages

    def routes(self) -> list[Route]:
        return [
            Route("/owner/{token}", self.overview),
            Route("/owner/{token}/invite", self.invite, methods=["POST"]),
            Route("/owner/{token}/leave-out", self.leave_out, methods=["POST"]),
        ]

    def _home(self, request: Request) -> str:
        token = self.desk.db.setting("owner")
        if not secrets.compare_digest(request.path_params["token"].encode(), token.encode()):
            raise no_such_link()
        request.state.home = home = f"/owner/{token}"
        return home

    async def overview(self, request: Request) -> Response:
        address = (self.desk.rules.url or str(request.base_url)).rstrip("/")
        return await run_in_threadpool(self._overview, self._home(request), address)

    def _overview(self, home: str, address: str) -> Response:
        """In a thread, and on a connection of its own, so that raters need not wait for it."""
        with closing(Database.open(self.desk.db.path)) as db:
            standing = Standing(db)
            result = standing.result()
            said = [b for b in standing.ballots if b.comment and not b.replaced]
            return self.pages.show(
                "owner",
                home=home,
                address=address,
                task=standing.task,
                file=db.path,
                about=result.extra["annotation"],
                result=result,
                words=annotating,
                accounts={rater["name"]: rater for rater in roster.everyone(db)},
                open_token=db.setting("open"),
                comments=said[::-1][:_COMMENTS],
            )

    async def invite(self, request: Request) -> Response:
        home, form = self._home(request), await self.pages.form(request)
        try:
            roster.invite(self.desk.db, form.get("name", "").strip() or None)
        except HowsureError as error:
            raise RefusedError(422, f"{error}.") from None
        return go(f"{home}#raters")

    async def leave_out(self, request: Request) -> Response:
        home, form = self._home(request), await self.pages.form(request)
        if rater := self.desk.db.value("SELECT id FROM raters WHERE name = ?", form.get("rater")):
            self.desk.leave_out(rater, "restore" not in form)
        return go(f"{home}#raters")
