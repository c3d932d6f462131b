"""`howsure show`: a run's items with their answers, and the filter that chooses among them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, Self

import numpy as np

from howsure.core import defaults
from howsure.core.errors import HowsureError, quoted, unknown
from howsure.core.grouping import grouped
from howsure.core.harness import SOURCE
from howsure.core.model import Output
from howsure.core.options import Names, several
from howsure.core.prompt import options_of
from howsure.core.task import Item
from howsure.core.values import as_text
from howsure.evaluation.sections import ItemsSection
from howsure.metrics import registry
from howsure.metrics.error_rates import ErrorRate
from howsure.metrics.pooled_f1 import PooledF1
from howsure.report.privacy import is_private
from howsure.runs.folder import item_row
from howsure.runs.manifest import StoredMetric
from howsure.runs.run import Record, Run
from howsure.runs.settings import parsing_of
from howsure.runs.stored_scores import stored_context

Where = Mapping[str, Any] | Names
ANY, DIFFERENT = "any", "different"
_WHICH = {
    ANY: "in all",
    DIFFERENT: "differ",
    "wrong": "fall short",
    "right": "have full marks",
    "unparsed": "have an answer that cannot be read",
    "cut": "ran out of tokens",
    "failed": "failed",
    "fixed": "are better in the second",
    "broken": "are worse in the second",
    "flaky": "pass only sometimes",
}


@dataclass(frozen=True)
class AnsweredItem:
    item: Item
    answers: Sequence[Mapping[str, Any]]
    kinds: Collection[str]
    """Those that `--only` may name, and `different`."""
    verdicts: Sequence[Mapping[str, Any]] = ()
    sources: Mapping[str, Any] = field(default_factory=dict)

    def texts(self) -> Iterator[Any]:
        yield from (*self.item.inputs, *self.sources.values(), *(self.item.references or ()))
        for answer in self.answers:
            yield from (answer["prediction"], answer.get("failure"), *answer.get("replies", ()))
            yield from (output["prediction"] for output in answer["outputs"])
        yield from (verdict["reply"] for verdict in self.verdicts)

    def row(self) -> dict[str, Any]:
        answers = [{**answer, "outputs": list(answer["outputs"])} for answer in self.answers]
        judged = {"verdicts": self.verdicts} if self.verdicts else {}
        sources = {"sources": self.sources} if self.sources else {}
        return {**item_row(self.item), **sources, "answers": answers, **judged}


@dataclass(frozen=True, kw_only=True)
class ItemFilter:
    kind: str | None
    ids: Sequence[str] = ()
    labels: Mapping[str, Collection[str]] = field(default_factory=dict)
    """An item must have one of the values of each."""
    text: str = ""

    @classmethod
    def parse(
        cls, *, everything: bool, only: str | None, item: Names, where: Where, contains: str | None
    ) -> Self:
        if only not in (None, *defaults.KINDS_SHOWN):
            raise unknown("kind of item", str(only), defaults.KINDS_SHOWN, place="--only")
        if everything and only:
            raise HowsureError("--all and --only say different things; give one")
        if isinstance(where, Mapping):
            where = [f"{name}={value}" for name in where for value in several(where[name])]
        labels: dict[str, set[str]] = {}
        for given in several(where):
            name, equals, value = given.partition("=")
            if not (name and equals):
                raise HowsureError(f"--where {quoted(given)}: write LABEL=VALUE, as in topic=law")
            labels.setdefault(name, set()).add(value)
        ids = list(map(str, several(item)))
        kind = only or (ANY if everything or ids else None)
        return cls(kind=kind, ids=ids, labels=labels, text=(contains or "").casefold())

    def section(self, items: Sequence[AnsweredItem], usual: str, limit: int) -> ItemsSection:
        """`usual` is the kind that is shown unless another is asked for."""
        self._check([each.item for each in items])
        kind = self.kind or usual
        matching = [each for each in items if kind in (ANY, *each.kinds) and self._passes(each)]
        which = _WHICH[kind]
        if self.ids or self.labels or self.text:
            which = "match" if kind == ANY else f"match and {which}"
        shown = [each.row() for each in matching[: max(0, limit)]]
        return ItemsSection(items=shown, matching=len(matching), total=len(items), which=which)

    def _check(self, items: Sequence[Item]) -> None:
        ids = {item.id for item in items}
        for item_id in (item_id for item_id in self.ids if item_id not in ids):
            raise HowsureError(f"there is no item {quoted(item_id)}; ids are like {items[0].id}")
        names = dict.fromkeys(name for item in items for name in item.labels)
        for name, values in self.labels.items():
            if not names:
                raise HowsureError(
                    f"the items keep no labels; repeat their command with --by {name}"
                )
            if name not in names:
                raise unknown("label", name, names, place="--where")
            known = dict.fromkeys(item.labels.get(name, "") for item in items)
            for value in sorted(set(values).difference(known)):
                raise unknown(name, value, known, place="--where")

    def _passes(self, each: AnsweredItem) -> bool:
        if self.ids and each.item.id not in self.ids:
            return False
        if any(each.item.labels.get(name, "") not in among for name, among in self.labels.items()):
            return False
        return not self.text or any(self.text in as_text(t).casefold() for t in each.texts())


def run_items(runs: Sequence[Run], chosen: ItemFilter, limit: int) -> ItemsSection:
    """Of one run, or of the items that two share."""
    shared = {metric.name for metric in runs[-1].manifest.metrics}
    main = next((metric for metric in runs[0].manifest.metrics if metric.name in shared), None)
    if chosen.kind in ("fixed", "broken") and len(runs) == 1:
        raise HowsureError(f"--only {chosen.kind} needs two runs, the earlier one first")
    if chosen.kind in ("wrong", "right", "fixed", "broken", "flaky") and main is None:
        raise HowsureError(f"--only {chosen.kind} needs a metric that each run was scored by")
    records = [grouped(run.each_record(), lambda pair: pair[0].item.id) for run in runs]
    if main and main.source == SOURCE and main.kind == "mean":
        main = _with_range(main, (r for by_id in records for own in by_id.values() for r, _ in own))
    errors = _error_counter(runs, main)
    names = [run.manifest.system for run in runs]
    names = names if len(set(names)) == len(runs) else [str(run.path) for run in runs]
    last_ids, items = {item.id for item in runs[-1].all_items}, []
    for item in (item for item in runs[0].all_items if item.id in last_ids):
        sides = [by_id.get(item.id, []) for by_id in records]
        named = zip(runs, names, sides, strict=True)
        answers = [answer for run, name, own in named for answer in _answers(run, name, item, own)]
        graded = [[record for record, _ in own] for own in sides]
        grades = _graded_kinds(main, graded)
        if errors:
            grades = _kinds_by_errors([list(map(errors, own)) for own in graded])
        kinds = {*grades, *_faults(answers, looks_for=chosen.kind)}
        kinds |= {"flaky"} if main and any(_is_flaky(main, own) for own in graded) else set()
        sources = next((r.sources for own in graded for r in own if r.sources), {})
        items.append(AnsweredItem(item, answers, kinds, sources=sources))
    section = chosen.section(items, DIFFERENT if runs[1:] else "wrong" if main else ANY, limit)
    return replace(section, private=any(is_private(run.manifest.task) for run in runs))


def _with_range(metric: StoredMetric, records: Iterable[Record]) -> StoredMetric:
    """The harness's tasks declare none. As in the analysis, fractions run from 0 to 1."""
    scores = (record.scores[metric.name] for record in records)
    are_fractions = all(0 <= score <= 1 for score in scores if isinstance(score, int | float))
    return replace(metric, bounds=metric.bounds or (0.0, 1.0)) if are_fractions else metric


def _answers(
    run: Run, name: str, item: Item, records: Sequence[tuple[Record, Iterable[Output]]]
) -> Iterator[dict[str, Any]]:
    failure = {"failure": run.failures[item.id]} if item.id in run.failures else {}
    scored = (
        {"scored": _options(run, item)} if "continuation" in parsing_of(run.manifest.raw) else {}
    )
    for record, outputs in records or [
        (Record(item=item, repeat="", prediction=None, scores={}), ())
    ]:
        yield {
            "system": name,
            "repeat": record.repeat,
            "prediction": record.prediction,
            "scores": record.scores,
            "outputs": outputs,
            **({"checks": record.checks.to_json()["samples"]} if record.checks else {}),
            **({"replies": record.replies} if record.replies else {}),
            **failure,
            **scored,
        }


def _options(run: Run, item: Item) -> list[str]:
    """What a run of scored continuations gave a log-probability to."""
    names, classes = run.manifest.raw["inputs"], stored_context(run.manifest).classes
    inputs = dict(zip(names, item.inputs, strict=False))
    options = options_of(inputs, {name: name for name in (classes.names if classes else ())})
    named = [text if text == name else f"{name}. {text}" for name, text in options.items()]
    return named or list(map(as_text, item.references or ()))[:1]


def _faults(answers: Sequence[Mapping[str, Any]], looks_for: str | None) -> Iterator[str]:
    for answer in answers:
        if "failure" in answer:
            yield "failed"
        elif answer["prediction"] is None:
            yield "unparsed"
        # Outputs are on disk, and are read only if they must be.
        if looks_for == "cut" and any(output.get("cut") for output in answer["outputs"]):
            yield "cut"


def _is_flaky(main: StoredMetric, records: Sequence[Record]) -> bool:
    """Whether an item is right in some of its samples or seeds, and wrong in others."""
    passes = {passed for record in records if record.checks for passed in record.checks.passes()}
    if passes or not (main.binary and records):
        return len(passes) > 1
    return 0 < fmean(_merit(main, record) for record in records) < 1


def _graded_kinds(main: StoredMetric | None, sides: Sequence[Sequence[Record]]) -> Iterator[str]:
    """By a metric with a score for each item if there is one, and else by the prediction."""
    by_score = main is not None and main.kind == "mean"
    name = main.name if main else ""
    grades = [[r.scores.get(name) if by_score else r.prediction for r in own] for own in sides]
    if set(map(str, grades[0])) != set(map(str, grades[-1])):
        yield DIFFERENT
    if main is None:
        return
    merits = [[_merit(main, record) for record in own] for own in sides]
    best = 1.0
    if by_score:
        best = main.bounds[main.higher_is_better] if main.bounds else float("nan")
    yield "right" if all(own and set(own) == {best} for own in merits) else "wrong"
    if len(sides) == 2 and all(merits):
        gain = sum(merits[1]) / len(merits[1]) - sum(merits[0]) / len(merits[0])
        gain = gain if main.higher_is_better or not by_score else -gain
        yield from ["fixed"] if gain > 0 else ["broken"] if gain < 0 else []


def _error_counter(
    runs: Sequence[Run], main: StoredMetric | None
) -> Callable[[Record], float] | None:
    """For a metric that pools each item's errors, as WER and span F1 do."""
    manifest = runs[0].manifest
    if not (main and main.built_in and main.kind == "corpus"):
        return None
    if manifest.predictions not in ("tags", "labels") and main.source not in ("wer", "cer"):
        return None
    spec = registry.registered(main.source).for_predictions(manifest.predictions)
    metric = spec.build(stored_context(manifest))
    assert isinstance(metric, ErrorRate | PooledF1)
    return lambda record: float(metric.errors(np.array([record.scores[main.name]]))[0])


def _kinds_by_errors(sides: Sequence[Sequence[float]]) -> Iterator[str]:
    """An item that failed has no counts."""
    yield "right" if all(own and not any(own) for own in sides) else "wrong"
    if not all(sides):
        yield from [DIFFERENT] if any(sides) else []
    elif gain := fmean(sides[0]) - fmean(sides[-1]):
        yield from (DIFFERENT, "fixed" if gain > 0 else "broken")


def _merit(main: StoredMetric, record: Record) -> float:
    if main.kind != "mean":
        return float(record.prediction in (record.item.references or ()))
    score = record.scores.get(main.name)
    return float(score) if isinstance(score, int | float) else float("nan")
