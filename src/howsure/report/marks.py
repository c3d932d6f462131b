"""The marks on real differences, in a table of tasks by systems."""

from collections.abc import Iterable, Sequence
from string import ascii_lowercase

from howsure.core.findings import Comparison, Estimate
from howsure.core.grouping import grouped
from howsure.report.wording import p_name

_SIGNS = {"better": "▲", "worse": "▼"}


class Marks:
    """Against one baseline a score has a sign; among all pairs, the letters of those it beats."""

    def __init__(self, systems: Sequence[str], comparisons: Iterable[Comparison]) -> None:
        whole = [c for c in comparisons if c.slice is None]
        self._baselines = list(dict.fromkeys(c.baseline for c in whole))
        self._real = grouped((c for c in whole if c.verdict in _SIGNS), lambda c: c.place)
        self._p_name = p_name(whole)
        has_letters = len(systems) <= len(ascii_lowercase)
        is_lettered = bool(self._real) and len(self._baselines) > 1 and has_letters
        self._letters = dict(zip(systems, ascii_lowercase, strict=False)) if is_lettered else {}

    def name(self, system: str) -> str:
        return f"({self._letters[system]}) {system}" if self._letters else system

    def of(self, estimate: Estimate) -> str:
        real, system = self._real.get(estimate.place, ()), estimate.system
        if len(self._baselines) == 1:
            return "".join(_SIGNS[c.verdict] for c in real if c.system == system)
        pairs = ((c.system, c.baseline)[:: 1 if c.verdict == "better" else -1] for c in real)
        beaten = sorted(self._letters.get(loser, "") for winner, loser in pairs if winner == system)
        return f">{''.join(beaten)}" if any(beaten) else ""

    @property
    def legend(self) -> str:
        """Of the marks that appear."""
        rest = f"by the {self._p_name}-value. A gap with no mark is not shown to be real."
        if self._letters:
            return f"A score with >a is better than that of (a), {rest}"
        if len(self._baselines) != 1:
            is_unmarked = self._baselines and not self._real
            return "No score is shown to be better than another." if is_unmarked else ""
        verdicts = sorted({c.verdict for real in self._real.values() for c in real})
        if not verdicts:
            return f"No score is shown to be better or worse than {self._baselines[0]}'s."
        other = " and ▼ worse" if len(verdicts) > 1 else ""
        return f"{_SIGNS[verdicts[0]]} is {verdicts[0]} than {self._baselines[0]}{other}, {rest}"
