"""`howsure judge sample`."""

from pathlib import Path
from typing import Any

from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.notes import Note
from howsure.judging import sheets
from howsure.judging.settings import Settings
from howsure.judging.store import recorded
from howsure.readers.roles import Columns
from howsure.report.result import Result
from howsure.system.disk import new_table, write_table
from howsure.verbs.reporting import Reports, reported


@reported
def judge_sample(
    verdicts: Any,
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
    settings, path = (
        Settings.parse({"column": column, "seed": seed, "level": level}),
        new_table(export),
    )
    found, folder = recorded(verdicts, settings.roles, None)
    if not found.scores:
        raise HowsureError("none of the verdicts could be read, so there is nothing to calibrate")
    questions = sheets.sampled(found, n, seed)
    criteria = folder.manifest()["criteria"] if folder and found.mode != "checklist" else []
    standard = criteria[0]["text"] if criteria else ""
    rows = sheets.sheet_rows(found, questions, folder.answers() if folder else None, standard, seed)
    write_table(path, rows, for_people=True)
    message = (
        "These verdicts come with no answers' texts, so the sheet names the systems. Hide those "
        "from the raters."
    )
    about = {
        "mode": found.mode,
        "n": len(questions),
        "widths": sheets.outlook(found, questions, level),
    }
    return Result(
        notes=() if folder else (Note("not-blind", message),),
        extra={"sample": about, "exported": [str(path)]},
    )
