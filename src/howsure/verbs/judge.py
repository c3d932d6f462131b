"""`howsure judge`: `pairwise`, `rate`, `checklist`, `audit`, `draft` and `sample`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Unpack

import numpy as np

from howsure.benchmarks.sections import DryRunSection, ExportSection, RunsSection
from howsure.core import defaults
from howsure.core.arrays import texts
from howsure.core.errors import HowsureError, count, quoted
from howsure.core.notes import Note
from howsure.core.prompt import fill, placeholders
from howsure.core.scores import Scores, Shown
from howsure.core.task import Item
from howsure.judging import human_sample
from howsure.judging.analysis import check_judging, judge_result
from howsure.judging.answers import SystemAnswers, read_answers
from howsure.judging.checklists import Criterion, by_item, drafted, read_checklist
from howsure.judging.human_labels import read_human_labels
from howsure.judging.judges import judges_of
from howsure.judging.loop import JudgeLoop, cases_of
from howsure.judging.prompts import DRAFT, PROMPTS, QUALITY, JudgePrompt, fence
from howsure.judging.section import JudgingSection, SampleSection
from howsure.judging.settings import AskingOptions, Families, JudgingOptions, Settings
from howsure.judging.store import JudgeFolder, recorded
from howsure.judging.verdicts import METRICS, Mode, Verdicts
from howsure.metrics.mean import Mean
from howsure.readers.files import File
from howsure.readers.roles import Columns
from howsure.report.result import Result
from howsure.runs.folder import OUTPUTS
from howsure.runs.sampling import sample
from howsure.system.disk import new_table, write_table
from howsure.verbs.reporting import Reports, reported

_EXAMPLES = 5


@reported
def judge_pairwise(
    *outputs: Any,
    judge: Any = None,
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
    **options: Unpack[JudgingOptions],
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
    judge_prompt, options = PROMPTS[mode].with_prompt(settings.prompt), settings.options
    if criteria and "criterion" not in placeholders(judge_prompt.template):
        raise HowsureError(
            "the judge's prompt has no {criterion}, so it would never see yours; add it"
        )
    answers = read_answers(outputs, settings.roles, settings.limit, options.seed, notes)
    judges = judges_of(judge, judge_prompt, settings.setup, settings.max_tokens)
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
    judge_prompt.text(cases[0].inputs, "", "")
    loops = [
        JudgeLoop(
            judge=one,
            judge_prompt=judge_prompt,
            cases=cases,
            task=answers.task,
            skip_failed=settings.skip_failed,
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
        previews = [loop.preview(journal) for loop in loops]
        return Result(notes=tuple(notes), sections=(DryRunSection(previews),))
    description = _description(blank, judge_prompt, loops, criteria)
    verdicts = _ask_all(loops, blank, answers, description, folder, settings)
    notes += [note for loop in loops for note in loop.notes()]
    runs = RunsSection([loop.account(folder.path if folder else None) for loop in loops])
    if any(loop.unfinished for loop in loops):
        return Result(notes=tuple(notes), complete=False, sections=(runs,))
    result = _result(verdicts, settings, notes)
    evidence = tuple(_to_browse(verdicts, answers, description))
    section = replace(result.section(JudgingSection), asked=True)
    return replace(result, sections=(section, runs), evidence=evidence)


def _to_browse(
    verdicts: Verdicts, answers: SystemAnswers, about: Mapping[str, Any]
) -> Iterator[Scores]:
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
    blank: Verdicts,
    judge_prompt: JudgePrompt,
    loops: Sequence[JudgeLoop],
    criteria: Sequence[Criterion],
) -> dict[str, Any]:
    return {
        "mode": blank.mode,
        "task": blank.task,
        "systems": list(blank.systems),
        "judges": [
            {"name": h.judge.name, **h.judge.identity(), "fingerprint": h.judge.fingerprint()}
            for h in loops
        ],
        "prompt": {"template": judge_prompt.template, "system": judge_prompt.system},
        "criteria": list(map(asdict, criteria)),
    }


def _ask_all(
    loops: Sequence[JudgeLoop],
    blank: Verdicts,
    answers: SystemAnswers,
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
            rows=[row for h in loops for row in h.run(journal, settings.fresh, settings.progress)],
        )
        if folder and not any(loop.unfinished for loop in loops):
            folder.keep(description, verdicts, answers)
    return verdicts


def _result(verdicts: Verdicts, settings: Settings, notes: list[Note]) -> Result:
    human = (
        None
        if settings.human is None
        else read_human_labels(settings.human, verdicts, settings.roles, notes)
    )
    return judge_result(verdicts, human, settings.families, settings.options, notes, scored=True)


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


@reported
def judge_draft(
    *outputs: Any,
    judge: Any,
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
    settings, path = Settings.parse(options, AskingOptions), new_table(export)
    notes: list[Note] = []
    answers = read_answers(outputs, settings.roles, settings.limit, settings.options.seed, notes)
    judge_prompt = replace(PROMPTS["checklist"], values={})
    judges = judges_of(
        judge, judge_prompt, settings.setup, settings.max_tokens or defaults.JUDGE_TOKENS
    )
    if len(judges) != 1 or not 1 <= n <= 100:
        raise HowsureError("a draft takes one --judge, and an --n from 1 to 100")
    (drafter,) = judges
    if per_item:
        asked = [
            _request(i.id, [i], n, "Make them specific to this request.") for i in answers.items
        ]
    else:
        examples = sample(answers.items, _EXAMPLES, settings.options.seed, None)
        asked = [_request("", examples, n, "They must suit any request of this kind.")]
    out = settings.out
    folder = None if out is None else JudgeFolder.under(out, "judge-draft", answers.task)
    if settings.dry_run:
        stored = folder.path / OUTPUTS if folder and not settings.fresh else None
        return Result(sections=(DryRunSection([drafter.dry_run(answers.task, asked, stored)]),))
    with folder.locked_journal() if folder else nullcontext() as journal:
        found = drafter.ask(asked, journal, settings.fresh, settings.progress)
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
    return Result(notes=(*notes, Note("drafted", message)), sections=(ExportSection([str(path)]),))


def _request(name: str, shown: Sequence[Item], n: int, scope: str) -> Item:
    prompts = "\n\n".join(fence("request", item.inputs[0]) for item in shown)
    return Item(name, (fill(DRAFT, {"prompts": prompts, "n": str(n), "scope": scope}),))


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
    questions = human_sample.sampled(found, n, seed)
    criteria = folder.manifest()["criteria"] if folder and found.mode != "checklist" else []
    standard = criteria[0]["text"] if criteria else ""
    rows = human_sample.sheet_rows(
        found, questions, folder.answers() if folder else None, standard, seed
    )
    write_table(path, rows, for_people=True)
    message = (
        "These verdicts come with no answers' texts, so the sheet names the systems. Hide those "
        "from the raters."
    )
    widths = human_sample.outlook(found, questions, level)
    section = SampleSection(mode=found.mode, n=len(questions), widths=widths)
    return Result(
        notes=() if folder else (Note("not-blind", message),),
        sections=(section, ExportSection([str(path)])),
    )
