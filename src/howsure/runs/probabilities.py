"""The probability of each class, from a model's logits or its options' log-probabilities."""

import math
from collections.abc import Sequence

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.classes import Classes
from howsure.core.model import Output, logprobs_of
from howsure.core.prompt import options_of
from howsure.core.task import Item
from howsure.io.probability_columns import softmax
from howsure.runs.run import Record, Run

LOGIT_CLASSES = "logit_classes"
"""Under `parsing` in run.json: for each repeat, the class of each logit."""


def of_outputs(
    outputs: Sequence[Output | None],
    items: Sequence[Item],
    inputs: Sequence[str],
    classes: Classes,
    by_logit: Sequence[str],
) -> Floats | None:
    """Items × classes, with NaN for a failure. None unless every answer has them."""
    columns = {name: column for column, name in enumerate(classes.names)}
    chances = np.zeros((len(items), len(columns)))
    for row, (item, output) in enumerate(zip(items, outputs, strict=True)):
        if output is None or "failure" in output:
            chances[row] = np.nan
            continue
        names, logits = by_logit, output.get("logits")
        if logits is None:  # a server may leave out an option that is too unlikely
            logits = [-math.inf if own is None else own for own in logprobs_of(output)]
            named = dict(zip(inputs, item.inputs, strict=False))
            names = list(options_of(named, {name: name for name in columns}))
        if not logits or len(logits) != len(names):
            return None
        np.add.at(chances[row], [columns[name] for name in names], softmax(np.array([logits]))[0])
    return chances.clip(max=1)


def logit_classes(
    outputs: Sequence[Output | None], predictions: Sequence[str | None], classes: Classes
) -> list[str]:
    """For a run that does not record them: what each logit was read as where it was the largest.

    Empty if that leaves any in doubt.
    """
    seen: dict[int, str] = {}
    for output, predicted in zip(outputs, predictions, strict=True):
        logits = (output or {}).get("logits")
        if logits and predicted is not None:
            largest = logits.index(max(logits))
            if (
                len(logits) != len(classes.names)
                or seen.setdefault(largest, predicted) != predicted
            ):
                return []
    rest = set(classes.names) - set(seen.values())
    if len(rest) > 1 or len(set(seen.values())) < len(seen):
        return []
    return [seen.get(index) or min(rest) for index in range(len(classes.names))]


def of_run(run: Run, records: Sequence[Record], classes: Classes) -> Floats | None:
    """Of one repeat: those that it kept, or else those of its stored outputs."""
    if any(record.probabilities for record in records):
        missing = [math.nan] * len(classes.names)
        return np.array([record.probabilities or missing for record in records])
    raw, repeat = run.manifest.raw, records[0].repeat
    if run.manifest.samples_in(repeat) != 1:
        return None
    outputs = [next(iter(record.outputs), None) for record in records]
    by_logit = raw.get("parsing", {}).get(LOGIT_CLASSES, {}).get(repeat)
    by_logit = by_logit or logit_classes(outputs, [r.prediction for r in records], classes)
    items = [record.item for record in records]
    return of_outputs(outputs, items, raw.get("inputs", ()), classes, by_logit)
