"""An axis: where a value lies along it, in percent, and its ticks at round numbers."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from howsure.core.quantities import as_quantity

_MOST_TICKS, _MARGIN = 5, 0.04


class Tick(NamedTuple):
    place: float
    label: str


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    """Its ends, once `scaled`."""
    marked: Sequence[tuple[float, str]]
    scaled: Callable[[float], float] = float

    @classmethod
    def linear(cls, name: str, values: Iterable[float], margin: float = _MARGIN) -> Self:
        low, high = _ends(values, margin)
        return cls(name, low, high, _labelled(_round_numbers(low, high)))

    @classmethod
    def logarithmic(cls, name: str, values: Sequence[float], unit: float) -> Self:
        """From `unit` on. A 0 lies a little before that."""

        def scaled(value: float) -> float:
            return math.log10(value / unit) if value >= unit else 0.3 * (value / unit - 1)

        low, high = _ends(map(scaled, values), _MARGIN)
        powers = range(math.floor(math.log10(unit)), math.ceil(math.log10(max(values))) + 1)
        for steps in ((1,), (1, 2, 5), range(1, 10)):
            numbers = (float(f"{step}e{power}") for power in powers for step in steps)
            if len(ticks := [x for x in numbers if x >= unit and scaled(x) <= high]) > 2:
                break
        ticks = ticks[:: math.ceil(len(ticks) / _MOST_TICKS) or 1]
        has_room = min(values) == 0 and all(scaled(x) - scaled(0) > (high - low) / 9 for x in ticks)
        return cls(
            f"{name}, log scale", low, high, _labelled([0, *ticks] if has_room else ticks), scaled
        )

    @classmethod
    def of_names(cls, name: str, names: Sequence[str]) -> Self:
        """Their places are 0, 1, 2 and so on."""
        marked = list(enumerate(names))[:: math.ceil(len(names) / (_MOST_TICKS - 1))]
        return cls(name, -0.5, len(names) - 0.5, marked)

    def place(self, value: float) -> float:
        return round(100 * (self.scaled(value) - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> list[Tick]:
        return [Tick(self.place(value), label) for value, label in self.marked]


def _ends(values: Iterable[float], margin: float) -> tuple[float, float]:
    finite = [value for value in values if math.isfinite(value)]
    low, high = min(finite), max(finite)
    is_point = math.isclose(low, high)
    room = (abs(low) / 10 or 1) if is_point else margin * (high - low)
    return low - room, high + room


def _round_numbers(low: float, high: float) -> list[float]:
    power = math.floor(math.log10(high - low)) - 1
    for step in (float(f"{digits}e{power}") for digits in (1, 2, 2.5, 5, 10, 20, 25)):
        first, last = math.ceil(low / step), math.floor(high / step)
        if last - first < _MOST_TICKS:
            break
    return [float(f"{step * multiple:.12g}") for multiple in range(first, last + 1)]


def _labelled(values: Sequence[float]) -> list[tuple[float, str]]:
    return [(value, ("−" if value < 0 else "") + as_quantity(abs(value))) for value in values]
