"""What is searched for: the items' texts, without what many of them share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from howsure.contamination import hashing
from howsure.contamination.hashing import Array, Hashes
from howsure.contamination.words import alphabet, places
from howsure.core.errors import HowsureError

MOST_WORDS = 50_000_000


@dataclass(frozen=True)
class Entry:
    """An item, as far as a search needs it."""

    texts: tuple[str, ...]
    options: tuple[tuple[str, str], ...] = ()
    """The letters and texts of a multiple choice."""
    answers: tuple[str, ...] = ()
    letter: str = ""
    """Of the right option."""


class Texts:
    """Distinct texts with their words' hashes."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        plain = [text.replace(hashing.BETWEEN, " ") for text in texts]
        self.sums, ends = hashing.read_words(hashing.BETWEEN.join([*plain, ""]), alphabet())
        after = np.searchsorted(ends, np.cumsum([len(own) + 1 for own in texts], dtype=ends.dtype))
        self.starts = np.append(0, after)[:-1].astype(np.int64)
        self.sizes: Array = after - self.starts - 1

    def windows(self, lengths: Array) -> tuple[Array, Array]:
        """Where each run of a text's own length of words starts, and the text that it is in."""
        counts = np.maximum(0, self.sizes - lengths + 1)
        owners = np.repeat(np.arange(len(counts)), counts)
        return np.arange(len(owners)) + (self.starts - counts.cumsum() + counts)[owners], owners


@dataclass(frozen=True)
class Passages:
    texts: Texts
    readings: list[list[list[int]]]
    """For each item, the ways to find it, each a list of passages. With none it is too short."""
    templated: int
    """How many items have words of a template."""


def most_shared(items: int) -> int:
    """How many items may have an n-gram before it is taken for a template."""
    return max(2, min(10, items // 2), items // 100)


def passages_of(entries: Sequence[Entry], ngram: int, shortest: int, shared: int) -> Passages:
    """Each input is a passage, or with a template taken out, several.

    A short one is matched whole, unless it is an option or other items have it too. An item that
    has no passage so is read as one text, with its options' letters and without.
    """
    owners = Counter(
        text for entry in entries for text in {*entry.texts, *(o for _, o in entry.options)}
    )
    if sum(map(len, owners)) > 6 * MOST_WORDS:
        raise HowsureError(
            f"the items have over about {MOST_WORDS:,} words, which is the limit; the task comes "
            "first on the command line, and then the corpus"
        )
    whole = Texts(list(owners))
    parts = {text: [(text, size)] for text, size in zip(owners, whole.sizes.tolist(), strict=True)}
    cut = dict(_without_templates(whole, np.array(list(owners.values())), ngram, shared))
    parts |= cut
    numbers: dict[str, int] = {}
    readings, templated = [], 0
    for entry in entries:
        searched = []
        for text in entry.texts:
            longest = max((size for _, size in parts[text]), default=0)
            least = shortest if longest < ngram and owners[text] == 1 else ngram
            searched += [part for part, size in parts[text] if size >= least]
        searched += [
            part for _, text in entry.options for part, size in parts[text] if size >= ngram
        ]
        ways = [searched]
        everything = [*entry.texts, *(text for _, text in entry.options)]
        if not searched and sum(size for text in everything for _, size in parts[text]) >= shortest:
            ways = [["\n".join(part for text in everything for part, _ in parts[text])]]
            if entry.options:
                asked = [part for text in entry.texts for part, _ in parts[text]]
                ways.append(["\n".join([*asked, *map(" ".join, entry.options)])])
        readings.append(
            [[numbers.setdefault(t, len(numbers)) for t in dict.fromkeys(w)] for w in ways if w]
        )
        templated += bool(cut) and any(text in cut for text in everything)
    if len(numbers) >> hashing.PASSAGE_BITS:
        raise HowsureError(f"{len(numbers):,} texts are too many for one search; split the task")
    same = list(numbers) == whole.texts
    return Passages(whole if same else Texts(list(numbers)), readings, templated)


def _without_templates(
    texts: Texts, items: Array, ngram: int, shared: int
) -> Iterator[tuple[str, list[tuple[str, int]]]]:
    """The texts that have words of a template, with the parts that are left and their sizes.

    The words go, and not only the n-grams: one that reaches a word past a template says nothing.
    """
    starts, owners = texts.windows(np.full(len(items), ngram))
    common = _common(hashing.grams(texts.sums, starts, ngram), owners, items, shared)
    marked = np.zeros(len(texts.sums) + ngram, dtype=bool)
    for step in range(ngram):
        marked[starts[common] + step] = True
    for owner in np.unique(owners[common]).tolist():
        text, spans = places(texts.texts[owner])
        left = []
        for dropped, run in groupby(
            zip(marked[texts.starts[owner] :][: len(spans)].tolist(), spans, strict=True),
            key=lambda pair: pair[0],
        ):
            if not dropped and (kept := [span for _, span in run]):
                left.append((text[kept[0][0] : kept[-1][1]], len(kept)))
        yield texts.texts[owner], left


def _common(keys: Hashes, owners: Array, items: Array, shared: int) -> Array:
    """The places of the n-grams that more than so many items have."""
    ordered = np.sort(np.repeat(keys, np.minimum(items[owners], shared + 1)))
    suspects = np.unique(
        ordered[shared:][ordered[shared:] == ordered[: max(0, len(ordered) - shared)]]
    )
    if not len(suspects):
        return np.empty(0, dtype=np.int64)
    gram = np.minimum(np.searchsorted(suspects, keys), len(suspects) - 1)
    where = np.flatnonzero(suspects[gram] == keys)
    pairs = np.unique(gram[where] * len(items) + owners[where])  # once for each text
    counts = np.bincount(pairs // len(items), items[pairs % len(items)], len(suspects))
    found: Array = where[counts[gram[where]] > shared]
    return found
