"""`howsure run lm-eval:NAME` beside `lm_eval`, as whole commands on the same files."""

import json
import math
import os

import numpy as np

import howsure
from bench.bridge_tasks import TASKS, write_tasks
from bench.language import MODEL
from bench.measuring import Row, plain, ratio, timed

BATCH_SIZES, LONGEST_BATCH_SIZES = (1, 4, 16), (1, 3)
LEAST = {"local_mmlu": 4, "local_arc_5": 4}
NAMES = {"acc": "accuracy"}
TIMES_100 = ("bleu", "chrf", "ter")


def _set_up(folder):
    os.environ["HF_DATASETS_OFFLINE"] = "1"
    (folder / "tasks").mkdir()
    write_tasks(folder / "tasks")
    return folder / "tasks"


def _ours(tasks, names, model, out, *flags):
    files = (f"lm-eval:{tasks / name}.yaml" for name in names)
    return plain("howsure", "run", *files, "--model", f"hf:{model}", "--out", out, *flags)


def _theirs(tasks, names, model, batch_size, *flags):
    return plain(
        *("lm_eval", "run", "--model", "hf", "--model_args", f"pretrained={model},dtype=float32"),
        *("--device", "cpu", "--batch_size", batch_size, "--include_path", tasks),
        *("--tasks", ",".join(names), *flags),
    )


def bridge(folder):
    """howsure has one run, with nothing stored; lm-eval has the best of its batch sizes."""
    tasks = _set_up(folder)
    _ours(tasks, TASKS, MODEL, folder / "warm", "--dry-run")()  # both then find the data converted
    for name, work in TASKS.items():
        sizes = LONGEST_BATCH_SIZES if name == "local_wikitext" else BATCH_SIZES
        ours, _ = timed(_ours(tasks, [name], MODEL, folder / name))
        peer, size = min((timed(_theirs(tasks, [name], MODEL, size))[0], size) for size in sizes)
        yield ratio(f"`lm-eval:` {work}", ours, f"lm_eval, batch {size}", peer, LEAST.get(name, 1))
        if name == "local_mmlu":
            again, _ = timed(_ours(tasks, [name], MODEL, folder / name))
            yield ratio("The same, asked again", again, f"lm_eval, batch {size}", peer)


def bridge_values(folder):
    tasks = _set_up(folder)
    for model, chat in (("distilbert/distilgpt2", False), (MODEL, True)):
        runs, logs = folder / model / "runs", folder / model / "logs"
        _ours(tasks, TASKS, model, runs, *["--chat"] * chat)()
        flags = ["--log_samples", "--output_path", logs, *["--apply_chat_template"] * chat]
        _theirs(tasks, TASKS, model, 1, *flags)()
        yield from compared(runs, logs, model)


def compared(runs, logs, model):
    (file,) = logs.rglob("results_*.json")
    log = json.loads(file.read_text())
    for name, work in TASKS.items():
        (home,) = runs.glob(f"*/lm-eval/{name}")
        run, faults, checked = howsure.read_run(home), [], 0
        estimates = {(e.metric, e.slice): e for e in howsure.compare(home).estimates}
        subtasks = log["group_subtasks"].get(name) or [name]
        for subtask in dict.fromkeys([name, *subtasks]):
            part = None if subtask == name else f"subtask={subtask}"
            for key, total in log["results"][subtask].items():
                if "," in key and "_stderr" not in key:
                    ours = estimates[_name(key), part]
                    scale, checked = 100 if _name(key) in TIMES_100 else 1, checked + 1
                    if not (ours.low < ours.high and _close(scale * ours.value, total, 1e-5)):
                        faults.append((subtask, key, ours, total))
        records = {record.item.id: record for record in run.records()}
        for subtask in subtasks:
            (samples,) = logs.rglob(f"samples_{subtask}_2*.jsonl")
            for sample in map(json.loads, samples.read_text().split("\n")[:-1]):
                start = "" if subtask == name else f"{subtask}/"
                checked += len(sample["metrics"])
                faults += _differences(records[f"{start}{sample['doc_id']}"], sample)
        assert not faults or print(name, faults[:3]) is None
        same = f"{checked - len(faults)} of {checked}"
        yield Row(f"{work}, {model}: values and totals", "", "lm-eval", same, "all", not faults)


def _name(key):
    metric, _, filter_name = key.partition(",")
    return NAMES.get(metric, metric) + ("" if filter_name == "none" else f":{filter_name}")


def _close(ours, theirs, tolerance):
    return math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance)


def _differences(record, sample):
    """Each logged value, beside what it is made of in the run; and the prompt and the replies."""
    (output,), faults = record.outputs, []
    asked, said = list(sample["arguments"].values()), [resp[0] for resp in sample["resps"]]
    if "logprobs" in output:
        texts = [output["prompt"] + option for option in output["options"]]
        is_same = texts == [each["arg_0"] + each["arg_1"] for each in asked]
        is_same &= np.allclose(output["logprobs"], [float(x) for x, _ in said], atol=2e-3)
        is_same &= list(map(str, output["greedy"])) == [greedy for _, greedy in said]
    elif "prompt" in output:
        is_same = (output["prompt"], output["prediction"]) == (asked[0]["arg_0"], said[0])
    else:
        is_same = _close(-output["prediction"], float(said[0]), 1e-6)
    for metric in sample["metrics"]:
        ours, theirs = record.scores[_name(f"{metric},{sample['filter']}")], sample[metric]
        if metric in TIMES_100:
            is_equal = [*record.item.references, record.prediction] == theirs
        elif metric == "f1" and len(ours) == 1:  # the task's own aggregation keeps only a key
            is_equal = int(np.argmax(output["logprobs"])) == theirs[1]
        elif metric in ("f1", "mcc"):
            is_equal = ours == theirs
        elif isinstance(ours, list):  # a loss, and what it is divided by
            logprob, size = theirs if isinstance(theirs, list) else (theirs, 1)
            nats = ours[0] * (math.log(2) if metric == "bits_per_byte" else 1)
            is_equal = _close(-nats, logprob, 1e-4) and ours[1] == size
        else:
            is_equal = _close(ours, float(theirs), 1e-4)
        if not (is_same and is_equal and record.item.doc_hash == sample["doc_hash"]):
            faults.append((sample["doc_id"], metric, is_same, ours, theirs))
    return faults
