"""One request to a server, through every attempt at it: what a response or an error means."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import HowsureError, StoppedError
from howsure.core.limiter import current_limiter
from howsure.core.model import Failure, Output
from howsure.models.openai.server import Server
from howsure.models.openai.server_errors import ServerError
from howsure.models.openai.transport import NoResponse, Response


@dataclass(frozen=True)
class Fault:
    """A failure that may be the server's, where a `Failure` is known to be the request's."""

    reason: str
    passing: bool = True
    """Whether the same request is worth sending again."""
    wait: float | None = None
    connected: bool = True


class Adapted:
    """The request has been changed to suit the server, and goes again at once."""


Outcome = Output | Failure | Fault | Adapted


class Exchange(ABC):
    _if_too_long = ""

    def __init__(self, server: Server) -> None:
        self._server, self._compatibility = server, server.compatibility

    @abstractmethod
    def next_body(self) -> dict[str, Any]: ...

    @abstractmethod
    def most_tokens(self) -> dict[str, int]:
        """Of the body that was made last."""

    @abstractmethod
    def _of_body(self, reply: Mapping[str, Any], tokens: Mapping[str, int]) -> Outcome: ...

    def _adapt(self, error: ServerError) -> bool:
        """Change the request after this refusal, if that could do better."""
        return False

    def _record(self) -> Output:
        """How it was asked."""
        return {}

    def outcome(self, response: Response | NoResponse) -> Outcome:
        """It raises where no other request would do better."""
        if isinstance(response, NoResponse):
            return Fault(self._server.redacted(response.reason), connected=response.connected)
        if error := ServerError.of(response):
            return self._of_error(error)
        try:
            tokens = _tokens(response.body.get("usage") or {})
            outcome = self._of_body(response.body, tokens)
        except (AttributeError, LookupError, TypeError, ValueError) as malformed:
            return Fault(f"the reply is not in the protocol's form ({type(malformed).__name__})")
        if isinstance(outcome, dict):
            return {**outcome, **tokens, "latency": round(response.latency, 6), **self._record()}
        current_limiter().charge(tokens)
        return outcome

    def _of_error(self, error: ServerError) -> Outcome:
        server, message = self._server, self._server.redacted(error.message)
        reason, variable = f"HTTP {error.status}: {message}", server.options.api_key_env

        def refusal(mend: str) -> HowsureError:
            answer = f"{server.name} answers {error.status} for {server.model}"
            return HowsureError(f"{answer}: {message.rstrip('.')}; check {mend}")

        if error.is_spent_credit:
            raise StoppedError(f"the credit or quota at {server.name} is used up ({reason})")
        if error.is_bad_key:
            raise refusal(variable)
        if error.is_filtered:
            return Failure(reason, permanent=True)
        if error.is_passing and not error.is_too_long:
            return Fault(reason, wait=error.wait)
        if self._adapt(error):
            return Adapted()
        if error.is_too_long:
            return Failure(reason + self._if_too_long, permanent=True)
        if not server.health.answered:  # after that, these are about one request
            if name := next(filter(error.names, server.options.further_fields), None):
                raise refusal(f"the model's setting of {name}")
            if error.may_be_no_model:
                raise refusal(
                    variable if error.status == 403 else "the model's name and the address"
                )
        return Fault(reason, passing=False)


def _tokens(usage: Mapping[str, Any]) -> dict[str, int]:
    """`output_tokens` includes the thinking, which some servers count only in their total."""
    read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
    total = usage.get("total_tokens")
    thinking = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    if isinstance(read, int) and isinstance(total, int) and total > read + (written or 0):
        thinking, written = thinking or total - read - (written or 0), total - read
    tokens = {"prompt_tokens": read, "output_tokens": written, "thinking_tokens": thinking or None}
    return {name: number for name, number in tokens.items() if isinstance(number, int)}
