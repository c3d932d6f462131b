"""A model behind a server that speaks OpenAI's protocol."""

import copy
import re
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

from howsure.core.language import Decoding, LanguageModel, Request
from howsure.core.model import Batch
from howsure.core.values import digest
from howsure.models.hf.windows import rolling_windows, usual_windows
from howsure.models.openai.compatibility import THINKING
from howsure.models.openai.dispatcher import Dispatcher
from howsure.models.openai.generation import GenerationExchange, most_prompt_tokens
from howsure.models.openai.scoring import Scorer
from howsure.models.openai.server import Server
from howsure.models.options import ChatOptions, EchoOptions, ServerOptions

_CHOICE = Decoding(max_tokens=32)


class ApiModel(LanguageModel):
    """`NAME` or `NAME@BASE_URL`."""

    def __init__(
        self, spec: str, options: ServerOptions, chat_options: ChatOptions, echo: EchoOptions
    ) -> None:
        self.name, address = split_spec(spec)
        self._server = Server(self.name, address, options, chat=chat_options.chat is not False)
        self._server.check_key()
        self._echo = echo
        self._scorer = Scorer(
            Server(self.name, address, options, chat=False), echo, chat_options.chat
        )

    def identity(self) -> dict[str, Any]:
        echo = self._echo
        scoring = {"echo": True, "max_length": echo.max_length, "chat": self._scorer.chat}
        tokenizer = {"tokenizer": echo.tokenizer} if echo.tokenizer else {}
        return self._server.identity() | (scoring if echo.echo else {}) | tokenizer

    def fingerprint(self) -> str:
        return digest(self.identity())

    def lending_scope(self) -> str:
        return ""

    def chats(self) -> bool:
        return self._server.compatibility.chat

    def takes_tools(self) -> bool:
        return self.chats()

    def takes_schema(self) -> bool:
        return self.chats()

    def generate(self, requests: Sequence[Request], decoding: Decoding) -> Generator[Batch]:
        exchanges = (GenerationExchange(self._server, request, decoding) for request in requests)
        return Dispatcher(self._server, exchanges).batches()

    def choose(self, requests: Sequence[Request]) -> Generator[Batch]:
        if self._echo.echo:
            return self._scorer.score(requests)
        exchanges = (
            GenerationExchange(self._server, self._ruled(r), _CHOICE, r.choices) for r in requests
        )
        return Dispatcher(self._server, exchanges).batches()

    def score(self, requests: Sequence[Request]) -> Generator[Batch]:
        self.check_loglikelihood()
        return self._scorer.score(requests)

    def gives_loglikelihood(self) -> bool:
        """Unasked, only where `/completions` is in use, as few servers that chat can."""
        return not self.chats() if self._echo.echo is None else self._echo.echo

    def check_loglikelihood(self) -> None:
        """Whether the server can is not known until it is asked."""
        if self._echo.echo is False or (self._server.is_openai and not self._echo.echo):
            raise self._no_loglikelihood()

    def as_scorer(self) -> LanguageModel:
        self.check_loglikelihood()
        scorer = copy.copy(self)
        scorer._echo = replace(self._echo, echo=True)
        return scorer

    def check_server(self) -> None:
        if self._echo.echo:
            self._scorer.check_server()

    def check_text_loss(self) -> None:
        self.check_loglikelihood()
        _ = self._scorer.tokenizer

    def text_loss(self, texts: Sequence[str], stride: int | None) -> Generator[Batch]:
        longest = self._echo.max_length
        return self._scorer.text_loss(texts, lambda own: usual_windows(own, longest, stride))

    def rolling_loss(self, texts: Sequence[str]) -> Generator[Batch]:
        return self._scorer.text_loss(texts, rolling_windows)

    def _ruled(self, request: Request) -> Request:
        """A chat model is told its choices."""
        if not (self.chats() and request.choices):
            return request
        rule = f"Answer with just one of: {', '.join(request.choices)}."
        return replace(request, header="\n".join(filter(None, (request.header, rule))))

    def cost(self, requests: Sequence[Request], decoding: Decoding | None) -> dict[str, Any]:
        """The server may turn out to reason, and get room to."""
        if requests[0].continuations or (self._echo.echo and not decoding):
            most = [self._scorer.most_tokens(request) for request in requests]
            sums = {f"most_{key}": sum(each[key] for each in most) for key in most[0]}
            return self.preview(requests, None) | sums
        sent = requests if decoding else map(self._ruled, requests)
        return {
            **super().cost(requests, decoding or _CHOICE),
            "most_prompt_tokens": sum(map(most_prompt_tokens, sent)),
            "most_thinking_tokens": THINKING * len(requests),
        }


def split_spec(spec: str) -> tuple[str, str]:
    """A model's name may itself hold @, so the address is what starts like one."""
    name, *address = re.split(r"@(?=\w+://|localhost|[\w.-]+:\d+)", spec, maxsplit=1)
    return name, "".join(address)
