"""Client of an OpenAI-compatible server. Servers differ, so replies are checked."""

import math
import os
import re
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from howsure.core.choice_parser import read_choice
from howsure.core.errors import HowsureError, StoppedError, cause, quoted
from howsure.core.language import Decoding, LanguageModel, Request, until_stop
from howsure.core.model import Batch, Failure, Output
from howsure.core.thinking import has_thinking
from howsure.core.values import digest
from howsure.models.openai.compatibility import TOO_LONG, RequestAttempt, ServerCompatibility
from howsure.models.options import ChatOptions, ServerOptions

_OPENAI = "https://api.openai.com/v1"
_CHOICE = Decoding(max_tokens=32)
_BROKEN_OFF = ("abort", "aborted", "error", "insufficient_system_resource")
_USAGE_KEYS = {"prompt_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}
_NO_MODEL = re.compile(
    r"model.{0,200}(not found|not exist|unknown|invalid)|(unknown|invalid|no such) model", re.I
)


class ApiModel(LanguageModel):
    """`NAME` or `NAME@BASE_URL`. The key comes from OPENAI_API_KEY, and is never stored."""

    def __init__(self, spec: str, options: ServerOptions, chat_options: ChatOptions) -> None:
        self.name, address = split_spec(spec)
        self._address = (address or os.environ.get("OPENAI_BASE_URL") or _OPENAI).rstrip("/")
        self._chat, self._options = chat_options.chat is not False, options
        self._key = os.environ.get("OPENAI_API_KEY", "")
        try:
            parts = urlsplit(self._address)
        except ValueError as error:
            raise HowsureError(f"the address of {self.name} cannot be read ({error})") from None
        self._server = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise HowsureError(
                f"{quoted(self._server)} is no address; write openai:NAME@http://HOST:PORT/v1"
            )
        if self._address == _OPENAI and not self._key:
            raise HowsureError(f"set OPENAI_API_KEY, or name a server: openai:{self.name}@BASE_URL")
        self._compatibility, self._answered = ServerCompatibility(self._chat), False

    def __getstate__(self) -> dict[str, Any]:
        """The key does not travel to a cluster: each worker has its own."""
        return {**vars(self), "_key": ""}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _key=os.environ.get("OPENAI_API_KEY", ""))

    def identity(self) -> dict[str, Any]:
        return {"spec": f"openai:{self.name}@{self._server}", "chat": self._chat}

    def fingerprint(self) -> str:
        return digest(self.identity())

    def chats(self) -> bool:
        return self._chat

    def generate(self, requests: Sequence[Request], decoding: Decoding) -> Generator[Batch]:
        return self._ask_all(requests, lambda client, request: self._ask(client, request, decoding))

    def choose(self, requests: Sequence[Request]) -> Generator[Batch]:
        def ask(client: Any, request: Request) -> Output | Failure:
            if self._chat:
                rule = f"Answer with just one of: {', '.join(request.choices)}."
                request = replace(request, header="\n".join(filter(None, (request.header, rule))))
            return self._ask(client, request, _CHOICE, request.choices)

        return self._ask_all(requests, ask)

    def _ask_all(
        self, requests: Sequence[Request], ask: Callable[[Any, Request], Output | Failure]
    ) -> Generator[Batch]:
        """The first request goes alone: it shows a bad key or model, and what the server takes."""
        import openai

        settings = self._options
        client = openai.OpenAI(
            base_url=self._address,
            api_key=self._key or "none",
            timeout=settings.timeout,
            max_retries=settings.retries,
        )
        waiting, pool = enumerate(requests), ThreadPoolExecutor(settings.concurrency)
        running: dict[Future[Output | Failure], int] = {}
        try:
            first = ask(client, next(waiting)[1])
            if isinstance(first, Failure) and first.reason.startswith("Connection error"):
                raise HowsureError(
                    f"cannot reach {self._server}; check the address, and that the server is up"
                )
            yield [(0, first)]
            while True:
                # Some wait in the pool's queue, so that a thread goes on while replies are stored.
                for place, request in islice(waiting, 2 * settings.concurrency - len(running)):
                    running[pool.submit(ask, client, request)] = place
                if not running:
                    return
                done = wait(running, return_when=FIRST_COMPLETED).done
                if any(future.exception() for future in done):
                    # What is already paid for is kept.
                    done = wait([future for future in running if not future.cancel()]).done
                yield [
                    (running.pop(future), future.result())
                    for future in done
                    if not future.exception()
                ]
                for future in done:
                    future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            client.close()

    def _ask(
        self, client: Any, request: Request, decoding: Decoding, choices: Sequence[str] = ()
    ) -> Output | Failure:
        """The SDK retries time-outs, 429 and 5xx, and waits as long as Retry-After says."""
        import openai

        compatibility, attempt = self._compatibility, RequestAttempt(request)
        while True:
            attempt = compatibility.with_thinking_room(attempt)
            wants_logprobs = bool(choices or request.weighed)
            body = {"model": self.name, **compatibility.body(attempt, decoding, wants_logprobs)}
            try:
                reply = client.post(
                    "/chat/completions" if self._chat else "/completions", body=body, cast_to=object
                )
                output = self._read(reply, decoding, choices)
                if request.weighed and not isinstance(output, Failure):
                    logprobs = reply["choices"][0].get("logprobs") or {}
                    output |= _last_word_logprobs(logprobs, request.weighed)
            except openai.APIStatusError as error:
                if isinstance(retry := self._adapted(error, attempt, body), Failure):
                    return retry
                attempt = retry
                continue
            except openai.APIError as error:
                return Failure(self._redacted(cause(error)))
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                return Failure(f"the reply is not in the protocol's form ({type(error).__name__})")
            if isinstance(output, Failure):
                return output
            if output.get("cut") and compatibility.with_thinking_room(attempt) is not attempt:
                continue  # it spent its tokens on reasoning, and now gets more
            record: Output = {"prompt": body.get("prompt") or body["messages"], "chat": self._chat}
            if dropped := len(request.examples) - len(attempt.request.examples):
                record["dropped_examples"] = dropped
            if refused := sorted(compatibility.refused & {"temperature", "top_p"}):
                record["refused_settings"] = refused
            return {**output, **record}

    def _adapted(
        self, error: Any, attempt: RequestAttempt, body: Mapping[str, Any]
    ) -> RequestAttempt | Failure:
        """What to ask in place of a request that the server turned down, if anything."""
        status, details = error.status_code, error.body if isinstance(error.body, dict) else {}
        message = self._redacted(
            str(details.get("message") or details.get("detail") or error.body or error.message)
        )
        if details.get("code") == "insufficient_quota":
            raise StoppedError(f"the quota at {self._server} is used up") from None
        mendable, refusal = status in (400, 403, 413, 422), f"{details.get('code')} {message}"
        if mendable and (retry := self._compatibility.mend(attempt, body, refusal)):
            return retry
        # Once the server has answered, a 403 or 404 is about this one request.
        no_model = status in (403, 404) or (status == 400 and _NO_MODEL.search(message))
        if status == 401 or (no_model and not self._answered and not TOO_LONG.search(message)):
            mend = "OPENAI_API_KEY" if status in (401, 403) else "the model's name and the address"
            raise HowsureError(
                f"{self._server} answers {status} for {self.name}: {message}; check {mend}"
            ) from None
        return Failure(f"HTTP {status}: {message}")

    def _read(self, reply: Any, decoding: Decoding, choices: Sequence[str]) -> Output | Failure:
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        message = choice.get("message") or {}
        text = message.get("content") or choice.get("text") or ""
        reason, refusal = choice.get("finish_reason"), message.get("refusal")
        if refusal or reason == "content_filter":
            refusal = self._redacted(str(refusal or "content filter"))
            return Failure(f"the server refused: {refusal}")
        if reason in _BROKEN_OFF:
            return Failure(f"the server broke off its reply ({reason})")
        reasoning_tokens = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
        reasoning = message.get("reasoning_content") or message.get("reasoning")
        thought = bool(reasoning_tokens or reasoning or has_thinking(text))
        self._compatibility.thinks |= thought
        cut = reason == "length"
        # Without the chat template, a server may have removed a stop string and all that follows.
        maybe_stopped = decoding.stop and not self._chat and usage.get("completion_tokens")
        if not (text.strip() or cut or maybe_stopped):
            return Failure("the reply is empty")
        self._answered = True
        text, stopped = until_stop(text, decoding.stop)
        output: Output = {"prediction": text, **({"cut": True} if cut and not stopped else {})}
        if choices:
            chances = None if thought else _choice_chances(choice.get("logprobs") or {}, choices)
            best = choices[chances.index(max(chances))] if chances else None
            # A chat model's first token may be the article in "A quick check shows it is (C)".
            if chances and (not self._chat or read_choice(text, {c: c for c in choices}) == best):
                logprobs = [math.log(chance) if chance else None for chance in chances]
                output = {"prediction": best, "logprobs": logprobs}
            else:
                output["generated"] = True
        for key, usage_key in _USAGE_KEYS.items():
            if isinstance(usage.get(usage_key), int):
                output[key] = usage[usage_key]
        return output

    def _redacted(self, message: str) -> str:
        """On one short line, and without the key, which some servers repeat in their errors."""
        message = message.replace(self._key, "[key]") if self._key else message
        return " ".join(message.split())[:300]


def split_spec(spec: str) -> tuple[str, str]:
    """A model's name may itself hold @, so the address is what starts like one."""
    name, *address = re.split(r"@(?=\w+://|localhost|[\w.-]+:\d+)", spec, maxsplit=1)
    return name, "".join(address)


def _choice_chances(logprobs: Mapping[str, Any], choices: Sequence[str]) -> list[float] | None:
    """Each choice's probability as the first token; None unless they have over half of it."""
    if content := logprobs.get("content"):  # the chat form, which some servers use for both
        top = [(entry["token"], entry["logprob"]) for entry in content[0].get("top_logprobs") or ()]
    else:
        top = list(((logprobs.get("top_logprobs") or [{}])[0] or {}).items())
    chances = [0.0] * len(choices)
    for token, logprob in top:
        prefix = token.strip().casefold()
        matching = [i for i, choice in enumerate(choices) if choice.casefold().startswith(prefix)]
        if prefix and len(matching) == 1:
            chances[matching[0]] += math.exp(logprob)
    return chances if sum(chances) > 0.5 else None


def _last_word_logprobs(logprobs: Mapping[str, Any], words: Sequence[str]) -> Output:
    """The last of the words that was `weighed` as a token, and each one's `logprobs` in its place.

    Nothing unless they have over half of the probability there.
    """
    places = {word.casefold(): index for index, word in enumerate(words)}

    def place(entry: Mapping[str, Any]) -> int | None:
        return places.get(entry["token"].strip(" \n[]*").casefold())

    for entry in reversed(logprobs.get("content") or ()):
        if (chosen := place(entry)) is None:
            continue
        chances = [0.0] * len(words)
        for other in entry.get("top_logprobs") or ():
            if (index := place(other)) is not None:
                chances[index] += math.exp(other["logprob"])
        if sum(chances) <= 0.5:
            break
        return {"weighed": words[chosen], "logprobs": [math.log(c) if c else None for c in chances]}
    return {}
