"""The design checklist: what can be said of an experiment before anything is spent."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from howsure.contamination.section import OverlapSection
from howsure.core import defaults
from howsure.core.errors import HowsureError, count, listing
from howsure.core.settings import declared, read_settings
from howsure.models.options import GenerationOptions
from howsure.models.registry import Spec, settings_taken
from howsure.power_analysis.section import PowerSection
from howsure.report.wording import Scale
from howsure.studies.experiment import Experiment, stated
from howsure.studies.plan import PlannedSystem

_DISAGREEING = 0.05, 0.3
"""Beyond the effect itself, the share of items on which two systems are taken to differ."""
_STATE_NOISE = "Give a pilot, or sd; or for right-or-wrong scores, agreement."


@dataclass(frozen=True)
class DesignPoint:
    """Where one point of the checklist stands."""

    standing: str
    reason: str
    mend: str | None = None
    figures: dict[str, Any] = field(default_factory=dict)


def _met(reason: str) -> DesignPoint:
    return DesignPoint("met", reason)


def _unmet(reason: str, mend: str) -> DesignPoint:
    return DesignPoint("unmet", reason, mend)


def _unknown(reason: str, mend: str) -> DesignPoint:
    return DesignPoint("unknown", reason, mend or None)


_UNRUNNABLE = _unknown("It cannot be told until the systems, task and metric are given.", "")


def checklist(experiment: Experiment) -> dict[str, DesignPoint]:
    return {
        name: _UNRUNNABLE if needs_design and experiment.lacks else check(experiment)
        for name, (needs_design, check) in _POINTS.items()
    }


def unstated(experiment: Experiment) -> list[str]:
    """What the claim lacks, for any result to contradict it."""
    h = experiment.hypothesis
    size = "margin" if h.has_margin else "smallest_effect"
    keys = "statement", "motivation", "task", "metric", "direction", size
    return [key for key in keys if not str(getattr(h, key) or "").strip()]


def _falsifiable(experiment: Experiment) -> DesignPoint:
    if missing := unstated(experiment):
        return _unmet(f"It has no {listing(missing, most=6)}.", "Fill that in.")
    h = experiment.hypothesis
    refuted = {
        "better": f"that {h.system} gains less than {h.smallest_effect}",
        "worse": f"that {h.system} loses less than {h.smallest_effect}",
        "equivalent": f"a gap of more than {h.margin}",
        "not_worse": f"a loss of more than {h.margin}",
    }
    return _met(f"It is refuted if {h.metric} on {h.task} shows {refuted[h.direction]}.")


def _baseline(experiment: Experiment) -> DesignPoint:
    h = experiment.hypothesis
    if missing := [key for key in experiment.lacks if key not in ("task", "metric")]:
        return _unmet(
            f"It lacks {'; '.join(missing)}.",
            'Name both systems. The least baseline is model = "baseline:majority".',
        )
    first, second = experiment.sides.values()
    # One source of scores may hold both systems, under their own names.
    both = [] if experiment.lacks else list(filter(None, map(experiment.scores, experiment.sides)))
    one_system = len(both) == 2 and np.array_equal(both[0].rows, both[1].rows, equal_nan=True)
    if first == second and (first.model or first.predictions or first.name or one_system):
        return _unmet(
            f"{h.system} and {h.baseline} are defined alike.", "Change what is to be varied."
        )
    return _met(f"{h.system} is compared with {h.baseline}.")


def _same_conditions(experiment: Experiment) -> DesignPoint:
    h, sizes, previews = experiment.hypothesis, experiment.sizes, experiment.previews
    if len(set(sizes.values())) > 1:
        counts = ", ".join(f"{name} has {n:,}" for name, n in sizes.items() if name)
        return _unmet(
            f"The items differ: {counts}, and {sizes['']:,} are compared.",
            "Give both the same items.",
        )
    for name, result in experiment.existing.items():
        if gap := next((n for n in result.notes if n.code == "missing-predictions"), None):
            return _unmet(gap.message, f"Complete the predictions of {name}.")
    runs = {name: preview["repeats"] for name, preview in previews.items()}
    runs |= {name: len(s.repeats) for name in experiment.existing if (s := experiment.scores(name))}
    uneven = len(set(runs.values())) > 1 and "seeds" not in h.varied
    if uneven or any(n < h.seeds for n in runs.values()):
        counts = " and ".join(f"{name} has {count(n, 'run')}" for name, n in runs.items())
        asked = f", and the plan asks for {h.seeds}" if h.seeds > 1 else ""
        return _unmet(
            f"The seeds are not as planned: {counts}{asked}.", "Give both the same seeds."
        )
    for name, preview in previews.items():
        if h.seeds > 1 and not preview["varies"] and "{seed}" not in experiment.sides[name].model:
            return _unmet(
                f"Every run of {name} would be the same: nothing in it is drawn at random.",
                "Give a checkpoint for each seed, as hf:FOLDER/{seed}, or set seeds = 1.",
            )
    if len(previews) < 2:
        same = f"Both have the same {count(sizes[''], 'item')}. " if sizes else ""
        return _unknown(
            f"{same}The examples, order and seeds of outputs made elsewhere cannot be seen.",
            "Check them where the outputs were made.",
        )
    first, second = (
        _conditions(replace(side, model=experiment.bench.plan.model(side.model)))
        | {"shots": previews[name]["shots"]}
        for name, side in experiment.sides.items()
    )
    differ = [key for key in first if first[key] != second[key] and key != "labels"]
    if None in (first["shots"], second["shots"]):  # only one of the two takes prompts
        differ = ["model"]
    if unplanned := [key for key in differ if key not in (h.varied or differ[:1])]:
        return _unmet(
            f"They differ in {listing(differ)}, so a gap could be due to any of those.",
            f"Make {listing(unplanned)} the same, or add that to varied.",
        )
    return _met(
        f"Both get the same {count(sizes[''], 'item')}, examples, order and seeds, and differ in "
        f"{listing(differ) or 'nothing'}."
    )


def _conditions(system: PlannedSystem) -> dict[str, Any]:
    """Its keys. A setting of generation in its model's brackets counts as the key of that name."""
    spec, generation = Spec.parse(system.model), declared(GenerationOptions)
    settings = read_settings(spec.settings, settings_taken(spec), system.model)
    others = {key: value for key, value in settings.items() if key not in generation}
    keys = asdict(system) | {"model": (spec.prefix, spec.name, others)}
    return keys | {key: settings[key] for key in settings if key in generation and key in keys}


def _untuned(experiment: Experiment) -> DesignPoint:
    h = experiment.hypothesis
    mend = "Tune on one split, and test on another."
    if h.tuned or h.split == "train":
        return _unmet("The plan says so." if h.tuned else "These are the training items.", mend)
    if h.tuned is None:
        return _unknown(
            "The plan does not say.",
            "Set tuned = false if no prompt, threshold or checkpoint was chosen on these items.",
        )
    return _met("The plan says that nothing was chosen on these items.")


def _uncontaminated(experiment: Experiment) -> DesignPoint:
    h = experiment.hypothesis
    if not (scan := experiment.scan):
        if h.after:
            return _met(
                f"Only items from {h.after} on are used, which serves if training ended before."
            )
        return _unknown(
            "No training data is named.",
            "List it as corpora, or set after to a date past training.",
        )
    tasks = scan.section(OverlapSection).tasks
    flagged, short = sum(t.flagged for t in tasks), sum(t.too_short for t in tasks)
    items = sum(t.items for t in tasks)
    reason = (
        f"The corpora have {flagged:,} of the {count(items - short, 'item')} that could be judged."
    )
    if h.clean_only:
        return _met(f"{reason} Only clean items are used.")
    if flagged > defaults.NEGLIGIBLE_SHARE * (items - short):
        return _unmet(reason, "Set clean_only = true, or take other items.")
    if 2 * short > items:
        return _unknown(
            f"{reason} Another {short:,} are too short.",
            "Scan them with howsure overlap --min-words.",
        )
    return _met(reason)


def _raters_agree(experiment: Experiment) -> DesignPoint:
    h, bar = experiment.hypothesis, defaults.AGREEMENT_BAR
    if not h.human_labels:
        return _met("No raters are involved.")
    twice = "Have two raters or more label the same items, with a rater column."
    if not experiment.labels:
        return _unknown(f"{h.human_labels} is not there yet.", twice)
    try:
        main = experiment.bench.commands.agree(
            experiment.labels, scale="ordinal" if h.metric == "rating" else None
        ).estimates[0]
    except HowsureError as error:
        return _unknown(f"Their agreement cannot be measured: {error}.", twice)
    reason = f"{main.metric} is {Scale(False, 2).interval(main)}, on {count(main.n, 'item')}."
    if main.low is not None and main.low >= bar:
        return _met(reason)
    if main.value is not None and main.value < bar:
        return _unmet(
            reason, "Mend the guidelines where howsure agree shows disputes, and label again."
        )
    return _unknown(reason, "Label more items twice, to narrow the interval.")


def _judge_calibrated(experiment: Experiment) -> DesignPoint:
    h = experiment.hypothesis
    if not h.judge:
        return _met("No judge is involved.")
    if not h.human_labels:
        return _unmet(
            "Nothing shows that people would agree with the judge.",
            "Name a file as human_labels. study run then says how to draw the sample to label.",
        )
    if not experiment.labels:
        return _unknown(
            f"{h.human_labels} is not there yet.", "study run says how to draw the sample."
        )
    return _met(f"The outcome is corrected by the labels in {h.human_labels}.")


def _large_enough(experiment: Experiment) -> DesignPoint:
    h, plan = experiment.hypothesis, experiment.bench.plan
    if not (h.margin if h.has_margin else h.smallest_effect):
        return _unknown("No effect or margin says how large that is.", "")
    n, (noises, source) = _items(experiment), _noises(experiment)
    if h.margin.endswith("%") and not (noises and "sources" in noises[0]):
        return _unknown(
            f"A margin of {h.margin} is a share of the baseline's score, which is not known.",
            "A margin in percent needs a pilot. Or give it in points, where 0.03 is three.",
        )
    if not noises:
        return _unknown(f"The noise of the difference in {h.metric} is not known.", _STATE_NOISE)
    try:
        needs = [_needed(experiment, noise) for noise in noises]
    except HowsureError as error:
        if h.pilot or "sources" not in noises[0]:
            raise
        return _unknown(f"The scores do not show the noise: {error}.", _STATE_NOISE)
    goal = f"To find a gap of {h.smallest_effect}"
    if h.has_margin:
        what = "gap" if h.direction == "equivalent" else "loss"
        goal = f"To show that the {what} is under {h.margin}"
    shared = f", with α shared among {plan.family}," if plan.family > 1 else ""
    goal += f" with {plan.power:.0%} power{shared}"
    if needs[0] is None or needs[-1] is None:
        return _unmet(f"{goal} takes more seeds: no number of items is enough.", "Add seeds.")
    least, most = needs[0], needs[-1]
    sizes = count(least, "item") if least == most else f"{least:,} to {most:,} items"
    reason = f"{goal} takes {sizes}, {source}." + (f" There are {n:,}." if n else "")
    clustered = "sources" not in noises[0] and any(
        p["clusters"] for p in experiment.previews.values()
    )
    if n and n < least:
        point = _unmet(
            reason,
            f"Use at least {count(least, 'item')}, or claim less: howsure power says what {n:,} "
            f"can show.",
        )
    elif n and n >= most and clustered:
        point = _unknown(f"{reason} They come in clusters, which are worth fewer.", "Give a pilot.")
    elif n and n >= most and h.seeds > 1 and "sources" not in noises[0]:
        point = _unknown(
            f"{reason} That leaves out the spread over seeds.", "Give a pilot with seeds."
        )
    elif n and n >= most:
        point = _met(reason)
    else:
        point = _unknown(reason, _STATE_NOISE if n else "")
    return replace(point, figures={"n": n, "n_needed": least, "n_needed_high": most})


def _items(experiment: Experiment) -> int | None:
    n = experiment.sizes.get("")
    if n and experiment.hypothesis.clean_only and experiment.scan:
        (task,) = experiment.scan.section(OverlapSection).tasks
        return int(n * (1 - (task.flagged + task.too_short) / task.items))
    return n


def _noises(experiment: Experiment) -> tuple[list[dict[str, Any]], str]:
    """As arguments of `power`: one, or the two ends of a range. With where they come from."""
    h = experiment.hypothesis
    if h.pilot:
        options = stated(metric=h.metric, cluster=h.cluster, column=h.column, bounds=h.bounds)
        return [
            {"sources": list(map(experiment.bench.plan.at, h.pilot)), **options}
        ], "by the pilot"
    if h.agreement is not None:
        return [{"agreement": h.agreement}], f"if the two agree on {100 * h.agreement:.3g}%"
    if h.sd is not None:
        options = stated(sd=h.sd, paired=True, bounds=h.bounds)
        return [options], f"if the SD of a difference is {h.sd:g}"
    if len(experiment.existing) == 2:
        options = stated(cluster=h.cluster)
        return [{"sources": [experiment.existing], **options}], "by the noise in their scores"
    if not any(preview["binary"] for preview in experiment.previews.values()):
        return [], ""
    shares = [share + (0 if h.has_margin else h.smallest_effect or 0) for share in _DISAGREEING]
    noises = [{"agreement": 1 - share} for share in shares]
    return noises, f"if the two differ on {shares[0]:.0%} to {shares[1]:.0%} of them"


def _needed(experiment: Experiment, noise: Mapping[str, Any]) -> int | None:
    h, plan, options = experiment.hypothesis, experiment.bench.plan, dict(noise)
    power = experiment.bench.commands.power(
        *options.pop("sources", ()),
        **options,
        **({"margin": h.margin} if h.has_margin else {"effect": h.smallest_effect}),
        **stated(method=h.method),
        power=plan.power,
        level=1 - plan.alpha,
        comparisons=plan.family,
    ).section(PowerSection)
    return power.equivalence["n_for_equivalence"] if h.direction == "equivalent" else power.n


_POINTS: dict[str, tuple[bool, Callable[[Experiment], DesignPoint]]] = {
    "falsifiable": (False, _falsifiable),
    "baseline": (False, _baseline),
    "same_conditions": (True, _same_conditions),
    "large_enough": (True, _large_enough),
    "not_tuned": (False, _untuned),
    "uncontaminated": (True, _uncontaminated),
    "raters_agree": (False, _raters_agree),
    "judge_calibrated": (False, _judge_calibrated),
}
"""With whether each needs the systems and the task."""
