"""What is searched for: the items' texts, without what many of them share."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from howsure.contamination import hashing
from howsure.contamination.hashing import Array, Hashes
from howsure.contamination.words import alphabet, places, words
from howsure.core.errors import HowsureError

MOST_WORDS = 50_000_000
_CUES = ("", "Answer:", "A:")
"""What may stand between a question and its answer."""

Parts = Mapping[str, list[tuple[str, int]]]
"""For each text, what is left of it without a template, and the sizes of those parts."""


@dataclass(frozen=True)
class Entry:
    """An item, as far as a search needs it."""

    texts: tuple[str, ...]
    options: tuple[tuple[str, str], ...] = ()
    """The letters and texts of a multiple choice."""
    answers: tuple[str, ...] = ()
    letter: str = ""
    """Of the right option."""
    blank: tuple[str, str] | None = None
    """The texts before and after the place that an option fills."""
    variants: tuple[str, ...] = ()
    """Other ways to write all of it, such as a conversation with its roles."""

    @property
    def right_option(self) -> str:
        return dict(self.options).get(self.letter, "")

    @property
    def rewritings(self) -> tuple[str, ...]:
        """Its variants, and its sentence with the blank left out and filled."""
        fillers = dict.fromkeys(("", self.right_option)) if self.blank else ()
        return (*self.variants, *(f" {filler} ".join(self.blank or ()) for filler in fillers))


class Texts:
    """Distinct texts with their words' hashes."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        plain = [text.replace(hashing.BETWEEN, " ") for text in texts]
        self.sums, ends = hashing.read_words(hashing.BETWEEN.join([*plain, ""]), alphabet())
        after = np.searchsorted(
            ends, np.cumsum([len(text) + 1 for text in texts], dtype=ends.dtype)
        )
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
    """For each item, the ways to find it, each a list of passages."""
    findable: list[bool]
    """For each item, whether a copy with only its right answer would be found."""
    templated: int
    """How many items have words of a template."""


def most_shared(items: int) -> int:
    """How many items may have an n-gram before it is taken for a template."""
    return max(2, min(10, items // 2), items // 100)


def passages_of(entries: Sequence[Entry], ngram: int, shortest: int, shared: int) -> Passages:
    """Each input is a passage, or with a template taken out, several.

    A short one is matched whole, unless it is an option or other items have it too.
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
    parts, cut = _parts_of(whole, owners, ngram, shared)
    if rewritings := Counter(text for entry in entries for text in {*entry.rewritings}):
        parts = _parts_of(Texts(list(rewritings)), rewritings, ngram, shared)[0] | parts
    reader = _Readings(parts, cut, owners, ngram, shortest)
    numbers: dict[str, int] = {}
    readings, findable, templated = [], [], 0
    for entry in entries:
        ways, is_findable = reader.of(entry)
        readings.append([[numbers.setdefault(t, len(numbers)) for t in way] for way in ways])
        findable.append(is_findable)
        templated += bool(cut) and not cut.isdisjoint((*entry.texts, *dict(entry.options).values()))
    if len(numbers) >> hashing.PASSAGE_BITS:
        raise HowsureError(f"{len(numbers):,} texts are too many for one search; split the task")
    same = list(numbers) == whole.texts
    return Passages(whole if same else Texts(list(numbers)), readings, findable, templated)


@dataclass(frozen=True)
class _Readings:
    parts: Parts
    cut: set[str]
    """The texts that have words of a template."""
    owners: Mapping[str, int]
    ngram: int
    shortest: int

    def of(self, entry: Entry) -> tuple[list[tuple[str, ...]], bool]:
        """The ways to find an item, and whether a copy with only its right answer has one.

        One with no passage is read as one text, with its options' letters and without. A question
        that is no passage is also read with its right option.
        """
        options, right = [text for _, text in entry.options], entry.right_option
        asked = [part for text in entry.texts for part in self._passages(text)]
        ways = [asked + [part for text in options for part in self._at_least(self.ngram, text)]]
        if not ways[0]:
            ways = [self._as_one([*entry.texts, *options])]
            if ways[0] and options:
                ways.append(self._as_one([*entry.texts, *options], [*dict(entry.options)]))
        rewritten = [self._rewritten(text) for text in entry.rewritings]
        is_findable = any(ways) or any(rewritten)
        if right and not asked and not self._at_least(self.ngram, right):
            answered = [self._as_one([*entry.texts, right], [cue]) for cue in _CUES]
            ways, is_findable = ways + answered, all(answered)
        distinct = dict.fromkeys(tuple(dict.fromkeys(way)) for way in (*ways, *rewritten) if way)
        return list(distinct), is_findable

    def _at_least(self, least: int, text: str) -> list[str]:
        return [part for part, size in self.parts[text] if size >= least]

    def _passages(self, text: str) -> list[str]:
        longest = max((size for _, size in self.parts[text]), default=0)
        is_whole = longest < self.ngram and self.owners[text] == 1
        return self._at_least(self.shortest if is_whole else self.ngram, text)

    def _rewritten(self, text: str) -> list[str]:
        return self._at_least(self.ngram, text) or self._at_least(self.shortest, text)

    def _as_one(self, texts: Sequence[str], labels: Sequence[str] = ()) -> list[str]:
        """The texts as one passage, with `labels` before the last ones.

        There is none if they are too short, or if a template parts them, as no copy would match.
        """
        if sum(size for text in texts for _, size in self.parts[text]) < self.shortest:
            return []
        labelled = list(zip([*[""] * (len(texts) - len(labels)), *labels], texts, strict=True))
        kept = [(label, part) for label, text in labelled for part, _ in self.parts[text]]
        passage, whole = ("\n".join(map(" ".join, pairs)) for pairs in (kept, labelled))
        if self.cut.isdisjoint(texts) or " ".join(words(passage)) in " ".join(words(whole)):
            return [passage]
        return []


def _parts_of(
    texts: Texts, owners: Mapping[str, int], ngram: int, shared: int
) -> tuple[dict[str, list[tuple[str, int]]], set[str]]:
    """Each text's parts, and the texts that have words of a template."""
    sizes = zip(texts.texts, texts.sizes.tolist(), strict=True)
    cut = dict(_without_templates(texts, np.array(list(owners.values())), ngram, shared))
    return {text: [(text, size)] for text, size in sizes} | cut, set(cut)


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
    common: Array = where[counts[gram[where]] > shared]
    return common
