"""`howsure judge`: `pairwise`, `rate`, `checklist`, `audit`, `draft` and `sample`."""

from pathlib import Path
from typing import Unpack

from howsure.api.reporting import Reports, reported
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.options import Data
from howsure.io.column_roles import Columns
from howsure.io.writing import new_table
from howsure.judging.analysis import from_recorded
from howsure.judging.checklists import read_checklist
from howsure.judging.drafting import draft_checklist
from howsure.judging.human_sample import write_sample
from howsure.judging.pipeline import judge_outputs, stated_criteria
from howsure.judging.settings import AskingOptions, Families, JudgeConfig, JudgingOptions
from howsure.models.registry import Models
from howsure.report.result import Result


@reported
def judge_pairwise(
    *outputs: Data,
    judge: Models | None = None,
    criterion: str | None = None,
    rubric: str | Path | None = None,
    report: Reports = None,
    verbose: bool = False,
    **options: Unpack[JudgingOptions],
) -> Result:
    """Have judges compare each two systems' answers, in both orders, and audit the judges.

    `outputs` are run folders or tables of `item`, `prompt` and `prediction`, or `{name: source}`.
    `judge` is a model as `run` takes it, or several; a function maps a prompt to a reply.
    With no judge, the one source is a table of verdicts already given. The rest are the command's
    options.
    """
    criteria = stated_criteria(criterion, rubric)
    return judge_outputs("pairwise", outputs, judge, criteria, JudgeConfig.parse(options))


@reported
def judge_rate(
    *outputs: Data,
    judge: Models | None = None,
    criterion: str | None = None,
    rubric: str | Path | None = None,
    report: Reports = None,
    verbose: bool = False,
    **options: Unpack[JudgingOptions],
) -> Result:
    """Have judges rate each answer from 1 to 10. The arguments are those of `judge_pairwise`."""
    criteria = stated_criteria(criterion, rubric)
    return judge_outputs("rate", outputs, judge, criteria, JudgeConfig.parse(options))


@reported
def judge_checklist(
    *outputs: Data,
    judge: Models | None = None,
    checklist: Data | None = None,
    report: Reports = None,
    verbose: bool = False,
    **options: Unpack[JudgingOptions],
) -> Result:
    """Have judges check each answer against each yes/no criterion of a file, table or list.

    The other arguments are those of `judge_pairwise`.
    """
    if judge is not None and checklist is None:
        raise HowsureError(
            "name a --checklist: a file with a yes/no criterion on each line; judge draft writes "
            "one"
        )
    criteria = [] if checklist is None else read_checklist(checklist)
    return judge_outputs("checklist", outputs, judge, criteria, JudgeConfig.parse(options))


@reported
def judge_audit(
    verdicts: Data,
    *,
    human: Data | None = None,
    family: Families = None,
    column: Columns = None,
    cluster: str | None = None,
    level: float = defaults.LEVEL,
    correction: str = defaults.CORRECTION,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """Each judge's biases, and its agreement with the other judges and with `human` labels.

    `verdicts` is a judge's folder, or a table of `item`, `judge`, `a`, `b` and `winner`, in which
    `a` was shown first. An estimate's system is the judge.
    """
    given = {"human": human, "family": family, "column": column, "cluster": cluster}
    settings = JudgeConfig.parse({**given, "level": level, "correction": correction})
    return from_recorded(verdicts, None, settings)


@reported
def judge_draft(
    *outputs: Data,
    judge: Models,
    export: str | Path,
    n: int = defaults.CRITERIA,
    per_item: bool = False,
    report: Reports = None,
    verbose: bool = False,
    **options: Unpack[AskingOptions],
) -> Result:
    """Have a judge draft a checklist of `n` criteria, for the task or `per_item`, for you to edit.

    It sees only the prompts of `outputs`, so that no system's answers shape the criteria.
    """
    settings, path = JudgeConfig.parse(options, AskingOptions), new_table(export)
    return draft_checklist(outputs, judge, path, n, settings, per_item=per_item)


@reported
def judge_sample(
    verdicts: Data,
    *,
    n: int,
    export: str | Path,
    column: Columns = None,
    seed: int = defaults.SEED,
    level: float = defaults.LEVEL,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """Write a blind random sample of `n` judged cases, for people to label and pass as `human`.

    `result.extra["sample"]` says how wide an interval those labels will give.
    """
    settings = JudgeConfig.parse({"column": column, "seed": seed, "level": level})
    return write_sample(verdicts, new_table(export), n, settings)
