"""What a function is called with: an item's inputs, and whatever else it asks for by name."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

SUPPLIED = ("messages", "row", "tools", "schema")
_IN_ANY_PLACE = ("messages", "row")


@dataclass(frozen=True)
class FunctionCall:
    arguments: Sequence[Any]
    keywords: Mapping[str, Any] = field(default_factory=dict)
    converses: bool = False
    has_tools: bool = False
    """Whether the function was handed tools, so that the calls in its reply are yet to be run."""


@dataclass(frozen=True)
class Wanted:
    """The arguments that a function asks for by name."""

    places: Sequence[str | None] = ()
    """For each positional parameter, its name if it is supplied, or None for an input."""
    keywords: Sequence[str] = ()

    @classmethod
    def of(cls, function: Callable[..., Any], inputs: int, *, converses: bool) -> Self:
        """On a plain task, a parameter that could take an input or has a default stays its own."""
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # some built-in functions have no signature
            return cls()

        def is_supplied(parameter: inspect.Parameter, is_spare: bool) -> bool:
            is_unset = parameter.default is parameter.empty
            is_unset |= converses and parameter.default is None
            is_free = is_spare or (converses and parameter.name in _IN_ANY_PLACE)
            return parameter.name in SUPPLIED and is_unset and is_free

        places: list[str | None] = []
        for p in (p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)):
            is_spare = len(places) >= inputs or any(places)
            places.append(p.name if is_supplied(p, is_spare) else None)
        keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY and is_supplied(p, True)]
        return cls(places, keywords)

    @property
    def names(self) -> list[str]:
        return [*filter(None, self.places), *self.keywords]

    def call(
        self, inputs: Sequence[Any], supplied: Mapping[str, Any], *, converses: bool
    ) -> FunctionCall:
        """A function that has no place for the inputs, and asks for something else, gets none."""
        left = [] if self.names and None not in self.places else list(inputs)
        arguments = []
        for name in self.places:
            if name is None and not left:
                break
            arguments.append(left.pop(0) if name is None else supplied[name])
        keywords = {
            name: supplied[name] for name in self.names if name not in self.places[: len(arguments)]
        }
        return FunctionCall([*arguments, *left], keywords, converses, "tools" in self.names)


def invoke(function: Callable[..., Any], calls: Sequence[FunctionCall], *, batched: bool) -> Any:
    """A batch gives a list for each argument. A function may change what it gets: it is a copy."""
    calls = [copy.deepcopy(call) if call.converses or call.keywords else call for call in calls]
    if not batched:
        return function(*calls[0].arguments, **calls[0].keywords)
    lists = map(list, zip(*(call.arguments for call in calls), strict=True))
    return function(
        *lists, **{name: [c.keywords[name] for c in calls] for name in calls[0].keywords}
    )
