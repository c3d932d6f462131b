"""Language models, beside lm-evaluation-harness on the same prompts, weights and float32."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import howsure
from bench.measuring import DATA, Row, best_of, plain, ratio, timed
from bench.products import matrix_speed, operations, processor
from bench.random_weights import random_gemma

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS, PROBLEMS, TOKENS = 24, 16, 128
# The gain grows with the length of a subject's examples. These stand at its quartiles among the 57,
TYPICAL = ("high_school_geography", "college_physics", "nutrition")
# and these are the second and the sixth shortest.
SHORT = ("management", "anatomy")
RELEASE = "2bf3a23"
PLACES = (
    *("France", "Japan", "Peru", "Egypt", "Canada", "Italy", "Kenya", "India"),
    *("Spain", "Chile", "Norway", "Greece", "Cuba", "Nepal", "Ghana", "Iran"),
)
ASKED = (
    "What is the capital of {}?",
    "Is {} a country? Answer yes or no.",
    "Name three foods from {}.",
    "Write a long story about a journey through {}.",
)
REPLIES = """
import json, sys, time, howsure, torch, transformers
name, asked, out = sys.argv[1:]
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
lent = howsure.hf(model, transformers.AutoTokenizer.from_pretrained(name))
rows = [{"prompt": text, "reference": text} for text in json.load(open(asked))]
options = {"model": lent, "metric": "token_f1", "prompt": {"plain": {"template": "{prompt}"}}}
howsure.run(rows[:2], max_tokens=2, out=None, **options)
start = time.perf_counter()
howsure.run(rows, max_tokens=384, out=out, fresh=True, **options)
print(time.perf_counter() - start)
"""
UNTIL_FORWARD = """
import os, sys, torch
torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: os._exit(0))
from {module} import {main}
{main}()
sys.exit("no forward pass was made")
"""


def loaded_model(name=MODEL):
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(name)


def _outputs(folder):
    files = sorted(Path(folder).rglob("outputs.jsonl"))
    return [json.loads(line)["output"] for path in files for line in path.read_bytes().splitlines()]


def harness(loaded, ability, arguments, batch_sizes):
    """Its least time over some batch sizes, that size, and its answers."""
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    requests = [Instance(ability, {}, own, at) for at, own in enumerate(arguments)]
    found = []
    for size in batch_sizes:
        ask = getattr(HFLM(loaded[0], tokenizer=loaded[1], batch_size=size), ability)
        found.append((*timed(lambda ask=ask: ask(requests, disable_tqdm=True)), size))
    seconds, answers, size = min(found, key=lambda each: each[0])
    return seconds, f"lm-eval, batch {size}", answers


def mmlu(folder):
    loaded = loaded_model()
    yield from _mmlu(loaded, folder / "typical", TYPICAL, "three typical subjects", 9, share=True)
    yield from _mmlu(loaded, folder / "short", SHORT, "two subjects with short examples", 6.5)


def gemma(folder):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = random_gemma(len(tokenizer))
    which = f"those three, on a random Gemma 3 of {model.num_parameters() / 1e6:.0f}M"
    yield from _mmlu((model, tokenizer), folder, TYPICAL, which, 5)
    assert min(o["prompt_tokens"] for o in _outputs(folder)) > model.config.sliding_window


def _mmlu(loaded, folder, subjects, which, least, *, share=False):
    tasks = [f"mmlu/{subject}" for subject in subjects]
    options = {"model": howsure.hf(*loaded), "data": DATA / "mmlu"}
    howsure.run(tasks[0], limit=1, shots=0, out=None, **options)
    ours, _ = timed(lambda: howsure.run(tasks, limit=QUESTIONS, out=folder, **options))
    if share:
        fastest = matrix_speed()
        done = operations(
            loaded[0], lambda: howsure.run(tasks, limit=QUESTIONS, out=None, **options)
        )
    outputs = _outputs(folder)
    arguments = [(output["prompt"], f" {letter}") for output in outputs for letter in "ABCD"]
    peer, name, answers = harness(loaded, "loglikelihood", arguments, (1, 4, 8))
    gap = np.abs(np.ravel([o["logprobs"] for o in outputs]) - [value for value, _ in answers]).max()
    assert gap < 1e-4, gap
    yield ratio(f"5-shot MMLU, {QUESTIONS} questions from each of {which}", ours, name, peer, least)
    if share:
        speeds = f"{done / ours / 1e9:.0f} GFLOPS", f"one product: {fastest / 1e9:.0f} GFLOPS"
        yield Row(f"The same, on {processor()}", *speeds, f"{done / ours / fastest:.0%}")


def gsm8k(folder):
    loaded = loaded_model()
    options = {
        "model": howsure.hf(*loaded),
        "data": DATA / "gsm8k",
        "chat": False,
        "max_tokens": TOKENS,
    }
    ours, _ = timed(lambda: howsure.run("gsm8k", limit=PROBLEMS, out=folder, **options))
    outputs = _outputs(folder)
    settings = {"until": ["Question:"], "do_sample": False, "max_gen_toks": TOKENS}
    arguments = [(output["prompt"], dict(settings)) for output in outputs]
    peer, name, texts = harness(loaded, "generate_until", arguments, (4, 16))
    assert [output["prediction"].strip() for output in outputs] == [text.strip() for text in texts]
    yield ratio(f"5-shot GSM8K, {PROBLEMS} problems, up to {TOKENS} tokens", ours, name, peer, 6)


def unequal_replies(folder):
    """Beside the first release, from git. Each runs twice in turn, with the model loaded."""
    archive = subprocess.run(
        ["git", "archive", RELEASE, "src"],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        check=True,
    )
    subprocess.run(["tar", "x"], cwd=folder, input=archive.stdout, check=True)
    questions = [form.format(place) for place in PLACES for form in ASKED]
    (folder / "asked.json").write_text(json.dumps(questions))

    def seconds(name, source):
        command = [sys.executable, "-c", REPLIES, MODEL, folder / "asked.json", folder / name]
        settings = {"env": os.environ | {"PYTHONPATH": source}, "capture_output": True}
        return float(subprocess.run(command, check=True, **settings).stdout)

    sources = {"ours": "", "release": str(folder / "src")}
    ours, peer = np.min([[seconds(*pair) for pair in sources.items()] for _ in range(2)], axis=0)
    new, old = ({o["prompt"]: o for o in _outputs(folder / name)} for name in sources)
    assert all(new[prompt]["prediction"] == old[prompt]["prediction"] for prompt in old)
    lengths = [output["output_tokens"] for output in new.values()]
    spread = f"{min(lengths)} to {max(lengths)} tokens, {np.median(lengths):.0f} at the median"
    work = f"{len(lengths)} replies of {spread}"
    yield ratio(work, ours, "the first release", peer, 1.5)


def first_forward(folder):
    """Whole commands on GSM8K from local files, ended as the model is first called."""
    task = {
        "task": "local",
        "dataset_path": "json",
        "dataset_kwargs": {
            "data_files": {
                "test": str(DATA / "gsm8k/test.jsonl"),
                "train": str(DATA / "gsm8k/train.jsonl.gz"),
            },
            "cache_dir": str(folder),
        },
        "output_type": "generate_until",
        "test_split": "test",
        "fewshot_split": "train",
        "num_fewshot": 5,
        "doc_to_text": "Question: {{question}}\nAnswer:",
        "doc_to_target": "{{answer}}",
    }
    (folder / "local.yaml").write_text(json.dumps(task))
    ours = plain(
        *("python", "-c", UNTIL_FORWARD.format(module="howsure.cli.app", main="main")),
        *(
            "run",
            "gsm8k",
            "--model",
            f"hf:{MODEL}",
            "--data",
            DATA / "gsm8k",
            "--limit",
            16,
            "--out",
            folder / "runs",
        ),
    )
    peer = plain(
        *("python", "-c", UNTIL_FORWARD.format(module="lm_eval.__main__", main="cli_evaluate")),
        *(
            "run",
            "--model",
            "hf",
            "--model_args",
            f"pretrained={MODEL},dtype=float32",
            "--device",
            "cpu",
        ),
        *("--tasks", "local", "--include_path", folder, "--limit", 16),
    )
    fast, slow = best_of(2, ours, peer)
    yield ratio("Start to the first forward pass", fast, "lm-eval", slow, 1.8)
