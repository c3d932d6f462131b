"""The probabilities of some words, from a server's likeliest tokens."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from howsure.core.model import Output


def as_first_token(logprobs: Mapping[str, Any], choices: Sequence[str]) -> list[float] | None:
    """Each choice's probability as the first token; None unless they have over half of it."""
    if content := logprobs.get("content"):  # the chat form, which some servers use for both
        top = [(entry["token"], entry["logprob"]) for entry in content[0].get("top_logprobs") or ()]
    else:
        top = list(((logprobs.get("top_logprobs") or [{}])[0] or {}).items())
    chances = [0.0] * len(choices)
    for token, logprob in top:
        start = token.strip().casefold()
        begun = [
            at for at, choice in enumerate(choices) if start and choice.casefold().startswith(start)
        ]
        if len(begun) == 1:
            chances[begun[0]] += math.exp(logprob)
    return chances if sum(chances) > 0.5 else None


def at_last_word(logprobs: Mapping[str, Any], words: Sequence[str]) -> Output:
    """The last of the words that was `weighed` as a token, and each one's `logprobs` in its place.

    Nothing unless they have over half of the probability there.
    """
    places = {word.casefold(): at for at, word in enumerate(words)}

    def place(entry: Mapping[str, Any]) -> int | None:
        return places.get(entry["token"].strip(" \n[]*").casefold())

    for entry in reversed(logprobs.get("content") or ()):
        if (chosen := place(entry)) is None:
            continue
        chances = [0.0] * len(words)
        for other in entry.get("top_logprobs") or ():
            if (at := place(other)) is not None:
                chances[at] += math.exp(other["logprob"])
        if sum(chances) <= 0.5:
            break
        return {"weighed": words[chosen], "logprobs": [math.log(c) if c else None for c in chances]}
    return {}
