"""A system's probabilities for a task's classes, from a table or from a model's outputs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from howsure.core.arrays import Coded, Floats, texts
from howsure.core.classes import Classes, class_key
from howsure.core.errors import HowsureError, listing
from howsure.core.notes import Note, RunName
from howsure.core.values import is_structured
from howsure.evaluation.label_mapping import LabelRules
from howsure.evaluation.parse import Outputs, Parsed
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
    if values.shape[1] == 1:
        both = [1 - values[:, 0], values[:, 0]]
        return np.column_stack(both if _positive(classes, who) else both[::-1]), []
    names, notes = list(chances.names), []
    by_place = all(map(str.isdigit, names)) and not all(map(classes.named, names))
    if by_place:
        names = [f"LABEL_{place}" for place in range(len(names))]
    labels = rules.map_for(who.system, prepared.task, classes, names)
    is_plain = {*map(class_key, classes.names)} == {"false", "true"}
    if by_place and not is_plain and labels.guesses(names[0]):
        gist = (
            f"The probabilities of {{}} are read in alphabetical order ({listing(classes.names)}). "
            "Confirm or change that with --labels."
        )
        notes.append(who.note("assumed-labels", gist))
    belongs = np.array([[own == name for name in classes.names] for own in labels.by_logit])
    return (values @ belongs).clip(max=1), notes


def _positive(classes: Classes, who: RunName) -> int:
    """The place of the class that a single number is for."""
    names = classes.names
    if len(names) != 2:
        raise HowsureError(
            f"{who} has one number for an item, and the classes are {listing(names)}; give a "
            "probability for each, as columns p0, p1, … or as a list"
        )
    are_numbers = all(name.lstrip("-").isdigit() for name in names)
    if are_numbers and set(names) not in _TWO_NUMBERS and classes.positive is None:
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
    answer = next((o["prediction"] for o in first if o and o["prediction"] is not None), None)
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
    ids = texts(item.id for item in prepared.items)
    table = Table(f"the output of {who}", {"prediction": cells}, keys=ids)
    chances = read_chances(table, Roles(), any_scores=prepared.ranks_only)
    assert chances is not None
    assert prepared.classes is not None
    rules = LabelRules.parse(dict(outputs.labels.overrides) or None if outputs.labels else None)
    values, notes = by_class(prepared, who, chances, rules)
    parsed = Parsed(likeliest(values, prepared.classes))
    return replace(outputs, probabilities=values, parsed=parsed), notes
