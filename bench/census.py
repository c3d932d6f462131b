"""A census of lm-evaluation-harness's task definitions. It reads their files, and runs none."""

import sys
from collections import Counter
from pathlib import Path

from lm_eval.api import metrics  # noqa: F401  it fills the registries
from lm_eval.api.registry import DEFAULT_METRIC_REGISTRY, get_metric_aggregation
from lm_eval.tasks import TaskManager

from howsure.bridge import index
from howsure.bridge.code_scan import names_reached
from howsure.metrics import harness
from howsure.metrics.aggregations import name_of

LEAST = 0.95
KINDS = ("multiple_choice", "generate_until", "loglikelihood", "loglikelihood_rolling")
METHODS = {
    **dict.fromkeys(harness.MEANS, "A mean"),
    **dict.fromkeys(harness.OF_CLASSES, "F1 or MCC"),
    **dict.fromkeys(harness.OF_TEXTS, "BLEU, chrF or TER"),
    **dict.fromkeys(harness.PERPLEXITIES, "Perplexity"),
}
OWN = "The task's own, resampled"
NOT_RESAMPLED = {"evaluate.load", "tinyBenchmarks.evaluate"}
"""The first loads a metric, and for BERTScore a model, at every call."""
REFUSALS = {
    "no sandbox": "Runs model-written code",
    "images": "Needs images",
    "sound": "Needs sound",
    "generates with": "Needs beam search",
}


def outcome(definition, config):
    """The aggregation of its first metric, or why it is not served; and whether it is."""
    if definition.refusal:
        return next(why for words, why in REFUSALS.items() if words in definition.refusal), False
    if "class" in config:
        return "A Python class, whose file shows no metric", False
    first = (config.get("metric_list") or [{}])[0]
    metric = first.get("metric") or DEFAULT_METRIC_REGISTRY[definition.output_type][0]
    aggregation = first.get("aggregation") or name_of(get_metric_aggregation(metric)) or metric
    if "bypass" in (metric, aggregation) or metric == "likelihood":
        return "Its first metric is no score", False
    if aggregation not in METHODS:
        module = Path(aggregation)
        if names_reached(str(module.parent), module.name) & NOT_RESAMPLED:
            return "Its own aggregation is too slow to resample, or reads items by position", False
    return METHODS.get(aggregation, OWN), True


def main():
    theirs, ours = TaskManager().task_index, index.stock()
    files = {name: str(entry.yaml_path or "") for name, entry in theirs.items()}
    if files != {name: definition.file for name, definition in ours.items()}:
        sys.exit("howsure's index of the tasks is not the harness's")
    tasks = [definition for definition in ours.values() if definition.kind == "task"]
    counts = Counter((*outcome(t, theirs[t.name].cfg), t.output_type) for t in tasks)
    print(f"| First metric | {' | '.join(f'`{kind}`' for kind in KINDS)} |\n{'|---' * 5}|")
    for what, served in sorted({key[:2] for key in counts}, key=lambda key: (not key[1], key[0])):
        cells = (f"{n:,}" if (n := counts[what, served, kind]) else "" for kind in KINDS)
        print(f"| {what if served else f'Not served: {what}'} | {' | '.join(cells)} |")
    served = sum(number for (_, is_served, _), number in counts.items() if is_served)
    print(f"\n{served:,} of {len(tasks):,} ({served / len(tasks):.1%}) are served.")
    sys.exit(None if served >= LEAST * len(tasks) else f"that is under {LEAST:.0%}")


if __name__ == "__main__":
    main()
