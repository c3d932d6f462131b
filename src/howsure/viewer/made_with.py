"""How some runs were made: each setting's values, with the systems that have each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from howsure.core.errors import listing
from howsure.core.grouping import grouped
from howsure.core.scores import MADE_WITH, Scores
from howsure.report.item_parts import Passage
from howsure.report.word_diff import differences
from howsure.runs.settings import recorded_settings, text_of_setting

_OF_MODELS = ("spec", "revision", "version", "dtype")
_OF_PROMPTS = ("system", "header", "template", "continuation")
_SHORT = 30
"""Up to so many characters, a difference needs no mark to be seen."""


class SettingValue(NamedTuple):
    value: Passage
    systems: str


@dataclass(frozen=True)
class MadeWith:
    different: Mapping[str, Sequence[SettingValue]]
    same: Mapping[str, Sequence[SettingValue]]


def made_with(runs: Sequence[Scores]) -> MadeWith:
    """Runs under one label are numbered."""
    made = {
        f"{system} (run {number})" if labelled[1:] else system: _settings(scores)
        for system, labelled in grouped(runs, lambda scores: scores.system).items()
        for number, scores in enumerate(labelled, 1)
    }
    different, same = dict[str, list[SettingValue]](), dict[str, list[SettingValue]]()
    for name in dict.fromkeys(name for settings in made.values() for name in settings):
        texts = {
            system: text_of_setting(s[name]) if name in s else None for system, s in made.items()
        }
        by_value = grouped(texts, texts.__getitem__)
        values = [
            SettingValue(_value(text, [t for t in by_value if t and t != text]), listing(names, 8))
            for text, names in by_value.items()
        ]
        (different if len(values) > 1 else same)[name] = values
    return MadeWith(different, same)


def _value(text: str | None, others: Sequence[str]) -> Passage:
    if not text:
        return Passage("", "not recorded" if text is None else "none", "absent")
    is_marked = others and len(text) > _SHORT
    return Passage("", text, marks=differences(text, others[0]) if is_marked else ())


def _settings(scores: Scores) -> dict[str, Any]:
    setup = scores.setup
    model = (setup.get("models") or [{}])[0]
    prompt, data = model.get("prompt") or {}, setup.get("data") or {}
    recorded = recorded_settings(scores)
    return {
        **{"model" if key == "spec" else key: model[key] for key in _OF_MODELS if model.get(key)},
        **{f"prompt's {key}": prompt[key] for key in _OF_PROMPTS if prompt.get(key)},
        **{"prompt's hash" if key == "prompt" else key: value for key, value in recorded.items()},
        **({"price": setup["price"]} if setup.get("price") else {}),
        "items": f"{scores.n:,}",
        "seeds": len(scores.repeats),
        **({"data": data["origin"], "data's hash": data["hash"][:16]} if data else {}),
        **setup.get(MADE_WITH, {}),
        **setup.get("packages", {}),
    }
