"""A model in the arena: asking it within a deadline, and resting it while it fails."""

import asyncio
import logging
import math
import secrets
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field

from howsure.core.errors import HowsureError, cause
from howsure.core.language import Decoding, LanguageModel, Request
from howsure.core.limiter import TOO_LATE, Limiter
from howsure.core.model import Failure, Output
from howsure.core.thinking import has_thinking
from howsure.judging.answers import as_judged
from howsure.models.hf.language_model import LocalModel
from howsure.models.openai.client import ApiModel

GREETING = "Hello"
REST_SECONDS = 60.0
_MOST_IN_A_ROW = 3
_QUEUED = "it was busy with other prompts for most of --timeout"
_CLOSING_SECONDS = 10.0
_log = logging.getLogger("howsure")


@dataclass(frozen=True)
class Reply:
    text: str
    cut: bool


@dataclass
class _Call:
    prompt: str
    limiter: Limiter
    output: Future[Output | Failure] = field(default_factory=Future)
    began: float = math.inf
    """When its turn came."""


class Contestant:
    """Its methods run in the server's loop; only the model works in other threads."""

    def __init__(
        self, name: str, model: LanguageModel, decoding: Decoding, concurrency: int
    ) -> None:
        self.name, self.model, self._decoding = name, model, decoding
        self._slots = threading.Semaphore(concurrency if isinstance(model, ApiModel) else 1)
        self.requests = self.failures = self._in_a_row = 0
        self.problem = ""
        """Why it last failed."""
        self.rests_until: float | None = None
        """When it may be tried again; None while it takes part."""

    def check(self, seconds: float) -> None:
        """Ask for a few tokens. That loads it, and shows a wrong key before a rater does."""
        is_remote = isinstance(self.model, ApiModel)  # any other may take long to load
        limiter = Limiter(deadline=time.monotonic() + seconds if is_remote else math.inf)
        try:
            output = self._generate(GREETING, Decoding(max_tokens=16), limiter)
        except HowsureError as error:
            output = Failure(str(error))
        if isinstance(output, Failure):
            raise HowsureError(f"{self.name} gave no answer: {output.reason}")

    async def answer(self, prompt: str, deadline: float) -> Reply | None:
        """None if it fails, or has not answered by then."""
        call, allowed = _Call(prompt, Limiter(deadline=deadline)), deadline - time.monotonic()
        call.output.set_running_or_notify_cancel()
        # A pool's thread that hangs would keep the program from ending.
        threading.Thread(target=self._work, args=(call,), daemon=True).start()
        try:
            outcome = _reply_in(await asyncio.wait_for(asyncio.wrap_future(call.output), allowed))
            rests = False
        except TimeoutError:
            rests = deadline - call.began >= allowed / 2
            outcome = Failure(TOO_LATE if rests else _QUEUED)
        except Exception as error:  # whatever it is, the others must carry on
            outcome, rests = Failure(cause(error)), True
        finally:
            call.limiter.deadline = -math.inf
        self.requests += 1
        if isinstance(outcome, Failure):
            self._failed(outcome.reason, rests=rests)
            return None
        self._in_a_row, self.rests_until = 0, None
        return outcome

    def close(self) -> None:
        """Let a local model end its step, as torch aborts a program that exits in the middle."""
        if isinstance(self.model, LocalModel):
            self._slots.acquire(timeout=_CLOSING_SECONDS)

    def _work(self, call: _Call) -> None:
        if not self._slots.acquire(timeout=max(0, call.limiter.deadline - time.monotonic())):
            return
        call.began = time.monotonic()
        try:
            call.output.set_result(self._generate(call.prompt, self._decoding, call.limiter))
        except Exception as error:
            if time.monotonic() < call.limiter.deadline:  # else `answer` has its own reason
                call.output.set_exception(error)
        finally:
            self._slots.release()

    def _generate(self, prompt: str, decoding: Decoding, limiter: Limiter) -> Output | Failure:
        request = Request(question=prompt, seed=secrets.randbits(31))
        with limiter.as_current():
            limiter.stop_if_late()
            batches = self.model.generate([request], decoding)
            ((_, output),) = (each for batch in batches for each in batch)
        return output

    def _failed(self, reason: str, *, rests: bool) -> None:
        """A failure that may be the prompt's fault, or the queue's, does not rest it at once."""
        _log.warning("%s gave no answer: %s", self.name, reason)
        self.failures += 1
        self.problem, self._in_a_row = reason, self._in_a_row + 1
        if rests or self.rests_until or self._in_a_row >= _MOST_IN_A_ROW:
            self.rests_until = time.monotonic() + REST_SECONDS


def _reply_in(output: Output | Failure) -> Reply | Failure:
    if isinstance(output, Failure):
        return output
    said = (output["prediction"] or "").encode(errors="replace").decode()  # half a surrogate pair
    if text := as_judged(said):
        return Reply(text, "cut" in output)
    if has_thinking(said) or ("cut" in output and not said):  # a server may keep it apart
        return Failure("it only thought, and may need more --max-tokens")
    return Failure("the reply is empty")
