"""Word and character error rates: the edits of all the texts, over their references' length."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Annotated, Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError
from howsure.core.metric import Bounds, Caution, PredictionKind, References
from howsure.core.settings import Setting
from howsure.core.statistic import Statistic
from howsure.metrics.context import CaseOptions, MetricContext
from howsure.metrics.padded import Padded

EDITS = ("substitutions", "deletions", "insertions")
_LONGEST = 500_000
"""Aligning takes time in the product of two texts' lengths."""
_FEWEST_IDS = 5


@dataclass(frozen=True, kw_only=True)
class ErrorRate(Padded):
    """A row is the substitutions, deletions and insertions, and the reference's length."""

    stays_near = True  # or a few long texts would say nothing
    takes: PredictionKind | None = "text"
    bounds: Bounds | None = (0.0, math.inf)
    higher_is_better: bool = False
    percent: bool = True
    by_word: bool
    lowercase: bool
    normalize: bool

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        from rapidfuzz.distance import Levenshtein

        rows = []
        for said, golds in zip(predictions, references, strict=True):
            if len(golds) > 1:
                raise HowsureError(f"{self.name} takes one reference for each item")
            gold, heard = self._units(golds[0] if golds else ""), self._units(said or "")
            if max(len(gold), len(heard)) > _LONGEST:
                raise HowsureError(
                    f"{self.name} is limited to texts of {_LONGEST:,} "
                    f"{'words' if self.by_word else 'characters'}; split them"
                )
            edits = [edit[0] for edit in Levenshtein.editops(gold, heard).as_list()]
            rows.append((*map(edits.count, ("replace", "delete", "insert")), len(gold)))
        return np.array(rows, dtype=float)

    def _units(self, text: str) -> Sequence[str]:
        if self.normalize:
            text = " ".join(_without_punctuation(text).split())
        elif self.lowercase:
            text = text.lower()
        return text.split() if self.by_word else text.strip()

    def statistic(self, rows: Floats) -> Statistic:
        terms = np.column_stack([self.errors(rows), rows[:, 3]])
        return Statistic(len(rows), lambda s: np.where(s[:, 1], s[:, 0] / s[:, 1], np.nan), terms)

    def sizes(self, rows: Floats) -> Floats:
        return rows[:, 3]

    def errors(self, rows: Floats) -> Floats:
        return np.asarray(rows[:, :3] @ np.ones(3))

    def reach(self, rows: Floats, value: float) -> Bounds:
        """An item of the usual length may be all right, or all wrong."""
        return value, max(0.0, 1 - value)

    def details(self, rows: Floats) -> dict[str, Any]:
        counts = map(int, rows.sum(axis=0))
        names = (*EDITS, "reference_length")
        return {**super().details(rows), **dict(zip(names, counts, strict=True))}

    def cautions(
        self, predictions: Sequence[Any], references: Sequence[References]
    ) -> Iterator[Caution]:
        sample = range(0, len(references), max(1, len(references) // 200))
        pairs = [(predictions[at] or "", (references[at] or ("",))[0]) for at in sample]
        for side, end in product(zip(*pairs, strict=True), (0, -1)):
            ends = ((text.split() or [""])[end] for text in side)
            ids = {word for word in ends if any(map(str.isdigit, word))}
            if len(ids) == len(side) >= _FEWEST_IDS:
                gist = (
                    f"Each text or reference of {{}} {'ends' if end else 'starts'} with what looks "
                    "like its id, which counts as a word. Give a table with the ids in a column."
                )
                yield Caution("ids-as-words", gist)
        whole = " ".join(chain.from_iterable(pairs))
        has_odd_spaces = "\xa0" in whole and not self.by_word
        if not self.normalize and (has_odd_spaces or not unicodedata.is_normalized("NFC", whole)):
            gist = (
                "The texts of {} have decomposed accents or no-break spaces, which differ from the "
                "usual characters that look the same. --normalize makes them alike."
            )
            yield Caution("unicode-forms", gist)


def _without_punctuation(text: str) -> str:
    """An apostrophe joins, and other punctuation parts two words."""
    import regex

    folded = unicodedata.normalize("NFKC", text).casefold()
    return str(regex.sub(r"\p{P}", " ", regex.sub("['’ʼ]", "", folded)))


def error_rate(
    context: MetricContext,
    case: CaseOptions,
    *,
    normalize: Annotated[bool, Setting("ignore case and punctuation.", flag=True)] = False,
) -> ErrorRate:
    lowercase = case.lowercase or normalize
    return ErrorRate(
        name=context.name,
        label=context.name.upper(),
        signature=f"case:{'lc' if lowercase else 'mixed'}|punct:{'no' if normalize else 'kept'}",
        by_word=context.name == "wer",
        lowercase=lowercase,
        normalize=normalize,
    )
