"""The pages behind the owner's link."""

import secrets
import shlex
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from sqlite3 import Row

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from howsure.annotation import raters
from howsure.annotation.arena import Arena
from howsure.annotation.assignment import Assigner, RefusedError
from howsure.annotation.database import Database, new_token
from howsure.annotation.formatting import Formatted, formatted
from howsure.annotation.names import Names
from howsure.annotation.pages import Pages, go, no_such_link
from howsure.annotation.progress import LEFT_OUT_BATTLES, JobProgress
from howsure.annotation.section import JobSection
from howsure.annotation.votes import StoredVote
from howsure.core.errors import HowsureError, quoted

LATEST = 20


@dataclass(frozen=True)
class ShownVote:
    """A vote, with the texts that it is about."""

    vote: StoredVote
    prompt: Formatted
    answers: list[tuple[str, Formatted]]
    """With each one's system, in the order that the rater saw."""


@dataclass
class OwnerRoutes:
    assigner: Assigner
    pages: Pages
    arena: Arena | None

    def routes(self) -> list[Route]:
        return [
            Route("/owner/{token}", self.overview),
            Route("/owner/{token}/invite", self.invite, methods=["POST"]),
            Route("/owner/{token}/leave-out", self.leave_out, methods=["POST"]),
            Route("/owner/{token}/leave-out-battle", self.leave_out_battle, methods=["POST"]),
            Route("/owner/{token}/new-link", self.new_link, methods=["POST"]),
        ]

    def _home(self, request: Request) -> str:
        token = self.assigner.db.setting("owner")
        if not secrets.compare_digest(request.path_params["token"].encode(), token.encode()):
            raise no_such_link()
        request.state.home = home = f"/owner/{token}"
        return home

    def _rater(self, form: dict[str, str]) -> Row:
        if (rater := raters.called(self.assigner.db, form.get("rater", ""))) is None:
            raise RefusedError(404, "There is no such rater.")
        return rater

    async def overview(self, request: Request) -> Response:
        address = (self.assigner.rules.url or str(request.base_url)).rstrip("/")
        return await run_in_threadpool(self._overview, self._home(request), address)

    def _overview(self, home: str, address: str) -> Response:
        """In a thread, and on a connection of its own, so that raters need not wait for it."""
        with closing(Database.open(self.assigner.db.path)) as db:
            progress = JobProgress(db)
            result, standing = progress.result(), [v for v in progress.votes if not v.replaced]
            export = ["howsure", "annotate", "export", str(db.path.absolute())]
            return self.pages.show(
                "owner",
                home=home,
                address=address,
                task=db.setting("task"),
                command=shlex.join([*export, "--export", "labels.csv"]),
                about=result.section(JobSection),
                result=result,
                progress=progress,
                open_token=db.setting("open"),
                contestants=self.arena.contestants.values() if self.arena else (),
                comments=_latest(db, [vote for vote in standing if vote.comment]),
                self_named=_latest(db, [v for v in standing if v.item in progress.self_named]),
            )

    async def invite(self, request: Request) -> Response:
        home, form = self._home(request), await self.pages.form(request)
        name = form.get("name", "").strip()
        if name and (known := raters.called(self.assigner.db, name)):
            state = "is left out: Restore opens their link" if known["left_out"] else "has a link"
            raise RefusedError(
                409,
                f"Nobody was added, as there is a rater called {quoted(known['name'])}, who "
                f"{state}. For another person, choose another name.",
            )
        try:
            raters.invite(self.assigner.db, name)
        except HowsureError as error:
            raise RefusedError(422, f"{error}.") from None
        return go(f"{home}#raters")

    async def leave_out(self, request: Request) -> Response:
        home, form = self._home(request), await self.pages.form(request)
        self.assigner.leave_out(self._rater(form)["id"], "restore" not in form)
        return go(f"{home}#raters")

    async def leave_out_battle(self, request: Request) -> Response:
        """With no `item`, every one in which a model has named itself."""
        home, form = self._home(request), await self.pages.form(request)
        if self.arena is None:
            raise no_such_link()
        db = self.assigner.db
        items = {form["item"]} if "item" in form else Names(db).self_named()
        before = set(db.setting(LEFT_OUT_BATTLES, []))
        db.keep(LEFT_OUT_BATTLES, sorted(before - items if "restore" in form else before | items))
        return go(f"{home}#{'comments' if form.get('from') == 'comments' else 'self-named'}")

    async def new_link(self, request: Request) -> Response:
        """In place of a `rater`'s, or of the `link` that is `open` or the `owner`'s own."""
        _, form = self._home(request), await self.pages.form(request)
        db = self.assigner.db
        if form.get("link") in ("open", "owner"):
            db.keep(form["link"], new_token())
        else:
            raters.renew_link(db, self._rater(form))
        return go(f"/owner/{db.setting('owner')}#raters")


def _latest(db: Database, votes: Sequence[StoredVote]) -> list[ShownVote]:
    return [
        ShownVote(
            vote,
            formatted(db.value("SELECT prompt FROM items WHERE item = ?", vote.item)),
            [(name, formatted(db.output(vote.item, name)[0])) for name in vote.sides if name],
        )
        for vote in votes[::-1][:LATEST]
    ]
