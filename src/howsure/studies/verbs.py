"""`howsure study new`, `check` and `run`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, TypedDict, Unpack

from howsure.core import defaults
from howsure.core.errors import HowsureError, StoppedError, listing, unknown
from howsure.core.findings import Gate
from howsure.core.model import Progress
from howsure.core.notes import Note
from howsure.report.result import Result
from howsure.runs.folder import SCORES
from howsure.studies.checklist import checklist, unstated
from howsure.studies.experiment import Bench, Experiment, stated
from howsure.studies.outcomes import Outcome, decide
from howsure.studies.plan import Hypothesis, Plan
from howsure.studies.record import Record
from howsure.system.disk import replacing
from howsure.verbs.reporting import Reports, reported


class Working(TypedDict, total=False):
    """Options that say where and how the work is done. They are as for `run`."""

    data: str | Path | None
    out: str | Path
    progress: Progress | None
    scheduler: Any
    device: str | None
    dtype: str | None
    batch_size: int | None
    max_length: int | None
    concurrency: int
    timeout: float
    retries: int


@reported
def study_new(study: str | Path, *, report: Reports = None, verbose: bool = False) -> Result:
    """Write a commented plan to fill in."""
    path = Path(study).expanduser()
    if path.suffix != ".toml" or path.exists():
        raise HowsureError(f"{path}: choose a name that ends in .toml, and is not taken")
    with replacing(path) as stream:
        stream.write(resources.files("howsure.studies").joinpath("template.toml").read_bytes())
    return Result(extra={"exported": [str(path)]})


@reported
def study_check(
    study: str | Path, *, report: Reports = None, verbose: bool = False, **options: Unpack[Working]
) -> Result:
    """Go through the design checklist, and run no model. The result's gate fails on an unmet point.

    Each of `extra["study"]["hypotheses"]` has its `checklist`.
    """
    bench = _bench(study, options)
    experiments = [Experiment(bench, h) for h in bench.plan.hypotheses]
    try:
        rows = list(map(_checked, experiments))
    except StoppedError as error:
        return Result(notes=(Note("incomplete", str(error)),), complete=False)
    failures = [
        f"{row['name']}, {point['point']}: {point['reason']}"
        for row in rows
        for point in row["checklist"]
        if point["standing"] == "unmet"
    ]
    record = Record.of(bench.plan, bench.data, _inputs(experiments))
    about = _about(bench.plan, rows, record.about(kept=False))
    return Result(gate=Gate("unmet", tuple(failures), "study check"), extra={"study": about})


@reported
def study_run(
    study: str | Path,
    *,
    reason: str | None = None,
    fail_on: str | None = None,
    report: Reports = None,
    verbose: bool = False,
    **options: Unpack[Working],
) -> Result:
    """Record the plan, run or resume what it needs, and give each hypothesis its `outcome`.

    Those are in `extra["study"]["hypotheses"]`, and later changes to the plan in its `deviations`.
    """
    if fail_on not in (None, *defaults.GATES):
        raise unknown("--fail-on", str(fail_on), defaults.GATES)
    bench = _bench(study, options)
    plan, notes = bench.plan, list[Note]()
    experiments = [Experiment(bench, h) for h in plan.hypotheses]
    for each in experiments:
        needed = [key for key in unstated(each) if key in ("direction", "margin")]
        if missing := [*each.lacks, *needed]:
            raise HowsureError(f"{plan.path}, {each.hypothesis.name} lacks {listing(missing)}")
    try:
        rows = list(map(_checked, experiments))
    except StoppedError as error:
        return Result(notes=(Note("incomplete", str(error)),), complete=False)
    blind = all(map(_is_blind, experiments))
    record = Record.of(plan, bench.data, _inputs(experiments), reason=reason, blind=blind)
    record.keep()
    measures = {}
    for each in experiments:
        try:
            with _about_hypothesis(each):
                measures[each.hypothesis.name] = each.carry_out(notes)
        except StoppedError as error:
            notes.append(Note("incomplete", f"{each.hypothesis.name}: {error}"))
    outcomes, complete = decide(plan, measures), len(measures) == len(experiments)
    for row in rows:
        found = outcomes.get(row["name"])
        row.update(
            outcome=found and found.word, comparison=found and list(outcomes).index(row["name"])
        )
    results = [found.result for found in outcomes.values()]
    # A study says for itself where it assumed a direction, with the key that mends it.
    notes += [n for result in results for n in result.notes if n.code != "assumed-direction"]
    runs = [run for result in bench.done.values() for run in result.extra.get("runs", ())]
    return Result(
        estimates=tuple(_estimates(outcomes)),
        comparisons=tuple(
            replace(found.comparison, details={**found.comparison.details, "hypothesis": name})
            for name, found in outcomes.items()
        ),
        notes=tuple(dict.fromkeys(notes)),
        gate=_gate(rows, fail_on) if fail_on and complete else None,
        complete=complete,
        extra={"study": _about(plan, rows, record.about(kept=True)), "runs": runs},
        evidence=tuple(
            e for result in (*bench.done.values(), *results)[::-1] for e in result.evidence
        ),
    )


def _bench(study: str | Path, options: Mapping[str, Any]) -> Bench:
    for name in options.keys() - Working.__annotations__.keys():
        raise unknown("argument", name, Working.__annotations__)
    running = stated(**options)
    data = running.pop("data", None)
    where: dict[str, Any] = {
        key: running.pop(key) for key in ("out", "progress", "scheduler") if key in running
    }
    return Bench(
        plan=Plan.read(Path(study).expanduser()),
        data=data and str(data),
        where={"out": defaults.OUT, **where},
        running=running,
    )


@contextmanager
def _about_hypothesis(experiment: Experiment) -> Iterator[None]:
    try:
        yield
    except StoppedError:
        raise
    except HowsureError as error:
        place = f"{experiment.bench.plan.path}, {experiment.hypothesis.name}"
        raise HowsureError(f"{place}: {error}") from None


def _checked(experiment: Experiment) -> dict[str, Any]:
    h: Hypothesis = experiment.hypothesis
    with _about_hypothesis(experiment):
        if not experiment.lacks:
            experiment.check_units()
        points = checklist(experiment)
    keys = "name", "statement", "motivation", "system", "baseline", "task", "metric", "direction"
    more = "margin", "smallest_effect", "human_labels"
    claim = {key: getattr(h, key) or None for key in (*keys, *more)}
    return {**claim, "judge": list(h.judge), "clean_only": h.clean_only, "checklist": points}


def _inputs(experiments: Sequence[Experiment]) -> dict[str, str]:
    return dict(entry for each in experiments if not each.lacks for entry in each.inputs())


def _is_blind(experiment: Experiment) -> bool:
    h, previews = experiment.hypothesis, experiment.previews
    if h.judge or h.by_raters:
        return not experiment.labels
    # A function with no version reuses nothing, though its earlier scores are there to be seen.
    return any(
        own["requests"] and not own["stored"] and not Path(own["folder"], SCORES).exists()
        for own in previews.values()
    )


def _about(plan: Plan, rows: Sequence[Any], record: Mapping[str, Any]) -> dict[str, Any]:
    settings = {key: getattr(plan, key) for key in ("alpha", "power", "correction", "seed")}
    title = plan.title or plan.path.stem
    return {"title": title, "file": str(plan.path), **settings, **record, "hypotheses": list(rows)}


def _estimates(outcomes: Mapping[str, Outcome]) -> Iterator[Any]:
    for name, found in outcomes.items():
        c = found.comparison
        for e in found.result.estimates:
            if e.place == c.place and e.slice is None and e.system in (c.system, c.baseline):
                yield replace(e, details={**e.details, "hypothesis": name})


def _gate(rows: Sequence[Mapping[str, Any]], fail_on: str) -> Gate:
    passing = ("supported",) if fail_on == "unproven" else ("supported", "inconclusive")
    failures = [
        f"{row['name']} is {row['outcome']}." for row in rows if row["outcome"] not in passing
    ]
    return Gate(fail_on, tuple(failures))
