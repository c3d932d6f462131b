"""Span extraction: overlapping windows over a passage, and the best span among them.

The method is that of Devlin et al. (2019). A span's score is its start logit plus its end logit.
The score of giving no answer is that of the classification token, in the window where it is lowest.
"""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.core.errors import HowsureError
from howsure.core.model import Batch, Failure, Inputs, Output, timed
from howsure.models.hf.encoder import Encoder, Tokens
from howsure.models.hf.failures import NOT_FINITE

WINDOW = 384
OVERLAP = 128
LONGEST_ANSWER = 30


@dataclass(frozen=True)
class Window:
    tokens: Tokens
    start: int
    """Where the passage's tokens begin in the row."""
    offsets: Sequence[tuple[int, int]]
    """The characters of each of those tokens."""
    truncated: bool
    """Whether the question was cut."""


def extract(encoder: Encoder, requests: Sequence[Inputs]) -> Generator[Batch]:
    """Each request's best span, and by how much giving no answer outscores it."""
    if not encoder.tokenizer.is_fast:
        raise HowsureError("span extraction needs a tokenizer that gives offsets (tokenizer.json)")
    size = min(encoder.max_length, encoder.chosen_length or WINDOW)
    lengths, counts = [], []
    for start in range(0, len(requests), 1024):
        for windows in make_windows(encoder.tokenizer, requests[start : start + 1024], size):
            lengths.append(len(windows[0].tokens["input_ids"]))
            counts.append(len(windows))
    for places in encoder.batches(lengths, counts):
        began = time.perf_counter()
        items = make_windows(encoder.tokenizer, [requests[place] for place in places], size)
        rows = [window.tokens for windows in items for window in windows]
        step = max(len(places), encoder.batch_size or 16)  # one long passage may fill many batches
        logits = (
            pair
            for first in range(0, len(rows), step)
            for pair in encoder.forward(rows[first : first + step], "start_logits", "end_logits")
        )
        cls_id = encoder.tokenizer.cls_token_id
        outputs = [
            (place, decode(requests[place][1], windows, [next(logits) for _ in windows], cls_id))
            for place, windows in zip(places, items, strict=True)
        ]
        yield timed(outputs, began, len(places))


def make_windows(tokenizer: Any, requests: Sequence[Inputs], size: int) -> list[list[Window]]:
    """For each request, rows of at most `size` tokens that together hold all of its passage."""
    questions, passages = [q.strip() for q, _ in requests], [passage for _, passage in requests]
    encoded = tokenizer(questions, passages, return_offsets_mapping=True, verbose=False)
    offsets = encoded.pop("offset_mapping")
    items = []
    for row in range(len(requests)):
        segments = encoded.sequence_ids(row)
        passage = [i for i, owner in enumerate(segments) if owner == 1]
        question = [i for i, owner in enumerate(segments) if owner == 0]
        cut = set(question[size // 2 :]) if len(segments) > size else set()
        first, last = (passage[0], passage[-1]) if passage else (len(segments), len(segments))
        before = [i for i in range(first) if i not in cut]
        after = list(range(last + 1, len(segments)))
        room = size - len(before) - len(after)
        overlap = min(OVERLAP, room // 2)
        windows = []
        for start in range(0, max(1, len(passage) - overlap), max(1, room - overlap)):
            part = passage[start : start + room]
            kept = before + part + after
            tokens = {key: [rows[row][i] for i in kept] for key, rows in encoded.items()}
            windows.append(Window(tokens, len(before), [offsets[row][i] for i in part], bool(cut)))
        items.append(windows)
    return items


def decode(
    passage: str, windows: Sequence[Window], logits: Sequence[Sequence[Any]], null_token: int | None
) -> Output | Failure:
    """The best span of at most LONGEST_ANSWER tokens, over all windows."""
    best, null_score, text = -np.inf, np.inf, ""
    for window, (starts, ends) in zip(windows, logits, strict=True):
        ids = list(window.tokens["input_ids"])
        if not np.isfinite(starts[: len(ids)] + ends[: len(ids)]).all():
            return Failure(NOT_FINITE)
        cls_index = ids.index(null_token) if null_token in ids else 0
        null_score = min(null_score, float(starts[cls_index] + ends[cls_index]))
        if not window.offsets:
            continue
        inside = slice(window.start, window.start + len(window.offsets))
        padded = np.append(ends[inside], np.full(LONGEST_ANSWER - 1, -np.inf))
        end_logits = np.lib.stride_tricks.sliding_window_view(padded, LONGEST_ANSWER)
        spans = starts[inside, None] + end_logits
        first, extra = divmod(int(spans.argmax()), LONGEST_ANSWER)
        if spans[first, extra] > best:
            best = float(spans[first, extra])
            text = passage[window.offsets[first][0] : window.offsets[first + extra][1]].strip()
    output: Output = {"prediction": text, "no_answer_score": null_score - best if text else 0.0}
    return {**output, "truncated": True} if windows[0].truncated else output
