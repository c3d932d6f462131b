"""One reply of a local model as it grows, and when it ends."""

import time
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from howsure.core.language import Decoding
from howsure.core.model import Failure, Output
from howsure.models.hf.failures import NOT_FINITE
from howsure.models.hf.tokenization import Encoded, PromptTokenizer


@dataclass(frozen=True)
class Ending:
    """What the replies of one call have in common."""

    decoding: Decoding
    tokenizer: PromptTokenizer
    eos_ids: Collection[int]


class Reply:
    """It has its own random numbers, so its batch cannot change it."""

    def __init__(self, place: int, encoded: Encoded, seed: int, ending: Ending) -> None:
        self.place, self.context = place, encoded.context
        self._encoded, self._seed, self._ending = encoded, seed, ending
        self.tokens: list[int] = []
        self.output: Output | Failure | None = None

    def begin(self) -> None:
        """From nothing, also after a batch that ran out of memory."""
        self.tokens, self.output = [], None
        self.rng, self.start = np.random.default_rng(self._seed), time.perf_counter()

    @property
    def last_token(self) -> int:
        return (self.tokens or self.context)[-1]

    def take(self, token: int | None) -> None:
        """None where the logits were not finite. `output` is set once there will be no more."""
        if token is None:
            self.output = Failure(NOT_FINITE)
            return
        self.tokens.append(token)
        decoding, tokenizer = self._ending.decoding, self._ending.tokenizer
        ended, full = token in self._ending.eos_ids, len(self.tokens) >= decoding.max_tokens
        if not (ended or full or tokenizer.may_stop(self.tokens, decoding.stop)):
            return
        written = self.tokens[:-1] if ended else self.tokens
        text, stopped = tokenizer.cut_reply(written, self._encoded, decoding.stop)
        if ended or full or stopped:
            usage = {"prompt_tokens": len(self.context), "output_tokens": len(self.tokens)}
            cut = {} if ended or stopped else {"cut": True}
            self.output = {"prediction": text, **cut, **self._encoded.record, **usage}
            self.output |= tokenizer.tool_calls(self.tokens, self._encoded)
