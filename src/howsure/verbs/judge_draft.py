"""`howsure judge draft`."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from howsure.core import defaults
from howsure.core.errors import HowsureError, count, quoted
from howsure.core.findings import Note
from howsure.core.prompt import fill
from howsure.core.task import Item
from howsure.judging.answers import read_answers
from howsure.judging.checklists import drafted
from howsure.judging.forms import DRAFT, FORMS, fence
from howsure.judging.judges import TASK, judges_of
from howsure.judging.settings import Asking, Settings
from howsure.judging.store import JudgeFolder
from howsure.report.result import Result
from howsure.runs.loop import collect
from howsure.runs.sampling import sample
from howsure.system.disk import new_table, write_table
from howsure.verbs.reporting import Reports, reported

_EXAMPLES = 5


@reported
def judge_draft(
    *outputs: Any,
    judge: Any,
    export: str | Path,
    n: int = defaults.CRITERIA,
    per_item: bool = False,
    report: Reports = None,
    **options: Unpack[Asking],
) -> Result:
    """Have a judge draft a checklist of `n` criteria, for the task or `per_item`, for you to edit.

    It sees only the prompts of `outputs`, so that no system's answers shape the criteria.
    """
    settings, path = Settings.parse(options, Asking), new_table(export)
    notes: list[Note] = []
    answers = read_answers(outputs, settings.roles, settings.limit, settings.options.seed, notes)
    judges = judges_of(
        judge,
        replace(FORMS["checklist"], values={}),
        settings.setup,
        settings.max_tokens or defaults.JUDGE_TOKENS,
    )
    if len(judges) != 1 or not 1 <= n <= 100:
        raise HowsureError("a draft takes one --judge, and an --n from 1 to 100")
    (drafter,) = judges
    shown = (
        {item.id: [item] for item in answers.items}
        if per_item
        else {"": sample(answers.items, _EXAMPLES, settings.options.seed, None)}
    )
    scope = (
        "Make them specific to this request."
        if per_item
        else "They must suit any request of this kind."
    )
    asked = [
        Item(
            name,
            (
                fill(
                    DRAFT,
                    {
                        "prompts": "\n\n".join(fence("request", i.inputs[0]) for i in own),
                        "n": str(n),
                        "scope": scope,
                    },
                ),
            ),
        )
        for name, own in shown.items()
    ]
    if settings.dry_run:
        counts = {"system": drafter.name, "task": answers.task, "requests": len(asked), "stored": 0}
        return Result(
            extra={"dry_run": [{**counts, **drafter.preview([item.inputs for item in asked])}]}
        )
    with ExitStack() as stack:
        journal = None
        if settings.out is not None:
            folder = JudgeFolder.under(settings.out, "judge-draft", answers.task)
            stack.enter_context(folder.locked())
            journal = stack.enter_context(folder.journal())
        progress = partial(settings.progress or (lambda *_: None), drafter.name)
        found = collect(
            drafter,
            TASK,
            asked,
            journal=journal,
            repeat="",
            fresh=settings.fresh,
            progress=progress,
        )
    if found.failures:
        message = (
            f"{drafter.name} failed on {count(len(found.failures), 'request')}: "
            f"{found.failures[0][1]}. Repeat the command."
        )
        return Result(notes=(Note("incomplete", message),), complete=False)
    replies = {name: str(output["prediction"] or "") for name, output in found.outputs.items()}
    rows = [
        {"criterion": text, "weight": 1, "group": None, **({"item": name} if per_item else {})}
        for name, reply in replies.items()
        for text in drafted(reply)[:n]
    ]
    if not rows:
        raise HowsureError(
            f"{drafter.name} wrote no questions ({quoted(next(iter(replies.values())))}); try "
            "another judge"
        )
    write_table(path, rows, for_people=True)
    message = (
        f"{drafter.name} drafted these {len(rows):,} criteria. Read and edit them, then pass the "
        "file as --checklist."
    )
    return Result(notes=(*notes, Note("drafted", message)), extra={"exported": [str(path)]})
