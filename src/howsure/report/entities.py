"""A tagged sentence as a passage, with a mark on each entity."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from howsure.core.tags import Numbering, are_tags, chunks_of
from howsure.core.values import as_text
from howsure.report.item_parts import Mark, Passage

Entity = tuple[int, int, str]


def tagged(name: str, sentence: Any, answer: Sequence[Any], gold: Sequence[Any]) -> Passage:
    """`answer` and `gold` are tags or spans. What cannot be drawn on the words is listed."""
    said, right = _entities(answer), _entities(gold)
    placed = _placed(sentence, [*said, *right], has_tags=are_tags([answer]) or are_tags([gold]))
    if not placed or any(a[1] > b[0] for a, b in pairwise(said)):
        listed = (f"{kind} from {start} to {end}" for start, end, kind in said)
        return Passage(name, "\n".join(listed)) if said else Passage(name, "no entity", "absent")
    text, starts, ends = placed
    missed = [e for e in right if not any(e[0] < end and start < e[1] for start, end, _ in said)]
    marks = [
        Mark(starts[e[0]], ends[e[1] - 1], "right", e[2])
        if e in right
        else Mark(starts[e[0]], ends[e[1] - 1], "wrong", f"{e[2]}, wrong")
        for e in said
    ]
    marks += [Mark(starts[a], ends[b - 1], "missed", f"{kind}, missed") for a, b, kind in missed]
    return Passage(name, text, marks=sorted(marks))


def _entities(answer: Sequence[Any]) -> list[Entity]:
    if not are_tags([answer]):
        return sorted({(start, end, kind) for start, end, kind in answer})
    entities = chunks_of([answer], names := Numbering()).entities.tolist()
    return [(start, end, list(names)[kind]) for _, start, end, kind in entities]


def _placed(
    sentence: Any, entities: Sequence[Entity], *, has_tags: bool
) -> tuple[str, Sequence[int], Sequence[int]] | None:
    """The text, and where each unit starts and ends. Spans may count words or characters."""
    if not sentence:
        return None
    words = sentence.split() if isinstance(sentence, str) else list(map(as_text, sentence))
    by_word = all(end <= len(words) for _, end, _ in entities)
    if isinstance(sentence, str) and entities and not has_tags:
        edges = (edge for start, end, _ in entities for edge in (start, end))
        if not by_word:
            fits = max(edges) <= len(sentence)
            return (sentence, range(len(sentence)), range(1, len(sentence) + 1)) if fits else None
        if not any(edge and sentence[edge - 1 : edge + 1].isalnum() for edge in edges):
            return None  # either reading would do
    starts = list(accumulate((len(word) + 1 for word in words), initial=0))
    return (" ".join(words), starts, [start - 1 for start in starts[1:]]) if by_word else None
