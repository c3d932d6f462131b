"""Evaluate NLP models, and say how sure you can be of the result.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from howsure.core.errors import HowsureError
from howsure.core.version import __version__

if TYPE_CHECKING:
    from howsure.api.agree import agree
    from howsure.api.annotate import annotate_export, annotate_serve
    from howsure.api.audit import audit
    from howsure.api.bootstrap import bootstrap
    from howsure.api.compare import compare
    from howsure.api.examples import examples
    from howsure.api.judge import (
        judge_audit,
        judge_checklist,
        judge_draft,
        judge_pairwise,
        judge_rate,
        judge_sample,
    )
    from howsure.api.list_runs import list_runs
    from howsure.api.overlap import overlap
    from howsure.api.power import power
    from howsure.api.rank import rank
    from howsure.api.run import run
    from howsure.api.score import score
    from howsure.api.show import show
    from howsure.api.study import study_check, study_new, study_run
    from howsure.api.tasks import tasks
    from howsure.api.trainer import trainer_callback
    from howsure.api.view import view
    from howsure.benchmarks.data_files import load_rows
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
    from howsure.metrics.context import MetricContext
    from howsure.metrics.custom import metric
    from howsure.models.functions import function
    from howsure.models.hf.models import hf
    from howsure.report.result import Result
    from howsure.runs.manifest import Manifest
    from howsure.runs.run import Record, Run, read_run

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
    "list_runs",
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
    "trainer_callback",
    "view",
]

_HOMES = {
    "api.list_runs": ("list_runs",),
    "benchmarks.data_files": ("load_rows",),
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
    "metrics.custom": ("metric",),
    "metrics.context": ("MetricContext",),
    "models.functions": ("function",),
    "models.hf.models": ("hf",),
    "report.result": ("Result",),
    "runs.manifest": ("Manifest",),
    "runs.run": ("Record", "Run", "read_run"),
}
"""Any other name is in its command's module, as `judge_rate` is in `api.judge`."""


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'howsure' has no attribute {name!r}")
    command = name.partition("_")[0]
    home = next((module for module, names in _HOMES.items() if name in names), f"api.{command}")
    return getattr(import_module(f"howsure.{home}"), name)


def __dir__() -> list[str]:
    return __all__
