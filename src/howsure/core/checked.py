"""The outcomes of an item's checks, as a run stores them and reports read them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, Self

from howsure.core.values import single_spaced, start_of

CHECK = "check"
"""What a slice by one check is called: `check=json`."""
NO_REPLY = "there is no reply"
_LONGEST_REASON = 320


@dataclass(frozen=True, slots=True)
class CheckResult:
    name: str
    passed: bool | None
    """None where a judge gave no verdict."""
    reason: str = ""

    @property
    def gist(self) -> str:
        """The start of its reason, on one line."""
        is_plain = len(self.reason) <= _LONGEST_REASON and "\n" not in self.reason
        return self.reason if is_plain else start_of(single_spaced(self.reason), _LONGEST_REASON)


@dataclass(frozen=True, slots=True)
class CheckedSample:
    results: Sequence[CheckResult]
    tool_calls: Sequence[Mapping[str, Any]] = ()
    overall: bool | None = None
    """Another tool's own verdict, which need not follow from the results."""

    def passed(self, name: str | None = None) -> bool | None:
        """All its checks, or those of one name. None if only a lacking verdict is in the way."""
        if name is None and self.overall is not None:
            return self.overall
        outcomes = {r.passed for r in self.results if name in (None, r.name)}
        return False if False in outcomes else None if None in outcomes else True


@dataclass(frozen=True, slots=True)
class CheckedItem:
    samples: Sequence[CheckedSample]
    hash: str
    """Of the checks themselves. Runs that checked an item differently are not compared."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(result.name for s in self.samples for result in s.results))

    @property
    def is_missing(self) -> bool:
        """Whether a file of replies lacks it."""
        return {r.reason for sample in self.samples for r in sample.results} == {NO_REPLY}

    def passes(self, name: str | None = None) -> list[bool]:
        """In each sample that has an outcome."""
        outcomes = (sample.passed(name) for sample in self.samples)
        return [outcome for outcome in outcomes if outcome is not None]

    def is_settled(self, name: str | None = None) -> bool:
        """Whether every sample has an outcome. Those that lack one may well be the failures."""
        return all(sample.passed(name) is not None for sample in self.samples)

    def share(self, name: str | None = None) -> float:
        return fmean(self.passes(name)) if self.is_settled(name) else float("nan")

    def failures(self) -> Iterator[tuple[str, str]]:
        """Each check that failed, with its first reason, and how often where that is not always."""
        results = [result for sample in self.samples for result in sample.results]
        for name in self.names:
            reasons = (r.gist for r in results if r.name == name and r.passed is False)
            if (reason := next(reasons, None)) is not None:
                passes = self.passes(name)
                often = f" (in {passes.count(False)} of {len(passes)} samples)"
                yield name, reason + (often if any(passes) else "")

    def to_json(self) -> dict[str, Any]:
        samples = [
            {"results": list(map(asdict, sample.results)), "tool_calls": sample.tool_calls}
            for sample in self.samples
        ]
        return {"samples": samples, "hash": self.hash}

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        samples = [
            CheckedSample([CheckResult(**r) for r in sample["results"]], sample["tool_calls"])
            for sample in stored["samples"]
        ]
        return cls(samples, stored["hash"])
