"""Scored continuations beside lm-evaluation-harness: the time, and the grade of every item."""

import gzip
import json
import math
import os
from functools import partial
from pathlib import Path

import numpy as np

import howsure
from bench.language import MODEL, harness, loaded_model
from bench.measuring import DATA, Row, ratio, timed
from howsure.core.prompt import lettered

GRADED, BATCH_SIZES = 100, (4, 8, 16, 32)


def continuations(folder):
    loaded = loaded_model()
    arc = {"data": DATA / "arc"}
    howsure.run("arc/challenge", model=howsure.hf(*loaded), limit=1, out=None, **arc)
    five_shot = {"shots": 5, "examples": DATA / "arc/challenge_validation.jsonl", **arc}
    for number, (work, task, items, options, least) in enumerate(
        (
            ("Zero-shot HellaSwag", "hellaswag", 40, {"data": DATA / "hellaswag"}, 2),
            ("Zero-shot ARC-Challenge", "arc/challenge", 60, arc, 3),
            ("5-shot ARC-Challenge", "arc/challenge", 12, five_shot, 6),
        )
    ):
        ours = math.inf
        for attempt in BATCH_SIZES:  # the best of as many runs as the peer has
            out, model = folder / f"{number}-{attempt}", howsure.hf(*loaded)
            ask = partial(howsure.run, task, model=model, limit=items, out=out, **options)
            ours = min(ours, timed(ask)[0])
        run = howsure.read_run(out)
        arguments, logprobs = [], []
        for record in run.records():
            (output,) = record.outputs
            texts = lettered(dict(zip(run.manifest.raw["inputs"], record.item.inputs, strict=True)))
            arguments += [(output["prompt"], f" {text}") for text in texts.values()]
            logprobs += output["logprobs"]
        peer, name, answers = harness(loaded, "loglikelihood", arguments, BATCH_SIZES)
        gap = np.abs(np.subtract(logprobs, [value for value, _ in answers])).max()
        assert gap < 1e-3, gap
        yield ratio(f"{work}, {items} items", ours, name, peer, least)


def rows_of(name):
    with (gzip.open if name.endswith(".gz") else open)(DATA / name, "rt") as stream:
        return json.load(stream) if ".json." in name else list(map(json.loads, stream))


def as_on_the_hub():
    """By task: lm-eval's file for it, and rows in the hub's columns."""

    def raw(row):  # the copy is cleaned, so tags are put back for both sides to take out
        activity, _, text = row["query"].partition(": ")
        start, _, end = text.rpartition(". ")
        return {
            "activity_label": activity,
            "ctx_a": "[header] " + start.replace(". ", " [title] ", 1) + ".",
            "ctx_b": end.lower(),
            "endings": [f"[step] {ending}" for ending in row["choices"]],
            "label": str(row["gold"]),
        }

    def digits(row):  # as some of ARC-Easy's items are labelled
        labels = row["choices"]["label"]
        numbers = [str(place + 1) for place in range(len(labels))]
        choices = {**row["choices"], "label": numbers}
        return {**row, "choices": choices, "answerKey": numbers[labels.index(row["answerKey"])]}

    def listed(row):
        targets = (key for key in row if key != "question")
        return row | {k: {"choices": [*row[k]], "labels": [*row[k].values()]} for k in targets}

    labels = (DATA / "piqa/valid-labels.lst").read_text().split()
    piqa = [
        row | {"label": int(y)}
        for row, y in zip(rows_of("piqa/valid.jsonl.gz"), labels, strict=True)
    ]
    boolq = [
        row | {"label": int(row.pop("answer"))} for row in rows_of("boolq/validation.jsonl.gz")
    ]
    truthful = list(map(listed, rows_of("truthfulqa/mc_task.json.gz")))[::8]
    hellaswag = rows_of("hellaswag/validation_1000_preprocessed.jsonl.gz")
    return {
        "hellaswag": ("hellaswag/hellaswag", list(map(raw, hellaswag))),
        "arc/easy": ("arc/arc_easy", list(map(digits, rows_of("arc/challenge_validation.jsonl")))),
        "arc/challenge": ("arc/arc_challenge", rows_of("arc/challenge_test.jsonl.gz")),
        "winogrande": ("winogrande/default", rows_of("winogrande/validation.jsonl.gz")),
        "piqa": ("piqa/piqa", piqa),
        "boolq": ("super_glue/boolq/default", boolq),
        "lambada": ("lambada/lambada_openai", rows_of("lambada/lambada_openai_test.jsonl.gz")),
        "truthfulqa/mc1": ("truthfulqa/truthfulqa_mc1", truthful),
        "truthfulqa/mc2": ("truthfulqa/truthfulqa_mc2", truthful),
    }


def _harness_grades(model, stock, file):
    """Each item's record under lm-eval's own definition of the task, with only its data changed."""
    import lm_eval
    from lm_eval.tasks import TaskManager

    splits = dict.fromkeys(("train", "validation", "test"), str(file))
    config = {
        "include": str(Path(lm_eval.__file__).parent / f"tasks/{stock}.yaml"),
        "task": "local",
        "dataset_path": "json",
        "dataset_name": None,
        "dataset_kwargs": {"data_files": splits, "cache_dir": str(file.parent)},
    }
    file.with_suffix(".yaml").write_text(json.dumps(config))
    manager = TaskManager(include_path=str(file.parent), include_defaults=False)
    result = lm_eval.evaluate(model, manager.load(["local"]), bootstrap_iters=0)
    return sorted(result["samples"]["local"], key=lambda sample: sample["doc_id"])


def grades(folder):
    os.environ["HF_DATASETS_OFFLINE"] = "1"
    from lm_eval.api.model import CachingLM
    from lm_eval.models.huggingface import HFLM

    for name in ("distilbert/distilgpt2", MODEL):
        loaded, home = loaded_model(name), folder / name
        peer = CachingLM(HFLM(loaded[0], tokenizer=loaded[1], batch_size=4), str(home / "cache.db"))
        for task, (stock, rows) in as_on_the_hub().items():
            (home / task).mkdir(parents=True)
            file = home / task / "items.jsonl"
            file.write_text("".join(json.dumps(row) + "\n" for row in rows[:GRADED]))
            result = howsure.run(task, model=howsure.hf(*loaded), data=file, out=None)
            theirs = _harness_grades(peer, stock, file)
            keys = {"accuracy": "acc", "accuracy_norm": "acc_norm", "perplexity": "perplexity"}
            keys = {"mc2": "acc"} if task.endswith("mc2") else keys
            differing = set()
            for scores in (s for s in result.evidence if s.metric.name in keys):
                pairs = zip(scores.rows[0, :, 0], theirs, strict=True)
                differing |= {
                    place
                    for place, (ours, sample) in enumerate(pairs)
                    if not math.isclose(ours, abs(sample[keys[scores.metric.name]]), abs_tol=1e-3)
                }
            same = f"{GRADED - len(differing)} of {GRADED}"
            yield Row(f"`{task}`, {name}: grades", "", "lm-eval", same, "all", not differing)
