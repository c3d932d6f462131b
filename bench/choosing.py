"""Whether `run --pick-best` saves as much time as it saves evaluations."""

import json

from bench.measuring import DATA, Row, command, timed

MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATES = (
    "Review: {sentence}\nSentiment:",
    "{sentence}\nIs this review positive or negative?",
    "{sentence}\nOverall, my opinion of the film is",
    "Is the following positive or negative?\n{sentence}\nAnswer:",
    "{sentence}",
    "Text: {sentence}\nLabel:",
    "A critic wrote: {sentence}\nThe critic's view of the film is",
    "Classify the sentiment.\n{sentence}\nThe sentiment is",
)
MOST = 1.5


def pick_best(folder):
    """Both are whole commands, with their start-up and the loading of the model."""
    arguments = ["run", "glue/sst2", "--data", DATA / "glue/SST-2/dev.tsv", "--model", MODEL]
    arguments += ["--vary", f"template={','.join(map(json.dumps, TEMPLATES))}", "--json"]

    def run(out, *more):
        seconds, (text, _) = timed(lambda: command("howsure", *arguments, "--out", out, *more))
        return seconds, json.loads(text)

    run(folder / "warm", "--limit", 2)
    ours, picked = run(folder / "picked", "--pick-best")
    whole, full = run(folder / "full")
    best = picked["best"]
    assert best["systems"] == [max(full["estimates"], key=lambda e: e["value"])["system"]]
    work = best["evaluations"] / best["evaluations_available"]
    yield Row(
        "`run --pick-best`, eight prompts on SST-2, SmolLM2",
        f"{ours:.0f} s, {work:.0%} of the evaluations",
        f"all of them: {whole:.0f} s",
        f"{ours / whole:.0%} of the time, or {ours / whole / work:.2f} times that share",
        f"{MOST:g} times at most",
        ours / whole <= MOST * work,
    )
