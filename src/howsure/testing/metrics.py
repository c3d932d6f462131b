"""The contract of a metric."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from howsure.analysis.analyse import analyse
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError
from howsure.core.metric import PredictionKind
from howsure.core.model import Output
from howsure.core.options import Options
from howsure.core.scores import Layout, Scores
from howsure.core.structured_types import STRUCTURED
from howsure.core.task import Item
from howsure.metrics import registry
from howsure.metrics.context import MetricContext
from howsure.metrics.custom import reads_references
from howsure.metrics.probabilities import CalibrationError
from howsure.metrics.resampled import sharing_records
from howsure.runs.folder import RunFolder
from howsure.runs.predictions import Predictions
from howsure.runs.resamples import as_resampled, write_resamples
from howsure.runs.run import Run
from howsure.runs.stored_scores import stored_scores
from howsure.testing.contract import Contract

_SIZE = 30
_WORDS = "the old mill stands by a river where seven goats cross green ice".split()  # noqa: SIM905


def check_metric(
    metric: registry.MetricLike,
    predictions: Sequence[Any] | None = None,
    items: Sequence[Item] | None = None,
    outputs: Sequence[Output] | None = None,
) -> list[str]:
    """Check a metric: a name with any settings, a function, or a `Metric`.

    Made-up items serve a metric of any kind that `takes` names. One that reads an item's fields, an
    output or JSON values needs its own: ten or more `items`, and `predictions` of mixed quality.
    """
    spec = registry.parse_metric(metric)
    kind = spec.takes or "text"
    if (predictions is None) != (items is None):
        raise HowsureError("check_metric takes predictions and items together, or neither")
    if predictions is None or items is None:
        predictions, items = _sample(kind)
    chances = {"": np.array(predictions, dtype=float)} if kind == "probabilities" else {}
    golds = [gold for item in items for gold in item.references or ()]
    whole = Predictions(
        system="a",
        task="contract",
        items=items,
        by_repeat={"": [str(int(np.argmax(p))) for p in predictions] if chances else predictions},
        probabilities=chances,
        outputs={"": outputs} if outputs else {},
        kind="class" if chances else kind,
        layout=Layout(),
        context=MetricContext(classes=_classes(kind, golds)),
        specs=[spec],
    )
    contract = Contract(f"the metric {spec.name}")
    scores = _scores(whole)
    contract.require("its rows are finite", np.isfinite(scores.rows).all())
    contract.require("its value is within its bounds", scores.metric.allows(_value(scores)))
    again = _value(_scores(whole))
    contract.require("it gives the same value twice", _close(again, _value(scores)), again)
    _check_weights(contract, whole, scores)
    _check_missing(contract, whole)
    _check_against_itself(contract, whole)
    _check_saving(contract, whole, scores)
    return contract.passed


def _classes(kind: PredictionKind, golds: Sequence[Any]) -> Classes | None:
    if kind in STRUCTURED:
        return Classes(tuple(sorted(STRUCTURED[kind].names(golds))))
    return Classes.of(golds) if kind in ("class", "probabilities") else None


def _sample(kind: PredictionKind) -> tuple[list[Any], list[Item]]:
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(_WORDS, size)) for size in rng.integers(6, 12, _SIZE)]
    pairs: list[tuple[Any, list[Any]]] = []
    for number, text in enumerate(texts):
        outcomes = ["passed" if rng.random() < number / _SIZE else "failed" for _ in range(100)]
        worse = text if number % 3 else f"{text.partition(' ')[2]} cat"
        loss = float(rng.uniform(20, 40))
        chance = (number % 2 + 2 * (number * 7 % 11) / 10 + 0.1) / 3.2
        by_kind: dict[str, tuple[Any, list[Any]]] = {
            "text": (worse, [text]),
            "json": (worse.split(), [text.split()]),
            "class": (str(int(number % 2 == (number % 5 > 0))), [str(number % 2)]),
            "tags": (
                ["O", f"B-{'XY'[number % 3 > 0]}", "I-Y"],
                [["B-X", "B-Y", "I-Y"]],
            ),
            "ranking": (
                ["none", *dict.fromkeys(worse.split())],
                [dict.fromkeys(text.split()[1::2], 1)],
            ),
            "labels": (worse.split()[:3], [text.split()[:3]]),
            "probabilities": ([1 - chance, chance], [str(number % 2)]),
            "number": (number + 5 * rng.normal(), [float(number)]),
            "loss": ([loss, 12, loss / 50, 8 + number % 4], [len(text.split()), len(text)]),
            "program": ([{"completion": "", "outcome": outcome} for outcome in outcomes], ["", ""]),
        }
        pairs.append(by_kind[kind])
    items = [Item(f"{n:02}", (texts[n],), tuple(golds)) for n, (_, golds) in enumerate(pairs)]
    return [prediction for prediction, _ in pairs], items


def _scores(predictions: Predictions) -> Scores:
    return predictions.scores(registry.build(predictions.specs, predictions.context))[0]


def _value(scores: Scores) -> float:
    return scores.metric.statistic(scores.rows[0]).value()


def _close(ours: float, theirs: float) -> bool:
    return math.isclose(ours, theirs, rel_tol=1e-6, abs_tol=1e-9)


def _check_weights(contract: Contract, whole: Predictions, scores: Scores) -> None:
    """Intervals and slices rest on this: an item's row owes nothing to the other items."""
    rng, size = np.random.default_rng(0), len(whole.items)

    def value_of(order: Sequence[int]) -> float:
        part = replace(
            whole,
            items=[whole.items[position] for position in order],
            by_repeat={"": [whole.by_repeat[""][position] for position in order]},
            outputs={name: [own[p] for p in order] for name, own in whole.outputs.items()},
            probabilities={name: own[list(order)] for name, own in whole.probabilities.items()},
        )
        return _value(_scores(part))

    shuffled = value_of(rng.permutation(size).tolist())
    contract.require("the order of items changes nothing", _close(shuffled, _value(scores)))
    weights = rng.integers(4, size=(3, size))
    for counts, value in zip(
        weights, scores.metric.reduce(scores.rows[0], weights.astype(float)), strict=True
    ):
        repeated = value_of(np.arange(size).repeat(counts).tolist())
        contract.require(
            "whole weights are repeated items", _close(value, repeated), (value, repeated)
        )


def _check_missing(contract: Contract, whole: Predictions) -> None:
    rule, best = "a missing prediction never helps, or is refused", whole.by_repeat[""]
    if whole.kind not in ("loss", "program") and reads_references(whole.specs[0].maker):
        best = [(item.references or ("",))[0] for item in whole.items]
        best = list(map(list, best)) if whole.kind == "ranking" else best
    gapped = {r: np.vstack([own[:-1], own[-1] * np.nan]) for r, own in whole.probabilities.items()}
    present = _scores(replace(whole, by_repeat={"": best}))
    try:
        lacking = _value(
            _scores(replace(whole, by_repeat={"": [*best[:-1], None]}, probabilities=gapped))
        )
    except HowsureError:
        lacking = _value(present)
    gain = (lacking - _value(present)) * (1 if present.metric.higher_is_better else -1)
    contract.require(rule, gain <= 1e-9, lacking)


def _check_against_itself(contract: Contract, whole: Predictions) -> None:
    evidence = sharing_records([_scores(whole), _scores(replace(whole, system="b"))])
    refuses_tests = isinstance(evidence[0].metric, CalibrationError)
    for test in (None,) if refuses_tests else (None, "permutation"):
        result = analyse(evidence, Options(test=test, resamples=200))
        gap, estimate = result.comparisons[0], result.estimates[0]
        contract.require("a system equals itself", (gap.value, gap.p) == (0, 1), (gap.value, gap.p))
        contract.require("it has an interval", None not in (estimate.low, estimate.high))


def _check_saving(contract: Contract, whole: Predictions, scores: Scores) -> None:
    data = {"origin": "", "hash": ""}
    description = {"system": "a", "task": "contract", "task_version": "1", "data": data}
    manifest = {**description, "predictions": whole.kind, "items": len(whole.items), "models": []}
    with tempfile.TemporaryDirectory() as name:
        folder = RunFolder(Path(name))
        folder.begin(manifest, whole.items, fields=True)
        kept = as_resampled([scores], whole.specs)
        for entry in kept:
            _value(entry)
        write_resamples(folder, kept)
        # With no journal to hold the outputs, a metric that reads them reopens from its values.
        by_values = whole.outputs and not whole.specs[0].built_in
        specs = [replace(spec, source="") for spec in whole.specs] if by_values else whole.specs
        replace(whole, specs=specs).save(folder, manifest, [scores])
        (reopened,) = stored_scores(Run(folder.path), (), {})
    value = _value(reopened)
    contract.require("a saved run reopens with its value", _close(value, _value(scores)), value)
