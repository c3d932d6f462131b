"""`howsure study new`, `check` and `run`."""

from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, Unpack

from howsure.api.agree import agree
from howsure.api.arguments import Scheduler
from howsure.api.compare import compare
from howsure.api.judge import judge_pairwise, judge_rate
from howsure.api.overlap import overlap
from howsure.api.power import power
from howsure.api.reporting import Reports, reported
from howsure.api.run import run
from howsure.api.score import score
from howsure.core import defaults
from howsure.core.errors import HowsureError, unknown
from howsure.core.model import Progress
from howsure.core.options import check_names
from howsure.evaluation.sections import ExportSection
from howsure.io.writing import replacing
from howsure.models.options import MachineArguments
from howsure.report.result import Result
from howsure.studies.conduct import check_study, run_study
from howsure.studies.experiment import Bench, Commands, stated
from howsure.studies.plan import Plan


class StudyArguments(MachineArguments, total=False):
    """Options that say where and how the work is done. They are as for `run`."""

    data: str | Path | None
    out: str | Path
    progress: Progress | None
    scheduler: Scheduler


@reported
def study_new(study: str | Path, *, report: Reports = None, verbose: bool = False) -> Result:
    """Write a commented plan to fill in."""
    path = Path(study).expanduser()
    if path.suffix != ".toml" or path.exists():
        raise HowsureError(f"{path}: choose a name that ends in .toml, and is not taken")
    with replacing(path) as stream:
        stream.write(resources.files("howsure.studies").joinpath("template.toml").read_bytes())
    return Result(sections=(ExportSection([str(path)]),))


@reported
def study_check(
    study: str | Path,
    *,
    report: Reports = None,
    verbose: bool = False,
    **options: Unpack[StudyArguments],
) -> Result:
    """Go through the design checklist, and run no model. The result's gate fails on an unmet point.

    Each of `extra["study"]["hypotheses"]` has its `checklist`.
    """
    return check_study(_bench(study, options))


@reported
def study_run(
    study: str | Path,
    *,
    reason: str | None = None,
    fail_on: str | None = None,
    report: Reports = None,
    verbose: bool = False,
    **options: Unpack[StudyArguments],
) -> Result:
    """Record the plan, run or resume what it needs, and give each hypothesis its `outcome`.

    Those are in `extra["study"]["hypotheses"]`, and later changes to the plan in its `deviations`.
    """
    if fail_on not in (None, *defaults.GATES):
        raise unknown("--fail-on", str(fail_on), defaults.GATES)
    return run_study(_bench(study, options), reason, fail_on)


def _bench(study: str | Path, options: Mapping[str, Any]) -> Bench:
    check_names(options, StudyArguments)
    running = stated(**options)
    data = running.pop("data", None)
    where: dict[str, Any] = {
        key: running.pop(key) for key in ("out", "progress", "scheduler") if key in running
    }
    return Bench(
        commands=Commands(run, score, compare, overlap, judge_pairwise, judge_rate, agree, power),
        plan=Plan.read(Path(study).expanduser()),
        data=str(data) if data else None,
        where={"out": defaults.OUT, **where},
        running=running,
    )
