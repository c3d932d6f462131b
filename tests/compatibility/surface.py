"""Every name that a user's program may rely on, one to a line.

`python -m tests.compatibility.surface` adds new ones to `interface.txt`, and takes none out.
"""

import contextlib
import dataclasses
import inspect
import re
import tempfile
import typing
from pathlib import Path

import howsure
from howsure import testing
from howsure.applications import assembly, checks
from howsure.benchmarks.registry import USUAL_SETS, installed
from howsure.benchmarks.task_file import TaskFile
from howsure.bridge.selection import HarnessOptions
from howsure.core.prompt import Prompt
from howsure.core.settings import declared
from howsure.io.column_roles import ROLES
from howsure.metrics import registry
from howsure.models import options
from howsure.studies import plan
from howsure.web.server import Serving
from tests.compatibility import tour
from tests.kit import COMMANDS, ROOT, function_of

RELEASED = Path(__file__).with_name("interface.txt")
FIGURES = {"estimates": howsure.Estimate, "comparisons": howsure.Comparison}
MADE_BY_USERS = ("Item", "Dataset", "Task", "Prompt", "Request", "Layout", "Metric", "Statistic")
INTERNAL = {"call", "rivals", "evidence", "place", "main", "alone", "split_named"}
INTERNAL |= {"sections", "section", "with_sections", "lead", "read"}
INTERNAL |= {"card", "examples_by", "id_column", "own_examples", "shuffled"}
EXTENDED = {
    "Decoding": "max_tokens stop temperature top_p",
    "LanguageModel": "name version spec identity fingerprint reply loglikelihood generate score "
    "choose chats release",
    "Layout": "unit cluster strata slices",
    "Metric": "name label takes bounds higher_is_better percent binary signature kind measure "
    "measure_items statistic sizes details",
    "MetricContext": "name classes references",
    "Prompt": "template header system shots examples worked parser words max_tokens stop "
    "continuation",
    "Request": "text messages question header system examples continuations choices seed as_text "
    "as_messages",
    "Run": "path manifest items records failures skipped notes",
    "Statistic": "n evaluate terms",
    "TaskType": "name predicts parser requests parse",
}
"""Of the types that a plug-in uses, the members that are promised. The rest are howsure's own."""


def parameters(name, function):
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.VAR_KEYWORD and each.annotation is typing.Any:
            yield f"python {name}(**)"
        elif each.kind is each.VAR_KEYWORD:
            keys = typing.get_args(each.annotation)[0].__annotations__
            yield from (f"python {name}({key}=)" for key in keys)
        elif each.kind is each.VAR_POSITIONAL:
            yield f"python {name}(*)"
        elif each.name not in INTERNAL:
            yield f"python {name}({each.name}{'' if each.default is each.empty else '='})"
            if each.kind is not each.KEYWORD_ONLY:
                yield f"python {name}({at}: {each.name})"


def is_promised(line):
    owner, member = re.match(r"python (\w+)(?:[.(](?:\d: )?(\w+))?", line).groups()
    return owner not in EXTENDED or member in (None, *EXTENDED[owner].split())


def python():
    named = {name: getattr(howsure, name) for name in howsure.__all__}
    named |= {f"testing.{name}": getattr(testing, name) for name in testing.__all__}
    yield from (f"python {name}" for name in named)
    for name, thing in {**named, "Serving": Serving}.items():
        if inspect.isfunction(thing) or name in MADE_BY_USERS:
            yield from parameters(name, thing)
        if dataclasses.is_dataclass(thing) or name in ("LanguageModel", "TaskType", "Run"):
            members = {*dir(thing), *getattr(thing, "__dataclass_fields__", ())}
            yield from (f"python {name}.{m}" for m in members - INTERNAL if m[0] != "_")


def command_line():
    for name, command in COMMANDS.items():
        for each in command.params:
            yield from (f"command {name} {o}" for o in each.opts + each.secondary_opts if "--" in o)


def vocabulary():
    source = "\n".join(path.read_text() for path in ROOT.glob("src/**/*.py"))
    listed = (ROOT / "docs/results.md").read_text().partition("## Note codes")[2]
    codes = re.findall("`([a-z-]+)`", listed)
    yield from (f"note {code}" for code in codes if f'"{code}"' in source)
    yield from (f"route {path}" for path in re.findall(r'Route\(\s*"([^"]+)"', source))
    yield from (f"task {name}" for name in (*installed()[0], *USUAL_SETS))
    yield from (f"metric {name}" for name in registry.names())
    yield from (f"role {role}" for role in ROLES)
    yield from (f"toml task {key}" for key in assembly.KEYS)
    yield from (f"toml check {kind}" for kind in checks.KINDS)
    for name, kind in {
        "study": plan._Top,
        "study system": plan.PlannedSystem,
        "study hypothesis": plan.Hypothesis,
        "task": TaskFile,
        "prompt": Prompt,
    }.items():
        yield from (f"toml {name} {field.name}" for field in dataclasses.fields(kind))


def settings():
    """What goes in brackets."""
    for owner, groups in {
        "model": (options.GenerationOptions, options.ChatOptions, options.PriceOptions),
        "hf": (options.HfOptions,),
        "openai": (options.ServerOptions, options.EchoOptions),
        "python": (options.FunctionOptions,),
        "lm-eval": (HarnessOptions,),
    }.items():
        yield from (f"setting {owner}({name})" for name in declared(*groups))
    for metric in registry.names():
        names = registry.registered(metric).parameters.keys() - {"k"}  # which is in its name
        yield from (f"setting {metric}({name})" for name in names)


def keys(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys(inner, f"{path}[]")


def called(command, arguments, keywords):
    result = function_of(command)(*arguments, **keywords)
    if isinstance(result, Serving):
        result.stop()
    return result


def json_keys():
    """Those that all figures share are listed once."""
    shared = {kind: {f.name for f in dataclasses.fields(kind)} for kind in FIGURES.values()}
    tour.prepare()
    for command, *call in tour.TOUR:
        for path in keys(called(command, *call).to_dict()):
            top, _, key = path[1:].partition("[].")
            common = top in ("notes", *FIGURES, "gate", "complete") and (
                top not in FIGURES or not key or key in shared[FIGURES[top]]
            )
            yield f"json {'*' if common else command} {path}"


def surface():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        names = filter(is_promised, python())
        return {*names, *command_line(), *vocabulary(), *settings(), *json_keys()}


def released():
    return set(RELEASED.read_text().splitlines())


if __name__ == "__main__":
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(released() | surface())))
