"""A registry of tasks, metrics or back ends: the built-in ones, and those of entry points."""

import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from howsure.core.errors import HowsureError, listing, users_code

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


@dataclass(frozen=True)
class Registry:
    """An entry is imported only when it is named, so a broken plug-in stops nothing else.

    A built-in name is found without a search of the installed packages, and no plug-in can take it.
    """

    group: str
    built_in: Mapping[str, str]
    """`module:name` by name, as an entry point has it."""

    @property
    def plug_ins(self) -> Mapping[str, list["EntryPoint"]]:
        return _entry_points(self.group, tuple(sys.path))

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.built_in, *self.plug_ins]))

    def __contains__(self, name: str) -> bool:
        return name in self.built_in or name in self.plug_ins

    def load(self, name: str) -> Any:
        if name in self.built_in:
            return pkgutil.resolve_name(self.built_in[name])
        if len(entries := self.plug_ins[name]) > 1:
            raise HowsureError(
                f"the plug-ins {listing(map(_package, entries))} each add {name} to {self.group}; "
                "uninstall all but one"
            )
        with users_code(f"loading {self.describe(name)}"):
            try:
                return entries[0].load()
            except HowsureError as error:
                raise HowsureError(f"loading {self.describe(name)} failed: {error}") from error

    def describe(self, name: str) -> str:
        """An entry, as a message names it."""
        if name not in self.plug_ins:
            return name
        entry = self.plug_ins[name][0]
        return f"{name} from the plug-in {_package(entry)} ({entry.value})"


def _package(entry: "EntryPoint") -> str:
    return entry.dist.name if entry.dist else entry.module


@cache
def _entry_points(group: str, _path: tuple[str, ...]) -> dict[str, list["EntryPoint"]]:
    from importlib.metadata import entry_points

    by_name: dict[str, list[EntryPoint]] = {}
    with users_code("reading the entry points of the installed packages"):
        for entry in sorted(entry_points(group=group), key=lambda entry: entry.name):
            by_name.setdefault(entry.name, []).append(entry)
    return by_name
