"""Local data in the hub's columns, and lm-evaluation-harness's definitions pointed at it."""

import gzip
import json

from bench.measuring import DATA
from howsure.bridge.code_scan import stock_folder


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


def task_writer(folder):
    def task(name, stock, rows, examples=None, **settings):
        files = {}
        for splits, own in ((("test", "validation"), rows), (("train", "dev"), examples or rows)):
            file = folder / f"{name}.{splits[0]}.jsonl"
            file.write_text("".join(json.dumps(row) + "\n" for row in own))
            files |= dict.fromkeys(splits, str(file))
        config = {
            "include": str(stock_folder() / f"{stock}.yaml"),
            "task": name,
            "tag": None,
            "dataset_path": "json",
            "dataset_name": None,
            "dataset_kwargs": {"data_files": files, "cache_dir": str(folder / ".cache")},
        }
        (folder / f"{name}.yaml").write_text(json.dumps(config | settings))

    return task
