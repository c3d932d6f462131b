"""`howsure run lm-eval:NAME` beside `lm_eval`, as whole commands on the same files."""

import os
import sys

from bench.bridge_logs import differences
from bench.bridge_tasks import TASKS, write_tasks
from bench.language import MODEL
from bench.measuring import Row, plain, ratio, timed

BATCH_SIZES = {"local_mmlu": (1, 4, 8), "local_arc_5": (1, 4, 8), "local_wikitext": (1,)}
"""And 4 and 16 for the tasks whose prompts are short."""
LEAST = {"local_mmlu": 4, "local_arc_5": 4}
LM_EVAL = """
import functools, lm_eval
from lm_eval.__main__ import cli_evaluate
lm_eval.simple_evaluate = functools.partial(lm_eval.simple_evaluate, bootstrap_iters=0)
cli_evaluate()
"""
"""Its command, without the 100,000 resamples that take it minutes on F1 or MCC."""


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
        *("python", "-c", LM_EVAL),
        *("run", "--model", "hf", "--model_args", f"pretrained={model},dtype=float32"),
        *("--device", "cpu", "--batch_size", batch_size, "--include_path", tasks),
        *("--tasks", ",".join(names), *flags),
    )


def bridge(folder):
    """howsure has one run, with nothing stored; lm-eval has the best of its batch sizes."""
    tasks = _set_up(folder)
    _ours(tasks, TASKS, MODEL, folder / "warm", "--dry-run")()  # both then find the data converted
    for name, work in TASKS.items():
        sizes = BATCH_SIZES.get(name, (4, 16))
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
        for name, work in TASKS.items():
            checked, faults = differences(runs, logs, name)
            for fault in faults:
                print(name, fault, file=sys.stderr)
            same = f"{checked - len(faults)} of {checked}"
            yield Row(f"{work}, {model}: values and totals", "", "lm-eval", same, "all", not faults)
