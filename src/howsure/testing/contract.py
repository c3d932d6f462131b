"""The record of a contract's checks."""

from dataclasses import dataclass, field


@dataclass
class Contract:
    subject: str
    passed: list[str] = field(default_factory=list)

    def require(self, rule: str, holds: object, seen: object = None) -> None:
        """Not `assert`, which `python -O` leaves out."""
        if not holds:
            detail = "" if seen is None else f"; got {str(seen)[:300]}"
            raise AssertionError(f"{self.subject} breaks the rule that {rule}{detail}")
        if rule not in self.passed:
            self.passed.append(rule)
