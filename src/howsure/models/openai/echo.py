"""Requests to `/completions` for the log-probabilities of a prompt's own tokens, by `echo`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.language import ROUNDING, LogLikelihood
from howsure.core.model import Failure, Output
from howsure.models.hf.shared_prefixes import common_length
from howsure.models.openai.exchange import Adapted, Exchange, Outcome
from howsure.models.openai.server import Server
from howsure.models.openai.server_errors import ServerError

_TOP = 20
"""The most that vLLM gives by default."""
NO_ECHO = "it sends no log-probabilities for the prompt's tokens"


@dataclass(frozen=True)
class Prompts:
    """What is sent for some continuations: as texts, or as the ids of a tokenizer."""

    context: str | list[int]
    wholes: Sequence[str] | Sequence[list[int]]
    """The context with each continuation."""
    record: Output
    counts: Sequence[int] = ()
    """With ids, how many of each whole's last tokens are scored."""
    words: Sequence[str] = ()
    """The continuations, if each may be one token after the whole context."""
    verbatim: bool = False
    shorter: "Callable[[], Prompts] | None" = None
    """The same without its oldest example, if it has one."""

    @property
    def sent(self) -> list[Any]:
        """With texts, the context goes too, as only the server knows where its tokens end."""
        return list(self.wholes) if self.counts else [*self.wholes, self.context]


def most_tokens(prompts: Sequence[str | list[int]]) -> dict[str, int]:
    """No token is shorter than a byte, and a server may add two of its own."""
    sizes = (len(p.encode(errors="replace")) + 2 if isinstance(p, str) else len(p) for p in prompts)
    return {"prompt_tokens": sum(sizes), "output_tokens": len(prompts)}


class EchoExchange(Exchange):
    """Its output has the continuations' `logprobs`, and whether each is `greedy`.

    vLLM and SGLang compute an echoed prompt in full, whatever their prefix cache holds. So single
    words are first looked for among the likeliest tokens after the context, which needs no echo.
    """

    _if_too_long = " (with a tokenizer, --max-length makes it fit)"

    def __init__(self, server: Server, prompts: Prompts) -> None:
        super().__init__(server)
        self._prompts, self._echoes = prompts, False

    def next_body(self) -> dict[str, Any]:
        self._echoes |= not self._prompts.words or "logprobs" in self._compatibility.refused
        if self._echoes:
            return body(self._server, self._prompts.sent, echo=True, logprobs=1)
        return body(self._server, self._prompts.context, logprobs=_TOP)

    def most_tokens(self) -> dict[str, int]:
        return most_tokens(self._prompts.sent if self._echoes else [self._prompts.context])

    def _adapt(self, error: ServerError) -> bool:
        if error.is_too_long and self._prompts.shorter:
            self._prompts = self._prompts.shorter()
            return True
        if not self._echoes and error.names("logprobs"):
            self._compatibility.refused.add("logprobs")
            return True
        return False

    def _of_body(self, reply: Mapping[str, Any], tokens: Mapping[str, int]) -> Outcome:
        if self._echoes:
            scores = self._of_echo(reply)
        else:
            top = reply["choices"][0]["logprobs"]["top_logprobs"][0]
            if not top.keys() >= set(self._prompts.words):
                self._echoes = True
                return Adapted()
            best = max(top.values())
            scores = [LogLikelihood(top[word], top[word] >= best) for word in self._prompts.words]
        if isinstance(scores, Failure):
            return scores
        if not all(-math.inf < score.logprob <= ROUNDING for score in scores):
            return Failure("a log-probability is not finite, or is above 0", permanent=True)
        logprobs, greedy = map(list, zip(*scores, strict=True))
        return {"prediction": None, "logprobs": logprobs, "greedy": greedy}

    def _of_echo(self, reply: Mapping[str, Any]) -> list[LogLikelihood] | Failure:
        prompts = self._prompts
        if (echoes := echoed(reply, prompts.sent)) is None:
            return Failure(f"the server cannot score it, as {NO_ECHO}")
        wholes = echoes[: len(prompts.wholes)]
        if prompts.counts:
            starts = [len(e.tokens) - n for e, n in zip(wholes, prompts.counts, strict=True)]
        elif prompts.verbatim:
            starts = [len(echoes[-1].tokens)] * len(wholes)
        else:  # as a local model, from the last token that all have in common
            shared = common_length([echo.tokens for echo in echoes])
            starts = [min(shared, *(len(whole.tokens) - 1 for whole in wholes))] * len(wholes)
        if not all(0 < s < len(whole.tokens) for s, whole in zip(starts, wholes, strict=True)):
            reason = "a continuation has no token of its own, or none before it; set tokenizer"
            return Failure(reason, permanent=True)
        return [whole.after(start) for whole, start in zip(wholes, starts, strict=True)]

    def _record(self) -> Output:
        return self._prompts.record


def body(server: Server, prompt: Any, **fields: Any) -> dict[str, Any]:
    """SGLang refuses to write no token."""
    usual = {"model": server.model, "prompt": prompt, "max_tokens": 1, "temperature": 0}
    whole = {**usual, **server.options.further_fields, **fields}
    return {name: value for name, value in whole.items() if value is not None}


@dataclass(frozen=True)
class Echo:
    """A prompt's tokens. The first has no log-probability."""

    tokens: list[Any]
    logprobs: list[float]
    likeliest: list[Mapping[str, float]]

    def after(self, start: int) -> LogLikelihood:
        pairs = zip(self.logprobs[start:], self.likeliest[start:], strict=True)
        greedy = all(logprob >= max(top.values()) for logprob, top in pairs)
        return LogLikelihood(math.fsum(self.logprobs[start:]), greedy)


def echoed(reply: Mapping[str, Any], prompts: Sequence[Any]) -> list[Echo] | None:
    """None unless the reply accounts for every token of every prompt.

    A server that ignores `echo` sends the token that it wrote, and no error.
    """
    choices = sorted(reply["choices"], key=lambda choice: choice.get("index", 0))
    parts = [choice.get("logprobs") or {} for choice in choices]
    lengths = [len(part.get("token_logprobs") or ()) - 1 for part in parts]
    counted = (reply.get("usage") or {}).get("prompt_tokens")
    if len(choices) != len(prompts) or sum(lengths) != counted or min(lengths) < 1:
        return None
    if any(isinstance(p, list) and len(p) != n for p, n in zip(prompts, lengths, strict=True)):
        return None
    keys = "tokens", "token_logprobs", "top_logprobs"
    return [Echo(*(part[key][:-1] for key in keys)) for part in parts]
