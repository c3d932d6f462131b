"""The headers of every response, and a package's static files."""

from importlib.resources import files
from pathlib import PurePath

from starlette.exceptions import HTTPException
from starlette.responses import Response

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",  # a link may be a key, and must not reach another site
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
    "Cache-Control": "no-store",
}
_TYPES = {".css": "text/css", ".js": "text/javascript"}


def static_response(name: str, content: bytes | str) -> Response:
    headers = {**HEADERS, "Cache-Control": "max-age=600"}
    return Response(content, 200, headers, _TYPES[PurePath(name).suffix])


def static_file(package: str, name: str) -> Response:
    """From its folder `static`. The name is looked up there, and never joined to a path."""
    for file in (files(package) / "static").iterdir():
        if file.name == name:
            return static_response(name, file.read_bytes())
    raise HTTPException(404)
