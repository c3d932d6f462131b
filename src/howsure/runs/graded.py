"""A system's graded predictions on one task, and how they stand in a run folder."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from howsure.core.arrays import texts
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, cause
from howsure.core.metric import Metric
from howsure.core.number_replies import gold_number
from howsure.core.scores import Layout, Scores, Shown
from howsure.core.task import Item
from howsure.metrics import registry
from howsure.metrics.direction import direction_of
from howsure.metrics.mean import Mean
from howsure.metrics.settings import MetricSettings
from howsure.runs.folder import ITEMS, SCORES, RunFolder

_DESCRIBED = ("name", "label", "bounds", "higher_is_better", "percent", "binary", "signature")
_ASSUMED = "direction_assumed"


@dataclass(frozen=True, kw_only=True)
class Graded:
    system: str
    task: str
    items: Sequence[Item]
    predictions: Mapping[str, Sequence[Any]]
    """By repeat, then by item. None is a missing prediction."""
    layout: Layout
    settings: MetricSettings
    setup: Mapping[str, Any] = field(default_factory=dict)
    numbers: bool = False
    """Whether the predictions are numbers, which equal a reference however that is written."""

    def compared(self, repeat: str) -> Sequence[Any]:
        """The predictions as a metric gets them: 0.5 as 0.50, beside a reference of 0.50."""
        predictions, classes = self.predictions[repeat], self.settings.classes
        if not self.numbers:
            return predictions
        shared = _by_number(classes.names if classes else ())
        return [
            said and _by_number(item.references or ()).get(said, shared.get(said, said))
            for item, said in zip(self.items, predictions, strict=True)
        ]

    def scores(self, metrics: Sequence[Metric]) -> list[Scores]:
        references = [item.references or () for item in self.items]
        # Metrics that share work are asked about the same predictions one after another.
        compared = map(self.compared, self.predictions)
        rows = [[m.measure(own, references) for m in metrics] for own in compared]
        return self.with_rows(list(zip(metrics, zip(*rows, strict=True), strict=True)))

    def with_rows(self, measured: Sequence[tuple[Metric, Any]]) -> list[Scores]:
        """Scores from each metric's rows, which are repeats × items × statistics."""
        names = dict.fromkeys(name for item in self.items for name in item.labels)
        shared: dict[str, Any] = {
            "system": self.system,
            "task": self.task,
            "ids": texts(item.id for item in self.items),
            "repeats": tuple(self.predictions),
            "labels": {n: texts(item.labels.get(n, "") for item in self.items) for n in names},
            "layout": self.layout,
            "shown": Shown(self.items, next(iter(self.predictions.values()))),
            "setup": self.setup,
            "content": {"howsure": np.array(list(map(_content, self.items)))},
        }
        return [
            Scores(metric=metric, rows=np.array(rows, dtype=float), **shared)
            for metric, rows in measured
        ]

    def description(self, scores: Sequence[Scores]) -> dict[str, Any]:
        """What run.json needs for `read_run` to give these scores again."""
        metrics = [
            {key: getattr(s.metric, key) for key in ("kind", *_DESCRIBED, _ASSUMED)} for s in scores
        ]
        return {
            "system": self.system,
            "task": self.task,
            "layout": asdict(self.layout),
            "metrics": metrics,
            "metric_settings": asdict(self.settings),
            "numbers": self.numbers,
        }

    def rows(
        self, scores: Sequence[Scores], keys: Mapping[str, list[list[str]]] | None = None
    ) -> Iterator[dict[str, Any]]:
        """The lines of scores.jsonl. A metric with one number per item has it bare.

        `keys` are those of the outputs, by repeat, sample and item.
        """
        for at, (repeat, predictions) in enumerate(self.predictions.items()):
            measured = {s.metric.name: s.rows[at].tolist() for s in scores}
            for place, (item, prediction) in enumerate(zip(self.items, predictions, strict=True)):
                own = {name: rows[place] for name, rows in measured.items()}
                yield {
                    "item": item.id,
                    "repeat": repeat,
                    **({"keys": [sample[place] for sample in keys[repeat]]} if keys else {}),
                    "prediction": prediction,
                    "scores": {name: row[0] if len(row) == 1 else row for name, row in own.items()},
                }


def _by_number(references: Sequence[Any]) -> dict[str | None, str]:
    return {gold_number(text): text for text in map(str, references)}


def _content(item: Item) -> int:
    """A checksum that passes over spaces, in which two copies of a benchmark often differ."""
    text = "\n".join([*item.inputs, *sorted(set(map(str, item.references or ())))])
    return zlib.crc32(text.encode(errors="replace").translate(None, b" \t\r"))


def read_run(folder: RunFolder, metrics: Sequence[str] = ()) -> list[Scores]:
    """All the run's scores, or the named ones, which are measured anew if they are not there."""
    manifest = folder.finished_manifest()
    try:
        graded, stored = _graded(folder, manifest)
        known = {entry["name"]: entry for entry in manifest["metrics"]}
        if not known:
            return []
        found = []
        for name in metrics or known:
            if name in known:
                rows = np.array([[row[name] for row in repeat] for repeat in stored], dtype=float)
                metric = _restored(known[name], graded.settings)
                found += graded.with_rows([(metric, rows.reshape(*rows.shape[:2], -1))])
            elif registry.takes(name) == manifest["predictions"]:
                found += graded.scores(registry.build([name], graded.settings))
    except (KeyError, TypeError, ValueError) as error:
        raise HowsureError(
            f"the run in {folder.path} is damaged ({type(error).__name__}: {cause(error)}); "
            "repeat its command to write it again"
        ) from None
    return found


def _graded(folder: RunFolder, manifest: Mapping[str, Any]) -> tuple[Graded, list[list[Any]]]:
    items = folder.items()
    if len(items) != manifest["items"]:
        raise ValueError(f"{ITEMS} has {len(items)} of its {manifest['items']} items")
    repeats: dict[str, dict[str, Any]] = {}
    for row in folder.rows(SCORES):
        repeats.setdefault(row["repeat"], {})[row["item"]] = row
    rows = {repeat: [by_id[item.id] for item in items] for repeat, by_id in repeats.items()}
    settings = dict(manifest["metric_settings"])
    if classes := settings["classes"]:
        settings["classes"] = Classes(**{**classes, "names": tuple(classes["names"])})
    graded = Graded(
        system=manifest["system"],
        task=manifest["task"],
        items=items,
        predictions={repeat: [row["prediction"] for row in own] for repeat, own in rows.items()},
        layout=Layout(**{**manifest["layout"], "slices": tuple(manifest["layout"]["slices"])}),
        settings=MetricSettings(**settings),
        setup=manifest,
        numbers=manifest.get("numbers", False),
    )
    return graded, [[row["scores"] for row in own] for own in rows.values()]


def _restored(entry: Mapping[str, Any], settings: MetricSettings) -> Metric:
    if entry["kind"] != "mean":
        return registry.build([entry["name"]], settings)[0]
    fields = {key: entry[key] for key in _DESCRIBED} | {_ASSUMED: entry.get(_ASSUMED, False)}
    if _ASSUMED not in entry and entry["higher_is_better"] and not registry.takes(entry["name"]):
        # Such a run says that higher is better for any metric whose direction was not given.
        fields["higher_is_better"], fields[_ASSUMED] = direction_of(entry["name"])
    return Mean(**{**fields, "bounds": entry["bounds"] and tuple(entry["bounds"])})
