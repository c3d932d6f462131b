"""Server compatibility: which parts of OpenAI's protocol a server takes, learned from refusals."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from howsure.core.language import Decoding, Request

_THINKING, _LEAST_THINKING = 8192, 1024
_TOP, _FEW_TOP = 20, 5
_OPTIONAL = ("top_logprobs", "logprobs", "temperature", "top_p", "seed", "stop", "max_tokens")
TOO_LONG = re.compile(
    r"context.{0,12}(length|size|window)|maximum.{0,12}(tokens|model length)|too long"
    r"|tokens exceed|max_new_tokens.{0,3} must be <",
    re.I,
)
_SPENT = re.compile(r"could not finish.{0,80}limit was reached", re.I)
_UNSUPPORTED = re.compile(r"support|not allowed|not permitted|unknown|unrecogni|unexpected", re.I)


@dataclass(frozen=True)
class RequestAttempt:
    request: Request
    thinking: int | None = None
    """Tokens beyond the answer's own. None until the model is known to reason."""


@dataclass
class ServerCompatibility:
    chat: bool
    refused: set[str] = field(default_factory=set)
    thinks: bool = False
    top: int = _TOP

    def with_thinking_room(self, attempt: RequestAttempt) -> RequestAttempt:
        """With room to reason, if the model does and the attempt has none yet."""
        lacks = self.thinks and attempt.thinking is None
        return replace(attempt, thinking=_THINKING) if lacks else attempt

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
        limit = "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"
        body[limit] = decoding.max_tokens + (attempt.thinking or 0)
        prompt = {"messages": request.as_messages()} if self.chat else {"prompt": request.as_text()}
        return {**prompt, **{k: v for k, v in body.items() if k not in self.refused}}

    def mend(
        self, attempt: RequestAttempt, body: Mapping[str, Any], refusal: str
    ) -> RequestAttempt | None:
        """The attempt to make after this refusal, if any could do better."""
        if _SPENT.search(refusal):
            self.thinks = True
            return attempt if attempt.thinking is None else None
        if TOO_LONG.search(refusal) or (attempt.thinking and "too large" in refusal):
            return _shorter(attempt)
        named = [name for name in _OPTIONAL if name in body and re.search(rf"\b{name}\b", refusal)]
        if named and "logprobs" in named[0]:
            if body.get("top_logprobs", 0) > _FEW_TOP and not _UNSUPPORTED.search(refusal):
                self.top = _FEW_TOP
            else:
                self.refused.add("logprobs")
            return attempt
        if named and _UNSUPPORTED.search(refusal):
            self.refused.add(named[0])
            return attempt
        return None


def _shorter(attempt: RequestAttempt) -> RequestAttempt | None:
    """It is not remembered, so that no item's answer depends on another's length."""
    thinking = attempt.thinking or 0
    if thinking > _LEAST_THINKING:
        return replace(attempt, thinking=thinking // 2)
    if attempt.request.examples:
        return replace(attempt, request=attempt.request.without_first_example())
    return replace(attempt, thinking=0) if thinking else None
