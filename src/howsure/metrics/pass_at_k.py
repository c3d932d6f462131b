"""pass@k and pass^k: the chances that at least one of k samples is right, and that all are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, count
from howsure.core.metric import References
from howsure.metrics.mean import Mean

USUAL_K = (1, 5, 10, 100)


@lru_cache(maxsize=4096)
def pass_at(k: int, samples: int, passed: int) -> float:
    """The unbiased estimator of Chen et al. (2021), in whole numbers, so exact at any size."""
    draws = math.comb(samples, k)
    return (draws - math.comb(samples - passed, k)) / draws


@dataclass(frozen=True, kw_only=True)
class PassAtK(Mean):
    """A prediction is a problem's samples, each with its `outcome`."""

    sign: ClassVar[str] = "@"
    k: int

    def check(self, samples: int) -> None:
        if samples < self.k:
            raise HowsureError(
                f"{self.name} cannot be estimated from {count(samples, 'sample')} of a problem; "
                f"draw {self.k:,} or more, or ask for pass{self.sign}{samples}. Rows with "
                "different seeds are separate runs, unless --column sample=seed"
            )

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        self.check(min((len(samples) for samples in predictions if samples), default=self.k))
        values = [self._estimate(samples) if samples else 0.0 for samples in predictions]
        return np.array(values).reshape(-1, 1)

    def _estimate(self, samples: Sequence[Any]) -> float:
        return pass_at(self.k, len(samples), sum(s["outcome"] == "passed" for s in samples))


@dataclass(frozen=True, kw_only=True)
class PassAllK(PassAtK):
    """The unbiased estimator of Yao et al. (2024): the share of sets of k samples that all pass."""

    sign = "^"

    def _estimate(self, samples: Sequence[Any]) -> float:
        passed = sum(sample["outcome"] == "passed" for sample in samples)
        return math.comb(passed, self.k) / math.comb(len(samples), self.k)


@dataclass(frozen=True, kw_only=True)
class _MeanOverSamples(PassAtK):
    registered_as = "pass@1"


MEAN_ACCURACY = _MeanOverSamples(
    name="accuracy", k=1, takes="program", bounds=(0.0, 1.0), percent=True, binary=True
)
"""Accuracy as papers on maths give it: of all the samples, and not of their majority answer."""


def pass_at_k(*, k: int = 1) -> PassAtK:
    return PassAtK(
        name=f"pass@{k}", k=k, takes="program", bounds=(0.0, 1.0), percent=True, binary=True
    )


def pass_all_k(*, k: int = 1) -> PassAtK:
    return PassAllK(
        name=f"pass^{k}", k=k, takes="program", bounds=(0.0, 1.0), percent=True, binary=True
    )
