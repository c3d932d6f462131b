"""Scoring one system on one task: from its outputs to its predictions, scores and notes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.grouping import grouped
from howsure.core.model import Output
from howsure.core.notes import Note, RunName
from howsure.core.scores import Scores
from howsure.core.structured_types import Structured
from howsure.evaluation import diagnostics, squad_threshold, structured
from howsure.evaluation.application_notes import application_notes
from howsure.evaluation.parse import Outputs, Parsed, parse
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.probabilities import with_probabilities
from howsure.metrics.precomputed import with_scale
from howsure.metrics.resampled import sharing_records
from howsure.metrics.usage import Usage
from howsure.runs.predictions import Predictions
from howsure.runs.traces import RunTraces


@dataclass(frozen=True)
class ScoredRun:
    predictions: Predictions
    scores: list[Scores]
    """One for each metric."""
    notes: list[Note]
    variants: list[Scores] = field(default_factory=list)
    """Side figures, such as the score at a tuned threshold."""
    account: Mapping[str, Any] = field(default_factory=dict)
    """What scoring adds to the run's entry in the result, and to run.json."""
    resampled: Sequence[Scores] = ()
    """A user's corpus metrics, with the values that a run folder keeps of them."""
    traces: RunTraces | None = None


def with_models_context(prepared: PreparedTask, repeats: Mapping[str, Outputs]) -> PreparedTask:
    """With the hashes of the tokenizer and the baseline that the outputs name, if they do."""
    firsts = [next(filter(_is_answer, outputs.calls), {}) for outputs in repeats.values()]
    tokenizer, baseline = (
        "+".join(sorted({output[key] for output in firsts if key in output}))
        for key in ("tokenizer", "baseline")
    )
    if not tokenizer:
        return prepared
    context = replace(prepared.context, tokenizer=tokenizer, baseline=baseline)
    return replace(prepared, context=context)


def score_outputs(
    prepared: PreparedTask, system: str, repeats: Mapping[str, Outputs], threshold: float | None
) -> ScoredRun:
    """With a `threshold`, an output whose no-answer score is above it abstains."""
    prepared = with_models_context(prepared, repeats)
    notes: list[Note] = []
    repeats = dict(repeats)
    for repeat, outputs in repeats.items():
        if outputs.lacks_pattern:
            repeats[repeat] = replace(outputs, prompt=None)
            notes.append(diagnostics.taken_as_answers(prepared.who(system, repeat)))
    parsed = {}
    for repeat in repeats:
        who = prepared.who(system, repeat)
        repeats[repeat], parsed[repeat], reading_notes = _read(prepared, who, repeats[repeat])
        notes += reading_notes
    chances = {r: o.probabilities for r, o in repeats.items() if o.probabilities is not None}
    if len(chances) < len(repeats):
        prepared, lacking = prepared.without_probabilities(system)
        chances, notes = {}, [*notes, *lacking]
    needs_losses = not prepared.classes and any(spec.reads_logprobs for spec in prepared.specs)
    if needs_losses and any(None in each.predictions for each in parsed.values()):
        gist = "A failed item has no loss, so there is no perplexity for {}."
        notes.append(prepared.who(system, "").note("not-computed", gist))
        prepared = prepared.without_logprobs(system)
    by_math = any(prepared.compares_math(outputs.prompt) for outputs in repeats.values())
    by_number = any(o.prompt and o.prompt.parser == "number" for o in repeats.values())
    predictions = replace(
        prepared.predictions(system, {repeat: p.predictions for repeat, p in parsed.items()}),
        outputs={repeat: repeats[repeat].of_samples(p.winners) for repeat, p in parsed.items()},
        winners={repeat: p.winners for repeat, p in parsed.items() if p.winners},
        samples={repeat: p.answers for repeat, p in parsed.items() if p.answers != ()},
        math=by_math,
        probabilities=chances,
        checked={repeat: o.checked for repeat, o in repeats.items() if o.checked},
        usage=usage_by_repeat(prepared, repeats),
        numbers=by_number and not by_math and prepared.task.type.predicts != "number",
    )
    for repeat, outputs in repeats.items():
        who = prepared.who(system, repeat)
        notes += diagnostics.diagnose(prepared, who, outputs, predictions, repeat)
        notes += predictions.cautions(prepared.metrics, repeat)
        if prepared.task.type.converses:
            notes += application_notes(prepared, who, outputs)
        if by_math:
            notes += diagnostics.unsettled(prepared, who, predictions.answers(repeat))
    notes += predictions.flaky_notes()
    scored = ScoredRun(predictions, predictions.scores(prepared.metrics), notes)
    no_answer = no_answer_scores(prepared, repeats)
    return scored if no_answer is None else _with_thresholds(prepared, scored, no_answer, threshold)


def _read(
    prepared: PreparedTask, who: RunName, outputs: Outputs
) -> tuple[Outputs, Parsed, list[Note]]:
    """The outputs with any probabilities, their predictions, and what reading them assumed."""
    outputs, notes = with_probabilities(prepared, who, outputs)
    parsed = parse(prepared, outputs)
    if isinstance(prepared.task.type, Structured) and not outputs.is_column:
        parsed, notes = structured.of_model(prepared, who, outputs, parsed)
    return outputs, parsed, notes


def _is_answer(output: Output | None) -> bool:
    return output is not None and "failure" not in output


def usage_by_repeat(
    prepared: PreparedTask, repeats: Mapping[str, Outputs]
) -> dict[str, list[Usage]]:
    return {repeat: o.usage() for repeat, o in repeats.items()} if prepared.reads_usage else {}


def no_answer_scores(prepared: PreparedTask, repeats: Mapping[str, Outputs]) -> Floats | None:
    """Repeats × items, or None unless every output has a score."""
    # A stored prediction has had its threshold applied, so no other can be tried.
    if not prepared.task.may_abstain or any(o.parsed is not None for o in repeats.values()):
        return None
    rows = [
        [o.get("no_answer_score") if o and _is_answer(o) else 0.0 for o in outputs.samples[0]]
        for outputs in repeats.values()
    ]
    return None if any(None in row for row in rows) else np.array(rows, dtype=float)


def _with_thresholds(
    prepared: PreparedTask, answering: ScoredRun, no_answer: Floats, threshold: float | None
) -> ScoredRun:
    """The main scores at a fixed threshold, and variants at tuned ones."""

    def abstaining_above(limit: float) -> Predictions:
        by_repeat = answering.predictions.by_repeat
        kept = {
            repeat: [
                "" if answer is not None and score > limit else answer
                for answer, score in zip(answers, row, strict=True)
            ]
            for (repeat, answers), row in zip(by_repeat.items(), no_answer, strict=True)
        }
        return replace(answering.predictions, by_repeat=kept)

    never_answering = abstaining_above(-math.inf).scores(prepared.metrics)
    variants = [
        variant
        for scores, abstained in zip(answering.scores, never_answering, strict=True)
        if scores.metric.kind == "mean"
        for variant in squad_threshold.threshold_variants(
            scores, abstained.rows[:, :, 0], no_answer
        )
    ]
    fixed, basis = answering.predictions, "the answers as they were given"
    if threshold is not None:
        fixed, basis = abstaining_above(threshold), f"a threshold fixed at {threshold:g}"
    scores = [replace(s, details={"threshold": threshold}) for s in fixed.scores(prepared.metrics)]
    note = Note("fixed-threshold", f"The main scores on {prepared.task.name} are for {basis}.")
    return ScoredRun(fixed, scores, [*answering.notes, note, squad_threshold.NOTE], variants)


def evidence_of(runs: Sequence[ScoredRun]) -> list[Scores]:
    """All scores. A user's metric that declares no range gets the one that all systems show."""
    evidence = [scores for run in runs for scores in (*run.scores, *run.variants)]
    places = grouped(range(len(evidence)), lambda i: (evidence[i].task, evidence[i].metric.name))
    for positions in places.values():
        group = [evidence[position] for position in positions]
        if group[0].metric.bounds is None:
            for position, scaled in zip(positions, with_scale(group, None), strict=True):
                evidence[position] = scaled
    return sharing_records(evidence)
