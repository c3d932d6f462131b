"""Small tasks in lm-evaluation-harness's format, and models that need no weights."""

import json
import warnings
from pathlib import Path

import howsure
from tests.kit import write

N = 40


def yaml_file(name, **config):
    """JSON is YAML, but for a `!function`."""
    text = json.dumps(config, indent=1)
    for word in {word for word in text.split('"') if word.startswith("!function ")}:
        text = text.replace(f'"{word}"', word)
    return write(name, text)


def task(name="sums", rows=None, folder="tasks", **config):
    """By default, to name the sum of a number and 1."""
    rows = rows or [{"q": f"q{at}", "a": str(at + 1), "half": "ab"[at % 2]} for at in range(N)]
    data = write(f"{folder}/{name}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    usual = {
        "task": name,
        "dataset_path": "json",
        "dataset_kwargs": {
            "data_files": dict.fromkeys(("test", "train"), str(Path(data).resolve()))
        },
        "test_split": "test",
        "fewshot_split": "train",
        "output_type": "generate_until",
        "doc_to_text": "Say {{q}}",
        "doc_to_target": "a",
        "generation_kwargs": {"until": ["\n"], "max_gen_toks": 8},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    return "lm-eval:" + yaml_file(f"{folder}/{name}.yaml", **usual | config)


def choice_task(name="picks", size=N, **config):
    rows = [{"q": f"{name} q{at}", "y": int(at % 3 == 0)} for at in range(size)]
    usual = {
        "output_type": "multiple_choice",
        "doc_to_target": "y",
        "doc_to_choice": ["no", "yes"],
        "generation_kwargs": None,
        "metric_list": [{"metric": "acc"}],
    }
    return task(name, rows, **usual | config)


def group(name, members, *metrics, by_size=True):
    totals = [{"metric": metric, "weight_by_size": by_size} for metric in metrics]
    config = {"group": name, "task": members, "aggregate_metric_list": totals or None}
    return "lm-eval:" + yaml_file(f"tasks/{name}.yaml", **config)


def number_in(prompt):
    return int(prompt.rpartition("q")[2].split()[0])


class Knows(howsure.LanguageModel):
    """It is right on the items whose number `is_right` takes."""

    def __init__(self, name, is_right):
        self.name, self.version, self.is_right, self.asked = name, name, is_right, []

    def lending_scope(self):
        return ""

    def reply(self, request, decoding):
        self.asked.append(request)
        number = number_in(request.as_text())
        return f"{number + self.is_right(number)}\nand so on"

    def loglikelihood(self, context, continuation):
        self.asked.append(context)
        number = number_in(context)
        says_yes = (number % 3 == 0) == self.is_right(number)
        return (-1.0, True) if says_yes == (continuation == " yes") else (-2.0, False)


def harness_log(model, names, folder, include_path="tasks", **options):
    """What `lm_eval --log_samples` writes, for one of its own models or a `LanguageModel`."""
    with warnings.catch_warnings(action="ignore"):
        import lm_eval
        from lm_eval.loggers import EvaluationTracker
        from lm_eval.tasks import TaskManager

        tracker = EvaluationTracker(output_path=str(folder))
        results = lm_eval.simple_evaluate(
            _adapted(model) if isinstance(model, howsure.LanguageModel) else model,
            model_args="pretrained=logged",
            tasks=list(names),
            task_manager=TaskManager(include_path=str(include_path), include_defaults=False),
            evaluation_tracker=tracker,
            bootstrap_iters=0,
            **options,
        )
        samples = results.pop("samples")
        tracker.save_results_aggregated(results=results, samples=samples)
        for name, own in samples.items():
            tracker.save_results_samples(task_name=name, samples=own)
    return results


def _adapted(model):
    from lm_eval.api.model import LM

    class Adapted(LM):
        def loglikelihood(self, requests):
            return [model.loglikelihood(*request.args) for request in requests]

        def generate_until(self, requests):
            asked = (howsure.Request(text=request.args[0]) for request in requests)
            return [model.reply(request, None).split("\n")[0] for request in asked]

        loglikelihood_rolling = None  # LM requires the name, and these models score no whole texts

    return Adapted()
