"""Evaluate NLP models, and say how sure you can be of the result.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from howsure.core.errors import HowsureError
from howsure.core.version import __version__

if TYPE_CHECKING:
    from howsure.benchmarks.locating import load_rows
    from howsure.core.findings import Comparison, Estimate
    from howsure.core.language import Decoding, LanguageModel, LogLikelihood, Request
    from howsure.core.metric import Metric
    from howsure.core.model import Failure, Model, Output
    from howsure.core.notes import Note
    from howsure.core.prompt import Prompt
    from howsure.core.scores import Layout
    from howsure.core.statistic import Statistic
    from howsure.core.task import DataRequest, Dataset, Item, Task
    from howsure.core.task_types import TaskType
    from howsure.metrics.own import metric
    from howsure.metrics.settings import MetricContext
    from howsure.models.functions import function
    from howsure.models.hf import hf
    from howsure.report.result import Result
    from howsure.runs.manifest import Manifest
    from howsure.runs.run import Record, Run, read_run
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
    "DataRequest",
    "Dataset",
    "Decoding",
    "Estimate",
    "Failure",
    "HowsureError",
    "Item",
    "LanguageModel",
    "Layout",
    "LogLikelihood",
    "Manifest",
    "Metric",
    "MetricContext",
    "Model",
    "Note",
    "Output",
    "Prompt",
    "Record",
    "Request",
    "Result",
    "Run",
    "Statistic",
    "Task",
    "TaskType",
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
    "load_rows",
    "metric",
    "overlap",
    "power",
    "rank",
    "read_run",
    "run",
    "score",
    "show",
    "study_check",
    "study_new",
    "study_run",
    "tasks",
]

_HOMES = {
    "benchmarks.locating": ("load_rows",),
    "core.findings": ("Comparison", "Estimate"),
    "core.language": ("Decoding", "LanguageModel", "LogLikelihood", "Request"),
    "core.metric": ("Metric",),
    "core.model": ("Failure", "Model", "Output"),
    "core.notes": ("Note",),
    "core.prompt": ("Prompt",),
    "core.scores": ("Layout",),
    "core.statistic": ("Statistic",),
    "core.task": ("DataRequest", "Dataset", "Item", "Task"),
    "core.task_types": ("TaskType",),
    "metrics.own": ("metric",),
    "metrics.settings": ("MetricContext",),
    "models.functions": ("function",),
    "models.hf": ("hf",),
    "report.result": ("Result",),
    "runs.manifest": ("Manifest",),
    "runs.run": ("Record", "Run", "read_run"),
}
"""Any other name is in its command's module, as `judge_rate` is in `verbs.judge`."""


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'howsure' has no attribute {name!r}")
    command = name.partition("_")[0]
    home = next((module for module, names in _HOMES.items() if name in names), f"verbs.{command}")
    return getattr(import_module(f"howsure.{home}"), name)


def __dir__() -> list[str]:
    return __all__
