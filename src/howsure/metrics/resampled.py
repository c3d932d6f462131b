"""Metrics that are any function of a set of items, and so are computed anew on each resample."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError
from howsure.core.grouping import grouped
from howsure.core.harness import SOURCE
from howsure.core.metric import Metric, References
from howsure.core.scores import Evidence, Scores
from howsure.core.statistic import Statistic

E = TypeVar("E", Scores, Evidence)


def record_key(record: Any) -> int:
    """A hash of 52 bits, which a float holds exactly."""
    text = json.dumps(record, sort_keys=True, default=str)
    return int.from_bytes(blake2b(text.encode(), digest_size=7).digest()) >> 4


@dataclass(frozen=True, kw_only=True)
class Resampled(Metric):
    """A row is the key of an item's record. Whole weights stand for repeating the items.

    Each value is remembered under the sum of its items' keys. That spares a comparison the
    resamples that the two estimates took, and a run folder keeps them: as it stands, this class
    has no function and gives only those, which is how a run reopens without its metric's code.
    """

    kind = "resampled"
    keeps_records: ClassVar[bool] = False
    """Whether a run folder must hold the records too, as they are no predictions."""
    records: dict[int, Any] = field(default_factory=dict, compare=False, repr=False)
    values: dict[int, float] = field(default_factory=dict, compare=False, repr=False)
    source: str = field(default="", compare=False)
    """How `--metric` names the code."""
    ignores_repeats: bool = field(default=False, compare=False)
    """Whether an item that comes twice counts once."""
    groups_items: bool = field(default=False, compare=False)
    """Whether it scores groups of items, which only clusters can then resample."""
    has_interval: bool = field(default=True, compare=False)
    """Without one, it is undefined on any resample."""

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        raise self._needs_code()

    def value_of(self, records: Sequence[Any]) -> float:
        raise self._needs_code()

    def _needs_code(self) -> HowsureError:
        code = f"--metric {self.source or 'module:name'}, or install its plug-in"
        if self.source == SOURCE:
            code = "--task lm-eval:NAME or --task lm-eval:FILE.yaml"
        return HowsureError(
            f"{self.name} is a function of all the items, and the run keeps its values only for "
            f"the items and options that it was made with; for others, give its code, as in {code}"
        )

    def statistic(self, rows: Floats) -> Statistic:
        keys = rows[:, 0].astype(np.uint64)
        records = [self.records.get(key) for key in keys.tolist()]
        known = all(record is not None for record in records)

        def value(counts: Any) -> float:
            if not self.has_interval and counts.max() > 1:
                return np.nan
            if (total := int(counts @ keys)) not in self.values:  # the sum wraps round at 2⁶⁴
                if not known:
                    raise self._needs_code()
                chosen = np.arange(len(keys)).repeat(counts.astype(np.int64)).tolist()
                self.values[total] = self.value_of([records[position] for position in chosen])
            return self.values[total]

        return Statistic(len(rows), lambda w: np.array(list(map(value, w.astype(np.uint64)))))

    @property
    def code(self) -> object:
        """What tells its function from another of the same name, if it has one."""
        return None

    def fresh(self) -> Self:
        """A copy that has seen no items."""
        return replace(self, records={}, values={})


def sharing_records(evidence: Sequence[E]) -> list[E]:
    """With one object for each such metric, which can then score any system's rows."""

    def place(entry: E) -> tuple[str, str, str]:
        is_own = isinstance(entry.metric, Resampled) and entry.metric.source == SOURCE
        return entry.metric.name, entry.metric.signature, entry.task if is_own else ""

    shared = {}
    for name, entries in grouped(evidence, place).items():
        group = [entry.metric for entry in entries if isinstance(entry.metric, Resampled)]
        if not group:
            continue
        whole = max(group, key=lambda metric: type(metric) is not Resampled).fresh()
        # One system's values may all be alike, and so not show these.
        shared[name] = whole = replace(
            whole,
            ignores_repeats=any(metric.ignores_repeats for metric in group),
            groups_items=any(metric.groups_items for metric in group),
            has_interval=all(metric.has_interval for metric in group),
            percent=all(metric.percent for metric in group),
        )
        for metric in group:
            common = whole.values.keys() & metric.values.keys()
            ours, theirs = ([side.values[key] for key in common] for side in (whole, metric))
            alike = metric.code in (None, whole.code)
            if not (alike and np.allclose(ours, theirs, atol=0, equal_nan=True)):
                raise HowsureError(
                    f"the systems were scored by different functions that are both called "
                    f"{metric.name}; score them alike, or give one of them as --metric"
                )
            whole.records.update(metric.records)
            whole.values.update(metric.values)
    return [
        replace(entry, metric=shared[place(entry)])
        if isinstance(entry.metric, Resampled)
        else entry
        for entry in evidence
    ]


@dataclass(frozen=True, kw_only=True)
class ResampledRows(Resampled):
    """A user's `Metric` subclass in this form, so that its resamples can be kept too."""

    metric: Metric = field(compare=False, repr=False)

    def keys_of(self, ids: Sequence[str], rows: Floats) -> Floats:
        """For rows that are repeats × items × statistics."""
        keys = row_keys(ids, rows)
        self.records.update(zip(map(int, keys.ravel()), rows.reshape(keys.size, -1), strict=True))
        return keys

    def value_of(self, records: Sequence[Any]) -> float:
        return self.metric.statistic(np.array(records)).value()


def row_keys(ids: Sequence[str], rows: Floats) -> Floats:
    keys = [list(map(record_key, zip(ids, repeat.tolist(), strict=True))) for repeat in rows]
    return np.array(keys, dtype=float)[:, :, None]
