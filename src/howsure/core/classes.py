"""A classification task's classes, and how other names for them are recognised."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Self

from howsure.core.errors import HowsureError, listing, unknown
from howsure.core.names import fold, natural

_BARE = re.compile(r"(?:label_?)?([0-9]{1,6})")
_WHOLE = re.compile(r"(-?[0-9]+)\.0*")
_POSITIVE = {"1", "true", "yes", "positive", "pos"}


@lru_cache(maxsize=8192, typed=True)
def class_key(label: object) -> str:
    """The form in which labels are compared. `1.0` is `1`, as data frames turn one into it."""
    key = fold(str(label))
    return whole[1] if (whole := _WHOLE.fullmatch(key)) else key


@lru_cache(maxsize=8192, typed=True)
def bare_id(label: object) -> int | None:
    """The number in a label that says nothing else: `LABEL_1` or `1`."""
    key = class_key(label)
    if key in ("false", "true"):
        return int(key == "true")
    return int(bare[1]) if (bare := _BARE.fullmatch(key)) else None


@dataclass(frozen=True)
class Classes:
    """Class names, in the order of the data's ids."""

    names: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict, hash=False)
    positive: str | None = None
    ordered: bool = True
    """False where no one stated an order, and it is merely alphabetical."""

    @classmethod
    def of(cls, labels: Iterable[object], positive: str | None = None) -> Self:
        """The classes that some labels hold, in natural order."""
        spellings = {class_key(label): label.strip() for label in sorted(set(map(str, labels)))}
        names = (key if _WHOLE.fullmatch(name) else name for key, name in spellings.items())
        return cls(
            tuple(sorted(names, key=lambda name: natural(fold(name)))),
            positive=positive,
            ordered=False,
        )

    @cached_property
    def _known(self) -> dict[str, str]:
        pairs = [*self.aliases.items(), *((name, name) for name in self.names)]
        return {class_key(other): name for other, name in pairs}

    def named(self, label: object) -> str | None:
        """The class that a label names."""
        key = class_key(label)
        return self._known.get(key) or self._known.get(key.removesuffix("."))

    def numbered(self, label: object) -> str | None:
        """The class that a bare id stands for, if ids follow the data's order."""
        index = bare_id(label)
        # Among classes called 1 to 5, a plain 0 is a wrong answer and not the first class.
        rival = class_key(label).isdigit() and any(name.isdigit() for name in self.names)
        return None if index is None or rival or index >= len(self.names) else self.names[index]

    def find(self, label: object) -> str | None:
        return self.named(label) or self.numbered(label)

    def positive_class(self, needed_by: str = "f1", otherwise: str = "use macro_f1") -> str:
        """The class whose F1 or probability is meant."""
        if self.positive is not None:
            if name := self.named(self.positive):
                return name
            raise unknown("positive class", self.positive, self.names)
        likely = [name for name in self.names if class_key(name) in _POSITIVE]
        if len(self.names) > 2 or len(likely) != 1:
            raise HowsureError(
                f"{needed_by} needs to know which of {listing(self.names)} is the positive class; "
                f"name it with --positive, or {otherwise}"
            )
        return likely[0]
