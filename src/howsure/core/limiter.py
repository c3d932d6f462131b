"""The limiter: whether another request may be sent, given what is spent and any interrupt."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from howsure.core.errors import HowsureError, StoppedError, check_range
from howsure.core.interrupts import Interrupt, deferred_interrupts

TOO_LATE = "no whole reply came within --timeout"
_MILLION = 1_000_000


class Price(NamedTuple):
    """For a million tokens, in any currency."""

    prompt: float
    output: float

    def of(self, tokens: Mapping[str, Any]) -> float | None:
        """What an output cost; None if it has no count of tokens."""
        if any(self) and "prompt_tokens" not in tokens:
            return None
        read, written = tokens.get("prompt_tokens", 0), tokens.get("output_tokens", 0)
        return float(read * self.prompt + written * self.output) / _MILLION


def money(amount: float) -> str:
    """To the cent, or to two digits."""
    decimals = 2 if not amount or amount >= 0.1 else 1 - math.floor(math.log10(amount))
    return f"{amount:,.{decimals}f}"


@dataclass
class Limiter:
    """One serves a whole command. A back end that sends several requests at once consults it."""

    max_cost: float | None = None
    spent: float = 0.0
    in_flight: int = 0
    """The back end keeps this, so that it is not closed while replies are on their way."""
    is_paused: bool = False
    """While it is, this model is sent nothing more."""
    reserved: float = 0.0
    """The most that requests in flight, and those that were never answered, could cost."""
    deadline: float = math.inf
    """By `time.monotonic`. Then the work is abandoned, whatever is in flight."""
    _price: Price | None = None
    _dearest: float | None = None
    _next: float | None = None
    """The most that the next request could cost, where the back end says."""
    _interrupt: Interrupt | None = None

    def __post_init__(self) -> None:
        check_range("--max-cost", self.max_cost, 0, 10**12)

    @contextmanager
    def asking(self, price: Price | None) -> Iterator[None]:
        """Be the current limiter, while a model of this price is asked."""
        self._price, self._dearest, self._next, self.in_flight = price, None, None, 0
        self.is_paused = False
        with self.as_current(), deferred_interrupts() as self._interrupt:
            yield

    @contextmanager
    def as_current(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)

    def charge(self, tokens: Mapping[str, Any]) -> None:
        """Count a reply, whether or not it is kept."""
        if self._price and (cost := self._price.of(tokens)) is not None:
            self.spent += cost
            self._dearest = max(cost, self._dearest or 0.0)

    def check_counted(self, name: str) -> None:
        """Refuse to go on, once a model has answered, if its spending cannot be followed."""
        if self.is_capped and self._dearest is None:
            raise HowsureError(
                f"{name} does not count its tokens, so --max-cost cannot be kept to; leave it out"
            )

    @property
    def is_capped(self) -> bool:
        return self.max_cost is not None and bool(self._price and any(self._price))

    @property
    def is_interrupted(self) -> bool:
        return bool(self._interrupt and self._interrupt.signal)

    def reserve(self, most_tokens: Mapping[str, int]) -> float | None:
        """Set aside, and return, the most that a request could cost; None if it may not be sent."""
        self._next = (self._price and self._price.of(most_tokens)) or 0.0
        if not self.allows_request():
            return None
        self.reserved += self._next
        return self._next

    def allows_request(self) -> bool:
        """With no `reserve`, it and each in flight is taken to cost as the dearest so far."""
        if self.is_interrupted or self.is_paused:
            return False
        if self.max_cost is None or not self.is_capped:
            return True
        if self._next is not None:
            return round(self.spent + self.reserved + self._next - self.max_cost, 12) <= 0
        if self._dearest is None:
            return not self.in_flight and self.spent < self.max_cost
        return round(self.spent + (self.in_flight + 1) * self._dearest - self.max_cost, 12) <= 0

    def stop_if_late(self) -> None:
        if time.monotonic() > self.deadline:
            raise StoppedError(TOO_LATE)

    def stop_if_due(self) -> None:
        """Raise if nothing more may be sent, and nothing is left to wait for."""
        self.stop_if_late()
        if self.in_flight or self.is_paused or self.allows_request():
            return
        if self.is_interrupted:
            raise KeyboardInterrupt
        # Adding and taking away may leave a little either side of 0.
        is_owed = self.reserved > 1e-12
        unknown = f" (and up to {money(self.reserved)} with no reply)" if is_owed else ""
        cost = f", which could cost {money(self._next)}" if self._next else ""
        raise StoppedError(
            f"it has spent {money(self.spent)}{unknown}, and --max-cost {self.max_cost:g} leaves "
            f"no room for another request{cost}"
        )


_CURRENT: ContextVar[Limiter | None] = ContextVar("limiter", default=None)


def current_limiter() -> Limiter:
    """Outside a run, one that allows everything."""
    return _CURRENT.get() or Limiter()
