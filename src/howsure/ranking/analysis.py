"""From votes to leaderboards: one for all of them, and one for each slice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.analysis.gate import gate_of
from howsure.analysis.leaderboards import Board
from howsure.analysis.limits import MOST_FITTED_SLICES
from howsure.analysis.multiplicity import with_equivalence
from howsure.core.arrays import positions
from howsure.core.errors import HowsureError, listing, quoted, unknown
from howsure.core.findings import Comparison, Estimate
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.io.coded_columns import slices_of
from howsure.io.column_roles import Roles
from howsure.io.source_names import table_name
from howsure.ranking.bradley_terry import NoFitError, groups_of
from howsure.ranking.leaderboard import Leaderboard
from howsure.ranking.notes import about_board, about_sources
from howsure.ranking.section import RankingSection
from howsure.ranking.votes import Votes, read_votes
from howsure.report.result import Result
from howsure.stats.corrections import adjust

_HIGHEST_RATING = 1e9
Anchor = str | tuple[str, float] | Mapping[str, float] | None


MOST_SYSTEMS = 1000


def rank_table(
    source: Any,
    roles: Roles,
    options: Options,
    *,
    controls: Sequence[str] = (),
    anchor: tuple[str, float] | None = None,
    task: str | None = None,
) -> Result:
    votes, notes = read_votes(source, task or table_name(source, "votes"), roles, controls)
    return rank_votes(votes, options, anchor, notes)


def rank_votes(
    votes: Votes, options: Options, anchor: tuple[str, float] | None, notes: Sequence[Note] = ()
) -> Result:
    _check(votes, options, anchor)
    options = replace(options, cluster=options.cluster or votes.cluster)
    whole, fit_notes = _leaderboards(votes, options, None)
    if not whole:
        raise HowsureError(_no_fit(votes))
    notes, sliced = [*notes, *about_sources(votes, options), *fit_notes], []
    for name in options.by:
        for place, rows in slices_of(votes.labels[name], name):
            fitted, fit_notes = _leaderboards(votes.take(rows), options, place)
            sliced += fitted
            notes += fit_notes
    boards = [*whole, *sliced]
    for board in boards:
        notes += about_board(board)
    if anchor and (adrift := [b.slice for b in boards if anchor[0] not in b.systems]):
        message = f"{anchor[0]} is not in {listing(adrift)}, so there the mean rating is 1000."
        notes.append(Note("not-anchored", message))
    comparisons = [*_compared(whole, options, main=True), *_compared(sliced, options, main=False)]
    comparisons = with_equivalence(comparisons, options)
    tested, estimates = grouped(comparisons, lambda c: c.slice), list[Estimate]()
    for board in boards:
        ratings = Board(board.estimates(anchor), tested.get(board.slice, []))
        ranked, winners_notes = ratings.completed(with_ranks=False)  # which they have
        estimates += ranked
        notes += winners_notes
    if any(estimate.low is None for estimate in estimates):
        message = "Some ratings have no interval, as their votes or clusters are too few to vary."
        notes.append(Note("undefined", message))
    apart = [note.message for note in notes if note.code == "disconnected"]
    section = RankingSection(
        controls=[effect for board in boards for effect in board.effects()],
        next_pairs=[pair for board in boards for pair in board.next_pairs()],
    )
    return Result(
        estimates=tuple(estimates),
        comparisons=tuple(comparisons),
        notes=tuple(notes),
        gate=gate_of(estimates, comparisons, apart, options) if options.fail_on else None,
        sections=(section,),
    )


def _check(votes: Votes, options: Options, anchor: tuple[str, float] | None) -> None:
    if len(votes.systems) > MOST_SYSTEMS:
        raise HowsureError(
            f"{votes.task} has {len(votes.systems):,} systems, past the limit of {MOST_SYSTEMS:,}; "
            "check that its columns a and b hold systems' names"
        )
    for flag, name in (("--anchor", anchor and anchor[0]), ("--baseline", options.baseline)):
        if name is not None and name not in votes.systems:
            raise unknown("system", name, votes.systems, place=flag)
    for name in options.by:
        if (size := len(votes.labels[name].names)) > MOST_FITTED_SLICES:
            raise HowsureError(
                f"--by {name} would make {size:,} boards, past the limit of {MOST_FITTED_SLICES}"
            )
    if options.margin and options.margin.relative:
        raise HowsureError(
            "ratings have no zero to take a share of; give --margin in rating points"
        )
    if options.fail_on and options.baseline is None:
        raise HowsureError("--fail-on needs a --baseline to judge the other systems against")


def _leaderboards(
    votes: Votes, options: Options, place: str | None
) -> tuple[list[Leaderboard], list[Note]]:
    """A board for each group of systems that votes connect, the largest first."""
    k = len(votes.systems)
    pairs = np.flatnonzero(np.bincount(votes.a * k + votes.b))
    group = groups_of(pairs // k, pairs % k, k)
    parts, boards, notes = [(place, votes)], [], []
    if group.any():
        apart = sorted(
            map(votes.take, positions(group[votes.a])), key=lambda part: -len(part.systems)
        )
        parts = [
            (", ".join(filter(None, (place, f"group={number}"))), part)
            for number, part in enumerate(apart, 1)
        ]
        members = "; ".join(f"{name} is {listing(part.systems)}" for name, part in parts[:10])
        message = (
            f"The systems fall into {len(parts):,} groups that never met: {members}. Each has a "
            "board and a scale of its own, and no rating compares with another group's."
        )
        notes.append(Note("disconnected", message))
    for name, part in parts:
        try:
            boards.append(Leaderboard(part, options, name))
        except NoFitError:
            notes.append(Note("undefined", f"There is no board for {name}: {_no_fit(part)}."))
    return boards, notes


def _no_fit(votes: Votes) -> str:
    if not votes.styles:
        return "the votes are too one-sided for any fit; collect more between the closest systems"
    return (
        f"the votes cannot tell the effect of {listing(votes.styles)} from the systems' own "
        "strength, as it never varies within a pair or else decides every vote; collect more "
        "votes, or leave out --control"
    )


def _compared(
    boards: Sequence[Leaderboard], options: Options, *, main: bool
) -> Iterator[Comparison]:
    """These boards' comparisons, corrected as one family."""
    p = np.concatenate([[], *(board.p for board in boards)])
    adjusted = adjust(p, options.correction)
    family = 1 if options.correction == "none" else max(1, int(np.count_nonzero(~np.isnan(p))))
    ends = np.cumsum([len(board.p) for board in boards], dtype=np.int64)
    for board, p_values in zip(boards, np.split(adjusted, ends), strict=False):
        yield from board.comparisons(p_values.tolist(), family, main=main)


def parse_anchor(given: Anchor) -> tuple[str, float] | None:
    if given is None:
        return None
    try:
        ((name, rating),) = (
            given.items()
            if isinstance(given, Mapping)
            else [given.rsplit("=", 1) if isinstance(given, str) else given]
        )
        if abs(float(rating)) <= _HIGHEST_RATING:
            return str(name).strip(), float(rating)
    except (TypeError, ValueError):
        pass
    raise HowsureError(f"--anchor {quoted(given)}: write one system and its rating, as NAME=1000")
