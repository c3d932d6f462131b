"""One hypothesis's experiment: what is known of it before it is run, and running it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from howsure.analysis import pairing
from howsure.analysis.analyse import check_is_fraction
from howsure.analysis.gate import assumed_directions
from howsure.benchmarks import registry
from howsure.bridge.naming import named_with_code
from howsure.contamination.section import OverlapSection
from howsure.contamination.store import stored_statuses
from howsure.core.errors import HowsureError, StoppedError, UnknownTaskError, listing
from howsure.core.harness import is_task
from howsure.core.notes import Note
from howsure.core.options import Margin, Options
from howsure.core.scores import Scores
from howsure.core.values import digest
from howsure.io.column_roles import Roles
from howsure.io.source_names import NamedSource
from howsure.judging.answers import read_answers
from howsure.metrics.mean import rate
from howsure.metrics.precomputed import is_known, parse_bounds
from howsure.report.result import Result
from howsure.runs.folder import safe_name
from howsure.sources.directions import with_directions
from howsure.sources.merging import merge_sources
from howsure.sources.reading import ReadOptions
from howsure.studies.plan import Hypothesis, Plan, PlannedSystem

Command = Callable[..., Result]
Measure = Callable[..., Result]
"""Given a `level`, a result whose first comparison is the hypothesis's."""


def stated(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, "", (), {})}


def _on_task(task: str, verb: Command, *arguments: Any, **options: Any) -> Result:
    """A table of labels would give its own name to the task."""
    result = verb(*arguments, **options)
    return replace(
        result,
        estimates=tuple(replace(e, task=task) for e in result.estimates),
        comparisons=tuple(replace(c, task=task) for c in result.comparisons),
    )


@dataclass(frozen=True)
class Commands:
    """The public functions that a study sets going. They lie above it, so it is handed them."""

    run: Command
    score: Command
    compare: Command
    overlap: Command
    judge_pairwise: Command
    judge_rate: Command
    agree: Command
    power: Command


@dataclass(frozen=True, kw_only=True)
class Bench:
    """What a study's experiments share: the command's options, and results that serve several."""

    commands: Commands
    plan: Plan
    data: str | None
    where: Mapping[str, Any]
    """`out`, `progress` and `scheduler`."""
    running: Mapping[str, Any]
    done: dict[str, Result] = field(default_factory=dict)

    def once(self, verb: Command, *arguments: Any, **options: Any) -> Result:
        if (key := repr((verb.__name__, arguments, options))) not in self.done:
            self.done[key] = verb(*arguments, **options)
        return self.done[key]

    def finished(self, verb: Command, *arguments: Any, **options: Any) -> Result:
        if not (result := self.once(verb, *arguments, **options)).complete:
            said = [n.message for n in result.notes if n.code in ("incomplete", "unreadable-file")]
            raise StoppedError(" ".join(said))
        return result


@dataclass(frozen=True)
class Experiment:
    bench: Bench
    hypothesis: Hypothesis

    @property
    def sides(self) -> dict[str, PlannedSystem]:
        """The baseline first."""
        h, systems = self.hypothesis, self.bench.plan.systems
        return {name: systems.get(name, PlannedSystem()) for name in (h.baseline, h.system) if name}

    @property
    def lacks(self) -> list[str]:
        """The keys without which nothing can be measured."""
        h = self.hypothesis
        keys = [key for key in ("system", "baseline", "task", "metric") if not getattr(h, key)]
        bare = [] if h.by_raters else [name for name, s in self.sides.items() if not s.sources]
        same = ["a baseline other than the system"] if h.system and h.system == h.baseline else []
        return [*keys, *same, *(f"a model, predictions or scores for {name}" for name in bare)]

    @property
    def labels(self) -> str | None:
        """The file of human labels, if it is there yet."""
        path = self.hypothesis.human_labels and self.bench.plan.at(self.hypothesis.human_labels)
        return path if path and os.path.exists(path) else None

    @property
    def task(self) -> str:
        return self.bench.plan.file_or_name(self.hypothesis.task)

    @property
    def _task_data(self) -> dict[str, Any]:
        h = self.hypothesis
        data = self.bench.data or (h.data and self.bench.plan.at(h.data))
        return stated(data=data, split=h.split, column=h.column)

    @property
    def design(self) -> dict[str, Any]:
        return stated(cluster=self.hypothesis.cluster, strata=self.hypothesis.strata)

    def _run(self, name: str, **more: Any) -> Result:
        h, plan, system = self.hypothesis, self.bench.plan, self.sides[name]
        prompt = plan.file_or_name(system.prompt) if system.prompt else None
        keys = {**asdict(system), "name": None, "prompt": prompt}
        keys["model"] = {name: plan.model(system.model)}
        return self.bench.finished(
            self.bench.commands.run,
            self.task,
            **stated(**keys, limit=h.limit, after=h.after, metric="none" if h.judge else h.metric),
            repeats=1 if "{seed}" in system.model else h.seeds,
            seed=plan.seed,
            **self._task_data,
            **self.design,
            **self.bench.where,
            **self.bench.running,
            **more,
        )

    @cached_property
    def previews(self) -> dict[str, dict[str, Any]]:
        """What each model would be asked. Finding that out checks the model and the data."""
        models = [name for name, system in self.sides.items() if system.model]
        if models and self._has_only_references:
            raise HowsureError(
                f"{self.hypothesis.task} is no task that a model can be given; a file of "
                f"references serves for predictions, so give those for {models[0]}"
            )
        jobs = {name: self._run(name, dry_run=True).extra["dry_run"] for name in models}
        self._check_one_task(job["task"] for planned in jobs.values() for job in planned)
        return {name: planned[0] for name, planned in jobs.items()}

    def _check_one_task(self, names: Iterable[str]) -> None:
        if len(tasks := dict.fromkeys(names)) > 1:
            raise HowsureError(
                f"{self.hypothesis.task} is {len(tasks):,} tasks ({listing(tasks)}), and a "
                "hypothesis is tested on one; give each a hypothesis of its own"
            )

    @cached_property
    def _has_only_references(self) -> bool:
        """Whether the task is a file that `score` takes as `--references`, such as TREC's qrels."""
        if os.path.isfile(self.task) and not registry.is_table(self.task):  # noqa: PTH113
            try:
                registry.resolve([self.task], None, [self.hypothesis.metric])
            except UnknownTaskError:
                return True
        return False

    @cached_property
    def existing(self) -> dict[str, Result]:
        """The scores that need no model."""
        h, plan = self.hypothesis, self.bench.plan
        if (h.limit or h.after) and not (self.previews or h.judge):
            raise HowsureError("limit and after are for models that the study runs; remove them")
        results = {}
        for name, system in {} if h.judge or h.by_raters else self.sides.items():
            if system.predictions:
                files = tuple(f"{name}={plan.at(path)}" for path in system.predictions)
                against = {"references" if self._has_only_references else "task": self.task}
                options = stated(**against, metric=h.metric, labels=system.labels)
                results[name] = self.bench.once(
                    self.bench.commands.score, *files, **options, **self._task_data, **self.design
                )
                self._check_one_task(e.task for e in results[name].evidence)
            elif system.scores:
                results[name] = self._read(name, system)
        return results

    def _read(self, name: str, system: PlannedSystem) -> Result:
        h, plan = self.hypothesis, self.bench.plan
        is_file = self.task != h.task or os.path.isfile(h.task)  # noqa: PTH113
        (task, *_), task_code = named_with_code([self.task])
        if is_file and not (is_task(task) or self._has_only_references):
            task = registry.resolve([self.task], None, [])[0].name
        options = ReadOptions(
            roles=Roles.parse(h.column, Options(**self.design).labels),
            metrics=[h.metric],
            tasks=[task],
            task_code=task_code,
            bounds=parse_bounds(",".join(h.bounds) or None),
        )
        seeds = len(system.scores) > 1
        evidence, notes = merge_sources(
            [NamedSource(plan.at(path), name, seeds) for path in system.scores], options
        )
        named = [
            e
            for e in evidence
            if e.system == (system.name or name) or not (system.name or evidence[1:])
        ]
        if not named:
            systems = listing(entry.system for entry in evidence)
            raise HowsureError(
                f'the scores of {name} are those of {systems}; say which with name = "..."'
            )
        if not isinstance(named[0], Scores):
            raise HowsureError(f"the scores of {name} have no items, which a study needs")
        return Result(notes=tuple(notes), evidence=(replace(named[0], system=name),))

    def scores(self, name: str) -> Scores | None:
        evidence = self.existing[name].evidence[0] if name in self.existing else None
        return evidence if isinstance(evidence, Scores) else None

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Each system's items; and under the empty name, those that both have."""
        sizes = {name: preview["items"] for name, preview in self.previews.items()}
        known = [scores for name in self.existing if (scores := self.scores(name))]
        sizes |= {scores.system: scores.n for scores in known}
        h = self.hypothesis
        if len(known) == 2:
            options = Options(**self.design)
            both = pairing.shared(*pairing.align_items(known, options)[0])
            pairing.check_same_items(*both, options)
            return {**sizes, "": both[0].n}
        if h.judge and not self.previews:
            answers, _ = read_answers(
                [self._outputs()], Roles.parse(h.column), h.limit, self.bench.plan.seed
            )
            first, second = (set(own) for own in answers.texts.values())
            return {h.baseline: len(first), h.system: len(second), "": len(first & second)}
        return {**sizes, "": min(sizes.values())} if sizes else {}

    def check_units(self) -> None:
        """Points typed for a fraction would make a claim that cannot fail, or cannot hold."""
        h, margin = self.hypothesis, Margin.parse(self.hypothesis.margin or None)
        metric = next((s.metric for name in self.existing if (s := self.scores(name))), None)
        percent = h.metric == "win_rate" or any(p["percent"] for p in self.previews.values())
        if percent or (metric and metric.percent):
            shown = rate(h.metric, None)
            check_is_fraction("smallest_effect", h.smallest_effect or 0, shown)
            check_is_fraction(
                "margin", margin.amount if margin and not margin.relative else 0, shown
            )

    @cached_property
    def scan(self) -> Result | None:
        if not (corpora := self.hypothesis.corpora):
            return None
        paths = map(self.bench.plan.at, corpora)
        return self.bench.finished(
            self.bench.commands.overlap, self.task, *paths, **self._task_data, **self.bench.where
        )

    def inputs(self) -> Iterator[tuple[str, str]]:
        """Hashes of the items and of what the corpora hold of them, wherever those came from."""
        h = self.hypothesis
        manifests = [s.setup for name in self.existing if (s := self.scores(name))]
        for own in (*manifests, *self.previews.values()):
            if data := own.get("data"):
                yield f"the items of {h.name}", data["hash"][:16]
        if self.scan:
            flagged = sorted(match["item"] for match in self.scan.section(OverlapSection).matches)
            yield f"the contamination of {h.name}", digest(flagged)[:16]

    def _outputs(self) -> dict[str, Any]:
        sources = {}
        for name, system in self.sides.items():
            if len(files := system.predictions or system.scores) > 1:
                raise HowsureError(f"a judge takes one file of outputs for {name}")
            if files:
                sources[name] = self.bench.plan.at(files[0])
            else:
                sources[name] = self._run(name).extra["runs"][0]["folder"]
        return sources

    def carry_out(self) -> tuple[Measure | None, list[Note]]:
        """With no measure if the evidence is not all there yet, and then a note says why."""
        try:
            return self._measure()
        except StoppedError as error:
            return None, [self._incomplete(str(error))]

    def _incomplete(self, reason: str) -> Note:
        return Note("incomplete", f"{self.hypothesis.name}: {reason}")

    def _measure(self) -> tuple[Measure | None, list[Note]]:
        h = self.hypothesis
        shared = stated(baseline=h.baseline, margin=h.margin, cluster=h.cluster, method=h.method)
        if h.direction == "not_worse":  # the same claim as this gate, so it needs the same notes
            shared["fail_on"] = "unproven"
        if h.judge or h.by_raters:
            return self._judged(shared)
        results = {name: self.existing.get(name) or self._run(name) for name in self.sides}
        notes = [note for result in results.values() for note in result.notes]
        if h.clean_only:
            results = {name: self._clean(result) for name, result in results.items()}
        options: dict[str, Any] = {
            "seed": self.bench.plan.seed,
            "lower_is_better": bool(h.lower_is_better),
            "higher_is_better": h.lower_is_better is False and not is_known(h.metric),
        }
        if h.lower_is_better is None:
            evidence = [entry for result in results.values() for entry in result.evidence[:1]]
            notes += assumed_directions(with_directions(evidence, None), "The key lower_is_better")
        return partial(
            self.bench.commands.compare, results, **shared | self.design | options
        ), notes

    def _clean(self, result: Result) -> Result:
        assert self.scan is not None
        scores = result.evidence[0]
        assert isinstance(scores, Scores)
        statuses = stored_statuses(str(self.scan.section(OverlapSection).folder), scores.task)
        if scores.ids is None or not statuses.keys() >= set(scores.names()):
            raise HowsureError(
                f"clean_only needs the task's own item ids in {scores.system}'s scores"
            )
        clean = np.flatnonzero([statuses[name] == "clean" for name in scores.names()])
        return Result(evidence=(scores.take(clean),))

    def _judged(self, shared: Mapping[str, Any]) -> tuple[Measure | None, list[Note]]:
        h, plan = self.hypothesis, self.bench.plan
        commands = self.bench.commands
        verb = commands.judge_pairwise if h.metric == "win_rate" else commands.judge_rate
        if h.by_raters:
            if not self.labels:
                raise StoppedError(f"The labels in {plan.at(h.human_labels)} have yet to come.")
            return partial(
                _on_task, h.task, verb, self.labels, **stated(column=h.column), **shared
            ), []
        where = {key: value for key, value in self.bench.where.items() if key != "scheduler"}
        where["out"] = Path(where["out"], safe_name(plan.path.stem), safe_name(h.name))
        asked = self.bench.finished(
            verb,
            self._outputs(),
            judge=list(map(plan.model, h.judge)),
            **stated(criterion=h.criterion, column=h.column, cluster=h.cluster),
            **stated(limit=None if self.previews else h.limit),
            seed=plan.seed,
            **where,
            **self.bench.running,
        )
        folder = asked.extra["runs"][0]["folder"]
        notes = [n for n in asked.notes if n.code in ("missing-predictions", "first-seed")]
        if h.human_labels and not self.labels:
            reason = (
                "The judge is done, and its calibration awaits labels. Draw the sheet with: "
                f"howsure judge sample {folder} --n 100 --export {plan.at(h.human_labels)}"
            )
            return None, [*notes, self._incomplete(reason)]
        return partial(verb, folder, **stated(human=self.labels), **shared), notes
