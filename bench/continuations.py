"""Scored continuations beside lm-evaluation-harness: the time, and the grade of every item."""

import json
import math
import os
from functools import partial

import numpy as np

import howsure
from bench.harness_files import as_on_the_hub, task_writer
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


def _harness_grades(model, stock, rows, folder):
    """Each item's record under lm-eval's own definition of the task, with only its data changed."""
    import lm_eval
    from lm_eval.tasks import TaskManager

    task_writer(folder)("local", stock, rows)
    manager = TaskManager(include_path=str(folder), include_defaults=False)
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
            theirs = _harness_grades(peer, stock, rows[:GRADED], home / task)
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
