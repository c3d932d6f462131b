"""From outputs to a result: making the cases, asking each judge, and keeping the verdicts."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from howsure.core.errors import HowsureError
from howsure.core.notes import RunName
from howsure.core.prompt import placeholders
from howsure.evaluation.sections import DryRunSection, RunsSection
from howsure.io.files import File
from howsure.judging.analysis import check_judging, from_recorded, judge_result
from howsure.judging.answers import read_answers
from howsure.judging.checklists import Criterion, by_item
from howsure.judging.failures import without_failures
from howsure.judging.human_labels import read_human_labels
from howsure.judging.judges import Judge, judges_of
from howsure.judging.loop import JudgeLoop, cases_of
from howsure.judging.prompts import PROMPTS, QUALITY, JudgePrompt
from howsure.judging.section import JudgingSection
from howsure.judging.settings import JudgeConfig
from howsure.judging.store import JudgeFolder, asking
from howsure.judging.traces import JudgedTexts, judged_scores
from howsure.judging.verdicts import Judgment, Mode, Verdicts
from howsure.report.result import Result
from howsure.runs.folder import notes_to_save, superseded_note


def stated_criteria(criterion: str | None, rubric: str | Path | None) -> list[Criterion]:
    text = File.at(rubric).text().replace("\r\n", "\n").strip() if rubric is not None else ""
    return [Criterion(said)] if (said := "\n".join(filter(None, (criterion, text)))) else []


def judge_outputs(
    mode: Mode,
    outputs: Sequence[Any],
    judge: Any,
    criteria: Sequence[Criterion],
    settings: JudgeConfig,
) -> Result:
    if judge is None:
        if len(outputs) != 1 or criteria or settings.is_for_asking:
            raise HowsureError(
                "name a --judge, such as openai:NAME; without one, give just a table of verdicts"
            )
        return from_recorded(outputs[0], mode, settings)
    prompt, options = PROMPTS[mode].with_prompt(settings.prompt), settings.options
    if criteria and "criterion" not in placeholders(prompt.template):
        raise HowsureError(
            "the judge's prompt has no {criterion}, so it would never see yours; add it"
        )
    answers, notes = read_answers(outputs, settings.roles, settings.limit, options.seed)
    judges = judges_of(judge, prompt, settings.flags, settings.max_tokens)
    labels = {
        name: {item.id: item.labels[name] for item in answers.items}
        for name in answers.items[0].labels
        if all(name in item.labels for item in answers.items)
    }
    blank = Verdicts(
        task=answers.task, mode=mode, rows=[], systems=list(answers.texts), labels=labels
    )
    check_judging(blank, [each.name for each in judges], settings)
    each, unjudged = by_item(criteria or [Criterion(QUALITY)], [item.id for item in answers.items])
    notes += unjudged
    if not (cases := list(cases_of(mode, answers, each, options.baseline))):
        raise HowsureError("no two systems answer the same item; check their ids")
    blank = replace(blank, rows=[case.row for case in cases], asked_by=[c.text for c in criteria])
    if settings.human is not None:  # a fault in the labels is found before anything is spent
        read_human_labels(settings.human, blank, settings.roles)
    prompt.text(cases[0].inputs, "", "")
    out, inference = settings.out, settings.inference(judges)
    folder = None if out is None else JudgeFolder.under(out, f"judge-{mode}", answers.task)
    asked = [(case.row.item, case.row.texts, case.criterion) for case in cases]
    store = inference.store_for(folder, judges, asked, prompt.template)
    loops = [
        JudgeLoop(j, prompt, cases, answers.task, j.collector(inference, store)) for j in judges
    ]
    if settings.dry_run:
        previews = [loop.preview() for loop in loops]
        return Result(notes=tuple(notes), sections=(DryRunSection(previews),))
    description, who = description_of(blank, prompt, judges, criteria), RunName(f"judge {mode}")
    with asking(folder, store):
        if folder:
            folder.start(description)
        verdicts = replace(blank, rows=_ask_all(loops))
        notes += [note for loop in loops for note in loop.notes()]
        notes += store.progress_notes(who) if store else ()
        runs = RunsSection([loop.account(folder.path if folder else None) for loop in loops])
        if any(loop.unfinished for loop in loops):
            return Result(notes=tuple(notes), complete=False, sections=(runs,))
        verdicts, lasting = without_failures(verdicts, loops, settings)
        if folder and store:
            lasting += store.result_notes(who, is_named=True, is_timed=False)
            failures = [row for loop in loops for row in loop.failure_rows()]
            saved = notes_to_save(lasting)
            if failures:
                saved |= {"failures": failures, "could_turn": verdicts.could_turn}
            if kept := folder.keep(description | saved, verdicts, answers):
                notes.append(superseded_note(who, kept))
            store.finish()
    notes += lasting
    result = judge_result(verdicts, settings, notes)
    evidence = tuple(judged_scores(verdicts, JudgedTexts((verdicts, answers)), description))
    section = replace(result.section(JudgingSection), asked=True)
    return replace(result, sections=(section, runs), evidence=evidence)


def description_of(
    blank: Verdicts, prompt: JudgePrompt, judges: Sequence[Judge], criteria: Sequence[Criterion]
) -> dict[str, Any]:
    return {
        "mode": blank.mode,
        "task": blank.task,
        "systems": list(blank.systems),
        "judges": [
            {"name": judge.name, **judge.identity(), "fingerprint": judge.fingerprint()}
            for judge in judges
        ],
        "prompt": {"template": prompt.template, "system": prompt.system},
        "criteria": list(map(asdict, criteria)),
    }


def _ask_all(loops: Sequence[JudgeLoop]) -> list[Judgment]:
    rows = []
    for loop in loops:
        rows += loop.run()
        if loop.stopped:
            break
    return rows
