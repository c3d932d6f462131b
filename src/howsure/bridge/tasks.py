"""The harness's tasks as howsure's, and the planning of a job on one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from howsure.bridge import documents, loading
from howsure.bridge.grading import has_own_metrics
from howsure.bridge.grading_hashes import grading_hashes
from howsure.bridge.harness_code import harness_code
from howsure.bridge.job import BridgedJob
from howsure.bridge.loading import Loaded
from howsure.bridge.model import Bridged
from howsure.bridge.notes import task_notes
from howsure.bridge.requests import ItemCalls, Prompting, calls_of, shots_of
from howsure.bridge.scoring import Scorer, is_named
from howsure.bridge.selection import Selection, select
from howsure.core.errors import HowsureError, quoted, unknown
from howsure.core.harness import PREFIX, questions_hash
from howsure.core.language import LanguageModel
from howsure.core.model import is_served
from howsure.core.task import DataRequest, Dataset, Task
from howsure.core.task_types import Answer
from howsure.core.values import digest
from howsure.evaluation.plan import OwnJobs, Planner
from howsure.evaluation.prepare import PreparedTask
from howsure.metrics.harness import metric_name
from howsure.metrics.registry import DIVERGENCES, NO_METRIC, USAGE, MetricLike
from howsure.models.registry import System


@dataclass(frozen=True, eq=False)
class HarnessTask(OwnJobs, Answer):
    selection: Selection
    scorer: Scorer
    _calls: dict[str, dict[str, ItemCalls]] = field(default_factory=dict)
    """Systems that are prompted alike share them."""

    def job(self, planner: Planner, system: System, prepared: PreparedTask) -> BridgedJob:
        options, name = planner.options_of(system), prepared.task.name
        by_seed = planner.models_of(system, prepared.task, prompted=True)
        if not all(isinstance(model, LanguageModel) for model in by_seed.values()):
            raise HowsureError(f"{name} needs a language model, and {system.name} is none")
        if planner.prompts or options.samples > 1 or options.stride:
            raise HowsureError(
                f"{name} has its prompt, samples and windows from the harness; leave out --prompt, "
                "--samples, --stride and any --vary of those, and change the task in a YAML file"
            )
        models, calls, subtasks = {}, {}, self.scorer.loaded.subtasks.values()
        only_generates = all(task.OUTPUT_TYPE == "generate_until" for task in subtasks)
        for checkpoint, model in by_seed.items():
            assert isinstance(model, LanguageModel)
            model = model if only_generates else model.as_scorer()
            model = planner.beside_baseline(system, prepared, checkpoint, model)
            chat = bool(model.identity().get("chat", system.chat))
            chat = model.chats() if only_generates and is_served(model.identity()) else chat
            for repeat, seed in options.seeds.items():
                prompting = Prompting(
                    harness=self.selection.options, generation=options, chat=chat, seed=seed
                )
                calls[repeat or checkpoint] = own = self._calls_for(prepared, prompting)
                by_item = {item_id: each.calls for item_id, each in own.items()}
                described = self._described(prepared, prompting, own)
                models[repeat or checkpoint] = [Bridged(model, calls=by_item, described=described)]
        job = planner.job(system, system.name, prepared, models, None)
        return BridgedJob(
            **vars(job),
            scorer=self.scorer,
            calls=calls,
            think_end=self.selection.options.think_end_token,
            planning_notes=list(task_notes(self.scorer.loaded, prepared, options.shots)),
        )

    def _calls_for(self, prepared: PreparedTask, prompting: Prompting) -> dict[str, ItemCalls]:
        if (key := repr(prompting)) not in self._calls:
            loaded = self.scorer.loaded
            self._calls[key] = calls_of(loaded, prepared.dataset.items, prepared.items, prompting)
        return self._calls[key]

    def _described(
        self, prepared: PreparedTask, prompting: Prompting, calls: dict[str, ItemCalls]
    ) -> dict[str, Any]:
        """In the keys that a prompt of howsure's own has, so that runs can be told apart."""
        loaded, options = self.scorer.loaded, prompting.harness
        known = self.selection.definitions
        wording: list[Any] = [
            known[n].wording for n in (loaded.name, *loaded.subtasks) if n in known
        ]
        wording += prepared.dataset.items[0].inputs  # a function's name does not show its wording
        wording += [prompting.chat and options.fewshot_as_multiturn, options.think_end_token]
        decodings = (call.decoding for each in calls.values() for call in each.calls)
        decoding = next(filter(None, decodings), None)
        if decoding is None and prompting.generation.temperature:
            raise HowsureError(f"{PREFIX}{loaded.name} samples nothing; leave out --temperature")
        shots = [shots_of(task, prompting.generation.shots) for task in loaded.subtasks.values()]
        wording += shots if len(set(shots)) > 1 else []
        configs = (task.config for task in loaded.subtasks.values())
        questions = (c.doc_to_text and c.serialize_function(c.doc_to_text) for c in configs)
        return {
            "chat": prompting.chat,
            "prompt": {
                "lm_eval": loading.version(),
                "template": digest(wording),
                "doc_to_text": questions_hash(questions),
                "system": options.system_instruction or "",
                "shots": max(shots),
            },
            "grading": grading_hashes(loaded),
            "decoding": decoding and asdict(decoding),
            "seed": prompting.seed,
            "sample": 0,
        }


def tasks_of(specs: Sequence[str], metrics: Sequence[MetricLike]) -> list[Task]:
    """All are checked before any one's data is fetched."""
    selections = {spec: select(spec) for spec in specs}
    for selection in selections.values():
        selection.check()
    if odd := [metric for metric in metrics if not isinstance(metric, str)]:
        raise HowsureError(
            f"{specs[0]} is graded by its own metrics, and not by {quoted(odd[0])}; add that to "
            "the metric_list in a YAML file"
        )
    tasks: dict[str, Task] = {}
    sources: dict[str, object] = {}
    for selection in selections.values():
        for loaded in loading.load(selection):
            source = selection.definitions.get(loaded.name), selection.options
            if sources.setdefault(loaded.name, source) != source:
                raise HowsureError(f"two tasks are called {PREFIX}{loaded.name}; run them apart")
            tasks.setdefault(loaded.name, _task(loaded, selection, list(map(str, metrics))))
    return list(tasks.values())


def _task(loaded: Loaded, selection: Selection, metrics: Sequence[str]) -> Task:
    kinds = {task.OUTPUT_TYPE for task in loaded.subtasks.values()}
    ours = (*USAGE, NO_METRIC, *(DIVERGENCES if kinds == {"loglikelihood_rolling"} else ()))
    name, own = PREFIX + loaded.name, [m for m in metrics if m not in ours]
    with harness_code(f"reading the metrics of {name}"):
        known = Scorer(loaded, None).declared()
        scorer, chosen = Scorer(loaded, own if metrics else None), list[MetricLike]()
        for metric in metrics:
            is_known = metric not in own or any(is_named(metric, key) for key in known)
            if not (is_known or any(map(has_own_metrics, loaded.subtasks.values()))):
                raise unknown("metric", metric, (metric_name(*key) for key in known), place=name)
            keys = Scorer(loaded, [metric]).declared()
            chosen += map(scorer.expected, keys) if metric in own else [metric]
        for metric, _ in scorer.declared():
            if None in scorer.functions(metric).values():
                raise HowsureError(
                    f"the harness does not have the aggregation that {name} gives for {metric}; "
                    "mend its metric_list, or choose other metrics with --metric"
                )
        chosen = chosen if metrics else list(map(scorer.expected, known))
    by_name = {getattr(metric, "name", metric): metric for metric in chosen}

    def load(request: DataRequest) -> Dataset:
        return replace(documents.dataset_of(loaded), notes=selection.notes)

    version = loaded.subtasks[loaded.name].VERSION if loaded.group is None else loaded.group.version
    return Task(
        name=name,
        load=load,
        ability=HarnessTask(selection, scorer),
        metrics=tuple(by_name.values()),
        version="none" if version in ("Yaml", "N/A", None) else str(version),
        splits=(documents.split_of(loaded),),
        layout=documents.layout_of(loaded),
    )
