"""Server compatibility: which parts of OpenAI's protocol a server takes, learned from refusals."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from howsure.core.language import Decoding, Request
from howsure.core.tool_calls import protocol_name

if TYPE_CHECKING:
    from howsure.models.openai.server_errors import ServerError

THINKING, _LEAST_THINKING = 8192, 1024
_TOP, _FEW_TOP = 20, 5
_OPTIONAL = ("top_logprobs", "logprobs", "top_p", "temperature", "seed", "stop", "max_tokens")
"""Of those that an error names, the first is given up."""
_SPENT = re.compile(r"could not finish.{0,80}limit was reached", re.I)
_UNSUPPORTED = re.compile(
    r"support|not (allowed|permitted|enabled)|unknown|unrecogni|unexpected|deprecated|cannot both",
    re.I,
)


@dataclass(frozen=True)
class RequestAttempt:
    request: Request
    thinking: int | None = None
    """Tokens beyond the answer's own. None until the model is known to reason."""


@dataclass
class ServerCompatibility:
    chat: bool
    further_fields: Mapping[str, Any]
    """The user's own, which are never given up."""
    refused: set[str] = field(default_factory=set)
    thinks: bool = False
    top: int = _TOP

    def with_thinking_room(self, attempt: RequestAttempt) -> RequestAttempt:
        """With room to reason, if the model does and the attempt has none yet."""
        lacks = self.thinks and attempt.thinking is None
        return replace(attempt, thinking=THINKING) if lacks else attempt

    def body(self, attempt: RequestAttempt, decoding: Decoding, logprobs: bool) -> dict[str, Any]:
        request = attempt.request
        body: dict[str, Any] = {"temperature": decoding.temperature}
        if decoding.temperature:
            body.update(top_p=decoding.top_p, seed=request.seed)
        if logprobs and "logprobs" not in self.refused:
            top = {"logprobs": True, "top_logprobs": self.top}
            body.update(top if self.chat else {"logprobs": _FEW_TOP})
        if decoding.stop and not (self.chat or self.thinks):  # or it might stop the thinking
            body["stop"] = list(decoding.stop[:4])
        body |= _tools_and_schema(request)
        is_renamed = "max_tokens" in self.refused or "max_tokens" in self.further_fields
        limit = "max_completion_tokens" if is_renamed else "max_tokens"
        body[limit] = decoding.max_tokens + (attempt.thinking or 0)
        body = {k: v for k, v in body.items() if k not in self.refused} | dict(self.further_fields)
        prompt = {"messages": _messages(request)} if self.chat else {"prompt": request.as_text()}
        return {**prompt, **{name: value for name, value in body.items() if value is not None}}

    def mend(
        self, attempt: RequestAttempt, body: Mapping[str, Any], error: "ServerError"
    ) -> RequestAttempt | None:
        """The attempt to make after this refusal, if any could do better."""
        if _SPENT.search(error.message):
            self.thinks = True
            return attempt if attempt.thinking is None else None
        names_limit = error.names("max_tokens") or error.names("max_completion_tokens")
        unsupported = _UNSUPPORTED.search(" ".join([*error.codes, error.message]))
        is_too_much = names_limit and not any("unsupported" in code for code in error.codes)
        if error.is_too_long:
            return _shorter(attempt)
        if is_too_much and (attempt.thinking or 0) > 0 and re.search(r"\d{4}", error.message):
            return replace(attempt, thinking=_halved(attempt.thinking or 0))
        ours = (name for name in _OPTIONAL if name in body and name not in self.further_fields)
        if (name := next(filter(error.names, ours), None)) and "logprobs" in name:
            if body.get("top_logprobs", 0) > _FEW_TOP and not unsupported:
                self.top = _FEW_TOP
            else:
                self.refused.add("logprobs")
            return attempt
        if name and unsupported:
            self.refused.add(name)
            return attempt
        return None


def _tools_and_schema(request: Request) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if request.tools:
        fields["tools"] = list(map(_renamed, request.tools))
    if request.schema is not None:
        schema = {"name": "reply", "schema": request.schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    return fields


def _messages(request: Request) -> list[dict[str, Any]]:
    return [
        message | {"tool_calls": list(map(_renamed, calls))}
        if (calls := message.get("tool_calls"))
        else message
        for message in request.as_messages()
    ]


def _renamed(entry: Mapping[str, Any]) -> dict[str, Any]:
    """A tool, or a call of one, under the name that the protocol allows."""
    function = entry["function"]
    return {**entry, "function": {**function, "name": protocol_name(function["name"])}}


def _halved(thinking: int) -> int:
    return thinking // 2 if thinking > _LEAST_THINKING else 0


def _shorter(attempt: RequestAttempt) -> RequestAttempt | None:
    """It is not remembered, so that no item's answer depends on another's length."""
    thinking = attempt.thinking or 0
    if attempt.request.examples and thinking <= _LEAST_THINKING:
        return replace(attempt, request=attempt.request.without_first_example())
    return replace(attempt, thinking=_halved(thinking)) if thinking else None
