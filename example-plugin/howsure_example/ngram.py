"""A back end: `ngram:FILE(order=4)` is a model of the characters in a text file."""

import hashlib
import math
from collections import Counter, defaultdict
from pathlib import Path

import howsure


class Ngram(howsure.LanguageModel):
    def __init__(self, path: str, *, order: int = 4) -> None:
        text = Path(path).read_text(encoding="utf-8")
        self.version = hashlib.sha256(text.encode()).hexdigest()  # outputs are reused under it
        self.order, self.alphabet = order, sorted(set(text))
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        for end, character in enumerate(text):
            self.counts[text[max(0, end - order + 1) : end]][character] += 1

    def after(self, text: str) -> Counter[str]:
        return self.counts.get(text[max(0, len(text) - self.order + 1) :], Counter())

    def reply(self, request: howsure.Request, decoding: howsure.Decoding) -> str:
        text = prompt = request.as_text()
        for _ in range(decoding.max_tokens):
            text += max(self.alphabet, key=self.after(text).__getitem__)
        return text.removeprefix(prompt)

    def loglikelihood(self, context: str, continuation: str) -> howsure.LogLikelihood:
        logprob, greedy = 0.0, True
        for character in continuation:
            counts = self.after(context)
            logprob += math.log((counts[character] + 1) / (counts.total() + len(self.alphabet) + 1))
            greedy &= character == max(self.alphabet, key=counts.__getitem__)
            context += character
        return howsure.LogLikelihood(logprob, greedy)
