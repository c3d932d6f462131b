"""Mapping a system's labels to a task's classes: by name, by `--labels`, or by number."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from howsure.core.classes import Classes, bare_id, class_key
from howsure.core.errors import HowsureError, listing, quoted
from howsure.core.model import Output
from howsure.core.options import several
from howsure.core.tags import OUTSIDE, TAG
from howsure.core.task import Task

Labels = str | Sequence[str] | Mapping[Any, str] | None


def _key(label: object) -> str:
    index = bare_id(label)
    return class_key(label) if index is None else str(index)


def _places(system: str, task: Task) -> set[str]:
    """What a rule may start with, to be for this system and task."""
    return {system, task.name, task.name.rpartition("/")[2], *task.checkpoints}


@dataclass(frozen=True)
class LabelMap:
    """How one system's labels become one task's classes."""

    classes: Classes
    overrides: Mapping[str, str] = field(default_factory=dict)
    by_logit: Sequence[str] = ()
    """The class of each of a classifier's logits."""

    def guesses(self, label: object) -> bool:
        """Whether a label becomes a class only by its place in an order that no one stated."""
        stated = self.overrides or self.classes.ordered or self.classes.named(label)
        numeric = all(name.isdigit() for name in self.classes.names)
        return not (stated or numeric) and self.classes.numbered(label) is not None

    def renamed(self, name: str) -> str:
        return self.overrides.get(_key(name), name)

    def __call__(self, output: Output) -> str | None:
        if self.by_logit and "logits" in output:
            # Several logits may make one class, as neutral and contradiction make not_entailment.
            top, chances = max(output["logits"]), dict.fromkeys(self.by_logit, 0.0)
            for name, logit in zip(self.by_logit, output["logits"], strict=True):
                chances[name] += math.exp(logit - top)
            return max(chances, key=chances.__getitem__)
        label = output["prediction"]
        return self.overrides.get(_key(label)) or self.classes.find(label)


@dataclass
class _Rule:
    text: str
    scope: list[str]
    targets: dict[str, str]
    used: bool = False


@dataclass
class LabelRules:
    """`--labels`: `[SYSTEM:][TASK:]CLASS,CLASS` in the order of ids, or `OWN=CLASS,…`."""

    rules: list[_Rule]

    @classmethod
    def parse(cls, labels: Labels) -> Self:
        if isinstance(labels, Mapping):
            targets = {_key(label): name for label, name in labels.items()}
            return cls([_Rule(str(labels), [], targets)])
        texts = list(several(labels))
        if len(texts) > 1 and not any(mark in text for text in texts for mark in ",=:"):
            texts = [",".join(texts)]  # a plain list of classes
        rules = []
        for text in texts:
            *scope, body = text.split(":")
            parts = [part.rpartition("=") for part in body.split(",")]
            targets = {_key(label or index): name for index, (label, _, name) in enumerate(parts)}
            rules.append(_Rule(text, scope, targets))
        return cls(sorted(rules, key=lambda rule: -len(rule.scope)))

    def map_for(
        self, system: str, task: Task, classes: Classes, names: Sequence[str] | None
    ) -> LabelMap:
        """`names` are a classifier's own. If they are the task's classes, only a rule that names
        the system overrides them."""
        self_named = names is not None and all(
            classes.named(n) and bare_id(n) is None for n in names
        )
        places = _places(system, task)
        overrides: dict[str, str] = {}
        for rule in self.rules:
            targets = {label: classes.find(name) for label, name in rule.targets.items()}
            suits = set(rule.scope) <= places and (system in rule.scope or not self_named)
            if suits and all(targets.values()):
                overrides = {label: name for label, name in targets.items() if name}
                rule.used = True
                break
        if names is None:
            return LabelMap(classes, overrides)
        if overrides:
            mapped = [overrides.get(_key(n)) or overrides.get(str(i)) for i, n in enumerate(names)]
        else:
            mapped = [classes.find(name) for name in names]
        by_logit = [name for name in mapped if name]
        lacks_class = set(classes.names) - set(by_logit)
        if len(by_logit) < len(names) or (lacks_class and not overrides):
            example = ",".join(["CLASS"] * min(len(names), 6))
            raise HowsureError(
                f"{system} has the labels {listing(names)}, and {task.name} has "
                f"{listing(classes.names)}; use a model for this task, or give the class of each "
                f"label in order, as in --labels {example}"
            )
        return LabelMap(classes, overrides, by_logit)

    def renaming(self, system: str, task: Task, classes: Classes | None) -> LabelMap | None:
        """For entity types, or several labels an item. What is renamed `O` is dropped."""
        known = Classes((*(classes.names if classes else ()), OUTSIDE))
        for rule in self.rules:
            targets = {label: known.named(name) or name for label, name in rule.targets.items()}
            if set(rule.scope) <= _places(system, task) and any(map(known.named, targets.values())):
                rule.used = True
                return LabelMap(known, targets)
        return None

    def numbered_tags(self) -> tuple[str, ...]:
        """A list such as `O,B-PER,I-PER`, which says what numbers stand for."""
        for rule in self.rules:
            tags = tuple(rule.targets.values())
            in_order = list(rule.targets) == list(map(str, range(len(tags))))
            if in_order and not rule.scope and all(map(TAG.fullmatch, tags)):
                rule.used = True
                return tags
        return ()

    def check_used(self) -> None:
        for rule in self.rules:
            if not rule.used:
                raise HowsureError(
                    f"--labels {quoted(rule.text)} fits no model and task; it must list a task's "
                    "classes, and start with SYSTEM: to override a model's own names"
                )
