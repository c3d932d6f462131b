"""A system's probabilities for a task's classes, from a table or from a model's outputs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from howsure.core.arrays import Coded, Floats, distinct
from howsure.core.classes import Classes, class_key
from howsure.core.errors import HowsureError, listing
from howsure.core.item_columns import ids_of, references_of
from howsure.core.notes import Note, RunName
from howsure.core.replies import answer_key
from howsure.core.values import is_structured
from howsure.evaluation.label_mapping import LabelRules
from howsure.evaluation.parse import Outputs, Parsed, first_prediction
from howsure.evaluation.prepare import PreparedTask
from howsure.io.column_roles import Roles
from howsure.io.probability_columns import Chances, read_chances
from howsure.io.table import Table, objects
from howsure.runs.probabilities import of_outputs

_TWO_NUMBERS = ({"0", "1"}, {"-1", "1"})


def classes_with(golds: Sequence[str], names: Sequence[str]) -> Classes:
    """The references' classes, with any that only the probabilities have."""
    names = names if len(names) > 1 else ("0", "1")
    are_named = set(map(class_key, golds)) <= set(map(class_key, names))
    return Classes.of([*golds, *names] if are_named else golds)


def by_class(
    prepared: PreparedTask, who: RunName, chances: Chances, rules: LabelRules
) -> tuple[Floats, list[Note]]:
    """With a column for each of the task's classes, in their order."""
    classes, values = prepared.classes, chances.values
    assert classes is not None
    if len(chances.names) == 1:
        both = [values[:, 0] if values.shape[1] == 2 else 1 - values[:, 0], values[:, -1]]
        return np.column_stack(both if _positive(classes, who) else both[::-1]), []
    names, notes = list(chances.names), list[Note]()
    by_place = all(map(str.isdigit, names)) and not all(map(classes.named, names))
    if by_place:
        names = [f"LABEL_{place}" for place in range(len(names))]
    labels = rules.map_for(who.system, prepared.task, classes, names)
    order = labels.by_logit
    if by_place and not (labels.overrides or classes.ordered):
        order, notes = _sorted(classes.names, who)
    elif "0" in names and not (labels.overrides or _has_gold(prepared, "0")):
        gist = (
            "No reference is 0, and the first probability of {} is still taken for that class. If "
            "the classes count from 1, list them with --labels 1,2,…"
        )
        notes.append(who.note("assumed-labels", gist))
    belongs = np.array([[own == name for name in classes.names] for own in order])
    return (values @ belongs).clip(max=1), notes


def _sorted(names: Sequence[str], who: RunName) -> tuple[Sequence[str], list[Note]]:
    """The order of classes that no one stated, which is scikit-learn's where that is plain."""
    if _are_numbers(names) or {*map(class_key, names)} == {"false", "true"}:
        return sorted(names, key=int) if _are_numbers(names) else names, []
    if sorted(names) != list(names):
        raise HowsureError(
            f"the probabilities of {who} may be in the order {listing(names)} or "
            f"{listing(sorted(names))}; state it with --labels CLASS,CLASS"
        )
    gist = (
        f"The probabilities of {{}} are read in alphabetical order ({listing(names)}). "
        "Confirm or change that with --labels."
    )
    return names, [who.note("assumed-labels", gist)]


def _are_numbers(names: Sequence[str]) -> bool:
    return all(name.removeprefix("-").isdecimal() for name in names)


def _has_gold(prepared: PreparedTask, name: str) -> bool:
    return (name,) in distinct(references_of(prepared.dataset.items))


def _positive(classes: Classes, who: RunName) -> int:
    """The place of the class that a single number is for."""
    names = classes.names
    if len(names) != 2:
        raise HowsureError(
            f"{who} has one number for an item, and the classes are {listing(names)}; give a "
            "probability for each, as columns p0, p1, … or as a list"
        )
    if _are_numbers(names) and set(names) not in _TWO_NUMBERS and classes.positive is None:
        raise HowsureError(f"say which of {listing(names)} the numbers are for, with --positive")
    return names.index(classes.positive_class("a single probability", "give both"))


def likeliest(chances: Floats, classes: Classes) -> Coded:
    codes = np.where(np.isnan(chances[:, 0]), len(classes.names), chances.argmax(axis=1))
    return Coded(codes, [*classes.names, None])


def with_probabilities(
    prepared: PreparedTask, who: RunName, outputs: Outputs
) -> tuple[Outputs, list[Note]]:
    """A model's outputs with their probabilities, if they have any and those are needed."""
    classes, first = prepared.classes, outputs.samples[0]
    if not classes or outputs.probabilities is not None or outputs.parsed or outputs.constant:
        return outputs, []
    answer = first_prediction(first)
    if answer_key(answer) and not all(type(value) in (int, float) for value in answer.values()):
        return outputs, []
    if is_structured(answer) or (prepared.reads_probabilities and isinstance(answer, float)):
        return _returned(prepared, who, outputs)
    if not prepared.reads_probabilities or len(outputs.samples) > 1:
        return outputs, []
    by_logit = outputs.labels.by_logit if outputs.labels else ()
    chances = of_outputs(first, prepared.items, prepared.input_names, classes, by_logit)
    return replace(outputs, probabilities=chances), []


def _returned(prepared: PreparedTask, who: RunName, outputs: Outputs) -> tuple[Outputs, list[Note]]:
    """Of a function that returns them."""
    cells = objects([output and output["prediction"] for output in outputs.samples[0]])
    table = Table(f"the output of {who}", {"prediction": cells}, keys=ids_of(prepared.items))
    chances = read_chances(table, Roles(), any_scores=prepared.ranks_only)
    assert chances is not None
    assert prepared.classes is not None
    rules = LabelRules.parse(dict(outputs.labels.overrides) or None if outputs.labels else None)
    values, notes = by_class(prepared, who, chances, rules)
    parsed = Parsed(likeliest(values, prepared.classes))
    return replace(outputs, probabilities=values, parsed=parsed), notes
