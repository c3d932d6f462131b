"""The state of a page, all of which is in its address."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self
from urllib.parse import urlencode

from starlette.datastructures import QueryParams

from howsure.core.errors import HowsureError, quoted

_OF_PICK = ("run", "baseline", "mode")


@dataclass(frozen=True, kw_only=True)
class Address:
    """Each field is a parameter. A field `contains` would hide that method of its form."""

    run: tuple[str, ...] = ()
    baseline: str = ""
    mode: str = ""
    """An option of `compare` that these runs need, such as `unpaired`."""
    by: str = ""
    task: str = ""
    metric: str = ""
    check: str = ""
    only: str = ""
    where: tuple[str, ...] = ()
    search: str = ""
    item: str = ""
    sort: str = ""
    page: str = ""
    superseded: str = ""

    @classmethod
    def of(cls, query: QueryParams) -> Self:
        values: dict[str, Any] = {}
        for name, default in ((field.name, field.default) for field in fields(cls)):
            given = tuple(dict.fromkeys(filter(None, query.getlist(name))))
            values[name] = given if default == () else given[-1] if given else ""
        return cls(**values)

    @property
    def page_number(self) -> int:
        if not (self.page or "1").isdecimal() or len(self.page) > 9:
            raise HowsureError(f"page {quoted(self.page)} is no page; give a number from 1")
        return max(1, int(self.page or 1))

    @property
    def slices(self) -> dict[str, set[str]]:
        """An item must have one of the values of each label."""
        labels: dict[str, set[str]] = {}
        for name, _, value in (given.partition("=") for given in self.where):
            labels.setdefault(name, set()).add(value)
        return labels

    def pairs(self, *without: str) -> list[tuple[str, str]]:
        """For the hidden fields of a form."""
        values = ((f.name, getattr(self, f.name)) for f in fields(self) if f.name not in without)
        return [
            (name, each)
            for name, value in values
            for each in (value if isinstance(value, tuple) else [value])
            if each
        ]

    def link(self, path: str, **changes: Any) -> str:
        """Any change leads to the first page."""
        query = urlencode(
            replace(self, **{"page": "", **changes}).pairs(), safe="/", errors="replace"
        )
        return f"{path}?{query}" if query else path

    def tab(self, path: str, **changes: Any) -> str:
        """Of the same runs, with no filter."""
        return Address(**{name: getattr(self, name) for name in _OF_PICK}).link(path, **changes)
