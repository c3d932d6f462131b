"""How a run was made, as the settings that can move its score, and how runs differ in those."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any

from howsure.core.errors import listing, quoted
from howsure.core.grouping import grouped
from howsure.core.model import is_served
from howsure.core.notes import Note
from howsure.core.scores import Evidence, Scores
from howsure.core.values import as_text, digest

Described = Mapping[str, Any]
"""What run.json says, or would."""
LOGGED = "logged"
"""In the `setup` of scores from another tool's log: the settings that it records."""
_HASHES = {"prompt": "the prompt", "doc_to_text": "the prompt", "grading": "the grading"}
_MOST_VALUES = 4
_WORDING = ("system", "header", "template", "words")


def parsing_of(manifest: Described) -> dict[str, Any]:
    """How its outputs were read. The first release says so only with a model's prompt."""
    prompt = (manifest.get("models") or [{}])[0].get("prompt") or {}
    former = {key: prompt[key] for key in ("parser", "words", "stop") if key in prompt}
    return dict(manifest.get("parsing") or former)


def settings_of(manifest: Described) -> dict[str, Any]:
    """Only those that apply to it. `prompt` is a hash of the wording."""
    if LOGGED in manifest:
        return dict(manifest[LOGGED])
    models, parsing = manifest.get("models") or [{}], parsing_of(manifest)
    first, settings = models[0], dict[str, Any]()
    if prompt := first.get("prompt"):
        wording = [prompt.get(key) for key in _WORDING]
        wording += [prompt["continuation"]] if "continuation" in prompt else []
        if prompt["shots"]:
            wording += [prompt.get("examples"), prompt.get("worked")]
        decoding = first.get("decoding") or {}
        settings = {"prompt": digest(wording)[:6], "shots": prompt["shots"], **decoding}
        settings["answers"] = "generated" if decoding else "scored"
        settings["samples"] = len({model.get("sample") for model in models})
        if prompt["shots"] or decoding.get("temperature"):
            settings["model_seed"] = min(model.get("seed", 0) for model in models)
        if first.get("chat") is not None:
            settings["chat"] = first["chat"]
        if "lm_eval" in prompt:
            settings["system_instruction"] = prompt["system"] or "none"
            settings["doc_to_text"] = prompt.get("doc_to_text")
            settings |= {f"grading:{name}": way for name, way in first.get("grading", {}).items()}
        if is_served(first):
            settings["extra_body"] = first.get("extra_body", {})
    settings |= {key: parsing[key] for key in ("parser", "no_answer_threshold") if key in parsing}
    if "window" in manifest:
        settings |= {"max_length": manifest["window"], "stride": manifest["stride"]}
    return settings | {"task_version": manifest["task_version"]}


def recorded_settings(evidence: Evidence) -> dict[str, Any]:
    """None for a table."""
    if isinstance(evidence, Scores) and {"task_version", LOGGED} & evidence.setup.keys():
        return settings_of(evidence.setup)
    return {}


def written_value(value: Any) -> str:
    text = text_of_setting(value)
    return text if len(text) < 30 else quoted(text, 30)


def text_of_setting(value: Any) -> str:
    text = as_text(list(value) if isinstance(value, tuple) else value)
    return text.lower() if isinstance(value, bool) else text


def different_settings(evidence: Sequence[Evidence], only: str | None = None) -> Iterator[Note]:
    """A note for each task whose runs were made in different ways, or differ in one setting."""
    runs = (entry for entry in evidence if isinstance(entry, Scores))
    for task, group in grouped(runs, lambda scores: scores.task).items():
        values: dict[str, dict[str, dict[str, None]]] = {}
        for scores in {(s.system, id(s.setup)): s for s in group}.values():
            for name, value in recorded_settings(scores).items():
                of_systems = values.setdefault(name, {})
                of_systems.setdefault(scores.system, {})[text_of_setting(value)] = None
        values = {name: own for name, own in values.items() if only in (None, name)}
        if clauses := dict.fromkeys(filter(None, starmap(_differs, values.items()))):
            yield Note(
                "different-settings",
                f"The runs on {task} differ in {', in '.join(clauses)}. That alone can make a gap.",
            )


def _differs(name: str, by_system: Mapping[str, Mapping[str, None]]) -> str:
    """A system's seeds may have several values; only of `model_seed` is that as it should be."""
    if name == "model_seed":
        by_system = {system: {min(values, key=int): None} for system, values in by_system.items()}
    pairs = [(value, system) for system, values in by_system.items() for value in values]
    if len(groups := grouped(pairs, lambda pair: pair[0])) < 2:
        return ""
    sides = [(written_value(v), listing((s for _, s in group), 3)) for v, group in groups.items()]
    shown, left = sides[:_MOST_VALUES], len(sides) - _MOST_VALUES
    more = f", and {left:,} more" if left > 0 else ""
    if hashed := _HASHES.get(name.partition(":")[0]):
        return f"{hashed} ({' against '.join(systems for _, systems in shown)}{more})"
    return f"{name} ({'; '.join(f'{systems}: {value}' for value, systems in shown)}{more})"
