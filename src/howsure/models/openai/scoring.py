"""Log-likelihood and perplexity from a server that echoes its prompt, as vLLM and SGLang do."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from howsure.core.errors import HowsureError, ServerDownError
from howsure.core.language import Request, scored_output
from howsure.core.limiter import current_limiter
from howsure.core.model import Batch, Failure, Output, gathered
from howsure.models.hf.language_model import LocalModel
from howsure.models.hf.models import SavedModel
from howsure.models.hf.tokenization import PromptTokenizer
from howsure.models.hf.verbatim import VerbatimTokenizer
from howsure.models.hf.windows import WindowsFor
from howsure.models.openai import echo
from howsure.models.openai.dispatcher import Dispatcher
from howsure.models.openai.echo import EchoExchange, Prompts
from howsure.models.openai.exchange import Exchange, Outcome
from howsure.models.openai.server import Server
from howsure.models.options import EchoOptions, HfOptions

_PROBE = "The 12 cats sat on a mat, unbothered."
_MARGIN = 8
"""Of a model's context, for the token that a server must write and a few that SGLang holds back."""
_TEXTS_AT_ONCE = 256


class NoEchoError(HowsureError):
    """The server answers, but cannot score."""


class Scorer:
    def __init__(self, server: Server, options: EchoOptions, chat: bool | None) -> None:
        self._server, self._options, self.chat = server, options, chat
        self._probed: set[bool] = set()

    @cached_property
    def tokenizer(self) -> PromptTokenizer:
        """That of the checkpoint which the server runs. No weights are fetched."""
        name = self._options.tokenizer or self._server.model
        try:
            prompts = LocalModel(SavedModel(name, HfOptions()), self.chat).plain_tokenizer()
        except HowsureError as error:
            raise HowsureError(
                f"{self._server.model} needs its tokenizer here, to score whole texts or messages: "
                f"write 'openai:NAME@URL(tokenizer=CHECKPOINT)' ({error})"
            ) from None
        most = prompts.limit - _MARGIN
        return replace(prompts, limit=min(most, self._options.max_length or most))

    def score(self, requests: Sequence[Request]) -> Generator[Batch]:
        """In the order of their texts, so that a server's prefix cache holds what comes next."""
        order = sorted(range(len(requests)), key=lambda place: requests[place].as_text())
        for by_ids in {self._needs_ids(request) for request in requests}:
            self._probe(by_ids=by_ids)
        exchanges = (EchoExchange(self._server, self._prompts(requests[i])) for i in order)
        with closing(Dispatcher(self._server, exchanges).batches()) as batches:
            for batch in batches:
                yield [(order[i], _answered(requests[order[i]], output)) for i, output in batch]

    def text_loss(self, texts: Sequence[str], windows_for: WindowsFor) -> Generator[Batch]:
        self._probe(by_ids=True)
        windows = windows_for(self.tokenizer)
        record = windows.record()
        for first in range(0, len(texts), _TEXTS_AT_ONCE):
            some = enumerate(texts[first : first + _TEXTS_AT_ONCE], first)
            by_text = {place: list(windows.of(place, text)) for place, text in some}
            empty = {"prediction": 0.0, "tokens": 0, **record}
            yield [(place, empty) for place, own in by_text.items() if not own]
            parts = [own for own in by_text.values() if own]

            def join(part: int, outputs: list[Output], parts: Any = parts) -> Output:
                counts = ("prompt_tokens", "output_tokens", "latency")
                usage = {key: sum(output.get(key, 0) for output in outputs) for key in counts}
                loss = -sum(output["logprobs"][0] for output in outputs)
                tokens = sum(window.scored for window in parts[part])
                return {"prediction": loss, "tokens": tokens, **record, **usage}

            exchanges = (
                EchoExchange(self._server, Prompts([], [window.tokens], {}, [window.scored]))
                for own in parts
                for window in own
            )
            batches = Dispatcher(self._server, exchanges).batches()
            with closing(gathered(batches, list(map(len, parts)), join)) as joined:
                for batch in joined:
                    yield [(parts[part][0].text, output) for part, output in batch]

    def most_tokens(self, request: Request) -> dict[str, int]:
        """With the try that needs no echo."""
        text = request.as_text()
        return echo.most_tokens([text, text, *(text + ending for ending in _endings(request))])

    def _needs_ids(self, request: Request) -> bool:
        chats = request.messages or (self.chat and request.text is None)
        return bool(self._options.tokenizer or chats or not request.as_text().strip())

    def _prompts(self, request: Request, dropped: int = 0) -> Prompts:
        prompts = self._encoded(request)
        if dropped:
            total = dropped + prompts.record.get("dropped_examples", 0)
            prompts = replace(prompts, record=prompts.record | {"dropped_examples": total})
        shorter = partial(self._prompts, request.without_first_example(), dropped + 1)
        return replace(prompts, shorter=shorter) if request.examples else prompts

    def _encoded(self, request: Request) -> Prompts:
        text, endings = request.as_text(), _endings(request)
        are_words = all(ending[:1] == " " and ending[1:].isalnum() for ending in endings)
        words = endings if are_words and len(endings) > 1 and not text[-1:].isspace() else ()
        if not self._needs_ids(request):
            context, record = text.rstrip() if request.verbatim else text, {"prompt": text}
            wholes = [text + ending for ending in endings]
            return Prompts(context, wholes, record | {"chat": False}, (), words, request.verbatim)
        tokenizer = self.tokenizer
        if request.verbatim:
            own = {name: getattr(tokenizer, name) for name in tokenizer.__dataclass_fields__}
            tokenizer = VerbatimTokenizer(**own)
        parts = tokenizer.for_scoring(request)
        rows = [part.context + option for part in parts for option in part.options]
        counts = [len(option) for part in parts for option in part.options]
        is_one_token = len(parts) == 1 and set(counts) == {1} and not parts[0].record["chat"]
        record = {key: value for part in parts for key, value in part.record.items()}
        return Prompts(parts[0].context, rows, record, counts, words if is_one_token else ())

    def check_server(self) -> None:
        """Raise if it is seen to ignore `echo`. Any other fault waits for the run itself."""
        try:
            self._probe(by_ids=False)
        except NoEchoError:
            raise
        except HowsureError:
            return

    def _probe(self, *, by_ids: bool) -> None:
        """Refuse a server that cannot score, or that has another tokenizer, before any item."""
        if by_ids in self._probed:
            return
        server = self._server
        ids = by_ids and self.tokenizer.tokenizer(_PROBE, add_special_tokens=False)["input_ids"]
        batches = Dispatcher(server, [_Probe(server, ids or _PROBE)]).batches()
        outputs = [output for batch in batches for _, output in batch]
        if not outputs:  # the run is being stopped
            return
        if isinstance(output := outputs[0], Failure):
            if not output.permanent:
                raise ServerDownError(f"{server.name} fails a short request ({output.reason})")
            raise NoEchoError(
                f"{server.model} at {server.name} cannot score text: {output.reason.rstrip('.')}; "
                "use vLLM, SGLang or an hf: model, or a task that generates"
            )
        current_limiter().charge(output)
        meant = self.tokenizer.tokenizer.decode(ids) if ids else _PROBE
        if "".join(meant.split()) not in "".join(output["prediction"].split()):
            raise HowsureError(
                f"{server.name} reads the ids of {self._options.tokenizer or server.model}'s "
                "tokenizer as another text; set tokenizer to the checkpoint that it serves"
            )
        self._probed.add(by_ids)


class _Probe(Exchange):
    def __init__(self, server: Server, prompt: str | list[int]) -> None:
        super().__init__(server)
        self._prompt = prompt

    def next_body(self) -> dict[str, Any]:
        return echo.body(self._server, self._prompt, echo=True, logprobs=1)

    def most_tokens(self) -> dict[str, int]:
        return echo.most_tokens([self._prompt])

    def _of_body(self, reply: Mapping[str, Any], tokens: Mapping[str, int]) -> Outcome:
        if echo.echoed(reply, [self._prompt]) is None:
            return Failure(echo.NO_ECHO, permanent=True)
        is_text = isinstance(self._prompt, str)
        return {"prediction": self._prompt if is_text else reply["choices"][0]["text"]}


def _endings(request: Request) -> Sequence[str]:
    gap = request.gap(request.as_text())
    return request.continuations or [gap + choice or " " for choice in request.choices]


def _answered(request: Request, output: Output | Failure) -> Output | Failure:
    return output if isinstance(output, Failure) else scored_output(request, [output])
