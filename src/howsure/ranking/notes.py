"""Notes on what a leaderboard's votes can bear."""

from collections.abc import Iterator

import numpy as np
import scipy

from howsure.analysis.limits import FEW_CLUSTERS
from howsure.core.errors import count, listing
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.ranking.leaderboard import Leaderboard
from howsure.ranking.votes import Votes

_MISFIT = 0.001


def about_board(board: Leaderboard) -> Iterator[Note]:
    where = f"In {board.slice}, " if board.slice else "Here "
    yield from _unbeaten(board, where)
    yield from _misfit(board, where)
    if board.clusters and (worth := board.gaps.df.min() + 1) < FEW_CLUSTERS:
        yield Note(
            "few-clusters",
            f"{where}the votes come from {count(board.clusters, 'cluster')} (by "
            f"{board.options.cluster}), "
            f"and some gaps rest on as few as {min(worth, board.clusters):.0f} of equal size. "
            "With so few, intervals may be too narrow.",
        )


def _unbeaten(board: Leaderboard, where: str) -> Iterator[Note]:
    fit = board.fit
    if not (across := fit.added > 0).any():
        return
    first, second = fit.circle[fit.contests.a[across]], fit.circle[fit.contests.b[across]]
    won = fit.wins[across] > 0
    winners = set(np.where(won, first, second).tolist())
    losers = set(np.where(won, second, first).tolist())
    clauses = []
    for circles, alone, together in (
        (winners - losers, "is unbeaten", "together are unbeaten by the rest"),
        (losers - winners, "is winless", "together are winless against the rest"),
    ):
        for circle in sorted(circles, key=lambda circle: np.argmax(fit.circle == circle)):
            names = [
                board.systems[index] for index in np.flatnonzero(fit.circle == circle).tolist()
            ]
            clauses.append(f"{listing(names, most=3)} {alone if len(names) == 1 else together}")
    more = f"; and so for {len(clauses) - 6:,} more" if len(clauses) > 6 else ""
    is_bootstrap = board.options.method == "bootstrap"
    errors = " The errors are the sandwich's, as no resample could differ." if is_bootstrap else ""
    yield Note(
        "unbeaten",
        f"{where}{'; '.join(clauses[:6])}{more}. The votes set no upper limit to such a gap. To "
        "keep it finite, one tie is added, spread over the votes across it; the true gap may be "
        f"larger.{errors}",
    )


def _misfit(board: Leaderboard, where: str) -> Iterator[Note]:
    """Pearson's test over the pairs that have enough votes, with the votes' own variance."""
    fit, tally = board.fit, board.fit.tally
    pairs, pair = np.unique(fit.contests.a * board.k + fit.contests.b, return_inverse=True)
    cell, spread = pair[tally.row], fit.totals * fit.p * (1 - fit.p)
    excess, expected = np.bincount(cell, tally.count * fit.residuals), np.bincount(pair, spread)
    # Ties make votes vary less than the model says, and by more in some pairs than in others.
    squares = np.bincount(cell, tally.count * fit.residuals**2)
    typical = expected * squares.sum() / expected.sum()
    variance = np.maximum(squares, typical)
    if tally.cluster is not None:
        units, unit = np.unique(tally.cluster * len(pairs) + cell, return_inverse=True)
        sums = np.bincount(unit, tally.count * fit.residuals)
        variance = np.maximum(variance, np.bincount(units % len(pairs), sums**2))
    enough = typical >= 1  # not by the pair's own residuals, which would pick out the upsets
    df = float((1 - np.bincount(pair, fit.leverage))[enough].sum())
    terms = np.where(enough, excess**2 / np.maximum(variance, 1), 0)
    if df < 0.5 or scipy.special.chdtrc(df, terms.sum()) >= _MISFIT:
        return
    worst = int(terms.argmax())
    a, b = (board.systems[at] for at in divmod(int(pairs[worst]), board.k))
    votes, wins = (float(values[pair == worst].sum()) for values in (fit.totals, fit.wins))
    yield Note(
        "poor-fit",
        f"{where}one rating for each system does not explain the votes (χ² = {terms.sum():,.0f} on "
        f"{df:,.0f} degrees of freedom). {a} took {wins / votes:.0%} of "
        f"{count(round(votes), 'vote')} against {b}, where the ratings give "
        f"{(wins - excess[worst]) / votes:.0%}. Either who wins depends on the opponent or the "
        "prompt, or the votes are not independent. Try --by for the one, and --cluster for the "
        "other.",
    )


def about_sources(votes: Votes, options: Options) -> Iterator[Note]:
    """A note where a few raters or prompts supply most of the votes."""
    for role in ("rater", "prompt"):
        if (column := votes.labels.get(role)) is None or role in options.by:
            continue
        named = np.array([name != "" for name in column.names])
        sizes = np.sort(np.bincount(column.codes, votes.count)[named])[::-1]
        most = int(np.searchsorted(sizes.cumsum(), votes.count.sum() / 2, side="right")) + 1
        if most > len(sizes) or sizes[0] < 2 or most > max(10, len(sizes) / 10):
            continue
        cluster = votes.labels.get(options.cluster or "")
        allowed = cluster is not None and np.array_equal(cluster.codes, column.codes)
        mend = "" if allowed else f" Pass --cluster {role} for intervals that allow for it."
        yield Note(
            f"few-{role}s",
            f"{sizes[:most].sum() / votes.count.sum():.0%} of the votes come from {most:,} of "
            f"{count(len(sizes), role)}, so the ratings speak mostly for those.{mend}",
        )
