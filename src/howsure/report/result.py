"""The result that every command returns."""

import json
from dataclasses import dataclass

from howsure.core.findings import Findings
from howsure.report.terminal import render


@dataclass(frozen=True, kw_only=True)
class Result(Findings):
    """Estimates, comparisons and notes. `print(result)` gives what the command line shows."""

    def to_json(self) -> str:
        """What `--json` prints."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def __str__(self) -> str:
        return render(self)
