"""The baseline that gives one answer to everything."""

from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from howsure.core.model import Batch, Inputs, Model
from howsure.core.task import Item, Task, digest


@dataclass
class Majority(Model):
    prediction: str | float
    name: str = "majority"

    @classmethod
    def fit(cls, task: Task, items: Sequence[Item]) -> Self:
        """The commonest answer among these items, which may be no answer; or the mean number."""
        answers = [(item.references or ("",))[0] for item in items]
        if task.ability == "regress":
            return cls(fmean(answers))
        counts = Counter(answers)
        return cls(min(counts, key=lambda answer: (-counts[answer], answer)))

    def identity(self) -> dict[str, Any]:
        return {"spec": "baseline:majority", "prediction": self.prediction}

    def fingerprint(self) -> str:
        return digest(self.identity())

    def check(self, task: Task, inputs: int) -> None:
        """Any task can be answered with a constant."""

    def answer(self, task: Task, requests: Sequence[Inputs]) -> Generator[Batch]:
        yield [(place, {"prediction": self.prediction}) for place in range(len(requests))]
