"""What all routes share: rendering a page, reading a form, and the guards on both."""

from functools import cache
from typing import Any
from urllib.parse import parse_qsl

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from howsure.annotation.assignment import RefusedError
from howsure.annotation.database import Database
from howsure.annotation.formatting import guidelines_html
from howsure.annotation.job import LONGEST_COMMENT
from howsure.annotation.shortcuts import numbers, shortcuts
from howsure.web.responses import HEADERS, static_file

_BYTES_A_CHARACTER = 12


class Pages:
    def __init__(self, db: Database) -> None:
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("howsure.annotation"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.globals.update(
            question=db.question,
            keys=shortcuts(db.question),
            numbers=numbers(db.question),
            rules=db.rules,
            own_guidelines=guidelines_html(db.rules.guidelines),
            longest_comment=LONGEST_COMMENT,
        )
        macros = vars(self._templates.get_template("macros.html").module)
        self._templates.globals["text"] = macros["text"]
        for name in ("choices", "guidelines", "hint", "key", "source_switch"):
            self._templates.globals[name] = cache(macros[name])  # alike on every page of a job
        self._largest = _BYTES_A_CHARACTER * (db.rules.max_prompt + LONGEST_COMMENT) + 2**16

    def show(self, name: str, status: int = 200, /, **values: Any) -> Response:
        page = self._templates.get_template(f"{name}.html").render(values)
        return HTMLResponse(page, status, HEADERS)

    async def form(self, request: Request) -> dict[str, str]:
        """Only from this site's own pages, and only up to a size."""
        site, origin = map(request.headers.get, ("sec-fetch-site", "origin"))
        foreign = origin is not None and origin.partition("://")[2] != request.headers.get("host")
        if site not in ("same-origin", "none") if site else foreign:
            raise RefusedError(403, "This form was sent from another site, so it was not taken.")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._largest:
                raise RefusedError(413, "That is too much text.")
        fields = parse_qsl(body.decode(errors="replace"))
        return {name: value.replace("\r\n", "\n").replace("\0", "") for name, value in fields}


def go(path: str) -> Response:
    return RedirectResponse(path, 303, HEADERS)


def no_such_link() -> RefusedError:
    return RefusedError(404, "There is no such link. Check that all of it was copied.")


def replaced_link() -> RefusedError:
    return RefusedError(
        403, "Your link has been replaced. Ask whoever runs this job for the new one."
    )


async def static(request: Request) -> Response:
    return static_file("howsure.annotation", request.path_params["name"])
