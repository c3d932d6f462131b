"""Settings of models and metrics: declared once by their owner, and written `NAME(key=value)`.

An owner is a function. Its settings are its keyword-only arguments that have defaults, and the
fields of any `Settings` that it takes. The command line's flags are made from the same
declarations, so this module imports nothing heavy.
"""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Self, Union, get_args, get_origin

from howsure.core.errors import HowsureError, check_range, quoted, unknown

_QUOTED = r""""(?:[^"\\]|\\.)*+"|(?<!\w)'[^']*+'"""
_BRACKETS = re.compile(
    rf"(.+?)\(\s*((?:[A-Za-z_][\w-]*\s*=(?:{_QUOTED}|[^()])*+)?)\)\s*", re.DOTALL
)
_UNCLOSED = re.compile(r"[^(]+\(\s*[A-Za-z_][\w-]*\s*=[^)]*")
_PIECES = re.compile(rf"({_QUOTED}|[\[\]{{}},])")
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "a text"}


@dataclass(frozen=True)
class Setting:
    """What a setting's type cannot say. It goes in `Annotated`."""

    help: str
    metavar: str = ""
    flag: str | bool = False
    """The keyword argument, and so the flag, that also feeds it. True is its own name."""
    within: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Parameter:
    """One declared setting."""

    name: str
    kind: Any
    default: Any
    about: Setting

    @classmethod
    def of(cls, parameter: inspect.Parameter) -> Self:
        kind, about = parameter.annotation, Setting("")
        if get_origin(kind) is Annotated:
            kind, *extras = get_args(kind)
            about = next((extra for extra in extras if isinstance(extra, Setting)), about)
        if get_origin(kind) in (UnionType, Union):
            kinds = [option for option in get_args(kind) if option is not NoneType]
            kind = kinds[0] if len(kinds) == 1 else Any
        elif kind is parameter.empty or isinstance(kind, str):
            kind = type(parameter.default)
            kind = Real if kind is int else kind  # a default of 0 does not rule out 0.5
        return cls(parameter.name, kind, parameter.default, about)

    @property
    def flag(self) -> str | None:
        return self.name if self.about.flag is True else self.about.flag or None

    @property
    def option(self) -> str:
        """As the command line spells its flag."""
        return f"--{(self.flag or self.name).replace('_', '-')}"

    def read(self, text: str, place: str) -> Any:
        """The value that some text in brackets stands for."""
        value = literal(text)
        if self.kind is str and text[:1] not in "\"'":
            value = text  # `smooth=none` and `device=0` are texts
        elif self.kind is float and type(value) is int:
            value = float(value)  # as its flag would give it, since stored keys hash it
        if value is None and self.default is not None:
            raise HowsureError(f"{place} is {text}; give a value, or leave it out")
        return self.checked(value, place)

    def checked(self, value: Any, place: str) -> Any:
        if value is None:
            return self.default
        if self.kind == tuple[float, ...]:
            try:
                return tuple(map(float, value.split(",") if isinstance(value, str) else value))
            except (TypeError, ValueError):
                raise HowsureError(f"{place} {quoted(value)}: write numbers, as 0.5,0.5") from None
        if self.about.within:
            check_range(place, value, *self.about.within)
        if self.about.choices and value not in self.about.choices:
            raise unknown(place, str(value), self.about.choices)
        fits = {
            bool: value in (True, False),
            int: isinstance(value, Integral) or (isinstance(value, float) and value.is_integer()),
            float: isinstance(value, Real),
            Real: isinstance(value, Real),
        }
        if not fits.get(self.kind, True):
            raise HowsureError(
                f"{place} is {quoted(value)}; give {_WANTED.get(self.kind, 'a number')}"
            )
        return int(value) if self.kind is int else value


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of a group of settings, whose values are checked when it is made."""

    def __post_init__(self) -> None:
        for name, parameter in _keywords(type(self)).items():
            object.__setattr__(self, name, parameter.checked(getattr(self, name), parameter.option))

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From a public function's keyword arguments, of which it takes its own."""
        return cls(**fed_by(arguments, cls))


def _keywords(owner: Callable[..., Any]) -> dict[str, Parameter]:
    return {
        parameter.name: Parameter.of(parameter)
        for parameter in _signature(owner)
        if parameter.kind is parameter.KEYWORD_ONLY and parameter.default is not parameter.empty
    }


def _signature(owner: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(owner, eval_str=True).parameters.values())
    except (AttributeError, NameError):  # an annotation that was imported only for type checkers
        return list(inspect.signature(owner).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return []


def is_group(parameter: inspect.Parameter) -> bool:
    return inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, Settings)


def _groups(owner: Callable[..., Any]) -> dict[str, type[Settings]]:
    return {p.name: p.annotation for p in _signature(owner) if is_group(p)}


def declared(*owners: Callable[..., Any]) -> dict[str, Parameter]:
    """The settings of functions, or of `Settings` classes, by name."""
    parts: list[Any] = [part for owner in owners for part in (*_groups(owner).values(), owner)]
    return {name: parameter for part in parts for name, parameter in _keywords(part).items()}


def flags_of(*owners: Callable[..., Any]) -> dict[str, Parameter]:
    """Those that have a flag, by its keyword argument."""
    return {p.flag: p for owner in owners for p in declared(owner).values() if p.flag}


def fed_by(arguments: Mapping[str, Any], owner: Callable[..., Any]) -> dict[str, Any]:
    """The values that keyword arguments give to an owner's settings."""
    return {
        parameter.name: arguments[flag]
        for flag, parameter in flags_of(owner).items()
        if arguments.get(flag) is not None
    }


def call_with(
    owner: Callable[..., Any], values: Mapping[str, Any], *first: Any, **more: Any
) -> Any:
    """Call an owner with those of the values that are its settings."""

    def values_of(part: Callable[..., Any]) -> dict[str, Any]:
        return {name: values[name] for name in _keywords(part) if name in values}

    groups = {name: group(**values_of(group)) for name, group in _groups(owner).items()}
    return owner(*first, **groups, **values_of(owner), **more)


def split_settings(spec: str) -> tuple[str, dict[str, str]]:
    """`bleu(tokenize=zh, order=2)` as its name and the text of each value."""
    if not (match := _BRACKETS.fullmatch(spec)):
        if _UNCLOSED.fullmatch(spec):
            raise HowsureError(f"{quoted(spec)} lacks its closing bracket; quote it in the shell")
        return spec, {}
    texts: dict[str, str] = {}
    for part in filter(None, split_values(match[2])):
        key, equals, text = (piece.strip() for piece in part.partition("="))
        key = key.replace("-", "_")
        if not (equals and text and key.isidentifier()):
            raise HowsureError(
                f"{quoted(spec)}: {quoted(part)} is no setting; write key=value, with quotes or "
                "[ ] round a value that holds a comma"
            )
        if key in texts:
            raise HowsureError(f"{quoted(spec)} gives {key} twice; keep one")
        texts[key] = text
    return match[1].strip(), texts


def read_settings(
    texts: Mapping[str, str], parameters: Mapping[str, Parameter], place: str
) -> dict[str, Any]:
    """Checked values. A setting may also go by its flag's name."""
    known = {p.flag: p for p in parameters.values() if p.flag} | dict(parameters)
    values = {}
    for key, text in texts.items():
        if not known:
            raise HowsureError(f"{place} has no settings; leave out {key}")
        if key not in known:
            raise unknown("setting", key, parameters, place=place)
        if known[key].name in values:
            raise HowsureError(f"{place} is given {known[key].name} twice; keep one")
        values[known[key].name] = known[key].read(text, f"{place}'s {key}")
    return values


def changed(values: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """The settings that are not at their defaults. A default may be a key, and is never written."""
    names = sorted(values.keys() & parameters.keys())
    return {name: values[name] for name in names if values[name] != parameters[name].default}


def written(values: Mapping[str, Any]) -> str:
    """Values as they would stand in brackets."""
    return ",".join(f"{name}={as_written(value)}" for name, value in values.items())


def as_written(value: Any) -> str:
    is_word = isinstance(value, str) and re.fullmatch(r"[\w.:/+-]+", value)
    return value if is_word else json.dumps(value, default=str)


def split_values(text: str) -> list[str]:
    """Split at the commas that are outside quotes and brackets."""
    parts, depth = [""], 0
    for piece in _PIECES.split(text):
        depth += (piece in ("[", "{")) - (piece in ("]", "}"))
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts]


def literal(text: str) -> Any:
    """JSON, but a word needs no quotes."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text[0] == "[" and text[-1] == "]":
        return [literal(part) for part in split_values(text[1:-1]) if part]
    if len(text) > 1 and text[0] == text[-1] == "'":
        return text[1:-1]
    for number in (json.loads, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text
