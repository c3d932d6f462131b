"""A system's predictions on one task: scoring them, and saving them in a run folder."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from howsure.core.arrays import Floats, Ints, as_array, distinct, mapped, texts
from howsure.core.checked import CheckedItem
from howsure.core.classes import class_key
from howsure.core.errors import HowsureError, quoted, users_code
from howsure.core.item_columns import ids_of, inputs_of, labels_of, references_of
from howsure.core.metric import Metric, PredictionKind, References
from howsure.core.model import Output
from howsure.core.notes import Note, RunName
from howsure.core.scores import CHECKS, HARNESS, Layout, Scores, Shown
from howsure.core.structured_types import STRUCTURED
from howsure.core.task import Item
from howsure.core.values import as_text, is_structured
from howsure.io.probability_columns import PROBABILITIES
from howsure.metrics import math_equality, registry
from howsure.metrics.auroc import Auroc
from howsure.metrics.checks import Checks
from howsure.metrics.context import MetricContext
from howsure.metrics.pass_at_k import PassAtK
from howsure.metrics.resampled import Resampled
from howsure.metrics.usage import Usage, UsageMetric
from howsure.runs import check_scores
from howsure.runs.folder import RunFolder
from howsure.runs.manifest import StoredMetric

Keys = Mapping[str, Sequence[Mapping[str, Sequence[str]]]]
"""The journal's keys: by repeat, sample and item id, one for each request. A failure has none."""
Kept = Callable[[str, int], dict[str, Any]]
"""For a run with no journal: more of an item's line, by its repeat and position."""


@dataclass(frozen=True, kw_only=True)
class Predictions:
    system: str
    task: str
    items: Sequence[Item]
    by_repeat: Mapping[str, Sequence[Any]]
    """A prediction for each item. None is a missing one."""
    kind: PredictionKind
    layout: Layout
    context: MetricContext
    specs: Sequence[registry.MetricSpec] = ()
    """How its metrics were asked for."""
    outputs: Mapping[str, Sequence[Output | None]] = field(default_factory=dict)
    """The outputs that the predictions were parsed from, where they are at hand."""
    winners: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The samples that those outputs are, where several voted."""
    usage: Mapping[str, Sequence[Usage]] = field(default_factory=dict)
    """What each item's answer took, if a metric reads that."""
    skipped: Sequence[Item] = ()
    setup: Mapping[str, Any] = field(default_factory=dict)
    numbers: bool = False
    """Whether the predictions are numbers, which equal a reference however that is written."""
    math: bool = False
    """The same for expressions."""
    samples: Mapping[str, Sequence[Sequence[Any]] | None] = field(default_factory=dict)
    """Where several voted, each item's answers. None for a run that did not keep them."""
    probabilities: Mapping[str, Floats] = field(default_factory=dict)
    """Items × classes, with NaN where they are missing."""
    checked: Mapping[str, Sequence[CheckedItem]] = field(default_factory=dict)
    readings: Mapping[str, Sequence[Mapping[str, str]]] = field(default_factory=dict)
    """Where a harness's task has several filters: each item's answer by each of them."""

    def compared(self, repeat: str) -> Sequence[Any]:
        """The predictions as a metric gets them: 0.5 as 0.50, beside a reference of 0.50."""
        if not (self.numbers or self.math):
            return self.by_repeat[repeat]
        return list(map(self._spelled, self.items, self.by_repeat[repeat]))

    def answers(self, repeat: str) -> Sequence[Sequence[Any]]:
        """Each item's answer in each of its samples."""
        if repeat not in self.samples:
            return [[prediction] for prediction in self.by_repeat[repeat]]
        if (samples := self.samples[repeat]) is None:
            raise HowsureError(
                f"the run of {self.system} on {self.task} kept only its majority answers; repeat "
                "its command with this metric, which reuses the stored outputs"
            )
        return samples

    def _spelled(self, item: Item, answer: Any) -> Any:
        """As the reference that it equals is written, if it equals one."""
        golds = item.references or ()
        if not (answer and isinstance(answer, str)):
            return answer
        if self.numbers:
            return _by_number(golds).get(answer, self._classes_by_number.get(answer, answer))
        if not self.math:
            return answer
        right = next((gold for gold in golds if math_equality.equal(str(gold), answer)), None)
        looks_right = class_key(answer) in map(class_key, golds)  # as x-y does beside x y
        return None if right is None and looks_right else right or answer

    @cached_property
    def _classes_by_number(self) -> dict[str | None, str]:
        return _by_number(self.context.classes.names if self.context.classes else ())

    def _outcomes(self, repeat: str) -> list[list[dict[str, str]]]:
        """Each item's samples, graded as those of code are."""

        def outcome(item: Item, answer: Any) -> dict[str, str]:
            spelled, golds = self._spelled(item, answer), map(class_key, item.references or ())
            is_right = spelled is not None and class_key(as_text(spelled)) in golds
            return {"outcome": "passed" if is_right else "failed"}

        pairs = zip(self.items, self.answers(repeat), strict=True)
        return [
            [outcome(item, answer) for answer in answers] if answers != [None] else []
            for item, answers in pairs
        ]

    def scores(self, metrics: Sequence[Metric]) -> list[Scores]:
        references = references_of(self.items)
        metrics = [m.fresh() if isinstance(m, Resampled) else m for m in metrics]
        rows: list[list[Floats]] = [[] for _ in metrics]
        for repeat in self.by_repeat:
            # Metrics that share work are asked about the same predictions one after another.
            predictions = self.compared(repeat)
            self._check_structure(metrics, predictions, references)
            outputs = self.outputs.get(repeat) or [{"prediction": p} for p in predictions]
            for metric, measured in zip(metrics, rows, strict=True):
                if isinstance(metric, UsageMetric):
                    measured.append(metric.measure_usage(self.system, self.usage.get(repeat, ())))
                elif isinstance(metric, PassAtK) and (self.checked or isinstance(metric, Checks)):
                    measured.append(
                        check_scores.rows_of(metric, self.task, self.checked.get(repeat))
                    )
                elif isinstance(metric, PassAtK) and self.kind != "program":
                    measured.append(metric.measure(self._outcomes(repeat), references))
                else:
                    given = self._given(metric, repeat, predictions)
                    measured.append(self._measure(metric, given, references, outputs))
        return self.with_rows(list(zip(metrics, rows, strict=True)))

    def flaky_notes(self) -> Iterator[Note]:
        return check_scores.flaky_notes(RunName(self.system, self.task), self.items, self.checked)

    def _given(self, metric: Metric, repeat: str, predictions: Sequence[Any]) -> Any:
        """The predictions, or the probabilities if the metric takes those."""
        chances = self.probabilities.get(repeat)
        if chances is not None and not isinstance(metric, Auroc) and (chances < 0).any():
            raise HowsureError(
                f"{self.system} has scores that are no probabilities, so it has no {metric.name}; "
                "only auroc takes those"
            )
        return chances if metric.takes == "probabilities" else predictions

    def cautions(self, metrics: Sequence[Metric], repeat: str) -> Iterator[Note]:
        """What the metrics have to say of these predictions."""
        who, size = RunName(self.system, self.task, repeat), len(self.items)
        for metric in (m for m in metrics if type(m).cautions is not Metric.cautions):
            given = self._given(metric, repeat, self.compared(repeat))
            for code, gist, items in metric.cautions(given, references_of(self.items)):
                yield who.note(code, gist, items, items and size)

    def _measure(
        self,
        metric: Metric,
        predictions: Sequence[Any],
        references: Sequence[References],
        outputs: Sequence[Output | None],
    ) -> Floats:
        with users_code(f"metric {metric.name}"):
            rows = metric.measure_items(predictions, references, self.items, outputs)
            rows = np.asarray(rows, dtype=float)
        if rows.ndim not in (1, 2) or len(rows) != len(predictions):
            raise HowsureError(
                f"metric {metric.name} measured an array of shape {rows.shape} for "
                f"{len(predictions):,} items; return a row for each"
            )
        return rows.reshape(len(rows), -1)

    def _check_structure(
        self, metrics: Sequence[Metric], predictions: Sequence[Any], golds: Sequence[References]
    ) -> None:
        """A list that is scored as a text, or against each element of a list, gives nonsense."""
        is_nested = self.kind in ("program", "loss", *STRUCTURED)
        if is_nested or not {list, dict} & set(map(type, distinct(predictions))):
            return
        for metric in (metric for metric in metrics if not isinstance(metric, UsageMetric)):
            for item, prediction, references in zip(self.items, predictions, golds, strict=True):
                if not is_structured(prediction) or metric.takes == "json":
                    continue
                if metric.takes is not None:
                    raise HowsureError(
                        f"{metric.name} takes a label, a number or a text, and {self.system} gives "
                        f"{quoted(as_text(prediction))} for item {item.id}; use a metric of your "
                        'own with takes="json"'
                    )
                if len(references) > 1 and not any(map(is_structured, references)):
                    raise HowsureError(
                        f"{self.system} gives {quoted(as_text(prediction))} for item {item.id}, "
                        f"whose list is read as {len(references)} references; for one reference "
                        f'that is a list, declare {metric.name} with takes="json", and in an Item '
                        "put the list inside another"
                    )

    def with_rows(self, measured: Sequence[tuple[Metric, Any]]) -> list[Scores]:
        """Scores from each metric's rows, which are repeats × items × statistics."""
        first = next(iter(self.by_repeat))
        classes = self.context.classes.names if self.context.classes else ()
        checked = self.checked.get(first, ())
        shared: dict[str, Any] = {
            "system": self.system,
            "task": self.task,
            "ids": ids_of(self.items),
            "repeats": tuple(self.by_repeat),
            "labels": labels_of(self.items),
            "layout": self.layout,
            "shown": Shown(
                self.items, self.by_repeat[first], self.probabilities.get(first), classes, checked
            ),
            "setup": self.setup,
            "skipped": self.skipped,
            "content": {"howsure": _checksums(self.items)},
        }
        if self.items and self.items[0].doc_hash:  # whose wording is the prompt's, and may differ
            shared["content"] = {HARNESS: texts(item.doc_hash for item in self.items)}
        evidence = []
        for metric, rows in measured:
            scores = Scores(metric=metric, rows=np.array(rows, dtype=float), **shared)
            if checked and isinstance(metric, PassAtK):
                content = {**scores.content, CHECKS: texts(item.hash for item in checked)}
                by_check = (
                    check_scores.each_check(self.checked) if isinstance(metric, Checks) else {}
                )
                scores = replace(scores, content=content, by_check=by_check)
            evidence.append(scores)
        return evidence

    def save(
        self,
        folder: RunFolder,
        description: Mapping[str, Any],
        scores: Sequence[Scores],
        keys: Keys | None = None,
        kept: Kept | None = None,
    ) -> None:
        """Finish a run with these scores, and all that reading them again takes."""
        context, specs = self.context, {spec.name: spec for spec in self.specs}
        unset = registry.built_in_flags().items()
        flags = {flag: False if parameter.kind is bool else None for flag, (parameter, _) in unset}
        settings = {
            "classes": asdict(context.classes) if context.classes else None,
            "references": context.references,
            "tokenizer": context.tokenizer,
            **({"baseline": context.baseline} if context.baseline else {}),
            **flags,
            **context.flags,
        }
        manifest = {
            **description,
            "layout": asdict(self.layout),
            "metrics": [StoredMetric.of(s.metric, specs[s.metric.name]).to_json() for s in scores],
            "metric_settings": settings,
            "numbers": self.numbers,
            **({"math": True} if self.math else {}),
        }
        folder.finish(manifest, self.rows(scores, keys, kept))

    def rows(
        self, scores: Sequence[Scores], keys: Keys | None = None, kept: Kept | None = None
    ) -> Iterator[dict[str, Any]]:
        """The lines of scores.jsonl. A mean's score is bare, and any other row is a list."""
        means = {s.metric.name for s in scores if s.metric.kind == "mean"}
        for index, (repeat, predictions) in enumerate(self.by_repeat.items()):
            measured = {s.metric.name: s.rows[index].tolist() for s in scores}
            for position, item in enumerate(self.items):
                line: dict[str, Any] = {"item": item.id, "repeat": repeat}
                if keys and keys[repeat]:
                    calls = [sample[item.id] for sample in keys[repeat] if item.id in sample]
                    line["keys"] = [sample[-1] for sample in calls]
                    if any(len(sample) > 1 for sample in calls):
                        line["earlier_keys"] = [sample[:-1] for sample in calls]
                    if repeat in self.winners:  # among those that did not fail
                        before = keys[repeat][: self.winners[repeat][position]]
                        line["sample"] = sum(item.id in sample for sample in before)
                line["prediction"] = predictions[position]
                if repeat in self.probabilities:
                    chances = self.probabilities[repeat][position].tolist()
                    line[PROBABILITIES] = None if math.isnan(chances[0]) else chances
                if samples := self.samples.get(repeat):
                    line["answers"] = samples[position]
                if readings := self.readings.get(repeat):
                    line["readings"] = readings[position]
                if checked := self.checked.get(repeat):
                    line[CHECKS] = checked[position].to_json()
                rows = ((name, rows[position]) for name, rows in measured.items())
                line["scores"] = {name: _stored(row, name in means) for name, row in rows}
                yield line | kept(repeat, position) if kept else line


def _stored(row: Sequence[float], is_mean: bool) -> Any:
    cells = [None if math.isnan(cell) else cell for cell in row]
    return cells[0] if is_mean else cells


def _by_number(references: Sequence[Any]) -> dict[str | None, str]:
    from howsure.core.number_parser import gold_number

    return {gold_number(text): text for text in map(str, references)}


def _checksums(items: Sequence[Item]) -> Ints:
    """They pass over spaces, in which two copies of a benchmark often differ."""
    golds = mapped(_written, references_of(items))
    if inputs := inputs_of(items):
        golds = list(map("\n".join, zip(*(map(_plain, own) for own in inputs), golds, strict=True)))
    return as_array(mapped(_checksum, golds), np.int64)


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace").translate(None, b" \t\r"))


def _written(references: References) -> str:
    if len(references) == 1:
        return _plain(references[0])
    return "\n".join(sorted(set(map(_plain, references))))


def _plain(value: Any) -> str:
    """Words and tags are joined, which is far quicker than writing out their list."""
    try:
        return "\x1f".join(value) if type(value) is list else str(value)
    except TypeError:
        return str(value)
