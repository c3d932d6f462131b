"""Task types whose answers are lists: a sentence's tags, a ranking, and a set of labels."""

from howsure.core.structured_types.base import Place, Structured
from howsure.core.structured_types.multilabel import MultiLabel, is_joined
from howsure.core.structured_types.ranking import Ranking
from howsure.core.structured_types.tagging import Tagging

__all__ = ["STRUCTURED", "MultiLabel", "Place", "Ranking", "Structured", "Tagging", "is_joined"]

STRUCTURED: dict[str | None, Structured] = {
    kind.predicts: kind for kind in (Tagging(), Ranking(), MultiLabel())
}
"""By what a prediction is."""
