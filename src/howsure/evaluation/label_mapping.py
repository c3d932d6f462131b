"""Mapping a system's labels to a task's classes: by name, by `--labels`, or by number."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from howsure.core.classes import Classes, bare_id, class_key
from howsure.core.errors import HowsureError, listing, quoted
from howsure.core.model import Output
from howsure.core.options import several
from howsure.core.structured_types import Tagging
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
    numbered: tuple[str, ...] = ()
    """The tags that a tagger's numbers stand for, where they are its own."""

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

    @property
    def listed(self) -> tuple[str, ...]:
        """Its names, if it gives them in the order of their ids."""
        in_order = list(self.targets) == list(map(str, range(len(self.targets))))
        return tuple(self.targets.values()) if in_order else ()

    @property
    def lists_tags(self) -> bool:
        return bool(self.listed) and all(map(TAG.fullmatch, self.listed))


@dataclass
class LabelRules:
    """`--labels`: `[SYSTEM:][TASK:]CLASS,CLASS` in the order of ids, or `OWN=CLASS,…`."""

    rules: list[_Rule]

    @classmethod
    def parse(cls, labels: Labels) -> Self:
        if isinstance(labels, Mapping):
            targets = {_key(label): name for label, name in labels.items()}
            return cls([_Rule(str(labels), [], targets)])
        texts = list(map(str, several(labels.tolist() if hasattr(labels, "tolist") else labels)))  # type: ignore[union-attr]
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

    def renaming(self, system: str, task: Task, classes: Classes | None) -> LabelMap:
        """For entity types, or several labels an item. What is renamed `O` is dropped."""
        known = Classes((*(classes.names if classes else ()), OUTSIDE))
        rules = [rule for rule in self.rules if set(rule.scope) <= _places(system, task)]
        numbered = self._first_tags([rule for rule in rules if rule.scope])
        for rule in (rule for rule in rules if not rule.lists_tags):
            targets = {label: known.named(name) or name for label, name in rule.targets.items()}
            if any(map(known.named, targets.values())):
                rule.used = True
                return LabelMap(known, targets, numbered=numbered)
        return LabelMap(known, numbered=numbered)

    def with_tags(self, task: Task) -> Task:
        """The task with any list such as `O,B-PER,I-PER`, which says what its numbers stand for."""
        if not isinstance(task.type, Tagging):
            return task
        tags = self._first_tags([rule for rule in self.rules if not rule.scope])
        return replace(task, ability=replace(task.type, numbered=tags)) if tags else task

    def _first_tags(self, rules: Sequence[_Rule]) -> tuple[str, ...]:
        for rule in (rule for rule in rules if rule.lists_tags):
            rule.used = True
            return rule.listed
        return ()

    def classes_among(self, golds: Sequence[str]) -> tuple[str, ...]:
        """Those of a list that has all of these, and perhaps some that no item has."""
        wanted = set(map(class_key, golds))
        lists = (rule.listed for rule in self.rules)
        return next((names for names in lists if wanted <= set(map(class_key, names))), ())

    def check_used(self) -> None:
        for rule in self.rules:
            if not rule.used:
                raise HowsureError(
                    f"--labels {quoted(rule.text)} fits no model and task; it must list a task's "
                    "classes, and start with SYSTEM: to override a model's own names"
                )
