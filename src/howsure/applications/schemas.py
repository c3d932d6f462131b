"""JSON schemas: refusing a malformed one, and saying where a value breaks one."""

import json
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, time
from fractions import Fraction
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from howsure.core.errors import HowsureError, cause, quoted
from howsure.core.values import as_text

_NULL_IS_MEANT = ("const", "default")
_NAMED = ("properties", "patternProperties", "$defs", "definitions")
_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")
_OWN_FORMATS: Mapping[str, Callable[[str], Any]] = {
    "date-time": lambda text: len(text) > len("2000-01-01") and datetime.fromisoformat(text),
    "time": time.fromisoformat,
    "uri": lambda text: urlsplit(text).scheme,
}
"""jsonschema tests these only if other packages are there, which must not change a score."""


def checked_schema(given: Any, what: str) -> dict[str, Any]:
    """`what` names it, with its place."""
    if not isinstance(given, dict):
        raise HowsureError(f"{what} is {quoted(as_text(given))}; give a JSON object")
    wrapped = given.get("json_schema", given)  # as in a request's response_format
    if isinstance(wrapped, dict) and isinstance(wrapped.get("schema"), dict):
        given = wrapped["schema"]
    schema: dict[str, Any] = _without_padding(given)
    if fault := _fault(json.dumps(schema, default=as_text)):
        raise HowsureError(f"{what}: not a valid JSON schema ({fault})")
    return schema


def constrains(schema: Mapping[str, Any]) -> bool:
    """An object with no keyword of JSON Schema, such as a sample reply, would allow anything."""
    return bool(schema.keys() & _validator(json.dumps(schema, default=as_text)).VALIDATORS.keys())


def property_names(schema: Any) -> set[str]:
    """At any depth, as the outer object may be behind a $ref."""
    named = (part.get("properties") for part in _objects(schema))
    return {name for own in named if isinstance(own, dict) for name in own}


def violation(value: Any, schema: Mapping[str, Any]) -> str:
    """The main way in which the value breaks it, if it does."""
    from jsonschema.exceptions import best_match

    try:
        error = best_match(_validator(json.dumps(schema, default=as_text)).iter_errors(value))
    except RecursionError:
        return "it is nested too deeply"
    if error is None:
        return ""
    where = ".".join(map(str, error.absolute_path))
    return f"{where}: {error.message[:200]}" if where else str(error.message[:200])


def _without_padding(schema: Any, *, of_names: bool = False) -> Any:
    """Parquet gives every row the keys of all rows, with nulls."""
    if isinstance(schema, list):
        return list(map(_without_padding, schema))
    if not isinstance(schema, dict):
        return schema
    kept: dict[str, Any] = {}
    for key, value in schema.items():
        if not of_names and key in (*_NULL_IS_MEANT, "enum", "examples"):
            kept |= {key: value} if value is not None or key in _NULL_IS_MEANT else {}
        elif value is not None:
            kept[key] = _without_padding(value, of_names=not of_names and key in _NAMED)
    return kept


@lru_cache(maxsize=1024)
def _validator(text: str) -> Any:
    from jsonschema import Draft202012Validator, FormatChecker, validators
    from referencing import Registry

    schema = json.loads(text)
    kind = validators.validator_for(schema, Draft202012Validator)
    kind = validators.extend(kind, {"multipleOf": _multiple_of})
    formats = FormatChecker(_FORMATS)
    for name, read in _OWN_FORMATS.items():
        formats.checks(name, ValueError)(lambda v, read=read: not isinstance(v, str) or read(v))
    # With a registry of its own, it fetches no address that a $ref names.
    return kind(schema, registry=Registry(), format_checker=formats)


def _multiple_of(validator: Any, step: float, value: Any, _: Any) -> Iterator[Exception]:
    """By their decimal digits, or 19.99 would be no multiple of 0.01."""
    from jsonschema import ValidationError

    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


@lru_cache(maxsize=1024)
def _fault(text: str) -> str:
    from jsonschema import SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    schema = json.loads(text)
    try:
        _validator(text).check_schema(schema)
    except SchemaError as error:
        where = ".".join(map(str, error.absolute_path))
        return f"at {where}: {cause(error)}" if where else cause(error)
    except (AttributeError, TypeError) as error:  # a $schema that is no text
        return cause(error)
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in (r for part in _objects(schema) if isinstance(r := part.get("$ref"), str)):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            return f"its $ref {quoted(reference)} is not within it, and nothing is fetched"
    try:
        _validator(text).is_valid(None)
    except RecursionError:
        return "its $ref leads only to itself"
    return ""


def _objects(schema: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(schema, dict):
        yield schema
    if isinstance(schema, dict | list):
        for inner in schema.values() if isinstance(schema, dict) else schema:
            yield from _objects(inner)
