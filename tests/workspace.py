"""A folder with a small file for every name that the manual's commands use."""

import json
import random
import re
import shutil
from pathlib import Path

import pandas as pd
import pyzstd

import howsure
from howsure.benchmarks import registry
from tests import stand_ins, tiny
from tests.kit import ROOT, write

N = 24
IDS = [f"q{at}" for at in range(N)]
SUMS = [
    " ".join([*tiny.sentences(1, at), f"and {at} of them and more and more, how many?"])
    for at in range(N)
]
TUTORIAL_MODELS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
)
DEMO_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
CODE = {
    "task_id": IDS[:2],
    "prompt": ["def f():\n"] * 2,
    "entry_point": ["f"] * 2,
    "test": ["def check(f):\n    assert f() == 1\n"] * 2,
    "canonical_solution": ["    return 1\n"] * 2,
}


def table(name, **columns):
    frame = pd.DataFrame(columns)
    jsonl = name.endswith(".jsonl")
    sep = "\t" if name.endswith(".tsv") else ","
    return write(
        name,
        frame.to_json(orient="records", lines=True)
        if jsonl
        else frame.to_csv(index=False, sep=sep),
    )


def hub_file(repository, name):
    """A data set in the hub's layout."""
    first, second, part = tiny.sentences(6, 1), tiny.sentences(6, 2), name.partition("/")[0]
    pair = {
        "mnli": ("premise", "hypothesis"),
        "ax": ("premise", "hypothesis"),
        "qqp": ("question1", "question2"),
        "qnli": ("question", "sentence"),
        "cola": ("sentence",),
        "sst2": ("sentence",),
    }.get(part, ("sentence1", "sentence2"))
    subjects = [
        task.partition("/")[2] for task in registry.installed()[0] if task.startswith("mmlu/")
    ]
    return {
        "glue": {
            **dict(zip(pair, (first, second), strict=False)),
            "label": [-1 if "/test" in name else at % 2 for at in range(6)],
            "idx": range(6),
        },
        "squad": {
            "id": IDS[:6],
            "title": list("AABBCC"),
            "context": first,
            "question": second,
            "answers": [{"text": [text.split()[0]], "answer_start": [0]} for text in first],
        },
        "gsm8k": {"question": SUMS, "answer": [f"So. #### {at}" for at in range(N)]},
        "mmlu": [
            {
                "question": f"{text} {name}",
                "subject": subject,
                "choices": tiny.WORDS[:4],
                "answer": at % 4,
            }
            for subject in subjects
            for at, text in enumerate(first[: 5 if "dev" in name else 1])
        ],
        "openai_humaneval": CODE,
        "wikitext": {
            "text": [line for text in first for line in ("", " = Title = \n", "", f" {text} \n")]
        },
    }[repository.partition("/")[2].removesuffix("_v2")]


def serve_hub(monkeypatch, folder):
    def download(repository, name, revision, kind="model"):
        assert kind == "dataset", f"{repository} is a model that the workspace lacks"
        path = folder / repository / name
        if f"{repository}/{name}" in stand_ins.FILES:
            return stand_ins.save(f"{repository}/{name}", path)
        if repository in {"/".join(known.split("/")[:2]) for known in stand_ins.FILES}:
            raise howsure.HowsureError(f"it has no {name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(hub_file(repository, name)).to_parquet(path)
        return path

    monkeypatch.setattr("howsure.io.hub.download", download)


def serve_harness(monkeypatch, page):
    """ARC for `datasets`, the page's own task, and the harness's log of that."""
    import datasets

    from tests.bridge.kit import Knows, harness_log

    choices = {"text": tiny.WORDS[:2], "label": ["A", "B"]}
    rows = [{"question": text, "choices": choices, "answerKey": "A"} for text in SUMS]
    arc = dict.fromkeys(("train", "test"), datasets.Dataset.from_list(rows))
    load = datasets.load_dataset
    monkeypatch.setattr(
        datasets, "load_dataset", lambda path, **k: load(path, **k) if path == "json" else arc
    )
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", Path("datasets").absolute())
    write("quiz.yaml", re.search(r"(?s)```yaml\n(.*?)```", page)[1])
    table("quiz.jsonl", question=IDS, answer=["1", "two"] * (N // 2))
    harness_log(Knows("logged", bool), ["quiz"], "logs/quiz", ".")


def checkpoints():
    from tests.models.hf.gguf_files import byte_llama, write_gguf
    from tests.models.hf.random_models import causal, tokenizer

    for name in ("NAME", TUTORIAL_MODELS[0], DEMO_MODEL, "openai-community/gpt2"):
        causal(positions=2048).save_pretrained(name)
        tokenizer().save_pretrained(name)
    model, words = byte_llama(positions=2048)
    for part in (model, words):
        part.save_pretrained("ck/full")
    for name, kind in (("q8.gguf", "Q8_0"), ("q4.gguf", "Q4_0")):
        write_gguf(name, model, words, kind)
    for task in tiny.FOLDERS:
        first = tiny.save(f"ck/{task}", tiny.model(labels=tiny.CLASSES.get(task, 2)))
        for copy in (f"big/{task}/1", f"small/{task}/1", f"ck/base/{task}", f"ck/tuned/{task}"):
            shutil.copytree(first, copy)
    for name in ("ck/bert", "ck/tiny", TUTORIAL_MODELS[1]):
        shutil.copytree("ck/sst2", name)
    for step in (1, 2):
        tiny.save(f"out/checkpoint-{step}", tiny.model(seed=step))
    tiny.save("ck/ner", tiny.model("TokenClassification", labels=["O", "B-PER", "B-LOC", "B-MISC"]))


def structured_files(rng):
    """Of tags, rankings, probabilities, label sets and COMET's scores."""
    tags = ["O", "B-person", "B-location"]
    for name, columns in {"old": 1, "new": 1, "gold": 1, "both": 2}.items():
        lines = (
            [" ".join([word, *rng.choices(tags, k=columns)]) for word in text.split()]
            for text in tiny.sentences(N)
        )
        write(f"{name}.conll", "\n\n".join(map("\n".join, lines)))
    write("qrels.txt", "".join(f"{topic} 0 d{rng.randrange(3)} 2\n" for topic in IDS))
    for name in ("bm25", "dense"):
        lines = (f"{t} Q0 d{at} 0 {rng.random()} {name}\n" for t in IDS for at in range(3))
        write(f"{name}.run", "".join(lines))
    old, new = ([rng.random() for _ in IDS] for _ in range(2))
    table("chances.csv", label=[0, 1] * (N // 2), p0=old, p1=[1 - p for p in old])
    said, gold = ([rng.sample("abc", 2) for _ in IDS] for _ in range(2))
    table("topics.jsonl", prediction=said, reference=gold)
    table("comet.csv", old=old, new=new, doc_id=[at // 2 for at in range(N)])
    segments = {
        name: [{"src": "s", "mt": name, "ref": "r", "COMET": score} for score in scores]
        for name, scores in {"old.de": old, "new.de": new}.items()
    }
    write("comet.json", json.dumps(segments))


def application_files():
    """The manual's own blocks give the application and its judged check."""
    page = (ROOT / "docs/applications.md").read_text()
    save_modules(page)
    judged = re.search(r"```toml\n(judge = .*?)```", page, re.DOTALL)[1]
    write("rag.toml", f'data = "quiz.csv"\n{judged}')
    for folder in ("examples", "branch/evals"):
        howsure.examples(folder)
    for side in ("main", "branch"):
        write(f"{side}/prompt.toml", f'system = "Be {side}."')
    table("question.jsonl", turns=[[text, "again"] for text in tiny.sentences(3)])
    tool = {"name": "f", "parameters": {"type": "dict", "properties": {"a": {"type": "integer"}}}}
    one = {"id": ["simple_0"]}
    table("bfcl/simple.jsonl", **one, question=["?"], function=[tool])
    table("bfcl/possible_answer/simple.jsonl", **one, ground_truth=[{"f": {"a": [1]}}])
    table("results/my-model/simple_result.jsonl", **one, result=["f(a=1)"])


def files():
    """Call `serve_hub` first."""
    rng, texts = random.Random(0), tiny.sentences(N)
    for at, name in enumerate(("old", "new", "out", "a", "b", "ref")):
        write(f"{name}.de", "".join(f"{text} w{at % 2}\n" for text in texts))
    for name in ("old", "new"):
        answers = [f"{name} {text}" for text in texts]
        table(f"{name}.csv", item=IDS, prompt=SUMS, prediction=answers)
    for name in ("old", "new", "answers", "match-lstm", "bert"):
        write(f"{name}.json", json.dumps({item: rng.choice(tiny.WORDS) for item in IDS[:6]}))
    write("null_odds.json", json.dumps({item: rng.random() for item in IDS[:6]}))
    table("docs.tsv", doc_id=[at // 2 for at in range(N)], domain=["news", "web"] * (N // 2))
    table("summaries.jsonl", prediction=texts, reference=tiny.sentences(N, 1))
    table(
        "samples.jsonl", task_id=IDS[:2] * 10, completion=["    return 1"] * 9 + ["    pass"] * 11
    )
    table("replies.jsonl", output=[rf"\boxed{{{at}}}" for at in range(stand_ins.N)])
    table("quiz.csv", question=texts, reference=tiny.sentences(N, 1))
    table("items.csv", text=texts, label=["yes", "no"] * (N // 2))
    days = ["2023-01-15", "2024-01-15"] * (N // 2)
    table("dated.csv", text=texts, label=["yes", "no", "no"] * (N // 3), date=days)
    write(
        "problems.toml", 'data = "dated.csv"\ninputs = "text"\nlabel = "label"\nmetric = "accuracy"'
    )
    table("scores.csv", item=IDS, date=days, score=[rng.randint(0, 1) for _ in IDS])
    table("sweep.csv", item=IDS, **{name: rng.choices([0, 1], k=N) for name in "abc"})
    table("sample.csv", item=IDS[::2], score=rng.choices([0, 1], k=N // 2))
    table("gold.csv", prompt=["?"], answer_a=["right"], answer_b=["wrong"], winner=["a"])
    for name, text in (("ask.txt", "{question}"), ("guide.md", "Be fair."), ("rubric.md", "Good.")):
        write(name, text)
    write("criteria.txt", "Is it polite?")
    for name in ("corpus", "pile"):
        write(
            f"{name}/0.jsonl.zst",
            pyzstd.compress(
                "".join(json.dumps({"text": text}) + "\n" for text in SUMS[:8]).encode()
            ),
        )
    names = ["direct", "cot", "old", "new", "main", "branch", *(s + n for s in "ab" for n in "123")]
    models = {name: lambda _: rng.randrange(3) for name in names}
    howsure.run("gsm8k", model=models)
    for name in "ab":
        shutil.copytree(f"runs/{name}1", f"logs/model-{name}")
    sides = [rng.sample(names, 2) for _ in range(400)]
    table(
        "votes.csv",
        **dict(zip(("model_a", "model_b"), zip(*sides, strict=True), strict=True)),
        **{
            name: rng.choices(among, k=400)
            for name, among in {
                "winner": ["model_a", "model_b", "tie"],
                "prompt": IDS,
                "category": ["code", "chat"],
                "length_a": range(50, 500),
                "length_b": range(50, 500),
            }.items()
        },
    )
    shutil.copy("votes.csv", "arena.csv")
    grades = [("bad", "fair", "good")[at % 3] for at in range(N)]
    table("ratings.csv", item=IDS * 2, rater=["x"] * N + ["y"] * N, label=grades * 2)
    table(
        "labels.csv",
        item=IDS,
        model_a="old",
        model_b="new",
        winner=rng.choices(["old", "new"], k=N),
    )
    structured_files(rng)
    application_files()
    tiny.glue("glue_data")
    table("predictions/RTE.tsv", index=range(6), prediction="entailment")
    howsure.run("glue", model="baseline:majority", split="test", export="submission.zip", out=None)


def save_modules(page):
    """Write each Python block that starts with its file's name. Return the other blocks."""
    others = []
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        if named := re.match(r"# (\w+\.py)\n", code):
            write(named[1], code)
        else:
            others.append(code)
    return others


def fill_in_study(path="study.toml"):
    """As a user would, after `study new`."""
    filled = {
        'model = ""': 'model = "baseline:majority"',
        'statement = ""': 'statement = "It is so."',
        'motivation = ""': 'motivation = "Why not."',
        'task = ""': 'task = "gsm8k"',
        'metric = ""': 'metric = "accuracy"',
        "# smallest_effect": "smallest_effect",
    }
    text = Path(path).read_text()
    for blank, value in filled.items():
        text = text.replace(blank, value)
    write(path, text)
