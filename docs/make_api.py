"""Write docs/api.md from the public names' signatures and docstrings. `make docs` runs it.

Signatures are read from the source, and not from the objects, so that they keep the names of
their type aliases and are the same on every version of Python.
"""

import ast
import dataclasses
import inspect
import re
import sys
import textwrap
import typing
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import howsure
from howsure import testing
from tests.compatibility.surface import EXTENDED, INTERNAL

PAGE = Path(__file__).with_name("api.md")
WIDTH = 100
OPENING = """# Python API

<!-- `make docs` writes this page from the docstrings. Edit those, and not this. -->

Every public name of `howsure` and `howsure.testing`. A command's function takes that command's
options, with `_` for `-`, and returns a [`Result`](#result). [Extending](extending.md) shows the
types in use. A class's fields are given by keyword, unless a call is shown under its name. Members
that are not listed here may change.
"""
SHARED = "Each is optional, and has the meaning and the default of the option of its name."
GROUPS = {
    "Commands": "",
    "Results": "Result Estimate Comparison Note HowsureError __version__",
    "Run folders": "read_run Run Record Manifest",
    "Tasks and prompts": "Task Item Dataset DataRequest load_rows Layout Prompt TaskType",
    "Metrics": "metric Metric Statistic MetricContext",
    "Models": "function hf LanguageModel Request Decoding LogLikelihood Output Failure Model",
    "Contract tests": " ".join(f"testing.{name}" for name in testing.__all__),
}
"""The names under each heading. Those of `howsure.api` are the commands."""
WITHOUT_MEMBERS = {"Model"}
"""Users are given one, and the compatibility suite promises none of its methods."""


def unbroken(text):
    """A text that `filled` keeps on one line."""
    return text.replace(" ", "\0")


def filled(text, indent=""):
    wrapper = textwrap.TextWrapper(WIDTH, indent, " " * len(indent), break_long_words=False)
    wrapper.break_on_hyphens = False
    return wrapper.fill(text).replace("\0", " ")


@cache
def statements(module):
    return ast.parse(inspect.getsource(sys.modules[module])).body


def definition(thing):
    """The last of its name, which follows any overloads."""
    nodes = statements(thing.__module__)
    return [node for node in nodes if getattr(node, "name", "") == thing.__name__][-1]


def described(body):
    """Each statement, with the attribute docstring that follows it or an empty text."""
    for node, after in pairwise([*body, None]):
        is_text = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
        yield node, after.value.value if is_text else ""


def code(node):
    """An annotation, without the quotes of a forward reference or a type's module."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    text = re.sub(r"\b[a-z_]+\.(?=[A-Z])", "", ast.unparse(node))
    return text if "Literal[" in text else text.replace("'", "")


def default(node, module):
    """A constant of howsure's own is shown by its value."""
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        value = eval(ast.unparse(node), vars(sys.modules[module]))
        if isinstance(value, str | int | float):
            node = ast.Constant(value)
    return ast.unparse(node).replace("'", '"')


def field_default(node, module):
    if node is None:
        return ""
    if not (isinstance(node, ast.Call) and code(node.func) == "field"):
        return f" = {default(node, module)}"
    given = {keyword.arg: keyword.value for keyword in node.keywords}
    if "default_factory" in given:
        factory = code(given["default_factory"])
        return " = " + {"dict": "{}", "list": "[]"}.get(factory, f"{factory}()")
    return field_default(given.get("default"), module)


def keyword_groups(kind):
    """The TypedDicts that declare this one's keys, with its bases first."""
    for name in definition(kind).bases:
        if typing.is_typeddict(base := getattr(sys.modules[kind.__module__], code(name))):
            yield from keyword_groups(base)
    if any(isinstance(node, ast.AnnAssign) for node in definition(kind).body):
        yield kind


def unpacked(thing):
    """The groups of keys behind a function's `**Unpack[...]`."""
    rest = definition(thing).args.kwarg
    if not (rest and code(rest.annotation).startswith("Unpack[")):
        return []
    return list(keyword_groups(getattr(sys.modules[thing.__module__], code(rest.annotation.slice))))


def parameters(node, module):
    def shown(argument, value=None, stars=""):
        kind = f": {code(argument.annotation)}" if argument.annotation else ""
        return stars + argument.arg + kind + (f" = {default(value, module)}" if value else "")

    given = node.args
    values = [None] * (len(given.args) - len(given.defaults)) + given.defaults
    pairs = zip(given.args, values, strict=True)
    yield from (shown(*pair) for pair in pairs if pair[0].arg not in ("self", "cls"))
    if given.vararg:
        yield shown(given.vararg, stars="*")
    elif given.kwonlyargs:
        yield "*"
    yield from map(shown, given.kwonlyargs, given.kw_defaults)
    if given.kwarg:
        yield f"**{given.kwarg.arg}"


def signature(name, node, module):
    return f"{name}({', '.join(parameters(node, module))}) -> {code(node.returns)}"


def function(name, thing):
    node = definition(thing)
    whole = signature(name, node, thing.__module__)
    if len(whole) > WIDTH:
        inside = filled(", ".join(map(unbroken, parameters(node, thing.__module__))), "    ")
        whole = f"{name}(\n{inside}\n) -> {code(node.returns)}"
    links = ", ".join(f"[{kind.__name__}](#{kind.__name__.lower()})" for kind in unpacked(thing))
    more = links and filled(f"`**{node.args.kwarg.arg}` takes the keys of {links}.")
    return [f"```python\n{whole}\n```", inspect.getdoc(thing), more]


def keywords(kind):
    nodes = (node for node in definition(kind).body if isinstance(node, ast.AnnAssign))
    keys = (f"`{node.target.id}: {code(node.annotation)}`" for node in nodes)
    return [f"### `{kind.__name__}`", filled(", ".join(map(unbroken, keys)))]


def is_promised(owner, member):
    if member.startswith("_") or member in INTERNAL or owner in WITHOUT_MEMBERS:
        return False
    return owner not in EXTENDED or member in EXTENDED[owner].split()


def members(kind):
    """Each one's name, declaration and docstring, with those of howsure's base classes first."""
    for owner in reversed(kind.__mro__):
        if not (module := owner.__module__).startswith("howsure."):
            continue
        for node, text in described(definition(owner).body):
            if isinstance(node, ast.AnnAssign):
                name, value = node.target.id, field_default(node.value, module)
                yield name, f"{name}: {code(node.annotation)}{value}", text
            elif isinstance(node, ast.FunctionDef):
                declaration = signature(node.name, node, module)
                if any(code(mark).endswith("property") for mark in node.decorator_list):
                    declaration = f"{node.name}: {code(node.returns)}"
                yield node.name, declaration, ast.get_docstring(node) or ""


def how_made(kind):
    """Which fields a dataclass takes by position, as the list of members cannot show that."""
    if not dataclasses.is_dataclass(kind):
        return ""
    fields = dataclasses.fields(kind)
    arguments = [f.name for f in fields if not f.kw_only and is_promised(kind.__name__, f.name)]
    keywords = ["*", "..."] if any(f.kw_only for f in fields) else []
    return f"`{kind.__name__}({', '.join(arguments + keywords)})`" if arguments else ""


def class_(name, kind):
    entries = {
        member: filled(
            unbroken(f"`{declaration}`") + (text and f": {' '.join(text.split())}"), "- "
        )
        for member, declaration, text in members(kind)
        if is_promised(name, member)
    }
    ordered = sorted(entries.values(), key=lambda entry: ") ->" in entry)  # methods last
    return [how_made(kind), ast.get_docstring(definition(kind)), "\n".join(ordered)]


def alias(name):
    """A name that is no function or class, and so does not know its own module."""
    home = next(module for module, names in howsure._HOMES.items() if name in names)
    for node, text in described(statements(import_module(f"howsure.{home}").__name__)):
        if isinstance(node, ast.Assign) and code(node.targets[0]) == name:
            return [f"`{ast.unparse(node)}`", inspect.cleandoc(text)]
    raise LookupError(name)


def entry(name):
    thing = getattr(testing if "." in name else howsure, name.removeprefix("testing."))
    if name == "__version__":
        parts = ["The installed version, as a text."]
    elif inspect.isfunction(thing):
        parts = function(name, thing)
    else:
        parts = class_(name, thing) if inspect.isclass(thing) else alias(name)
    return [f"### `{name}`", *filter(None, parts)]


def page():
    groups = {heading: names.split() for heading, names in GROUPS.items()}
    for name in sorted({*howsure.__all__}.difference(*groups.values())):
        if not getattr(howsure, name).__module__.startswith("howsure.api."):
            raise LookupError(f"{name} is no command; give it a heading in GROUPS")
        groups["Commands"].append(name)
    parts = [OPENING.strip()]
    for heading, names in groups.items():
        parts += [f"## {heading}", *(part for name in names for part in entry(name))]
    commands = (getattr(howsure, name) for name in groups["Commands"])
    kinds = dict.fromkeys(kind for command in commands for kind in unpacked(command))
    parts += ["## Shared keywords", SHARED, *(part for kind in kinds for part in keywords(kind))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
