"""Where a run of an lm-evaluation-harness task differs from that tool's own log of it."""

import json
import math

import numpy as np

import howsure

NAMES = {"acc": "accuracy"}
TIMES_100 = ("bleu", "chrf", "ter")


def differences(runs, logs, name):
    """How many values and totals the log has, and those that the run does not match."""
    (file,), (home,) = logs.rglob("results_*.json"), runs.glob(f"*/lm-eval/{name}")
    log, faults, checked = json.loads(file.read_text()), [], 0
    estimates = {(e.metric, e.slice): e for e in howsure.compare(home).estimates}
    records = {record.item.id: record for record in howsure.read_run(home).records()}
    for member in _members(log, name):
        is_task = not log["group_subtasks"].get(member)
        part = None if member == name else f"{'subtask' if is_task else 'subgroup'}={member}"
        for key, total in log["results"][member].items():
            if "," in key and "_stderr" not in key:
                ours = estimates[_name(key), part]
                scale, checked = 100 if _name(key) in TIMES_100 else 1, checked + 1
                if not (ours.low is not None and _close(scale * ours.value, total, 1e-5)):
                    faults.append((member, key, ours, total))
        for samples in logs.rglob(f"samples_{member}_2*.jsonl"):
            for sample in map(json.loads, samples.read_bytes().splitlines()):
                start = "" if member == name else f"{member}/"
                checked += len(sample["metrics"])
                faults += _of_item(records[f"{start}{sample['doc_id']}"], sample)
    return checked, faults


def _members(log, name):
    yield name
    for member in log["group_subtasks"].get(name, ()):
        yield from _members(log, member)


def _name(key):
    metric, _, filter_name = key.partition(",")
    return NAMES.get(metric, metric) + ("" if filter_name == "none" else f":{filter_name}")


def _close(ours, theirs, tolerance):
    return math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance)


def _of_item(record, sample):
    """Each logged value, beside what it is made of in the run; and the prompt and the replies."""
    (output,), faults = record.outputs, []
    asked, said = list(sample["arguments"].values()), [resp[0] for resp in sample["resps"]]
    if "logprobs" in output:
        texts = [output["prompt"] + option for option in output["options"]]
        in_context = [each for each in asked if each["arg_0"]] or asked  # not mutual information's
        is_same = texts == [each["arg_0"] + each["arg_1"] for each in in_context]
        is_same &= np.allclose(output["logprobs"], [float(x) for x, _ in said], atol=2e-3)
        is_same &= list(map(str, output["greedy"])) == [greedy for _, greedy in said]
    elif "prompt" in output:
        is_same = (output["prompt"], output["prediction"]) == (asked[0]["arg_0"], said[0])
    else:
        is_same = _close(-output["prediction"], float(said[0]), 1e-5)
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
