"""A server: its address and key, and what has been learned of it."""

import os
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit, urlunsplit

from howsure.core.errors import HowsureError, quoted
from howsure.core.values import digest
from howsure.models.openai.compatibility import ServerCompatibility
from howsure.models.options import KEY_VARIABLE, ServerOptions

_OPENAI = "https://api.openai.com/v1"
_ENDPOINT = re.compile(r"(/chat)?/completions$")
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_NAMES_NO_MODEL = re.compile(r"api-version|.*(key|token|secret|sig|code).*", re.IGNORECASE)


@dataclass
class Health:
    """It outlasts one list of requests, as a run sends many lists."""

    reached: bool = False
    """Whether the server has taken up a request, well or badly."""
    answered: bool = False
    last_answered: float = 0.0
    """When the latest request that it has dealt with was sent."""
    unexplained: int = 0
    """How many requests have failed since, with nothing sent after them answered."""
    next_send: float = 0.0


class Server:
    """The key is read from the environment where it is needed, and never stored or sent to Dask."""

    def __init__(self, model: str, address: str, options: ServerOptions, *, chat: bool) -> None:
        self.model, self.options = model, options
        self.compatibility = ServerCompatibility(chat, options.further_fields)
        self.health = Health()
        try:
            parts = urlsplit(address or os.environ.get("OPENAI_BASE_URL") or _OPENAI)
        except ValueError as error:
            raise HowsureError(f"the address of {model} cannot be read ({error})") from None
        base = _ENDPOINT.sub("", parts.path.rstrip("/"))
        path = base + ("/chat/completions" if chat else "/completions")
        self.url, self._query = urlunsplit(parts._replace(path=path)), dict(parse_qsl(parts.query))
        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{base}"
        """Its address without any password or query, as messages and run folders give it."""
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise HowsureError(
                f"{quoted(self.name)} is no address; write openai:NAME@http://HOST:PORT/v1"
            )

    def identity(self) -> dict[str, Any]:
        """Keys that the first release lacked are there only if they count, as they are hashed."""
        query = {k: v for k, v in self._query.items() if not _NAMES_NO_MODEL.fullmatch(k)}
        further = {"extra_body": self.options.further_fields, "query": query and digest(query)}
        usual = {"spec": f"openai:{self.model}@{self.name}", "chat": self.compatibility.chat}
        return usual | {name: value for name, value in further.items() if value}

    @property
    def is_openai(self) -> bool:
        return self.name == _OPENAI

    @property
    def _key(self) -> str:
        return os.environ.get(self.options.api_key_env, "").strip()

    def check_key(self) -> None:
        variable = self.options.api_key_env
        if not self._key and variable != KEY_VARIABLE:
            # A key that was pasted in place of a name is not repeated.
            shown = variable if variable.isupper() else "the variable that api_key_env names"
            raise HowsureError(f"{shown} is not set; put the key of {self.model} in it")
        if not self._key and self.is_openai:
            raise HowsureError(f"set {variable}, or name a server: openai:{self.model}@BASE_URL")
        if not (self._key.isascii() and self._key.isprintable()):
            raise HowsureError(f"{variable} holds a character that no key has; set it again")

    def headers(self) -> dict[str, str]:
        key = self._key or "none"
        if "api-version" in self._query and key.count(".") != 2:  # Azure; Entra's tokens have two
            return {"api-key": key}
        account = {name: os.environ[v] for name, v in _ACCOUNT.items() if os.environ.get(v)}
        is_default = self.options.api_key_env == KEY_VARIABLE
        return {"Authorization": f"Bearer {key}", **(account if is_default else {})}

    def redacted(self, message: str) -> str:
        """On one short line, and without the key, which some servers repeat in their errors."""
        message = message.replace(self._key, "[key]") if self._key else message
        return " ".join(message.split())[:300]
