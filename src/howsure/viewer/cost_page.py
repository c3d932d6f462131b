"""The page of what the picked runs cost, and of how they were made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from howsure.analysis.analyse import analyse
from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, listing
from howsure.core.grouping import grouped
from howsure.core.limiter import Price, money
from howsure.core.metric import Metric
from howsure.core.options import Options
from howsure.core.scores import MADE_WITH, Scores
from howsure.metrics import usage
from howsure.metrics.context import MetricContext
from howsure.report import figures
from howsure.report.figures import Picture
from howsure.report.item_parts import Passage
from howsure.report.parts import TextTable
from howsure.report.scores import Page
from howsure.report.side_by_side import SideBySide
from howsure.report.word_diff import differences
from howsure.runs.settings import recorded_settings, text_of_setting
from howsure.viewer.item_index import Indexes
from howsure.viewer.picks import Pick

_OF_MODELS = ("spec", "revision", "version", "dtype")
_SHORT = 30
_OF_PROMPTS = ("system", "header", "template", "continuation")


class SettingValue(NamedTuple):
    value: Passage
    systems: str


@dataclass(frozen=True)
class TaskCost:
    title: str
    totals: TextTable | None
    pictures: Sequence[Picture]
    remarks: Sequence[str]
    different: Mapping[str, Sequence[SettingValue]]
    same: Mapping[str, Sequence[SettingValue]]


def costs_of(pick: Pick, options: Options, indexes: Indexes) -> Iterator[TaskCost]:
    for title, task in pick.tasks.items():
        lineup = pick.lineup(task, pick.metrics(task)[0], options.baseline)
        used = _usage(lineup, indexes)
        pictures, remarks = pick.kept(
            (TaskCost, lineup, options), partial(_pictures, used, options)
        )
        if lacking := [side.system for side in lineup.sides if side not in used]:
            remarks = [f"No time or tokens are recorded for {listing(lacking)}.", *remarks]
        settings = _settings(lineup.sides)
        different = {name: values for name, values in settings.items() if values[1:]}
        same = {name: values for name, values in settings.items() if not values[1:]}
        yield TaskCost(title, _totals(used), pictures, remarks, different, same)


def _usage(lineup: SideBySide, indexes: Indexes) -> dict[Scores, Floats]:
    """For the systems that have any: repeats × their own items × `USAGE`."""
    used = {}
    for scores, places, index in zip(lineup.sides, lineup.places, indexes.of(lineup), strict=True):
        own = np.empty((len(scores.repeats), scores.n, index.usage.shape[2]))
        own[:, places[places >= 0]] = index.usage[:, places >= 0]
        if not np.isnan(own).all():
            used[scores] = own
    return used


def _by_metric(scores: Scores, used: Floats) -> Iterator[tuple[Metric, Floats]]:
    """As the metrics `latency`, `output_tokens` and `cost` read a run."""
    yield usage.latency(), used[..., 0]
    yield usage.output_tokens(), used[..., 2]
    if price := scores.setup.get("price"):
        yield usage.cost(context=MetricContext(price=price)), _spent(price, used)


def _spent(price: Sequence[float], used: Floats) -> Floats:
    per_token = [Price(*price).of({"prompt_tokens": n, "output_tokens": 1 - n}) for n in (1, 0)]
    return np.asarray(used[..., 1:] @ np.array(per_token))


def _pictures(used: Mapping[Scores, Floats], options: Options) -> tuple[list[Picture], list[str]]:
    evidence = [
        replace(scores, metric=metric, rows=rows[..., None], by_check={}, weighting=None)
        for scores, own in used.items()
        for metric, rows in _by_metric(scores, own)
        if np.nan_to_num(rows).any()
    ]
    pictures, remarks = list[Picture](), list[str]()
    for name, group in grouped(evidence, lambda scores: scores.metric.name).items():
        baseline = options.baseline if options.baseline in [s.system for s in group] else None
        whole = [replace(s, layout=replace(s.layout, slices=())) for s in group]
        try:
            result = analyse(whole, replace(options, baseline=baseline, by=()))
        except HowsureError as error:
            remarks.append(f"There is no figure of {name}: {error}.")
            continue
        page = Page(result)
        drawn = figures.of_task(page, page.ranked(page.main()[0]))
        pictures += [picture for picture in drawn if isinstance(picture, Picture)]
        remarks += [note.message for note in result.notes if note.code == "missing-scores"]
    return pictures, remarks


def _totals(used: Mapping[Scores, Floats]) -> TextTable | None:
    """Counts of what was spent on these very items, and so with no interval."""
    rows = []
    for scores, own in used.items():
        tokens, price = own[..., 1:].reshape(-1, 2), scores.setup.get("price")
        if not np.isnan(tokens).all():
            spent = money(float(np.nansum(_spent(price, own)))) if price else "no price"
            rows.append([scores.system, *(f"{n:,.0f}" for n in np.nansum(tokens, axis=0)), spent])
    head = ["system", "tokens in", "tokens out", "cost in all"]
    return TextTable(rows, "<>>>", head) if rows else None


def _settings(sides: Sequence[Scores]) -> dict[str, list[SettingValue]]:
    """Each setting's values, with the systems that have each."""
    made = {scores.system: _made_with(scores) for scores in sides}
    settings = {}
    for name in dict.fromkeys(name for own in made.values() for name in own):
        texts = {s: text_of_setting(own[name]) if name in own else None for s, own in made.items()}
        by_value = grouped(texts, texts.__getitem__)
        settings[name] = [
            SettingValue(
                _value(text, [t for t in by_value if t and t != text]), listing(systems, 8)
            )
            for text, systems in by_value.items()
        ]
    return settings


def _value(text: str | None, others: Sequence[str]) -> Passage:
    if not text:
        return Passage("", "not recorded" if text is None else "none", "absent")
    return Passage("", text, marks=differences(text, others[0]) if others and text[_SHORT:] else ())


def _made_with(scores: Scores) -> dict[str, Any]:
    """The prompt's own words stand for the hash of them."""
    setup = scores.setup
    model = (setup.get("models") or [{}])[0]
    prompt, data = model.get("prompt") or {}, setup.get("data") or {}
    settings = recorded_settings(scores)
    return {
        **{"model" if key == "spec" else key: model[key] for key in _OF_MODELS if model.get(key)},
        **{f"prompt's {key}": prompt[key] for key in _OF_PROMPTS if prompt.get(key)},
        **{"prompt's hash" if key == "prompt" else key: own for key, own in settings.items()},
        **({"price": setup["price"]} if setup.get("price") else {}),
        "items": f"{scores.n:,}",
        "seeds": len(scores.repeats),
        **({"data": data["origin"], "data's hash": data["hash"][:16]} if data else {}),
        **setup.get(MADE_WITH, {}),
        **setup.get("packages", {}),
    }
