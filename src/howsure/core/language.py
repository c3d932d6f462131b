"""The interface of a language model: requests, decoding, generation and log-likelihood."""

import json
import math
import os
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple, Self

from howsure.core.errors import HowsureError, cause, quoted, users_code
from howsure.core.messages import (
    schema_in_words,
    text_of,
    tools_in_words,
    with_system,
    without_tool_roles,
)
from howsure.core.model import Batch, Failure, Output, joined_scores, timed
from howsure.core.thinking import answer_spans
from howsure.core.values import digest, json_value

ROUNDING = 1e-4
"""How far above 0 a log-probability may be."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """One call to a language model. Give one of `text`, `messages` and `question`."""

    text: str | None = None
    """Sent exactly as it is. A local model applies no chat template to it."""
    messages: Sequence[Mapping[str, Any]] = ()
    """A conversation, as `{"role": ..., "content": ...}`."""
    question: str = ""
    """It follows `system`, `header` and `examples`, as chat turns or as plain text."""
    header: str = ""
    system: str = ""
    examples: tuple[tuple[str, str], ...] = ()
    """Questions and answers. The oldest are dropped where the prompt would not fit."""
    continuations: Sequence[str] = ()
    """Texts to score in place of generating, each with any leading space. The output has their
    `logprobs`, whether each is `greedy`, and the likeliest as its `prediction`."""
    choices: tuple[str, ...] = ()
    """Words to pick from. Unlike continuations, a model may pick one by generating it."""
    weighed: tuple[str, ...] = ()
    """Words that a reply may end in. A model that can gives their `logprobs` at the last one."""
    seed: int = 0
    """For sampling. howsure sets it for each item, sample and repeat."""
    verbatim: bool = False
    """Whether a local model tokenizes it, cuts it to fit and decodes its reply by the rules of
    lm-evaluation-harness, and not by howsure's."""
    tools: Sequence[Mapping[str, Any]] = ()
    """Those that the model may call, in OpenAI's form. The output then has its `tool_calls`."""
    schema: Mapping[str, Any] | None = None
    """A JSON schema for the reply."""

    def __post_init__(self) -> None:
        if (self.text is not None) + bool(self.messages) + bool(self.question) > 1:
            raise HowsureError("a Request has text, messages or a question; give only one")
        if not isinstance(self.text, str | None):
            raise HowsureError(f"a Request's text is a text, not {quoted(self.text)}")
        if self.messages:
            if not all(isinstance(m, Mapping) and "role" in m for m in self.messages):
                raise HowsureError('each message is a dict such as {"role": "user", "content": …}')
            # A copy, as the caller goes on to add turns to its own list.
            object.__setattr__(self, "messages", tuple(json_value(self.messages)))
        continuations = tuple(self.continuations)
        if isinstance(self.continuations, str) or not all(
            isinstance(text, str) and (text or self.verbatim) for text in continuations
        ):
            raise HowsureError("a Request's continuations are a list of texts, none of them empty")
        object.__setattr__(self, "continuations", continuations)

    def without_first_example(self) -> Self:
        return replace(self, examples=self.examples[1:])

    def in_words(self, *, tools: bool, schema: bool) -> Self:
        """With its tools, its schema or both in the system message, for a model that takes none."""
        said = (
            tools_in_words(self.tools if tools else ()),
            schema_in_words(self.schema if schema else None),
        )
        words = "\n\n".join(filter(None, said))
        bare = replace(self, tools=() if tools else self.tools)
        bare = replace(bare, schema=None) if schema else bare
        if self.messages:
            messages = without_tool_roles(self.messages) if tools else self.messages
            return replace(bare, messages=with_system(messages, after=words))
        if self.text is not None:
            return replace(bare, text="\n\n".join(filter(None, (words, self.text))))
        return replace(bare, system="\n\n".join(filter(None, (self.system, words))))

    def as_text(self) -> str:
        """For a model that continues a text. Messages are written out as `User: …` turns."""
        if self.text is not None:
            return self.text
        if self.messages:
            turns = (f"{m['role'].title()}: {text_of(m)}" for m in self.messages)
            return "\n\n".join([*turns, "Assistant:"])
        solved = (f"{question}{self.gap(question)}{answer}" for question, answer in self.examples)
        return "\n\n".join(filter(None, (self.system, self.header, *solved, self.question)))

    def as_messages(self) -> list[dict[str, Any]]:
        """For a model that chats. Each example is a turn of its own."""
        if self.text is not None:
            return [{"role": "user", "content": self.text}]
        if self.messages:
            return [dict(message) for message in self.messages]
        turns = [*(text for example in self.examples for text in example), self.question]
        turns[0] = "\n\n".join(filter(None, (self.header, turns[0])))
        system = [{"role": "system", "content": self.system}] if self.system else []
        return system + [
            {"role": "assistant" if position % 2 else "user", "content": text}
            for position, text in enumerate(turns)
        ]

    @staticmethod
    def gap(question: str) -> str:
        """What comes between a question and its answer in plain text."""
        return "" if question[-1:].isspace() else " "


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """How a reply is generated. A temperature of 0 is greedy."""

    max_tokens: int
    stop: tuple[str, ...] = ()
    temperature: float = 0.0
    top_p: float = 1.0


class LogLikelihood(NamedTuple):
    """A continuation's log-probability in nats, and whether greedy decoding would write it."""

    logprob: float
    greedy: bool


def scored_output(request: Request, parts: Sequence[Output]) -> Output:
    """With the likeliest as its prediction. Only continuations say whether they are `greedy`."""
    output = joined_scores(parts, request.continuations or request.choices)
    if not request.continuations:
        del output["greedy"]
    return output


def until_stop(text: str, stops: Sequence[str]) -> tuple[str, bool]:
    """The text before its first stop string, and whether there is one.

    Stops count only outside any thinking, and after the white space that an answer starts with.
    """
    for start, end in answer_spans(text):
        answer = text[start:end].lstrip()
        if places := [place for stop in stops if (place := answer.find(stop)) >= 0]:
            return text[: end - len(answer) + min(places)], True
    return text, False


def before_stops(text: str, stops: Sequence[str]) -> str:
    """As `until_stop` for a verbatim request, where a stop string counts wherever it is."""
    for stop in stops:
        text = text.partition(stop)[0]
    return text


class LanguageModel:
    """The base of a back end. Write `reply`, `loglikelihood` or both.

    To work in batches, override `generate` and `score` instead. Load weights on the first request,
    and not before, so that a finished run repeats at no cost.
    """

    name: str = "model"
    version: str | None = None
    """Outputs are reused only under a version. Change it whenever the answers may change."""
    spec: str = ""
    """What `--model` named, with the settings that it was given. howsure fills it in."""
    _arguments: str = ""
    _reference: str | None = None

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        """Two models of one class and version are the same only if they were made alike."""
        model = super().__new__(cls)
        text = json.dumps([arguments, keywords], default=_plain, skipkeys=True)
        object.__setattr__(model, "_arguments", digest(text))
        return model

    def identity(self) -> dict[str, Any]:
        """What run.json records of the model."""
        own_class = f"python:{type(self).__module__}:{type(self).__qualname__}({self.name})"
        return {"spec": self.spec or own_class, "version": self.version}

    def fingerprint(self) -> str | None:
        """A hash of all that could change an output. With None, no output is ever reused.

        By default it covers the identity, and the plain values that the model was made with.
        """
        if self.version is None:
            return None
        return digest([self.identity(), None if self.spec else self._arguments])

    def lending_scope(self) -> str | None:
        """As a `Model`'s."""
        return "" if self.spec else self._reference

    def reply(self, request: Request, decoding: Decoding) -> str:
        """The text that the model writes. howsure cuts it at the first stop string."""
        raise HowsureError(f"{self.name} cannot generate text; use another model")

    def loglikelihood(self, context: str, continuation: str) -> LogLikelihood:
        """How likely the model finds `continuation` straight after `context`."""
        raise self._no_loglikelihood()

    def generate(self, requests: Sequence[Request], decoding: Decoding) -> Generator[Batch]:
        """Yield lists of (position in `requests`, output or `Failure`), in any order.

        An output is a dict with the `prediction`, and the `prompt` as it was sent.
        """

        def output(request: Request) -> Output:
            if not isinstance(text := self.reply(request, decoding), str):
                raise HowsureError(f"{self.name} replied {quoted(text)}; return a text")
            return {"prediction": until_stop(text, decoding.stop)[0], "prompt": request.as_text()}

        return _one_by_one(requests, output)

    def score(self, requests: Sequence[Request]) -> Generator[Batch]:
        """As `generate`, for each request's `continuations`: with `logprobs` and `greedy`."""

        def output(request: Request) -> Output:
            context = request.as_text()
            pairs = [self.loglikelihood(context, text) for text in request.continuations]
            logprobs = [float(logprob) for logprob, _ in pairs]
            if not all(map(math.isfinite, logprobs)):
                raise ValueError("a log-probability is not finite")
            return {
                "prediction": request.continuations[logprobs.index(max(logprobs))],
                "logprobs": logprobs,
                "greedy": [bool(greedy) for _, greedy in pairs],
                "prompt": context,
            }

        return _one_by_one(requests, output)

    def choose(self, requests: Sequence[Request]) -> Generator[Batch]:
        """The likeliest of each request's `choices`; or else a `generated` reply."""
        if not self.gives_loglikelihood():
            for batch in self.generate(requests, Decoding(max_tokens=32)):
                yield [(i, _marked_generated(output)) for i, output in batch]
            return
        spaced = [
            replace(r, choices=(), continuations=[r.gap(r.as_text()) + c for c in r.choices])
            for r in requests
        ]
        for batch in self.score(spaced):
            for position, output in batch:
                if not isinstance(output, Failure):
                    best = output["logprobs"].index(max(output["logprobs"]))
                    output["prediction"] = requests[position].choices[best]
            yield batch

    def chats(self) -> bool:
        """Whether it generates replies to messages, and not continuations of a text."""
        return True

    def takes_tools(self) -> bool:
        """Whether it is given a request's `tools`, and puts its `tool_calls` in the output.

        If not, they are described in its prompt, and its calls are read from its reply.
        """
        return False

    def takes_schema(self) -> bool:
        """The same for a request's `schema`."""
        return False

    def context_length(self) -> int | None:
        """The most tokens in a prompt and its reply together, if that is known."""
        return None

    def gives_loglikelihood(self) -> bool:
        kind, base = type(self), LanguageModel
        return kind.loglikelihood is not base.loglikelihood or kind.score is not base.score

    def check_loglikelihood(self) -> None:
        if not self.gives_loglikelihood():
            raise self._no_loglikelihood()

    def _no_loglikelihood(self) -> HowsureError:
        return HowsureError(
            f"{self.name} cannot give the log-likelihood of a continuation; use an hf: model, "
            "vLLM or SGLang"
        )

    def as_scorer(self) -> "LanguageModel":
        """The model as it is asked for log-likelihoods. A server has other settings for those."""
        return self

    def check_text_loss(self) -> None:
        raise HowsureError(
            f"{self.name} cannot give the probability of a text; perplexity needs a causal hf: "
            "model, vLLM or SGLang"
        )

    def text_loss(self, texts: Sequence[str], stride: int | None) -> Generator[Batch]:
        """Each text's loss in nats, with its `tokens` and a hash of the `tokenizer`."""
        self.check_text_loss()
        yield []

    def rolling_loss(self, texts: Sequence[str]) -> Generator[Batch]:
        """As `text_loss`, in windows of the model's whole context that do not overlap."""
        return self.text_loss(texts, self.context_length())

    def preview(self, requests: Sequence[Request], decoding: Decoding | None) -> dict[str, Any]:
        """For `--dry-run`: the first prompt, the tokens in all, and whether that count is exact."""
        texts = [request.as_text() for request in requests]
        return {"prompt": texts[0], "prompt_tokens": sum(map(len, texts)) // 4, "exact": False}

    def cost(self, requests: Sequence[Request], decoding: Decoding | None) -> dict[str, Any]:
        """`preview`, with the most tokens that the replies could take."""
        generated = sum(not request.continuations for request in requests)
        most = generated * decoding.max_tokens if decoding else 0
        return {**self.preview(requests, decoding), "most_output_tokens": most}

    def release(self) -> None:
        """Free what was loaded."""


def _marked_generated(output: Output | Failure) -> Output | Failure:
    return output if isinstance(output, Failure) else {**output, "generated": True}


def _plain(value: object) -> object:
    """Of any other object there is only its type, which is the same from run to run."""
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return os.fspath(value) if isinstance(value, os.PathLike) else type(value).__qualname__


def checked_batches(
    model: LanguageModel, requests: Sequence[Request], decoding: Decoding | None
) -> Generator[Batch]:
    """Score the requests' continuations, or else generate, or with no `decoding` choose.

    What a plug-in's back end gives is checked before it is stored.
    """
    method = "score" if requests[0].continuations else "generate" if decoding else "choose"
    arguments = (requests, decoding) if method == "generate" else (requests,)
    if type(model).__module__.startswith("howsure.models."):
        yield from getattr(model, method)(*arguments)
        return
    with users_code(f"{model.name}'s {method}"):
        for batch in getattr(model, method)(*arguments):
            if not (isinstance(batch, list) and all(_is_answer(p, len(requests)) for p in batch)):
                raise HowsureError(
                    f"{model.name}'s {method} gave {quoted(batch)}; yield lists of (position, "
                    'output), where an output is {"prediction": …} or a howsure.Failure'
                )
            yield [(place, _checked(model, requests[place], output)) for place, output in batch]


def _is_answer(pair: object, size: int) -> bool:
    if not (isinstance(pair, tuple | list) and len(pair) == 2 and pair[0] in range(size)):
        return False
    return isinstance(pair[1], Failure) or (isinstance(pair[1], dict) and "prediction" in pair[1])


def _checked(model: LanguageModel, request: Request, output: Output | Failure) -> Output | Failure:
    if isinstance(output, Failure):
        return output
    # The `prompt` marks an output as a reply.
    checked: Output = json_value({"prompt": request.as_text(), **output})
    size = len(request.continuations)
    logprobs, greedy = checked.get("logprobs", ()), checked.get("greedy", ())
    if size and not len(logprobs) == len(greedy) == size:
        raise HowsureError(f"{model.name} must give logprobs and greedy for each continuation")
    if any(logprob is not None and logprob > ROUNDING for logprob in logprobs):
        raise HowsureError(f"{model.name} gave a log-probability above 0, in {quoted(logprobs)}")
    return checked


def _one_by_one(requests: Sequence[Request], ask: Callable[[Request], Output]) -> Generator[Batch]:
    """A HowsureError ends the run. Any other error fails just that request."""
    for position, request in enumerate(requests):
        start = time.perf_counter()
        try:
            output: Output | Failure = ask(request)
        except HowsureError:
            raise
        except (Exception, SystemExit) as error:
            output = Failure(f"{type(error).__name__}: {cause(error)}")
        yield timed([(position, output)], start)
