"""`howsure judge pairwise`, `rate` and `checklist`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Unpack

import numpy as np

from howsure.analysis.judge_results import check_judging, judge_result
from howsure.core.arrays import texts
from howsure.core.errors import HowsureError
from howsure.core.notes import Note
from howsure.core.prompt import placeholders
from howsure.core.scores import Scores, Shown
from howsure.core.verdicts import METRICS, Mode, Verdicts
from howsure.judging.answers import Answers, read_answers
from howsure.judging.checklists import Criterion, by_item, read_checklist
from howsure.judging.forms import FORMS, QUALITY, Form
from howsure.judging.hearing import Hearing, cases_of
from howsure.judging.judges import judges_of
from howsure.judging.settings import Judging, Settings
from howsure.judging.store import JudgeFolder, recorded
from howsure.metrics.mean import Mean
from howsure.readers.files import File
from howsure.readers.human_labels import read_human_labels
from howsure.report.result import Result
from howsure.runs.folder import OUTPUTS
from howsure.verbs.reporting import Reports, reported


@reported
def judge_pairwise(
    *outputs: Any,
    judge: Any = None,
    criterion: str | None = None,
    rubric: str | Path | None = None,
    report: Reports = None,
    verbose: bool = False,
    **options: Unpack[Judging],
) -> Result:
    """Have judges compare each two systems' answers, in both orders, and audit the judges.

    `outputs` are run folders or tables of `item`, `prompt` and `prediction`, or `{name: source}`.
    `judge` is a model as `run` takes it, or several; a function maps a prompt to a reply.
    With no judge, the one source is a table of verdicts already given. The rest are the command's
    options.
    """
    return _judged(
        "pairwise", outputs, judge, _standard(criterion, rubric), Settings.parse(options)
    )


@reported
def judge_rate(
    *outputs: Any,
    judge: Any = None,
    criterion: str | None = None,
    rubric: str | Path | None = None,
    report: Reports = None,
    verbose: bool = False,
    **options: Unpack[Judging],
) -> Result:
    """Have judges rate each answer from 1 to 10. The arguments are those of `judge_pairwise`."""
    return _judged("rate", outputs, judge, _standard(criterion, rubric), Settings.parse(options))


@reported
def judge_checklist(
    *outputs: Any,
    judge: Any = None,
    checklist: Any = None,
    report: Reports = None,
    verbose: bool = False,
    **options: Unpack[Judging],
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
    return _judged("checklist", outputs, judge, criteria, Settings.parse(options))


def _standard(criterion: str | None, rubric: str | Path | None) -> list[Criterion]:
    text = File.at(rubric).text().replace("\r\n", "\n").strip() if rubric is not None else ""
    return [Criterion(said)] if (said := "\n".join(filter(None, (criterion, text)))) else []


def _judged(
    mode: Mode,
    outputs: Sequence[Any],
    judge: Any,
    criteria: Sequence[Criterion],
    settings: Settings,
) -> Result:
    notes: list[Note] = []
    if judge is None:
        if len(outputs) != 1 or criteria or settings.is_for_asking:
            raise HowsureError(
                "name a --judge, such as openai:NAME; without one, give just a table of verdicts"
            )
        verdicts = recorded(outputs[0], settings.roles, mode)[0]
        check_judging(
            mode,
            verdicts.systems,
            verdicts.judges,
            list(verdicts.labels),
            settings.families,
            settings.options,
        )
        return _result(verdicts, settings, notes)
    form, options = FORMS[mode].with_prompt(settings.prompt), settings.options
    if criteria and "criterion" not in placeholders(form.template):
        raise HowsureError(
            "the judge's prompt has no {criterion}, so it would never see yours; add it"
        )
    answers = read_answers(outputs, settings.roles, settings.limit, options.seed, notes)
    judges = judges_of(judge, form, settings.flags, settings.max_tokens)
    labels = {
        name: {item.id: item.labels[name] for item in answers.items}
        for name in answers.items[0].labels
        if all(name in item.labels for item in answers.items)
    }
    check_judging(
        mode,
        list(answers.texts),
        [each.name for each in judges],
        list(labels),
        settings.families,
        options,
    )
    each = by_item(criteria or [Criterion(QUALITY)], [item.id for item in answers.items], notes)
    if not (cases := list(cases_of(mode, answers, each, options.baseline))):
        raise HowsureError("no two systems answer the same item; check their ids")
    blank = Verdicts(
        task=answers.task,
        mode=mode,
        rows=[case.row for case in cases],
        systems=list(answers.texts),
        labels=labels,
    )
    if settings.human is not None:  # a fault in the labels is found before anything is spent
        read_human_labels(settings.human, blank, settings.roles, [])
    form.text(cases[0].material, "", "")
    hearings = [
        Hearing(
            judge=one, form=form, cases=cases, task=answers.task, skip_failed=settings.skip_failed
        )
        for one in judges
    ]
    folder = (
        None
        if settings.out is None
        else JudgeFolder.under(settings.out, f"judge-{mode}", answers.task)
    )
    if settings.dry_run:
        journal = folder.path / OUTPUTS if folder and not settings.fresh else None
        return Result(
            notes=tuple(notes),
            extra={"dry_run": [hearing.preview(journal) for hearing in hearings]},
        )
    description = _description(blank, form, hearings, criteria)
    verdicts = _heard(hearings, blank, answers, description, folder, settings)
    notes += [note for hearing in hearings for note in hearing.notes()]
    runs = {"runs": [hearing.account(folder.path if folder else None) for hearing in hearings]}
    if any(hearing.unfinished for hearing in hearings):
        return Result(notes=tuple(notes), complete=False, extra=runs)
    result = _result(verdicts, settings, notes)
    evidence = tuple(_to_browse(verdicts, answers, description))
    return replace(result, extra={**result.extra, **runs}, evidence=evidence)


def _to_browse(verdicts: Verdicts, answers: Answers, about: Mapping[str, Any]) -> Iterator[Scores]:
    """Each answer with its mean verdict. As a variant, it is shown and never compared again."""
    said: dict[str, dict[str, list[float]]] = {system: {} for system in answers.texts}
    for (item, first, second, _), value in verdicts.scores.items():
        said[first].setdefault(item, []).append(value)
        if second:
            said[second].setdefault(item, []).append(1 - value)
    for system, own in said.items():
        yield Scores(
            system=system,
            task=verdicts.task,
            metric=Mean(name=METRICS[verdicts.mode]),
            rows=np.array(list(map(fmean, own.values()))).reshape(1, -1, 1),
            ids=texts(own),
            variant="judged",
            shown=Shown(answers.items, [answers.texts[system].get(i.id) for i in answers.items]),
            setup={"models": [{**judge, "prompt": None} for judge in about["judges"]]},
        )


def _description(
    blank: Verdicts, form: Form, hearings: Sequence[Hearing], criteria: Sequence[Criterion]
) -> dict[str, Any]:
    return {
        "mode": blank.mode,
        "task": blank.task,
        "systems": list(blank.systems),
        "judges": [
            {"name": h.judge.name, **h.judge.identity(), "fingerprint": h.judge.fingerprint()}
            for h in hearings
        ],
        "prompt": {"template": form.template, "system": form.system},
        "criteria": list(map(asdict, criteria)),
    }


def _heard(
    hearings: Sequence[Hearing],
    blank: Verdicts,
    answers: Answers,
    description: Mapping[str, Any],
    folder: JudgeFolder | None,
    settings: Settings,
) -> Verdicts:
    with ExitStack() as stack:
        journal = None
        if folder:
            stack.enter_context(folder.locked())
            folder.start(description)
            journal = stack.enter_context(folder.journal())
        verdicts = replace(
            blank,
            rows=[
                row for h in hearings for row in h.hold(journal, settings.fresh, settings.progress)
            ],
        )
        if folder and not any(hearing.unfinished for hearing in hearings):
            folder.keep(description, verdicts, answers)
    return verdicts


def _result(verdicts: Verdicts, settings: Settings, notes: list[Note]) -> Result:
    human = (
        None
        if settings.human is None
        else read_human_labels(settings.human, verdicts, settings.roles, notes)
    )
    return judge_result(verdicts, human, settings.families, settings.options, notes, scored=True)
