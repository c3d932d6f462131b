"""`howsure.bootstrap`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.analysis.analyse import analyse
from howsure.core import defaults
from howsure.core.arrays import Floats, Ints, texts
from howsure.core.errors import HowsureError, listing
from howsure.core.metric import Metric, References
from howsure.core.notes import Note
from howsure.core.options import Data, Options
from howsure.core.scores import Layout, Scores
from howsure.core.statistic import Statistic
from howsure.report.result import Result

_SMALL = 100


@dataclass(frozen=True, kw_only=True)
class _Function(Metric):
    """A row is an item's position. Whole weights stand for repeating the items."""

    kind = "function"
    of_items: Callable[[Ints], float]

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        return np.arange(len(predictions), dtype=float)[:, None]

    def statistic(self, rows: Floats) -> Statistic:
        places = rows[:, 0].astype(np.int64)

        def evaluate(weights: Floats) -> Floats:
            return np.array([self.of_items(places.repeat(w)) for w in weights.astype(np.int64)])

        return Statistic(len(rows), evaluate)


def bootstrap(
    function: Callable[..., float],
    *data: Data,
    cluster: Data | None = None,
    strata: Data | None = None,
    method: str = "bootstrap",
    level: float = defaults.LEVEL,
    resamples: int = defaults.RESAMPLES,
    seed: int = defaults.SEED,
) -> Result:
    """An interval for `function(*data)`, by resampling the items.

    Each of `data` is a list, array or data frame with a row per item. They are resampled together,
    and reach the function in their own type, in their own order. `cluster` and `strata` are a label
    for each item, or the name of a data frame's column. `method` is `bootstrap` (percentile),
    `bca` or `normal` (from the jackknife).
    """
    options = Options(method=method, level=level, resamples=resamples, seed=seed)
    given_parts: Sequence[Any] = data
    parts = [part if hasattr(part, "__len__") else list(part) for part in given_parts]
    labels = {
        name: texts(map(str, _labels(parts, given)))
        for name, given in (("cluster", cluster), ("strata", strata))
        if given is not None
    }
    sizes = [len(part) for part in (*parts, *labels.values())]
    if not data or len(set(sizes)) > 1 or sizes[0] < 2:
        raise HowsureError(
            f"bootstrap needs data of one length, 2 or more; the lengths are {listing(sizes) or 0}"
        )

    def of_items(index: Ints) -> float:
        value = function(*(_take(part, index) for part in parts))
        if np.ndim(value) or isinstance(value, str | dict | None):
            raise HowsureError(f"the function must return one number, not a {type(value).__name__}")
        return float(value)

    metric = _Function(
        name=getattr(function, "__name__", "statistic").strip("<>"), of_items=of_items
    )
    layout = Layout(
        cluster=None if cluster is None else "cluster", strata=None if strata is None else "strata"
    )
    rows = metric.measure(range(sizes[0]), ())[None]
    notes = []
    if sizes[0] <= _SMALL:
        message = (
            f"With {sizes[0]} items a bootstrap interval is often too narrow, most of all on "
            "skewed data."
        )
        notes.append(Note("small-sample", message))
    scores = Scores(
        system="data", task="bootstrap", metric=metric, rows=rows, labels=labels, layout=layout
    )
    return analyse([scores], options, notes=notes)


def _labels(data: Sequence[Any], name: Any) -> Any:
    """A label for each item, or the name of a column of them."""
    if not isinstance(name, str):
        return name
    if not data or name not in getattr(data[0], "columns", ()):
        raise HowsureError(f"the data have no column {name}; pass a label for each item instead")
    return data[0][name]


def _take(part: Any, index: Ints) -> Any:
    if hasattr(part, "iloc"):
        return part.iloc[index]
    if hasattr(part, "shape") and not hasattr(part, "column_names"):
        return part[index]
    return [part[place] for place in index.tolist()]
