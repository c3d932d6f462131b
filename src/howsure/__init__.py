"""Evaluate NLP models, and say how sure you can be of the result.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from howsure.core.errors import HowsureError
from howsure.core.version import __version__

if TYPE_CHECKING:
    from howsure.core.findings import Comparison, Estimate
    from howsure.core.notes import Note
    from howsure.core.task import Dataset, Item, Task
    from howsure.metrics.own import metric
    from howsure.models.functions import function
    from howsure.models.hf import hf
    from howsure.report.result import Result
    from howsure.verbs.agree import agree
    from howsure.verbs.annotate import annotate_export, annotate_serve
    from howsure.verbs.audit import audit
    from howsure.verbs.bootstrap import bootstrap
    from howsure.verbs.compare import compare
    from howsure.verbs.examples import examples
    from howsure.verbs.judge import (
        judge_audit,
        judge_checklist,
        judge_draft,
        judge_pairwise,
        judge_rate,
        judge_sample,
    )
    from howsure.verbs.overlap import overlap
    from howsure.verbs.power import power
    from howsure.verbs.rank import rank
    from howsure.verbs.run import run
    from howsure.verbs.score import score
    from howsure.verbs.show import show
    from howsure.verbs.study import study_check, study_new, study_run
    from howsure.verbs.tasks import tasks

__all__ = [
    "Comparison",
    "Dataset",
    "Estimate",
    "HowsureError",
    "Item",
    "Note",
    "Result",
    "Task",
    "__version__",
    "agree",
    "annotate_export",
    "annotate_serve",
    "audit",
    "bootstrap",
    "compare",
    "examples",
    "function",
    "hf",
    "judge_audit",
    "judge_checklist",
    "judge_draft",
    "judge_pairwise",
    "judge_rate",
    "judge_sample",
    "metric",
    "overlap",
    "power",
    "rank",
    "run",
    "score",
    "show",
    "study_check",
    "study_new",
    "study_run",
    "tasks",
]

_HOMES = {
    **dict.fromkeys(("Comparison", "Estimate"), "core.findings"),
    **dict.fromkeys(("Dataset", "Item", "Task"), "core.task"),
    "Note": "core.notes",
    "function": "models.functions",
    "hf": "models.hf",
    "metric": "metrics.own",
    "Result": "report.result",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'howsure' has no attribute {name!r}")
    command = name.partition("_")[0]  # `judge_rate` is in `verbs.judge`
    return getattr(import_module(f"howsure.{_HOMES.get(name, f'verbs.{command}')}"), name)


def __dir__() -> list[str]:
    return __all__
