"""The options that move a metric's value."""

from collections.abc import Sequence
from dataclasses import dataclass

from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, check_range, quoted, unknown

LONGEST_NGRAM = 100
SACREBLEU = "2.6"
"""The release whose definitions BLEU and chrF follow."""


@dataclass(frozen=True, kw_only=True)
class MetricSettings:
    """Each metric reads those that concern it. None is the metric's own default."""

    classes: Classes | None = None
    references: int | None = 1
    """How many each item has; None if that varies."""
    tokenizer: str = ""
    """A hash of the model's own, for perplexity."""
    positive: str | None = None
    normalize: bool = False
    lowercase: bool = False
    tokenize: str | None = None
    smooth: str | None = None
    smooth_value: float | None = None
    bleu_order: int | None = None
    bleu_weights: Sequence[float] | None = None
    chrf_order: int | None = None
    chrf_beta: float | None = None
    stem: bool = False
    rouge_ascii: bool = False
    multi_reference: str | None = None

    def __post_init__(self) -> None:
        for flag, order in (("--bleu-order", self.bleu_order), ("--chrf-order", self.chrf_order)):
            if order is not None and not 1 <= order <= LONGEST_NGRAM:
                raise HowsureError(f"{flag} is {order}; it must be from 1 to {LONGEST_NGRAM}")
        check_range("--chrf-beta", self.chrf_beta, 0.001, 1000)
        check_range("--smooth-value", self.smooth_value, 0, 1_000_000)
        if self.multi_reference not in (None, "best", "pooled"):
            raise unknown("--multi-reference", str(self.multi_reference), ("best", "pooled"))

    def known_classes(self) -> Classes:
        if self.classes is None:
            raise HowsureError(
                "f1, macro_f1 and mcc are for tasks with classes; for texts, use token_f1"
            )
        return self.classes

    @property
    def nrefs(self) -> str:
        return f"nrefs:{self.references or 'var'}"

    def signature(self, *parts: str) -> str:
        """In sacreBLEU's form, so that a reader can check it there."""
        case = "case:lc" if self.lowercase else "case:mixed"
        return "|".join([self.nrefs, case, *parts, f"as:sacrebleu-{SACREBLEU}"])


def parse_weights(weights: str | Sequence[float] | None) -> tuple[float, ...] | None:
    if weights is None:
        return None
    try:
        return tuple(map(float, weights.split(",") if isinstance(weights, str) else weights))
    except (TypeError, ValueError):
        raise HowsureError(f"--bleu-weights {quoted(weights)}: write numbers, as 0.5,0.5") from None
