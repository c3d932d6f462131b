"""The manifest of a run, run.json, as typed values. docs/runs.md describes the file."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from howsure.core.metric import Bounds, Kind, Metric, PredictionKind
from howsure.core.scores import Layout
from howsure.metrics import registry
from howsure.metrics.direction import direction_of

_FIRST_METRICS = re.compile(
    r"accuracy|(macro_|token_)?f1|mcc|spearman|pearson|exact_match|bleu|chrf\+*|rouge.+|pass@.+"
    r"|(word_)?perplexity|bits_per_byte|loss"
)
"""Those of the first release. In its runs any other name, such as `wer`, is the user's own."""


@dataclass(frozen=True, kw_only=True)
class StoredMetric:
    """A metric as a run records it."""

    kind: Kind
    name: str
    label: str
    bounds: Bounds | None
    higher_is_better: bool
    percent: bool
    binary: bool
    signature: str
    direction_assumed: bool
    source: str
    """What `--metric` called it, without its settings. Empty for an object."""
    settings: Mapping[str, Any]
    """Those in its brackets."""
    built_in: bool

    @classmethod
    def of(cls, metric: Metric, spec: registry.MetricSpec) -> Self:
        asked = ("source", "settings", "built_in")
        return cls(
            **{f.name: getattr(spec if f.name in asked else metric, f.name) for f in fields(cls)}
        )

    @classmethod
    def read(cls, entry: Mapping[str, Any]) -> Self:
        """Keys that the first release did not write get the values that it meant."""
        name = entry["name"]
        built_in = bool(_FIRST_METRICS.fullmatch(name)) and registry.is_built_in(name)
        values = {"source": name if built_in else "", "settings": {}, "built_in": built_in, **entry}
        if "direction_assumed" not in entry:
            values["direction_assumed"] = False
            if entry["higher_is_better"] and not built_in:  # its word for a direction not given
                values["higher_is_better"], values["direction_assumed"] = direction_of(name)
        if entry["bounds"]:
            low, high = entry["bounds"]
            values["bounds"] = -math.inf if low is None else low, math.inf if high is None else high
        return cls(**{f.name: values[f.name] for f in fields(cls)})

    def to_json(self) -> dict[str, Any]:
        """JSON has no infinity, so an open end of its range is null."""
        bounds = self.bounds and [end if math.isfinite(end) else None for end in self.bounds]
        return {**asdict(self), "bounds": bounds}

    def metric_fields(self) -> dict[str, Any]:
        """Those that make a `Metric` again."""
        return {f.name: getattr(self, f.name) for f in fields(Metric) if hasattr(self, f.name)}


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """What a finished run says of itself."""

    format: int
    written: str
    """When, in ISO form."""
    system: str
    task: str
    task_version: str
    predictions: PredictionKind
    """What a prediction is."""
    items: int
    data_origin: str
    data_hash: str
    """Of all the split's items, whether or not a sample of them was run."""
    layout: Layout
    metrics: tuple[StoredMetric, ...]
    models: tuple[Mapping[str, Any], ...]
    """For each repeat and sample: its `spec`, `fingerprint`, and any `prompt` and `decoding`."""
    packages: Mapping[str, str]
    raw: Mapping[str, Any] = field(repr=False)
    """The whole file."""

    def samples_in(self, repeat: str) -> int:
        """0 if `score` saved it from predictions."""
        return sum(model["repeat"] == repeat for model in self.models)

    @classmethod
    def read(cls, raw: Mapping[str, Any]) -> Self:
        plain = ("format", "written", "system", "task", "task_version", "predictions", "items")
        return cls(
            **{key: raw[key] for key in plain},
            data_origin=raw["data"]["origin"],
            data_hash=raw["data"]["hash"],
            layout=Layout(**{**raw["layout"], "slices": tuple(raw["layout"]["slices"])}),
            metrics=tuple(map(StoredMetric.read, raw["metrics"])),
            models=tuple(raw["models"]),
            packages=raw["packages"],
            raw=raw,
        )
