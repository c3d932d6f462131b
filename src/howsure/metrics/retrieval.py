"""Metrics of a ranking, as trec_eval defines them: MAP, MRR, nDCG, precision and recall."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from howsure.core.metric import Bounds, Caution, PredictionKind, References
from howsure.core.settings import Setting
from howsure.metrics.context import MetricContext
from howsure.metrics.mean import Mean

Judgments = Mapping[str, float]
_LABELS = {"map": "MAP", "mrr": "MRR"}


@dataclass(frozen=True, kw_only=True)
class OfRanking(Mean):
    takes: PredictionKind | None = "ranking"
    bounds: Bounds | None = (0.0, 1.0)
    percent: bool = True

    def cautions(
        self, predictions: Sequence[Any], references: Sequence[References]
    ) -> Iterator[Caution]:
        topics = zip(predictions, references, strict=True)
        if not any(self.measure([ranking], [judged]).any() for ranking, judged in topics):
            gist = "No topic of {} scores above 0. Check the documents' ids, and any relevance."
            yield Caution("nothing-relevant", gist)


def _by_relevance(
    ranking: Sequence[str], judged: Judgments, *, kind: str, k: int | None, least: float
) -> float:
    relevant = {document for document, grade in judged.items() if grade >= least}
    ranks = [rank for rank, document in enumerate(ranking[:k], 1) if document in relevant]
    if not ranks:
        return 0.0
    if kind == "map":
        return sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(relevant)
    if kind == "mrr":
        return 1 / ranks[0]
    return len(ranks) / (k if k and kind == "precision" else len(relevant))


def _ndcg(ranking: Sequence[str], judged: Judgments, *, k: int | None) -> float:
    ideal = _dcg(sorted(judged.values(), reverse=True)[:k])
    gained = _dcg([judged.get(document, 0) for document in ranking[:k]])
    return min(1.0, gained / ideal) if ideal else 0.0


def _dcg(grades: Sequence[float]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades, 1) if grade > 0)


def _depth(context: MetricContext) -> int | None:
    return int(context.name.partition("@")[2] or 0) or None


def binary(
    context: MetricContext,
    *,
    relevance: Annotated[
        float, Setting("the least grade that counts as relevant.", within=(1e-9, 1e9))
    ] = 1.0,
) -> Mean:
    """The metrics for which a document is relevant or not."""
    kind, at, depth = context.name.partition("@")
    return OfRanking(
        name=context.name,
        label=_LABELS.get(kind, kind) + at + depth,
        signature=f"relevance:{relevance:g}",
        score=partial(_by_relevance, kind=kind, k=_depth(context), least=relevance),
    )


def ndcg(context: MetricContext) -> Mean:
    """A document's gain is its grade, and not 2 to that power."""
    return OfRanking(
        name=context.name,
        label=context.name.replace("ndcg", "nDCG"),
        score=partial(_ndcg, k=_depth(context)),
    )
