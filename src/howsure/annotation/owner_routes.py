"""The pages behind the owner's link."""

import secrets
from contextlib import closing
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from howsure.annotation import raters
from howsure.annotation.assignment import Assigner, RefusedError
from howsure.annotation.database import Database
from howsure.annotation.pages import Pages, go, no_such_link
from howsure.annotation.progress import JobProgress
from howsure.annotation.section import JobSection
from howsure.core.errors import HowsureError

_COMMENTS = 20


@dataclass
class OwnerRoutes:
    assigner: Assigner
    pages: Pages

    def routes(self) -> list[Route]:
        return [
            Route("/owner/{token}", self.overview),
            Route("/owner/{token}/invite", self.invite, methods=["POST"]),
            Route("/owner/{token}/leave-out", self.leave_out, methods=["POST"]),
        ]

    def _home(self, request: Request) -> str:
        token = self.assigner.db.setting("owner")
        if not secrets.compare_digest(request.path_params["token"].encode(), token.encode()):
            raise no_such_link()
        request.state.home = home = f"/owner/{token}"
        return home

    async def overview(self, request: Request) -> Response:
        address = (self.assigner.rules.url or str(request.base_url)).rstrip("/")
        return await run_in_threadpool(self._overview, self._home(request), address)

    def _overview(self, home: str, address: str) -> Response:
        """In a thread, and on a connection of its own, so that raters need not wait for it."""
        with closing(Database.open(self.assigner.db.path)) as db:
            progress = JobProgress(db)
            result = progress.result()
            commented = [vote for vote in progress.votes if vote.comment and not vote.replaced]
            return self.pages.show(
                "owner",
                home=home,
                address=address,
                task=progress.task,
                file=db.path,
                about=result.section(JobSection),
                result=result,
                accounts={rater["name"]: rater for rater in raters.everyone(db)},
                open_token=db.setting("open"),
                comments=commented[::-1][:_COMMENTS],
            )

    async def invite(self, request: Request) -> Response:
        home, form = self._home(request), await self.pages.form(request)
        try:
            raters.invite(self.assigner.db, form.get("name", "").strip() or None)
        except HowsureError as error:
            raise RefusedError(422, f"{error}.") from None
        return go(f"{home}#raters")

    async def leave_out(self, request: Request) -> Response:
        home, form = self._home(request), await self.pages.form(request)
        if rater := self.assigner.db.value(
            "SELECT id FROM raters WHERE name = ?", form.get("rater")
        ):
            self.assigner.leave_out(rater, "restore" not in form)
        return go(f"{home}#raters")
