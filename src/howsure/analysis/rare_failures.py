"""The `rare-failures` note, for a verdict or a gate that rests on the scores' observed range."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from howsure.analysis import verdicts
from howsure.analysis.gate import failing
from howsure.analysis.measurement import Contrast
from howsure.analysis.measurement_table import MeasurementTable, row_name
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
    table: MeasurementTable,
    comparisons: Sequence[Comparison],
    options: Options,
    gated: Gated = lambda _: True,
) -> Iterator[Note]:
    """The note, if due. The `comparisons` are the table's; `gated` tells those a gate reads."""
    contrasts = [contrast for _, _, contrast in table.contrasts()]
    decided = options.fail_on or any(c.verdict != "inconclusive" for c in comparisons)
    if not (decided and any(contrast.difference.padded for contrast in contrasts)):
        return
    whole = table.with_contrasts(lambda c: replace(c, difference=c.difference.over_whole_range()))
    padded = verdicts.comparisons_of(whole, options)
    edges = {}
    for index, (c, other) in enumerate(zip(comparisons, padded, strict=True)):
        if c.verdict not in ("inconclusive", other.verdict):
            edges[index] = [-(c.margin or 0), c.margin or 0] if c.verdict == "equivalent" else [0.0]
    verdicts_at_stake = len(edges)
    in_gate = [index for index, c in enumerate(comparisons) if gated(c)]
    fails = failing([comparisons[index] for index in in_gate], options)
    would_fail = failing([padded[index] for index in in_gate], options)
    gate_at_stake = any(fails) != any(would_fail)
    for index, now, if_padded in zip(in_gate, fails, would_fail, strict=True):
        if gate_at_stake and now != if_padded:  # of the two, the gate matters more
            margin = comparisons[index].margin or 0.0
            edges[index] = [-margin if comparisons[index].higher_is_better else margin]
    upsets = [
        (not comparisons[index].main, upset, index)
        for index in edges
        for edge in edges[index]
        for upset in _upsets(comparisons[index], contrasts[index], edge)
    ]
    if upsets:
        _, upset, index = min(upsets)
        where = f" ({row_name(comparisons[index])})" if len(comparisons) > 1 else ""
        yield _note(upset, where, verdicts_at_stake, gate=gate_at_stake)


def _upsets(c: Comparison, contrast: Contrast, edge: float) -> Iterator[_Upset]:
    """One system at an end of the range, on items where the other scores as usual."""
    ours, theirs = contrast.system.items.value, contrast.baseline.items.value
    if c.value is None or contrast.system.bounds is None:
        return
    low, high = contrast.system.bounds
    high = high if math.isfinite(high) else 1.0  # of an error rate, with every word wrong
    worst, best = (low, high) if c.higher_is_better else (high, low)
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
    rests = "rests" if len(stakes) == 1 and verdicts <= 1 else "rest"
    subject = "It" if verdicts == 1 else "One"
    if gate:
        subject = "The gate"
    percent = format(100 * upset.share, ".2g" if 1e-6 <= upset.share < 0.99 else ".0f")
    return Note(
        "rare-failures",
        f"{' and '.join(stakes)} {rests} on unseen items being like those seen. {subject} would "
        f"turn if {upset.system} got the {'best' if upset.by_successes else 'worst'} possible "
        f"score on {percent}% of items{where}. If that can happen, pass --method padded.",
    )
