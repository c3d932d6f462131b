"""`Result`, which every command returns: findings and sections, with their exports."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeVar

from howsure.core.code_pages import encodable
from howsure.core.errors import HowsureError, unknown
from howsure.core.findings import Findings
from howsure.core.scores import Scores
from howsure.io.writing import replacing, writable
from howsure.report import failed_checks
from howsure.report.parts import SIGNED
from howsure.report.sections import Section

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".tex": "latex"}

S = TypeVar("S", bound=Section)


class _Extra(dict[str, Any]):
    """It tells a user's keys from the sections', which `replace` must not carry over."""

    added: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Findings):
    """Estimates, comparisons and notes. `print(result)` gives what the command line shows."""

    sections: tuple[Section, ...] = ()
    """What the command adds to those."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """The sections as top-level JSON keys, with any that a user adds."""
    verbose: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        added = self.extra.added if isinstance(self.extra, _Extra) else self.extra
        view = _Extra(pair for section in self.sections for pair in section.to_dict().items())
        view.added = added
        view.update(added)
        object.__setattr__(self, "extra", view)

    @property
    def lead(self) -> Section:
        """The section that says how the result is shown."""
        return self.sections[0] if self.sections else Section()

    def section(self, kind: type[S]) -> S:
        (section,) = (section for section in self.sections if isinstance(section, kind))
        return section

    def with_sections(self, *more: Section) -> Self:
        return replace(self, sections=(*self.sections, *more))

    def to_dict(self) -> dict[str, Any]:
        """The result as `--json` prints it."""
        return {**super().to_dict(), **failed_checks.to_json(self), **self.extra}

    def assert_passed(self) -> None:
        """Fail a test unless the gate passed, with the verdict and the items that broke.

        An unfinished run fails too. A result with no gate is refused, as it could never fail.
        """
        __tracebackhide__ = True  # pytest then points at the caller
        if failure := import_module("howsure.report.assertion").failure_of(self):
            raise AssertionError(failure)

    def to_text(self, *, verbose: bool = False) -> str:
        """What the command line prints; with `verbose`, what it does with `-v`."""
        return self._render("terminal", verbose=verbose or self.verbose)

    def to_json(self) -> str:
        """What `--json` prints."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_html(self) -> str:
        """One page that needs no network, with figures and the items on which systems differ."""
        return self._render("html")

    def to_markdown(self) -> str:
        """For a pull request."""
        return self._render("markdown")

    def to_latex(self) -> str:
        """Tables and a methods paragraph, to `\\input` in a paper that loads booktabs."""
        return self._render("latex")

    def save(self, path: str | Path) -> None:
        """Write a report, as `--report` does: `.html`, `.md` or `.tex`."""
        path = report_path(path)
        text = self._render(_FORMATS[path.suffix.lower()])
        with replacing(path) as stream:
            stream.write(text.encode(errors="backslashreplace"))

    def to_frame(self, part: str = "estimates") -> Any:
        """A pandas data frame of any list in the JSON, or of the per-item `scores`."""
        try:
            pandas = import_module("pandas")
        except ImportError:
            raise HowsureError("to_frame needs pandas; run pip install pandas") from None
        lists = {key: rows for key, rows in self.to_dict().items() if isinstance(rows, list)}
        if part != "scores" and part not in lists:
            raise unknown("part", part, [*lists, "scores"])
        return pandas.DataFrame(lists[part] if part in lists else self._scores())

    def _scores(self) -> list[dict[str, Any]]:
        return [
            {
                "system": s.system,
                "task": s.task,
                "metric": s.metric.name,
                "repeat": repeat,
                "item": item,
                "score": score,
            }
            for s in self.evidence
            if isinstance(s, Scores) and s.metric.kind == "mean" and not s.variant
            for repeat, rows in zip(s.repeats, s.rows, strict=True)
            for item, score in zip(s.names(), rows[:, 0].tolist(), strict=True)
        ]

    def _render(self, renderer: str, **options: bool) -> str:
        return str(import_module(f"howsure.report.{renderer}").render(self, **options))

    def _repr_html_(self) -> str:
        return self._render("html", embedded=True)

    def __repr__(self) -> str:
        return encodable(self.to_text(), getattr(sys.stdout, "encoding", None) or "utf-8")


def report_path(name: str | Path) -> Path:
    """Only an earlier report is replaced, as `--report paper.tex` is an easy slip."""
    path = Path(name).expanduser()
    if path.suffix.lower() not in _FORMATS:
        raise HowsureError(f"--report {path}: end the name in .html, .md or .tex")
    with writable(path):
        if path.exists():
            with path.open("rb") as stream:
                start = stream.read(300)
            if start.strip() and SIGNED.encode() not in start:
                raise HowsureError(
                    f"--report {path} is there already, and is no report of howsure's; choose "
                    "another name"
                )
    return path
