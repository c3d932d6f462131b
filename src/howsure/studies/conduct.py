"""Conducting a study: checking its design, or recording its plan and testing its hypotheses."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from howsure.core.errors import HowsureError, StoppedError, listing
from howsure.core.findings import Comparison, Estimate, Gate
from howsure.core.notes import Note
from howsure.core.scores import Scores
from howsure.evaluation.sections import RunsSection
from howsure.report.privacy import is_private, without_example
from howsure.report.result import Result
from howsure.runs.folder import SCORES
from howsure.studies.checklist import checklist, unstated
from howsure.studies.experiment import Bench, Experiment, Measure
from howsure.studies.plan import Hypothesis, Plan
from howsure.studies.record import PlanRecord
from howsure.studies.section import Claim, StudySection


@dataclass(frozen=True)
class Outcome:
    word: str
    comparison: Comparison
    result: Result
    """At the study's own level, for the two systems' scores."""


def check_study(bench: Bench) -> Result:
    experiments = [Experiment(bench, h) for h in bench.plan.hypotheses]
    try:
        claims = list(map(_checked, experiments))
    except StoppedError as error:
        return Result(notes=(Note("incomplete", str(error)),), complete=False)
    failures = [
        f"{claim.hypothesis.name}, {name}: {point.reason}"
        for claim in claims
        for name, point in claim.checklist.items()
        if point.standing == "unmet"
    ]
    history = PlanRecord.of(bench.plan, bench.data, _inputs(experiments)).history(kept=False)
    section = StudySection(plan=bench.plan, record=history, claims=claims, was_run=False)
    return Result(gate=Gate("unmet", tuple(failures), "study check"), sections=(section,))


def run_study(bench: Bench, reason: str | None, fail_on: str | None) -> Result:
    plan, notes = bench.plan, list[Note]()
    experiments = [Experiment(bench, h) for h in plan.hypotheses]
    for experiment in experiments:
        needed = [key for key in unstated(experiment) if key in ("direction", "margin")]
        if missing := [*experiment.lacks, *needed]:
            raise HowsureError(
                f"{plan.path}, {experiment.hypothesis.name} lacks {listing(missing)}"
            )
    try:
        claims = list(map(_checked, experiments))
    except StoppedError as error:
        return Result(notes=(Note("incomplete", str(error)),), complete=False)
    blind = all(map(_is_blind, experiments))
    record = PlanRecord.of(plan, bench.data, _inputs(experiments), reason=reason, blind=blind)
    record.keep()
    measures = {}
    for experiment in experiments:
        with _about_hypothesis(experiment):
            measure, experiment_notes = experiment.carry_out()
        notes += experiment_notes
        if measure:
            measures[experiment.hypothesis.name] = measure
    outcomes, complete = _decide(plan, measures), len(measures) == len(experiments)
    for at, claim in enumerate(claims):
        if (name := claim.hypothesis.name) in outcomes:
            place = list(outcomes).index(name)
            claims[at] = replace(claim, outcome=outcomes[name].word, comparison=place)
    section = StudySection(plan=plan, record=record.history(kept=True), claims=claims, was_run=True)
    results = [outcome.result for outcome in outcomes.values()]
    # A study says for itself where it assumed a direction, with the key that mends it.
    notes += [n for result in results for n in result.notes if n.code != "assumed-direction"]
    runs = [run for result in bench.done.values() for run in result.extra.get("runs", ())]
    result = Result(
        estimates=tuple(_estimates(outcomes)),
        comparisons=tuple(
            replace(outcome.comparison, details={**outcome.comparison.details, "hypothesis": name})
            for name, outcome in outcomes.items()
        ),
        notes=tuple(dict.fromkeys(notes)),
        gate=_gate(outcomes, fail_on) if fail_on and complete else None,
        complete=complete,
        sections=(section, RunsSection(runs)),
        evidence=tuple(
            e for result in (*bench.done.values(), *results)[::-1] for e in result.evidence
        ),
    )
    # A judge names no task for a table of outputs, so only the plan says that it is private.
    unmarked = (e.hypothesis for e in experiments if e.hypothesis.judge and not e.previews)
    return _without_texts(result) if any(is_private(h.task) for h in unmarked) else result


def _without_texts(result: Result) -> Result:
    """With no example in its notes, and with no judged answer for a report to quote."""
    notes = (without_example(part) for note in result.notes for part in note.parts or (note,))
    evidence = (
        replace(e, private=True) if isinstance(e, Scores) and e.variant == "judged" else e
        for e in result.evidence
    )
    return replace(result, notes=tuple(notes), evidence=tuple(evidence))


def _checked(experiment: Experiment) -> Claim:
    with _about_hypothesis(experiment):
        if not experiment.lacks:
            experiment.check_units()
        return Claim(hypothesis=experiment.hypothesis, checklist=checklist(experiment))


@contextmanager
def _about_hypothesis(experiment: Experiment) -> Iterator[None]:
    try:
        yield
    except StoppedError:
        raise
    except HowsureError as error:
        place = f"{experiment.bench.plan.path}, {experiment.hypothesis.name}"
        raise HowsureError(f"{place}: {error}") from None


def _inputs(experiments: Sequence[Experiment]) -> dict[str, str]:
    return dict(entry for each in experiments if not each.lacks for entry in each.inputs())


def _is_blind(experiment: Experiment) -> bool:
    h, previews = experiment.hypothesis, experiment.previews
    if h.judge or h.by_raters:
        return not experiment.labels
    # A function with no version reuses nothing, though its earlier scores are there to be seen.
    return any(
        job["requests"] and not job["stored"] and not Path(job["folder"], SCORES).exists()
        for job in previews.values()
    )


def _estimates(outcomes: Mapping[str, Outcome]) -> Iterator[Estimate]:
    for name, outcome in outcomes.items():
        c = outcome.comparison
        for e in outcome.result.estimates:
            if e.place == c.place and e.slice is None and e.system in (c.system, c.baseline):
                yield replace(e, details={**e.details, "hypothesis": name})


def _gate(outcomes: Mapping[str, Outcome], fail_on: str) -> Gate:
    passing = ("supported",) if fail_on == "unproven" else ("supported", "inconclusive")
    failed = [f"{name} is {o.word}." for name, o in outcomes.items() if o.word not in passing]
    return Gate(fail_on, tuple(failed))


def _shown(h: Hypothesis, c: Comparison) -> set[str]:
    """Both can hold: a gain may be real, and yet shown to be less than what matters."""
    if c.low is None or c.high is None:
        return set()
    turned = c.higher_is_better == (h.direction == "worse")
    low, high = (-c.high, -c.low) if turned else (c.low, c.high)
    margin = c.margin or 0.0
    if h.direction == "equivalent":
        supported, refuted = -margin < low and high < margin, high < -margin or margin < low
    elif h.direction == "not_worse":
        supported, refuted = -margin < low, high < -margin
    else:
        supported, refuted = c.verdict == h.direction, high < (h.smallest_effect or 0.0)
    return {word for word, holds in (("supported", supported), ("refuted", refuted)) if holds}


def _decide(plan: Plan, measures: Mapping[str, Measure]) -> dict[str, Outcome]:
    """Holm's steps, once for supporting and once for refuting, each with one tail of α.

    In one set of steps, the claims that stayed open would be those whose luck was best, and they
    would get the shares of those refuted. One that has no evidence yet keeps its share.
    """
    measured = {h.name: h for h in plan.hypotheses if h.name in measures}
    nominal = {name: measures[name](level=round(1 - plan.alpha, 12)) for name in measured}

    @cache
    def at(name: str, shares: int) -> Comparison:
        level = round(1 - plan.alpha / shares, 12)
        c = _comparison(
            measured[name], measures[name](level=level) if shares > 1 else nominal[name]
        )
        return replace(c, p_adjusted=None if c.p is None else min(1.0, c.p * shares))

    def shown(name: str, shares: int) -> set[str]:
        return _shown(measured[name], at(name, shares))

    def steps(word: str) -> dict[str, int]:
        """For each hypothesis, how many shared α when it was last tried."""
        tried: dict[str, int] = {}
        shares, waiting = plan.family, list(measured)
        while True:
            tried |= dict.fromkeys(waiting, shares)
            still = [name for name in waiting if word not in shown(name, shares)]
            if len(still) in (0, len(waiting)) or plan.correction == "none":
                return tried
            shares, waiting = shares - len(waiting) + len(still), still

    outcomes, supporting, refuting = {}, steps("supported"), steps("refuted")
    for name in measured:
        # The interval that is reported shows no more than the steps allow.
        shares, word = refuting[name], "refuted"
        if word not in shown(name, shares):
            clear = shown(name, supporting[name]) == {"supported"}
            shares = supporting[name] if clear else max(supporting[name], shares)
            word = "supported" if "supported" in shown(name, shares) else "inconclusive"
        outcomes[name] = Outcome(word, at(name, shares), nominal[name])
    return outcomes


def _comparison(h: Hypothesis, result: Result) -> Comparison:
    metric = f"calibrated_{h.metric}" if h.judge and h.human_labels else None
    for c in result.comparisons:
        if c.main and c.system == h.system and metric in (None, c.metric):
            return c
    why = " ".join(note.message for note in result.notes if note.code.startswith("not-"))
    raise HowsureError(f"{h.name}: {h.system} cannot be compared with {h.baseline}. {why}".strip())
