"""Tagging with a token classifier. A word takes the tag of its first subword."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.core.errors import HowsureError
from howsure.core.model import Batch, Failure, Inputs, Output, timed
from howsure.core.tags import OUTSIDE, Numbering, chunks_of
from howsure.models.hf.encoder import Encoder
from howsure.models.hf.failures import NOT_FINITE


@dataclass(frozen=True)
class _Sentence:
    ids: list[int]
    """Without special tokens."""
    firsts: list[int | None]
    """Where each word's first subword is. The tokenizer may drop a word of invisible characters."""
    offsets: list[tuple[int, int]] | None
    """For a text that came whole, each word's characters."""


def tag(encoder: Encoder, requests: Sequence[Inputs], names: Sequence[str]) -> Generator[Batch]:
    """Tags for a list of words; for a text, spans of its characters.

    A sentence that is too long is read in windows that overlap by half, and each word is tagged
    in the one that has it nearest the middle.
    """
    before, after = _special_tokens(encoder.tokenizer)
    if (room := encoder.max_length - len(before) - len(after)) < 2:
        raise HowsureError(f"--max-length {encoder.max_length} leaves no room for any words")
    sentences = [_tokenized(encoder, words) for words, *_ in requests]
    starts = [_window_starts(len(sentence.ids), room) for sentence in sentences]
    lengths = [min(len(own.ids), room) + len(before) + len(after) for own in sentences]
    for places in encoder.batches(lengths, list(map(len, starts))):
        began = time.perf_counter()
        rows = [
            {"input_ids": [*before, *sentences[place].ids[start : start + room], *after]}
            for place in places
            for start in starts[place]
        ]
        windows = (logits[len(before) :] for (logits,) in encoder.forward(rows, "logits"))
        outputs = []
        for place in places:
            own = {start: next(windows) for start in starts[place]}
            outputs.append((place, _output(sentences[place], own, room, names)))
        yield timed(outputs, began, len(places))


def _special_tokens(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Those that go before a text, and after it."""
    if not tokenizer.is_fast:
        raise HowsureError("tagging needs a fast tokenizer; save one with a tokenizer.json")
    probe = tokenizer("a", return_special_tokens_mask=True)
    own = np.flatnonzero(np.array(probe["special_tokens_mask"]) == 0)
    return probe["input_ids"][: own[0]], probe["input_ids"][own[-1] + 1 :]


def _tokenized(encoder: Encoder, words: Any) -> _Sentence:
    is_split = not isinstance(words, str)
    given = [encoder.word_prefix + str(word) for word in words] if is_split else words
    tokens = encoder.tokenizer(
        given, is_split_into_words=is_split, add_special_tokens=False, verbose=False
    )
    firsts: dict[int, int] = {}
    for position, word in enumerate(tokens.word_ids()):
        firsts.setdefault(word, position)
    if is_split:
        return _Sentence(tokens["input_ids"], list(map(firsts.get, range(len(words)))), None)
    spans = map(tokens.word_to_chars, firsts)
    offsets = [(end - len(words[start:end].lstrip()), end) for start, end in spans]
    kept = [word for word, (start, end) in enumerate(offsets) if start < end]
    places = list(firsts.values())
    return _Sentence(tokens["input_ids"], [places[w] for w in kept], [offsets[w] for w in kept])


def _window_starts(length: int, room: int) -> list[int]:
    return [*range(0, length - room, room // 2), max(0, length - room)]


def _output(
    sentence: _Sentence, windows: dict[int, Any], room: int, names: Sequence[str]
) -> Output | Failure:
    starts, tags = np.array(list(windows)), []
    for first in sentence.firsts:
        if first is None:
            tags.append(OUTSIDE)
            continue
        start = int(starts[np.abs(starts + (room - 1) / 2 - first).argmin()])
        if not np.isfinite(logits := windows[start][first - start]).all():
            return Failure(NOT_FINITE)
        tags.append(names[int(logits.argmax())])
    output: Output = {"prediction": tags}
    if (offsets := sentence.offsets) is not None:
        types = Numbering()
        entities = chunks_of([tags], types).entities.tolist()
        spans = [
            [offsets[a][0], offsets[b - 1][1], list(types)[kind]] for _, a, b, kind in entities
        ]
        output = {"prediction": spans}
    return {**output, "windows": len(windows)} if len(windows) > 1 else output
