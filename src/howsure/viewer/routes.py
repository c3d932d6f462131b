"""The viewer's routes. Each only reads, and none takes a path from its address."""

from collections.abc import Sequence
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from howsure.core import defaults
from howsure.core.errors import HowsureError, listing
from howsure.report.html import templates
from howsure.viewer.address import Address
from howsure.viewer.catalogue import Catalogue
from howsure.viewer.cost_page import costs_of
from howsure.viewer.export import exported
from howsure.viewer.item_index import Indexes
from howsure.viewer.items_page import TaskItems
from howsure.viewer.picker import Picker
from howsure.viewer.picks import Pick
from howsure.viewer.runs_page import runs_page
from howsure.viewer.verdict_page import Refusal, verdict_of
from howsure.web.responses import HEADERS, static_file, static_response

_PATIENCE = 0.4
"""The seconds for which the first page waits for logs that must be read whole."""
_HEADERS = {**HEADERS, "Cross-Origin-Resource-Policy": "same-origin"}
_EXPORTS = {"csv": "text/csv", "jsonl": "application/jsonl"}


class Pages:
    def __init__(self, catalogue: Catalogue, picker: Picker) -> None:
        self._catalogue, self._picker, self._indexes = catalogue, picker, Indexes()
        self._templates = templates("howsure.viewer")

    def application(self) -> Starlette:
        """It answers to no other host name, so that no site can take its address for its own."""
        return Starlette(
            routes=[
                Route("/", self.runs),
                Route("/compare", self.verdict),
                Route("/items", self.items),
                Route("/items.{ending}", self.export),
                Route("/cost", self.cost),
                Route("/static/{name}", self.static),
            ],
            middleware=[
                Middleware(TrustedHostMiddleware, allowed_hosts=[defaults.HOST, "localhost"])
            ],
            exception_handlers=dict.fromkeys((HowsureError, HTTPException), self.problem),
        )

    def _show(self, name: str, address: Address, status: int = 200, **values: Any) -> Response:
        template = self._templates.get_template(f"{name}.html")
        return HTMLResponse(template.render(page=name, address=address, **values), status, _HEADERS)

    def _of_picks(
        self, name: str, address: Address, picks: Sequence[Pick], **more: Any
    ) -> Response:
        systems = list(dict.fromkeys(system for pick in picks for system in pick.systems))
        title = " and ".join(systems) if len(systems) <= 2 else f"{len(systems):,} systems"
        return self._show(name, address, title=title, systems=systems, **more)

    def runs(self, request: Request) -> Response:
        address = Address.of(request.query_params)
        values = runs_page(self._catalogue.listing(_PATIENCE), address)
        return self._show("runs", address, where=listing(self._catalogue.names), **values)

    def verdict(self, request: Request) -> Response:
        address = Address.of(request.query_params)
        with self._picker.picked(address) as picks:
            verdicts = [verdict_of(p, self._picker.options(p, address), address) for p in picks]
            labels = list(dict.fromkeys(name for pick in picks for name in pick.labels))
            values = {"labels": labels, "unused": self._picker.unused_labels(picks)}
            return self._of_picks("verdict", address, picks, verdicts=verdicts, **values)

    def items(self, request: Request) -> Response:
        address = Address.of(request.query_params)
        with self._picker.picked(address) as picks:
            values = TaskItems.of(picks, self._picker, self._indexes, address).page(address)
            tasks = [title for pick in picks for title in pick.tasks]
            return self._of_picks("items", address, picks, tasks=tasks, **values)

    def export(self, request: Request) -> Response:
        if (ending := request.path_params["ending"]) not in _EXPORTS:
            raise HTTPException(404)
        address = Address.of(request.query_params)
        with self._picker.picked(address) as picks:
            filters = TaskItems.of(picks, self._picker, self._indexes, address).filters
            content = exported(
                filters.lineup, filters.chosen(address).items, as_csv=ending == "csv"
            )
        headers = {**_HEADERS, "Content-Disposition": f"attachment; filename=items.{ending}"}
        return StreamingResponse(content, 200, headers, _EXPORTS[ending])

    def cost(self, request: Request) -> Response:
        address = Address.of(request.query_params)
        with self._picker.picked(address) as picks:
            costs = [
                cost
                for pick in picks
                for cost in costs_of(pick, self._picker.options(pick, address), self._indexes)
            ]
            return self._of_picks("cost", address, picks, costs=costs)

    def static(self, request: Request) -> Response:
        if (name := request.path_params["name"]) == "report.css":
            return static_response(name, self._templates.get_template(name).render())
        return static_file("howsure.viewer", name)

    def problem(self, request: Request, error: Exception) -> Response:
        address = Address.of(request.query_params)
        if isinstance(error, HowsureError):
            return self._show("problem", address, 400, refusal=Refusal.of(error, address))
        status = error.status_code if isinstance(error, HTTPException) else 500
        return self._show("problem", address, status, refusal=Refusal("there is no such page", []))
