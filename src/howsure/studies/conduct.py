"""Conducting a study: checking its design, or recording its plan and testing its hypotheses."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from howsure.benchmarks.sections import RunsSection
from howsure.core.errors import HowsureError, StoppedError, listing
from howsure.core.findings import Estimate, Gate
from howsure.core.notes import Note
from howsure.report.result import Result
from howsure.runs.folder import SCORES
from howsure.studies.checklist import checklist, unstated
from howsure.studies.experiment import Bench, Experiment
from howsure.studies.outcomes import Outcome, decide
from howsure.studies.record import Record
from howsure.studies.section import Claim, StudySection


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
    history = Record.of(bench.plan, bench.data, _inputs(experiments)).history(kept=False)
    section = StudySection(plan=bench.plan, record=history, claims=claims, was_run=False)
    return Result(gate=Gate("unmet", tuple(failures), "study check"), sections=(section,))


def run_study(bench: Bench, reason: str | None, fail_on: str | None) -> Result:
    plan, notes = bench.plan, list[Note]()
    experiments = [Experiment(bench, h) for h in plan.hypotheses]
    for each in experiments:
        needed = [key for key in unstated(each) if key in ("direction", "margin")]
        if missing := [*each.lacks, *needed]:
            raise HowsureError(f"{plan.path}, {each.hypothesis.name} lacks {listing(missing)}")
    try:
        claims = list(map(_checked, experiments))
    except StoppedError as error:
        return Result(notes=(Note("incomplete", str(error)),), complete=False)
    blind = all(map(_is_blind, experiments))
    record = Record.of(plan, bench.data, _inputs(experiments), reason=reason, blind=blind)
    record.keep()
    measures = {}
    for each in experiments:
        with _about_hypothesis(each):
            measure, said = each.carry_out()
        notes += said
        if measure:
            measures[each.hypothesis.name] = measure
    outcomes, complete = decide(plan, measures), len(measures) == len(experiments)
    for at, claim in enumerate(claims):
        if (name := claim.hypothesis.name) in outcomes:
            place = list(outcomes).index(name)
            claims[at] = replace(claim, outcome=outcomes[name].word, comparison=place)
    section = StudySection(plan=plan, record=record.history(kept=True), claims=claims, was_run=True)
    results = [found.result for found in outcomes.values()]
    # A study says for itself where it assumed a direction, with the key that mends it.
    notes += [n for result in results for n in result.notes if n.code != "assumed-direction"]
    runs = [run for result in bench.done.values() for run in result.extra.get("runs", ())]
    return Result(
        estimates=tuple(_estimates(outcomes)),
        comparisons=tuple(
            replace(found.comparison, details={**found.comparison.details, "hypothesis": name})
            for name, found in outcomes.items()
        ),
        notes=tuple(dict.fromkeys(notes)),
        gate=_gate(outcomes, fail_on) if fail_on and complete else None,
        complete=complete,
        sections=(section, RunsSection(runs)),
        evidence=tuple(
            e for result in (*bench.done.values(), *results)[::-1] for e in result.evidence
        ),
    )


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
        own["requests"] and not own["stored"] and not Path(own["folder"], SCORES).exists()
        for own in previews.values()
    )


def _estimates(outcomes: Mapping[str, Outcome]) -> Iterator[Estimate]:
    for name, found in outcomes.items():
        c = found.comparison
        for e in found.result.estimates:
            if e.place == c.place and e.slice is None and e.system in (c.system, c.baseline):
                yield replace(e, details={**e.details, "hypothesis": name})


def _gate(outcomes: Mapping[str, Outcome], fail_on: str) -> Gate:
    passing = ("supported",) if fail_on == "unproven" else ("supported", "inconclusive")
    failed = [f"{name} is {own.word}." for name, own in outcomes.items() if own.word not in passing]
    return Gate(fail_on, tuple(failed))
