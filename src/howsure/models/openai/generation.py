"""A request for a reply or a choice: what is sent, and what the server's answer means."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from howsure.core.choice_parser import read_choice
from howsure.core.language import Decoding, Request, until_stop
from howsure.core.messages import THINKING
from howsure.core.model import Failure, Output
from howsure.core.thinking import has_thinking
from howsure.core.tool_calls import tool_call, with_declared_names
from howsure.models.openai.compatibility import RequestAttempt
from howsure.models.openai.exchange import Adapted, Exchange, Fault, Outcome
from howsure.models.openai.logprobs import choice_chances, last_word_logprobs
from howsure.models.openai.server import Server
from howsure.models.openai.server_errors import ServerError

_TEMPLATE_TOKENS = 128
"""An allowance for what a server's chat template puts before the messages."""
_CUT = ("length", "model_length")
_REFUSED = ("content_filter", "refusal")
_BROKEN_OFF = ("abort", "aborted", "error", "insufficient_system_resource")


class GenerationExchange(Exchange):
    def __init__(
        self, server: Server, request: Request, decoding: Decoding, choices: Sequence[str] = ()
    ) -> None:
        super().__init__(server)
        self._request, self._decoding, self._choices = request, decoding, choices
        self._attempt, self._sent = RequestAttempt(request), dict[str, Any]()

    def next_body(self) -> dict[str, Any]:
        self._attempt = self._compatibility.with_thinking_room(self._attempt)
        self._sent = self._body(self._attempt)
        return self._sent

    def most_tokens(self) -> dict[str, int]:
        read = most_prompt_tokens(self._attempt.request)
        written = self._decoding.max_tokens + (self._attempt.thinking or 0)
        return {"prompt_tokens": read, "output_tokens": written}

    def _body(self, attempt: RequestAttempt) -> dict[str, Any]:
        attempt = self._compatibility.with_thinking_room(attempt)
        wants_logprobs = bool(self._choices or self._request.weighed)
        fields = self._compatibility.body(attempt, self._decoding, wants_logprobs)
        return {"model": self._server.model, **fields}

    def _adapt(self, error: ServerError) -> bool:
        attempt = self._compatibility.mend(self._attempt, self._sent, error)
        if not attempt or self._body(attempt) == self._sent:
            return False
        self._attempt = attempt
        return True

    def _of_body(self, reply: Mapping[str, Any], tokens: Mapping[str, int]) -> Outcome:
        compatibility, decoding, choice = self._compatibility, self._decoding, reply["choices"][0]
        message, reason = choice.get("message") or {}, str(choice.get("finish_reason"))
        if message.get("refusal") or reason.startswith(_REFUSED):
            refusal = self._server.redacted(str(message.get("refusal") or reason))
            return Failure(f"the server refused: {refusal}", permanent=True)
        if reason in _BROKEN_OFF:
            return Fault(f"the server broke off its reply ({reason})")
        text, thinking_parts = _text(message.get("content") or choice.get("text") or "")
        cut, tools = reason in _CUT, self._request.tools
        calls = with_declared_names(list(map(tool_call, message.get("tool_calls") or ())), tools)
        reasoning = message.get("reasoning_content") or message.get("reasoning")
        is_blank = not (text or calls)
        spent_unseen = tokens.get("thinking_tokens") or (cut and compatibility.chat and is_blank)
        thought = bool(reasoning or thinking_parts or spent_unseen or has_thinking(text))
        compatibility.thinks |= thought
        # Without the chat template, a server may have removed a stop string and all that follows.
        maybe_stopped = decoding.stop and not compatibility.chat and tokens.get("output_tokens")
        if not (text.strip() or calls or cut or maybe_stopped):
            return Failure("the reply is empty", permanent=True)
        text, stopped = until_stop(text, decoding.stop)
        output: Output = {"prediction": text, **({"cut": True} if cut and not stopped else {})}
        if tools or calls:
            output["tool_calls"] = calls
        logprobs = choice.get("logprobs") or {}
        if self._choices:
            output = self._chosen(text, {} if thought else logprobs) or output | {"generated": True}
        if self._request.weighed:
            output |= last_word_logprobs(logprobs, self._request.weighed)
        if thinking := _thinking(reasoning or thinking_parts):
            output[THINKING] = thinking
        lacked_room = compatibility.with_thinking_room(self._attempt) is not self._attempt
        gets_more = lacked_room and self._body(self._attempt) != self._sent
        return Adapted() if output.get("cut") and gets_more else output

    def _chosen(self, text: str, logprobs: Mapping[str, Any]) -> Output | None:
        if not (chances := choice_chances(logprobs, self._choices)):
            return None
        best = self._choices[chances.index(max(chances))]
        # A chat model's first token may be the article in "A quick check shows it is (C)".
        if self._compatibility.chat and read_choice(text, {c: c for c in self._choices}) != best:
            return None
        return {"prediction": best, "logprobs": [math.log(c) if c else None for c in chances]}

    def _record(self) -> Output:
        sent, compatibility = self._sent, self._compatibility
        record = {"prompt": sent.get("messages", sent.get("prompt")), "chat": compatibility.chat}
        if dropped := len(self._request.examples) - len(self._attempt.request.examples):
            record["dropped_examples"] = dropped
        matter = {"temperature", "top_p"} if self._decoding.top_p < 1 else {"temperature"}
        if refused := sorted(compatibility.refused & matter):
            record["refused_settings"] = refused
        return record


def most_prompt_tokens(request: Request) -> int:
    """No token is shorter than a byte."""
    parts = filter(None, (request.as_messages(), request.tools, request.schema))
    return sum(len(str(part).encode(errors="replace")) for part in parts) + _TEMPLATE_TOKENS


def _text(content: Any) -> tuple[str, list[Any]]:
    """The text of a reply, which may be a list of parts; and those parts that are thinking."""
    if isinstance(content, str):
        return content, []
    texts = (part["text"] for part in content if part["type"] == "text")
    return "".join(texts), [part for part in content if part["type"] == "thinking"]


def _thinking(given: Any) -> str:
    """From a text, or from parts, which Mistral puts inside other parts."""
    if isinstance(given, list):
        return "".join(map(_thinking, given))
    if isinstance(given, dict):
        return _thinking(given.get("thinking") or given.get("text"))
    return given if isinstance(given, str) else ""
