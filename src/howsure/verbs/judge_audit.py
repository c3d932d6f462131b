"""`howsure judge audit`."""

from typing import Any

from howsure.analysis.judge_results import check_judging, judge_result
from howsure.core import defaults
from howsure.core.notes import Note
from howsure.judging.settings import Families, Settings
from howsure.judging.store import recorded
from howsure.readers.human_labels import read_human_labels
from howsure.readers.roles import Columns
from howsure.report.result import Result
from howsure.verbs.reporting import Reports, reported


@reported
def judge_audit(
    verdicts: Any,
    *,
    human: Any = None,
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
    settings = Settings.parse(
        {
            "family": family,
            "column": column,
            "cluster": cluster,
            "level": level,
            "correction": correction,
        }
    )
    found = recorded(verdicts, settings.roles, None)[0]
    check_judging(
        found.mode,
        found.systems,
        found.judges,
        list(found.labels),
        settings.families,
        settings.options,
    )
    notes: list[Note] = []
    labels = None if human is None else read_human_labels(human, found, settings.roles, notes)
    return judge_result(found, labels, settings.families, settings.options, notes, scored=False)
