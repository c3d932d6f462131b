"""The note for a verdict or a gate that rests on a range taken from the data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from howsure.analysis import verdicts
from howsure.analysis.gate import failing
from howsure.analysis.sheet import Sheet
from howsure.core.errors import count
from howsure.core.findings import Comparison
from howsure.core.metric import Bounds
from howsure.core.notes import Note
from howsure.core.options import Options

Gated = Callable[[Comparison], bool]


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
        if gate_at_stake and one != other:
            loss = (found[at].margin or 0.0) * (-1 if found[at].higher_is_better else 1)
            edges.setdefault(at, []).append(loss)
    shares = {
        at: min(_share(found[at].value or 0.0, edge, bounds) for edge in own)
        for at, own in edges.items()
        if (bounds := contrasts[at].difference.bounds)
    }
    if shares:
        weakest = min(shares, key=lambda at: (not found[at].main, shares[at]))
        yield _note(found[weakest], shares[weakest], verdicts_at_stake, gate=gate_at_stake)


def _share(value: float, edge: float, bounds: Bounds) -> float:
    """The share of items at the far end of the range that would bring the mean to `edge`."""
    end = bounds[0] if edge < value else bounds[1]
    return (value - edge) / (value - end) if value != end else 0.0


def _note(c: Comparison, share: float, verdicts: int, *, gate: bool) -> Note:
    stakes = []
    if verdicts:
        stakes.append("The verdict" if verdicts == 1 else count(verdicts, "verdict"))
    if gate:
        stakes.append("the gate" if stakes else "The gate")
    rests = "rests" if verdicts + gate == 1 else "rest"
    pair = c.system if c.system == c.baseline else f"{c.system} against {c.baseline}"
    where = ", ".join(filter(None, (c.task, c.metric, c.slice)))
    percent = f"{100 * share:.2g}" if 1e-6 <= share < 0.99 else f"{100 * share:.0f}"
    return Note(
        "rare-failures",
        f"{' and '.join(stakes)} {rests} on unseen items being like those seen. Total failures on "
        f"{percent}% of items would overturn {pair} ({where}). If such can happen, pass --method "
        "padded.",
    )
