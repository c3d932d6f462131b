"""Whether the items of some tables have several labels each, which only their cells can say."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice

from howsure.benchmarks.structured_items import holds_label_lists
from howsure.core.errors import HowsureError
from howsure.core.item_columns import references_of
from howsure.core.metric import PredictionKind
from howsure.core.notes import Note
from howsure.core.structured_types import MultiLabel, is_joined
from howsure.core.task import Item
from howsure.io.column_roles import Roles
from howsure.io.records import VALUE
from howsure.io.source_names import NamedSource
from howsure.io.table import Table
from howsure.metrics.registry import MetricSpec, may_take_label_sets

_AS_SETS = Note(
    "assumed-labels",
    "exact_match takes each list for a set of labels, so their order does not count. Where it "
    "should, give texts.",
)
_AS_ONE = Note(
    "assumed-separator",
    "A reference such as a|b is taken for one label. For several, give lists, or add --metric "
    "micro_f1.",
)
_SAMPLE = 1000


def look_like_label_sets(specs: Sequence[MetricSpec], predicted: Sequence[NamedSource]) -> bool:
    """Before any is read: by a metric that is mostly for those, or by an indicator matrix."""
    is_matrix = any(
        getattr(s.data, "ndim", 1) == 2 and not hasattr(s.data, "columns") for s in predicted
    )
    return may_take_label_sets(specs) and (is_matrix or _has(specs, "micro_f1"))


def hold_label_sets(
    specs: Sequence[MetricSpec], roles: Roles, files: Sequence[Table], predicted: Sequence[Table]
) -> bool:
    """For `exact_match` alone, both sides must be lists, and not texts that look like them.

    Beside texts, a list of references is several right answers.
    """
    if not may_take_label_sets(specs):
        return False
    joined = _has(specs, "micro_f1")
    is_f1 = joined or _has(specs, "macro_f1")

    def holds(table: Table, role: str, *, bare: bool) -> bool:
        columns = [VALUE] if bare and VALUE in table.columns else roles.several(table, role)
        columns = [c for c in columns if is_f1 or table.columns[c].dtype == object]
        return holds_label_lists(table, columns, joined=joined)

    said = any(holds(table, "prediction", bare=True) for table in predicted)
    gold = any(holds(table, "reference", bare=bool(files)) for table in files or predicted)
    return (said or gold) if is_f1 else (said and gold)


def assumed(
    specs: Sequence[MetricSpec], kind: PredictionKind | None, items: Sequence[Item]
) -> list[Note]:
    """A note where the other reading is likely too."""
    if kind == "labels":
        return [_AS_SETS] if all(spec.source == "exact_match" for spec in specs) else []
    golds = islice(references_of(items), _SAMPLE) if may_take_label_sets(specs) else ()
    names = set(map(str, chain.from_iterable(golds)))
    parted = (MultiLabel().references([name], str)[0] for name in names if is_joined(name))
    with suppress(HowsureError):  # then they are no labels
        if any(len(parts) > 1 and names.issuperset(parts) for parts in parted):
            return [_AS_ONE]
    return []


def _has(specs: Sequence[MetricSpec], name: str) -> bool:
    return any(spec.source == name for spec in specs)
