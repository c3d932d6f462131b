"""The result of `--pick-best`: who is left, each system's score, and the share of the work."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from howsure.analysis import verdicts
from howsure.analysis.early_stopping import at_any_stop, has_stopped
from howsure.analysis.gate import assumed_directions
from howsure.analysis.measurement import Measurement
from howsure.analysis.measurement_table import MeasurementTable, RowKey, RowMeasurements
from howsure.analysis.population import finite_notes
from howsure.core import defaults
from howsure.core.errors import listing
from howsure.core.names import natural
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence
from howsure.report.result import Result
from howsure.selection.elimination import Race
from howsure.selection.lineup import Lineup
from howsure.selection.section import BestSection


def pick_best(
    evidence: Sequence[Evidence],
    options: Options,
    *,
    notes: Sequence[Note],
    asked: Sequence[str],
) -> Result:
    """A run that stopped early counts with all that it was asked; any other, up to where it would
    have stopped."""
    lineup = Lineup.of(evidence, asked, options)
    race, first = lineup.race(options), lineup.systems[0]
    names = [scores.system for scores in lineup.systems]
    is_run = np.array(list(map(has_stopped, lineup.systems)))
    used = np.where(is_run, np.count_nonzero(~np.isnan(lineup.values), axis=1), race.seen)
    measured = {
        name: _measured(lineup, race, place, int(used[place]), options)
        for place, name in enumerate(names)
    }
    row = RowKey(first.task, first.metric.name, split=first.layout.split)
    table = MeasurementTable({row: RowMeasurements(measured)})
    planned = (scores.setup.get("items_planned", 0) for scores in lineup.systems)
    available = max(lineup.values.shape[1], min(max(planned), lineup.size))
    gone = sorted(
        set(range(len(names))) - set(race.kept), key=lambda at: (-race.seen[at], names[at])
    )
    section = BestSection(
        systems=sorted((names[place] for place in race.kept), key=natural),
        evaluations=int(used.sum()),
        evaluations_available=len(names) * available,
        outcome=race.outcome,
        task=first.task,
        metric=first.metric.name,
        items_available=lineup.size,
        margin=options.margin_at(0.0),
        dropped=[{"system": names[place], "after": int(race.seen[place])} for place in gone],
    )
    chosen = [name for name in names if "chosen_from" in measured[name].details]
    return Result(
        estimates=tuple(verdicts.estimates_of(table, options, evidence)),
        notes=(
            *finite_notes(lineup.systems, lineup.size),
            *_on_scores(
                chosen, is_partial=bool((used < lineup.size).any()), is_run=bool(is_run.any())
            ),
            *notes,
            *lineup.notes,
            *assumed_directions(lineup.systems),
        ),
        evidence=tuple(evidence),
        sections=(section,),
    )


def _measured(lineup: Lineup, race: Race, place: int, n: int, options: Options) -> Measurement:
    """The limits of a system that is kept hold for all systems at once, as any might have been."""
    values, systems = lineup.values[place, :n], len(lineup.systems)
    measured = at_any_stop(values, lineup.bounds, options, lineup.size)
    is_kept = place in race.kept
    is_passed_over = race.outcome == "within margin" and race.seen[place] == race.seen.max()
    is_first = is_kept and race.outcome in ("best", "tied")
    details: dict[str, float] = {
        "rank_low": 1 if is_kept or is_passed_over else 2,
        "rank_high": len(race.kept) if is_first else systems,
    }
    if is_kept and n < lineup.size:
        plain = measured.items
        details |= {"plain_low": plain.low, "plain_high": plain.high, "chosen_from": systems}
        level = min(1 - options.alpha / systems, defaults.HIGHEST_LEVEL)
        strict = replace(options, level=level, resamples=defaults.NO_RESAMPLING)
        measured = at_any_stop(values, lineup.bounds, strict, lineup.size)
    return replace(measured, details=details)


def _on_scores(chosen: Sequence[str], *, is_partial: bool, is_run: bool) -> Iterator[Note]:
    if is_partial:
        yield Note(
            "stopped-early",
            "A score is of the items that its system took before it stopped, and its interval is "
            f"for the whole benchmark.{' A full run reuses those outputs.' if is_run else ''}",
        )
    if chosen:
        yield Note(
            "selected-best",
            f"A score that is kept among many is partly luck, and tends to be too good. The "
            f"intervals allow for that: {listing(chosen)}.",
        )
