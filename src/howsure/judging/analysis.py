"""The result of judging: the systems' scores, and how far the judges can be trusted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.analysis import leaderboards
from howsure.analysis.analyse import check_is_fraction, check_request
from howsure.analysis.gate import gate_of
from howsure.analysis.measurement_table import pairs_of
from howsure.core.errors import HowsureError, unknown
from howsure.core.findings import Comparison, Estimate, Gate
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.io.coded_columns import Coded
from howsure.judging import agreement
from howsure.judging.biases import biases
from howsure.judging.human_labels import read_human_labels
from howsure.judging.notes import about_samples, unparsed, unreliable
from howsure.judging.section import JudgingSection
from howsure.judging.settings import JudgeConfig
from howsure.judging.store import recorded
from howsure.judging.system_scores import system_scores
from howsure.judging.traces import judged_scores, stored_texts
from howsure.judging.verdicts import BOUNDS, METRICS, Mode, Verdicts
from howsure.metrics.mean import Mean, rate
from howsure.ranking.analysis import rank_votes
from howsure.ranking.votes import Votes
from howsure.report.result import Result
from howsure.runs.folder import saved_notes

_OF_RATINGS = ("unbeaten", "disconnected", "poor-fit", "selected-best")


def check_judging(verdicts: Verdicts, judges: Sequence[str], settings: JudgeConfig) -> None:
    """Refuse what would otherwise fail only after the judges were paid."""
    mode, systems, options = verdicts.mode, verdicts.systems, settings.options
    check_request(systems, list(verdicts.labels), options)
    if mode == "pairwise" and len(systems) < 2:
        raise HowsureError("judge pairwise needs two systems' outputs; judge rate takes one")
    if mode == "pairwise" and settings.failed == "wrong":
        raise HowsureError("a pair with no verdict has no wrong side; pass --failed skip")
    if mode != "rate" and options.margin and not options.margin.relative:
        check_is_fraction("--margin", options.margin.amount, rate(METRICS[mode], None))
    for name in settings.families.keys() - {*systems, *judges}:
        raise unknown("system or judge", name, [*systems, *judges], place="--family")


def from_recorded(source: Any, mode: Mode | None, settings: JudgeConfig) -> Result:
    """Of verdicts already given. With no `mode`, it is an audit of the judges alone."""
    verdicts, folder = recorded(source, settings.roles, mode)
    check_judging(verdicts, verdicts.judges, settings)
    notes = saved_notes(folder.manifest()) if folder else verdicts.notes
    result = judge_result(verdicts, settings, notes, scored=mode is not None)
    if not (folder and mode):
        return result
    judged = judged_scores(verdicts, stored_texts(folder, verdicts), folder.manifest())
    return replace(result, evidence=tuple(judged))


def judge_result(
    verdicts: Verdicts, settings: JudgeConfig, notes: Sequence[Note] = (), *, scored: bool = True
) -> Result:
    """Unless the systems are `scored`, it is an audit of the judges alone."""
    options, human, notes = settings.options, None, list(notes)
    if settings.human is not None:
        human, about_labels = read_human_labels(settings.human, verdicts, settings.roles)
        notes += about_labels
    notes += unparsed(verdicts)
    estimates: list[Estimate] = []
    comparisons: list[Comparison] = []
    if scored and verdicts.scores:
        estimates, comparisons, about_scores = system_scores(verdicts, human, options)
        estimates, winners_notes = _on_leaderboards(verdicts, estimates, comparisons)
        notes += [*about_scores, *winners_notes]
        if verdicts.mode == "pairwise" and len(verdicts.systems) > 2:
            by_unit = Options(level=options.level, cluster="unit", resamples=options.resamples)
            ranking = rank_votes(_votes(verdicts, options), by_unit, None)
            estimates += ranking.estimates
            notes += [n for n in ranking.notes if n.code in _OF_RATINGS]
    if scored:
        notes += about_samples(verdicts, human, options)
    audit: list[Estimate] = []
    if verdicts.mode == "pairwise":
        audit, leanings = biases(verdicts, human, settings.families, options)
        notes += leanings
    if human:
        audit += agreement.with_people(verdicts, human, options)
    if len(verdicts.judges) > 1:
        audit += agreement.among_judges(verdicts, options)
    notes += unreliable(audit)
    if any(interval.low is None for interval in (*estimates, *comparisons, *audit)):
        why = "their verdicts are too few, or never vary"
        notes.append(Note("undefined", f"Some figures are undefined or have no interval: {why}."))
    gate = None
    if options.fail_on:
        gate = _gate(verdicts, comparisons, notes, options, calibrated=human is not None)
    section = JudgingSection(
        mode=verdicts.mode,
        judges=verdicts.judges,
        systems=list(verdicts.systems),
        unparsed=sum(row.said is None for row in verdicts.rows),
    )
    return Result(
        estimates=(*estimates, *(replace(e, details={**e.details, "of": "judge"}) for e in audit)),
        comparisons=tuple(comparisons),
        notes=tuple(dict.fromkeys(notes)),
        gate=gate,
        sections=(section,),
    )


def _on_leaderboards(
    verdicts: Verdicts, estimates: Sequence[Estimate], comparisons: Sequence[Comparison]
) -> tuple[list[Estimate], list[Note]]:
    """A verdict on a pair is no difference of two win rates, and there the ratings have ranks."""
    mode = verdicts.mode
    metric = Mean(name="", bounds=BOUNDS[mode], percent=mode != "rate")
    metrics = {e.place: metric for e in estimates}
    if mode == "pairwise":
        return leaderboards.completed(estimates, (), metrics, with_ranks=False)
    return leaderboards.completed(estimates, comparisons, metrics)


def _gate(
    verdicts: Verdicts,
    comparisons: Sequence[Comparison],
    notes: Sequence[Note],
    options: Options,
    *,
    calibrated: bool,
) -> Gate:
    """It reads the main metric, and fails on any pair that has none."""
    metric = ("calibrated_" if calibrated else "") + METRICS[verdicts.mode]
    read = [comparison for comparison in comparisons if comparison.metric == metric]
    compared = {(c.system, c.baseline) for c in read if c.slice is None}
    lacking = [
        f"{system} has no {metric} against {baseline}, for want of "
        f"{'labels' if calibrated else 'verdicts'}."
        for system, baseline in pairs_of(list(verdicts.systems), options.baseline)
        if (system, baseline) not in compared
    ]
    gaps = [
        n.message
        for n in notes
        if n.code == "missing-predictions"
        or (n.code == "unparsed" and not calibrated)
        or (n.code == "missing-items" and options.fail_on == "unproven" and verdicts.could_turn)
    ]
    # Those notes say what is left out, so the comparisons' own sizes need no check.
    unpaired = [replace(c, paired=False) for c in read]
    failures = gate_of([], unpaired, gaps, options).failures if read else ()
    return Gate(str(options.fail_on), (*failures, *lacking))


def _votes(verdicts: Verdicts, options: Options) -> Votes:
    rows, place = verdicts.readable, {name: at for at, name in enumerate(verdicts.systems)}
    labels = verdicts.labels.get(options.cluster or "")
    units, unit = np.unique(
        [labels[row.item] if labels else row.item for row in rows], return_inverse=True
    )
    sides = np.array([*(place[row.a] for row in rows), *(place[row.b] for row in rows)])
    votes = Votes(
        task=verdicts.task,
        sides=Coded.sorted(sides, verdicts.systems),
        outcome=np.array([row.said for row in rows]),
        count=np.ones(len(rows)),
        labels={"unit": Coded(unit, units.tolist())},
    )
    return votes.take(np.arange(len(rows)))
