"""Span F1, precision and recall: an entity is right if its bounds and its type are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError
from howsure.core.metric import Caution, Metric, PredictionKind, References
from howsure.core.settings import Setting
from howsure.core.tags import (
    FEWEST_FOR_SCHEME,
    LENIENT,
    Chunks,
    Entities,
    Numbering,
    are_tags,
    chunks_of,
    shared_entities,
    span_entities,
)
from howsure.metrics.context import MetricContext
from howsure.metrics.pooled_f1 import PooledF1, Share, count_rows, totals

STRICT = "strict"
_SCHEMES = (LENIENT, STRICT, "iob1", "iob2", "iobes")
_SHARES: dict[str, Share] = {"span_f1": "f1", "span_precision": "precision"}


@dataclass(frozen=True, kw_only=True)
class SpanF1(PooledF1):
    breakdown = "entity"
    takes: PredictionKind | None = "tags"
    types: tuple[str, ...]
    scheme: str

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        golds = [gold[0] for gold in references]
        gold, predicted = self._entities(golds, [said or () for said in predictions])
        counted = (own[:, ::3] for own in (gold, predicted, shared_entities(gold, predicted)))
        rows = count_rows(self.name, len(golds), len(self.types), *counted)
        if self.share == "precision":  # or a missing prediction would be flawless
            rows[[said is None for said in predictions], 2 * len(self.types) + 1] = 1
        return rows

    def _entities(self, *sides: Sequence[Any]) -> list[Entities]:
        types = Numbering((name, number) for number, name in enumerate(self.types))
        chunks = [chunks_of(side, types) if are_tags(side) else None for side in sides]
        scheme = self._scheme([own for own in chunks if own])
        return [
            span_entities(side, types) if own is None else own.valid_in(scheme)
            for side, own in zip(sides, chunks, strict=True)
        ]

    def _scheme(self, sides: Sequence[Chunks]) -> str:
        """The one to be strict in, if any. Tags in another would all count as wrong."""
        if self.scheme == LENIENT or not sides:
            return LENIENT
        scheme = self.scheme
        if scheme == STRICT:
            scheme = next((side for side in sides if len(side.entities)), sides[0]).scheme()
        for side in sides:
            is_clear = side.marks_ends or len(side.entities) >= FEWEST_FOR_SCHEME
            if is_clear and side.scheme() != scheme:
                whose = "references" if side is sides[0] and len(sides) > 1 else "tags"
                raise HowsureError(
                    f"{self.name} is to be strict in {scheme.upper()}, and the {whose} are in "
                    f"{side.scheme().upper()}; convert them, or leave out scheme"
                )
        return scheme

    def cautions(
        self, predictions: Sequence[Any], references: Sequence[References]
    ) -> Iterator[Caution]:
        if self.scheme == LENIENT or not are_tags(golds := [gold[0] for gold in references]):
            return
        chunks = chunks_of(golds, Numbering())
        scheme = self._scheme([chunks])
        if lost := len(chunks.entities) - len(chunks.valid_in(scheme)):
            fault = f"{lost:,} of the references' entities break {scheme.upper()}"
            yield Caution("broken-references", fault + ", and are left out: {}.")

    def broken_down(self, rows: Floats) -> Iterator[tuple[str, Floats]]:
        by_type = rows.reshape(*rows.shape[:-1], 3, -1)
        counts = np.ones(rows.size // rows.shape[-1]) @ rows.reshape(-1, rows.shape[-1])
        occurs = counts.reshape(3, -1).sum(axis=0) > 0
        for column, name in enumerate([*self.types, "(other)"]):
            if len(self.types) + occurs[-1] > 1 and occurs[column]:
                yield name, by_type[..., column].copy()

    def beside(self) -> Mapping[str, Metric]:
        shares: tuple[Share, ...] = ("precision", "recall") if self.share == "f1" else ()
        return {share: replace(self, share=share) for share in shares}

    def details(self, rows: Floats) -> dict[str, Any]:
        counts = map(int, totals(rows).sum(axis=1))
        names = ("entities", "entities_found", "entities_right")
        return {**super().details(rows), **dict(zip(names, counts, strict=True))}


def spans(
    context: MetricContext,
    *,
    scheme: Annotated[
        str, Setting("strict drops entities that break the references' scheme.", choices=_SCHEMES)
    ] = LENIENT,
) -> SpanF1:
    share = _SHARES.get(context.name, "recall")
    return SpanF1(
        name=context.name,
        label=f"span {'F1' if share == 'f1' else share}",
        signature=f"scheme:{scheme}",
        share=share,
        types=context.classes.names if context.classes else (),
        scheme=scheme,
    )
