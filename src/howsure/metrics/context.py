"""The context in which a metric is built: the task's classes and references."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from howsure.core.classes import Classes
from howsure.core.errors import HowsureError
from howsure.core.settings import Setting, Settings

LONGEST_NGRAM = 100
ROUGE_NAME = re.compile(r"rouge([1-9][0-9]{0,5}|L|Lsum)(?:_(precision|recall))?")
"""Here, so that the registry knows these names without importing the metric."""
SACREBLEU = "2.6"
"""The release whose definitions BLEU and chrF follow."""


@dataclass(frozen=True, kw_only=True)
class MetricContext:
    """What a function that makes a metric is given, if it has an argument `context`."""

    name: str = ""
    """As it was asked for, such as `pass@10`."""
    classes: Classes | None = None
    """The task's classes, if it has any, with their `names`."""
    references: int | None = 1
    """How many each item has; None if that varies."""
    tokenizer: str = ""
    """A hash of the model's own, for perplexity."""
    baseline: str = ""
    """A hash of the model that `kl` and `top1_agreement` are measured against."""
    price: tuple[float, float] | None = None
    """The model's, for a million tokens in and out."""
    flags: Mapping[str, Any] = field(default_factory=dict)
    """The command's options for metrics, which feed the settings that declare them."""
    shared: dict[Any, Any] = field(default_factory=dict, compare=False, repr=False)
    """A place for the metrics of one task to share work."""

    def known_classes(self) -> Classes:
        if self.classes is None:
            raise HowsureError(
                "f1, macro_f1, micro_f1 and mcc are for tasks with classes; for texts, use token_f1"
            )
        return self.classes

    @property
    def nrefs(self) -> str:
        return f"nrefs:{self.references or 'var'}"


@dataclass(frozen=True, kw_only=True)
class CaseOptions(Settings):
    lowercase: Annotated[bool, Setting("ignore case.", flag=True)] = False


def sacrebleu_signature(context: MetricContext, lowercase: bool, *parts: str) -> str:
    """In sacreBLEU's form, so that a reader can check it there."""
    case = "case:lc" if lowercase else "case:mixed"
    return "|".join([context.nrefs, case, *parts, f"as:sacrebleu-{SACREBLEU}"])
