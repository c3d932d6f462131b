"""What `lm-eval:NAME(key=value)` stands for: the definitions that it takes, checked."""

import difflib
import fnmatch
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from howsure.bridge import index
from howsure.bridge.definitions import SUFFIXES, Definition, Reader, definition_of
from howsure.core.errors import HowsureError, listing, quoted
from howsure.core.harness import PREFIX
from howsure.core.notes import Note
from howsure.core.settings import Setting, Settings, declared, read_settings, split_settings

_FLAGS = {
    **dict.fromkeys(("num_fewshot", "shots"), "--shots"),
    **dict.fromkeys(("apply_chat_template", "chat"), "--chat"),
    "limit": "--limit",
}


@dataclass(frozen=True, kw_only=True)
class HarnessOptions(Settings):
    """They go in brackets after the task, under the harness's own names."""

    include_path: Annotated[str | None, Setting("A folder of your own YAML files.")] = None
    system_instruction: Annotated[str | None, Setting("Put before every prompt.")] = None
    fewshot_as_multiturn: Annotated[bool, Setting("In a chat, an example is a turn.")] = True
    think_end_token: Annotated[str | None, Setting("A reply is what follows this.")] = None
    metadata: Annotated[dict[str, Any] | None, Setting("For a task that makes its data.")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.metadata, dict | None):
            raise HowsureError('metadata takes a JSON object, as metadata={"tokenizer": "gpt2"}')


@dataclass(frozen=True)
class Selection:
    names: list[str]
    """Of the tasks, groups and tags that were asked for."""
    definitions: dict[str, Definition]
    """Theirs, and those of all their members."""
    options: HarnessOptions
    notes: list[Note]

    def check(self) -> None:
        for name, definition in self.definitions.items():
            if definition.refusal:
                holder = "" if name in self.names else f", which is in {listing(self.names)},"
                raise HowsureError(f"{PREFIX}{name}{holder} {definition.refusal}")


def select(spec: str) -> Selection:
    """A name, several with commas or wildcards, a YAML file, or a folder of those."""
    text, texts = spec.removeprefix(PREFIX), dict[str, str]()
    if not os.path.exists(text):
        text, texts = split_settings(text)
    if flags := [_FLAGS[key] for key in texts if key in _FLAGS]:
        raise HowsureError(f"{quoted(spec)}: that setting is the command's {flags[0]}")
    options = HarnessOptions(**read_settings(texts, declared(HarnessOptions), PREFIX + text))
    own, path, names = index.Index(), Path(text).expanduser(), None
    if options.include_path:
        own = _folder(Path(options.include_path).expanduser())
    if text.lower().endswith(SUFFIXES):
        named = _file(path)
        own = _merged(own, _folder(path.parent)) if named.kind == "group" else own
        own.definitions[named.name], names = named, [named.name]
        own.twins.pop(named.name, None)
    elif "/" in text or text.startswith(".") or (os.path.isdir(text) and text not in index.stock()):
        held = _folder(path)
        own, names = _merged(own, held), _outermost(held, path)
    names = names or [name for part in text.split(",") for name in _matching(part.strip(), own)]
    definitions = dict(_with_members(names, own, ()))
    notes = [Note("dropped-source", f"A file is left out: {fault}.") for fault in own.faults]
    return Selection(list(dict.fromkeys(names)), definitions, options, notes)


def _file(path: Path) -> Definition:
    if definition := definition_of(Reader().config(path.resolve()), path.resolve()):
        return definition
    raise HowsureError(f"{path} names no task; add a line such as task: my_task, or group: NAME")


def _folder(path: Path) -> index.Index:
    if not os.path.isdir(path):
        raise HowsureError(f"{path} is no folder; name one of YAML files, or a FILE.yaml")
    return index.index_of(path.resolve())


def _merged(first: index.Index, second: index.Index) -> index.Index:
    faults = list(dict.fromkeys([*first.faults, *second.faults]))
    return index.Index(first.definitions | second.definitions, first.twins | second.twins, faults)


def _outermost(held: index.Index, path: Path) -> list[str]:
    """The tasks and groups of a folder that are in none of its groups."""
    if held.faults:
        raise HowsureError(held.faults[0])
    definitions = held.definitions
    inner = {name for each in definitions.values() if each.kind == "group" for name in each.members}
    inner |= {name for tag in inner & definitions.keys() for name in definitions[tag].members}
    if names := [n for n, each in definitions.items() if n not in inner and each.kind != "tag"]:
        return names
    raise HowsureError(f"{path} holds no YAML file of a task")


def _matching(pattern: str, own: index.Index) -> list[str]:
    if pattern in own.definitions:
        return [pattern]
    known = {**index.stock(), **own.definitions}
    if names := [pattern] if pattern in known else sorted(fnmatch.filter(known, pattern)):
        return names
    mend = f"did you mean {listing(close)}?" if (close := suggestions(pattern, known)) else None
    mend = f"it may be in a file that cannot be read: {own.faults[0]}" if own.faults else mend
    mend = mend or f"howsure tasks WORD searches them, and yours goes by {PREFIX}FILE.yaml"
    raise HowsureError(f"lm-evaluation-harness has no task {quoted(pattern)}; {mend}")


def suggestions(name: str, known: Iterable[str], cutoff: float = 0.75) -> list[str]:
    """The harness's names that are most like this one, as `run` takes them."""
    by_key = {_key(each): each for each in known}
    close = difflib.get_close_matches(_key(name), by_key, n=3, cutoff=cutoff)
    return [PREFIX + by_key[key] for key in (close[:1] if _key(name) in by_key else close)]


def _key(name: str) -> str:
    return name.casefold().replace("-", "_").replace("/", "_")


def _with_members(
    names: Iterable[str], own: index.Index, holders: tuple[Definition, ...]
) -> Iterator[tuple[str, Definition]]:
    for name in names:
        if name in own.twins:
            raise HowsureError(
                f"{own.definitions[name].file} and {own.twins[name]} both define {name}; rename one"
            )
        definition = own.definitions.get(name) or index.stock().get(name)
        if definition is None and name not in holders[-1].inline:
            fault = f", perhaps as {own.faults[0]}" if own.faults else ""
            raise HowsureError(
                f"{holders[-1].file} lists {quoted(name)}, which no file defines{fault}; mend the "
                "name, or give the folder that has it, as in 'lm-eval:NAME(include_path=FOLDER)'"
            )
        if definition in holders:
            raise HowsureError(f"the group {name} holds itself; mend {holders[-1].file}")
        if definition:
            yield name, definition
            yield from _with_members(definition.members, own, (*holders, definition))
