"""The note for a verdict or a gate that rests on a range taken from the data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from howsure.analysis import verdicts
from howsure.analysis.gate import failing
from howsure.analysis.measuring import Contrast
from howsure.analysis.sheet import Sheet
from howsure.core.errors import count
from howsure.core.findings import Comparison
from howsure.core.notes import Note
from howsure.core.options import Options

Gated = Callable[[Comparison], bool]


@dataclass(frozen=True, order=True)
class _Upset:
    """Unseen items that would bring a difference to the edge of its verdict."""

    by_successes: bool
    share: float
    system: str


def rare_failures(
    sheet: Sheet, found: Sequence[Comparison], options: Options, gated: Gated = lambda _: True
) -> Iterator[Note]:
    """`found` are the sheet's comparisons, and `gated` tells those that a gate reads."""
    contrasts = [contrast for _, _, contrast in sheet.contrasts()]
    decided = options.fail_on or any(c.verdict != "inconclusive" for c in found)
    if not (decided and any(contrast.difference.padded for contrast in contrasts)):
        return
    whole = sheet.with_contrasts(
        lambda _, __, c: replace(c, difference=c.difference.over_whole_range())
    )
    padded = verdicts.comparisons_of(whole, options)
    edges = {
        at: [-(c.margin or 0), c.margin or 0] if c.verdict == "equivalent" else [0.0]
        for at, (c, other) in enumerate(zip(found, padded, strict=True))
        if c.verdict not in ("inconclusive", other.verdict)
    }
    verdicts_at_stake = len(edges)
    read = [at for at, c in enumerate(found) if gated(c)]
    fails, would = (failing([each[at] for at in read], options) for each in (found, padded))
    gate_at_stake = any(fails) != any(would)
    for at, one, other in zip(read, fails, would, strict=True):
        if gate_at_stake and one != other:  # of the two, the gate matters more
            edges[at] = [(found[at].margin or 0.0) * (-1 if found[at].higher_is_better else 1)]
    upsets = [
        (not found[at].main, upset, at)
        for at, own in edges.items()
        for edge in own
        for upset in _upsets(found[at], contrasts[at], edge)
    ]
    if upsets:
        _, upset, at = min(upsets)
        c = found[at]
        where = f" ({', '.join(filter(None, (c.task, c.metric, c.slice)))})" * (len(found) > 1)
        yield _note(upset, where, verdicts_at_stake, gate=gate_at_stake)


def _upsets(c: Comparison, contrast: Contrast, edge: float) -> Iterator[_Upset]:
    """One system at an end of the range, on items where the other scores as usual."""
    ours, theirs = contrast.system.items.value, contrast.baseline.items.value
    if c.value is None or contrast.system.bounds is None:
        return
    worst, best = contrast.system.bounds[:: 1 if c.higher_is_better else -1]
    for score in (worst, best):
        for system, gap in ((c.system, score - theirs), (c.baseline, ours - score)):
            if min(gap, c.value) < edge < max(gap, c.value):
                yield _Upset(score == best, (c.value - edge) / (c.value - gap), system)


def _note(upset: _Upset, where: str, verdicts: int, *, gate: bool) -> Note:
    stakes = []
    if verdicts:
        stakes.append("The verdict" if verdicts == 1 else count(verdicts, "verdict"))
    if gate:
        stakes.append("the gate" if stakes else "The gate")
    rests = "rests" if verdicts + gate == 1 else "rest"
    what = "The gate" if gate else "It" if verdicts == 1 else "One"
    percent = f"{100 * upset.share:{'.2g' if 1e-6 <= upset.share < 0.99 else '.0f'}}"
    return Note(
        "rare-failures",
        f"{' and '.join(stakes)} {rests} on unseen items being like those seen. {what} would turn "
        f"if {upset.system} got the {'best' if upset.by_successes else 'worst'} possible score on "
        f"{percent}% of items{where}. If that can happen, pass --method padded.",
    )
