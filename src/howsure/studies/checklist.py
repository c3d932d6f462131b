"""The design checklist: what can be said of an experiment before anything is spent."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from howsure.core import defaults
from howsure.core.errors import HowsureError, count, listing
from howsure.report.wording import Scale
from howsure.studies.experiment import Experiment
from howsure.studies.points import Point, met, unknown, unmet
from howsure.studies.sizing import large_enough
from howsure.verbs.agree import agree

_UNRUNNABLE = unknown("It cannot be told until the systems, task and metric are given.", "")


def checklist(experiment: Experiment) -> list[dict[str, Any]]:
    rows = []
    for name, (needs_design, check) in _POINTS.items():
        point = _UNRUNNABLE if needs_design and experiment.lacks else check(experiment)
        rows.append({"point": name, **asdict(point)})
    return rows


def unstated(experiment: Experiment) -> list[str]:
    """What the claim lacks, for any result to contradict it."""
    h = experiment.hypothesis
    size = "margin" if h.has_margin else "smallest_effect"
    keys = "statement", "motivation", "task", "metric", "direction", size
    return [key for key in keys if not str(getattr(h, key) or "").strip()]


def _falsifiable(experiment: Experiment) -> Point:
    if missing := unstated(experiment):
        return unmet(f"It has no {listing(missing, most=6)}.", "Fill that in.")
    h = experiment.hypothesis
    refuted = {
        "better": f"that {h.system} gains less than {h.smallest_effect}",
        "worse": f"that {h.system} loses less than {h.smallest_effect}",
        "equivalent": f"a gap of more than {h.margin}",
        "not_worse": f"a loss of more than {h.margin}",
    }
    return met(f"It is refuted if {h.metric} on {h.task} shows {refuted[h.direction]}.")


def _baseline(experiment: Experiment) -> Point:
    h = experiment.hypothesis
    if missing := [key for key in experiment.lacks if key not in ("task", "metric")]:
        return unmet(
            f"It lacks {'; '.join(missing)}.",
            'Name both systems. The least baseline is model = "baseline:majority".',
        )
    first, second = experiment.sides.values()
    # One source of scores may hold both systems, under their own names.
    both = [] if experiment.lacks else list(filter(None, map(experiment.scores, experiment.sides)))
    one_system = len(both) == 2 and np.array_equal(both[0].rows, both[1].rows, equal_nan=True)
    if first == second and (first.model or first.predictions or first.name or one_system):
        return unmet(
            f"{h.system} and {h.baseline} are defined alike.", "Change what is to be varied."
        )
    return met(f"{h.system} is compared with {h.baseline}.")


def _same_conditions(experiment: Experiment) -> Point:
    h, sizes, previews = experiment.hypothesis, experiment.sizes, experiment.previews
    if len(set(sizes.values())) > 1:
        each = ", ".join(f"{name} has {n:,}" for name, n in sizes.items() if name)
        return unmet(
            f"The items differ: {each}, and {sizes['']:,} are compared.",
            "Give both the same items.",
        )
    for name, result in experiment.existing.items():
        if gap := next((n for n in result.notes if n.code == "missing-predictions"), None):
            return unmet(gap.message, f"Complete the predictions of {name}.")
    runs = {name: preview["repeats"] for name, preview in previews.items()}
    runs |= {name: len(s.repeats) for name in experiment.existing if (s := experiment.scores(name))}
    uneven = len(set(runs.values())) > 1 and "seeds" not in h.varied
    if uneven or any(n < h.seeds for n in runs.values()):
        each = " and ".join(f"{name} has {count(n, 'run')}" for name, n in runs.items())
        asked = f", and the plan asks for {h.seeds}" * (h.seeds > 1)
        return unmet(f"The seeds are not as planned: {each}{asked}.", "Give both the same seeds.")
    for name, preview in previews.items():
        if h.seeds > 1 and not preview["varies"] and "{seed}" not in experiment.sides[name].model:
            return unmet(
                f"Every run of {name} would be the same: nothing in it is drawn at random.",
                "Give a checkpoint for each seed, as hf:FOLDER/{seed}, or set seeds = 1.",
            )
    if len(previews) < 2:
        same = f"Both have the same {count(sizes[''], 'item')}. " if sizes else ""
        return unknown(
            f"{same}The examples, order and seeds of outputs made elsewhere cannot be seen.",
            "Check them where the outputs were made.",
        )
    first, second = (
        {**asdict(side), "shots": previews[name]["shots"]}
        for name, side in experiment.sides.items()
    )
    differ = [key for key in first if first[key] != second[key] and key != "labels"]
    if None in (first["shots"], second["shots"]):  # only one of the two takes prompts
        differ = ["model"]
    if unplanned := [key for key in differ if key not in (h.varied or differ[:1])]:
        return unmet(
            f"They differ in {listing(differ)}, so a gap could be due to any of those.",
            f"Make {listing(unplanned)} the same, or add that to varied.",
        )
    return met(
        f"Both get the same {count(sizes[''], 'item')}, examples, order and seeds, and differ in "
        f"{listing(differ) or 'nothing'}."
    )


def _untuned(experiment: Experiment) -> Point:
    h = experiment.hypothesis
    mend = "Tune on one split, and test on another."
    if h.tuned or h.split == "train":
        return unmet("The plan says so." if h.tuned else "These are the training items.", mend)
    if h.tuned is None:
        return unknown(
            "The plan does not say.",
            "Set tuned = false if no prompt, threshold or checkpoint was chosen on these items.",
        )
    return met("The plan says that nothing was chosen on these items.")


def _uncontaminated(experiment: Experiment) -> Point:
    h = experiment.hypothesis
    if not (scan := experiment.scan):
        if h.after:
            return met(
                f"Only items from {h.after} on are used, which serves if training ended before."
            )
        return unknown(
            "No training data is named.",
            "List it as corpora, or set after to a date past training.",
        )
    found = scan.extra["overlap"]["tasks"]
    flagged, items, short = (
        sum(t[key] for t in found) for key in ("flagged", "items", "too_short")
    )
    said = (
        f"The corpora have {flagged:,} of the {count(items - short, 'item')} that could be judged."
    )
    if h.clean_only:
        return met(f"{said} Only clean items are used.")
    if flagged > defaults.NEGLIGIBLE_SHARE * (items - short):
        return unmet(said, "Set clean_only = true, or take other items.")
    if 2 * short > items:
        return unknown(
            f"{said} Another {short:,} are too short.",
            "Scan them with howsure overlap --min-words.",
        )
    return met(said)


def _raters_agree(experiment: Experiment) -> Point:
    h, bar = experiment.hypothesis, defaults.AGREEMENT_BAR
    if not h.human_labels:
        return met("No raters are involved.")
    twice = "Have two raters or more label the same items, with a rater column."
    if not experiment.labels:
        return unknown(f"{h.human_labels} is not there yet.", twice)
    try:
        main = agree(
            experiment.labels, scale="ordinal" if h.metric == "rating" else None
        ).estimates[0]
    except HowsureError as error:
        return unknown(f"Their agreement cannot be measured: {error}.", twice)
    said = f"{main.metric} is {Scale(False, 2).figure(main)}, on {count(main.n, 'item')}."
    if main.low is not None and main.low >= bar:
        return met(said)
    if main.value is not None and main.value < bar:
        return unmet(
            said, "Mend the guidelines where howsure agree shows disputes, and label again."
        )
    return unknown(said, "Label more items twice, to narrow the interval.")


def _judge_calibrated(experiment: Experiment) -> Point:
    h = experiment.hypothesis
    if not h.judge:
        return met("No judge is involved.")
    if not h.human_labels:
        return unmet(
            "Nothing shows that people would agree with the judge.",
            "Name a file as human_labels. study run then says how to draw the sample to label.",
        )
    if not experiment.labels:
        return unknown(
            f"{h.human_labels} is not there yet.", "study run says how to draw the sample."
        )
    return met(f"The outcome is corrected by the labels in {h.human_labels}.")


_POINTS: dict[str, tuple[bool, Callable[[Experiment], Point]]] = {
    "falsifiable": (False, _falsifiable),
    "baseline": (False, _baseline),
    "same_conditions": (True, _same_conditions),
    "large_enough": (True, large_enough),
    "not_tuned": (False, _untuned),
    "uncontaminated": (True, _uncontaminated),
    "raters_agree": (False, _raters_agree),
    "judge_calibrated": (False, _judge_calibrated),
}
"""With whether each needs the systems and the task."""
