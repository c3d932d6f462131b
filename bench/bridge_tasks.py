"""lm-evaluation-harness's own definitions of some tasks, with only their data changed."""

import csv
import json
import re

from bench.harness_files import as_on_the_hub, rows_of, task_writer
from bench.language import QUESTIONS, TYPICAL
from bench.measuring import DATA

TASKS = {
    "local_arc": "Zero-shot ARC-Challenge, 40 items",
    "local_arc_5": "5-shot ARC-Challenge, 60 items",
    "local_mmlu": f"5-shot MMLU, a group of 3 subjects of {QUESTIONS}",
    "local_winogrande": "WinoGrande, 100 items",
    "local_lambada": "LAMBADA, 100 items",
    "local_truthfulqa": "TruthfulQA MC2, 12 items",
    "local_gsm8k": "5-shot GSM8K, 8 items",
    "local_wikitext": "WikiText, 3 articles",
    "local_cola": "CoLA, 100 items",
    "local_mrpc": "MRPC, 60 items",
    "local_wmt": "2-shot German to English, 16 sentences",
    "local_cb": "CB's own F1, on 40 pairs of RTE",
}


def write_tasks(folder):
    hub = {name: rows for name, (_, rows) in as_on_the_hub().items()}
    arc, examples = hub["arc/challenge"], rows_of("arc/challenge_validation.jsonl")
    gsm8k, translations = rows_of("gsm8k/test.jsonl"), _translations()
    task = task_writer(folder)
    task("local_arc", "arc/arc_challenge", arc[:40], examples)
    task("local_arc_5", "arc/arc_challenge", arc[:60], examples, num_fewshot=5)
    task("local_winogrande", "winogrande/default", hub["winogrande"][:100])
    task("local_lambada", "lambada/lambada_openai", hub["lambada"][:100])
    task("local_truthfulqa", "truthfulqa/truthfulqa_mc2", hub["truthfulqa/mc2"][:12])
    task("local_gsm8k", "gsm8k/gsm8k", gsm8k[:8], rows_of("gsm8k/train.jsonl.gz")[:200])
    task("local_wikitext", "wikitext/wikitext", _articles()[:3])
    task("local_cola", "glue/cola/default", _glue("CoLA", 0, label=1, sentence=3)[:100])
    task(
        "local_mrpc", "glue/mrpc/default", _glue("MRPC", 1, label=0, sentence1=3, sentence2=4)[:60]
    )
    task(
        "local_cb", "super_glue/cb/default", _glue("RTE", 1, label=3, premise=1, hypothesis=2)[:40]
    )
    task(
        "local_wmt",
        "translation/wmt16_de-en",
        translations[:16],
        translations[100:200],
        num_fewshot=2,
        fewshot_split="train",
    )
    for subject in TYPICAL:
        test, dev = (_mmlu(subject, split) for split in ("test", "dev"))
        task(
            f"local_{subject}", f"mmlu/default/mmlu_{subject}", test[:QUESTIONS], dev, num_fewshot=5
        )
    group = {
        "group": "local_mmlu",
        "task": [f"local_{subject}" for subject in TYPICAL],
        "aggregate_metric_list": [{"metric": "acc", "weight_by_size": True}],
    }
    (folder / "local_mmlu.yaml").write_text(json.dumps(group))


def _mmlu(subject, split):
    with (DATA / f"mmlu/{split}/{subject}_{split}.csv").open(newline="") as stream:
        return [
            {"question": question, "choices": choices, "answer": "ABCD".index(answer)}
            for question, *choices, answer in csv.reader(stream)
        ]


def _glue(name, headers, **columns):
    lines = (DATA / f"glue/{name}/dev.tsv").read_text().splitlines()[headers:]
    rows = [{key: line.split("\t")[at] for key, at in columns.items()} for line in lines]
    return [row | {"label": int(row["label"] in ("1", "not_entailment"))} for row in rows]


def _articles():
    text = (DATA / "wikitext-2/wiki.test.raw").read_text()
    return [{"page": page} for page in re.split(r"(?m)^(?= = [^=].* = $)", text)[1:]]


def _translations():
    names = ("sources/generaltest2022.en-de.src.en", "references/generaltest2022.en-de.ref.A.de")
    english, german = ((DATA / "wmt22" / name).read_text().splitlines() for name in names)
    return [{"translation": {"en": en, "de": de}} for en, de in zip(english, german, strict=True)]
