"""What version 0.2 added to format 1 and schema 1, for `storing.py` to make beside the rest.

Stored runs name these models and this metric: move and change none.
"""

import json
from pathlib import Path

import howsure
from tests.annotation.raters import careful, fetch, raters, serve
from tests.compatibility.rules import CALLS, rule
from tests.kit import write

N = range(20)
OUT = "more-runs"
HERE = "python:tests.compatibility.additions:"
CONTESTANTS = {
    "north": lambda prompt: f"fine: {prompt}",
    "south": lambda prompt: f"poor: {prompt}",
}
APPLICATION = """data = "cases.jsonl"
functions = "shop.py"
checks = [{ tool = "find" }, { contains = "shipped" }, { name = "kind", judge = "Is it kind?" }]
[[tools]]
name = "find"
parameters = { type = "object", properties = { order = { type = "integer" } } }
"""
HARNESS_TASK = r"""task: sums
dataset_path: json
dataset_kwargs: {data_files: {test: sums.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: "Double the number {{n}}"
doc_to_target: double
generation_kwargs: {until: ["\n"]}
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
filter_list:
  - {name: long, filter: [{function: regex, regex_pattern: '(\d\d)'}, {function: take_first}]}
  - {name: any, filter: [{function: regex, regex_pattern: '(\d+)'}, {function: take_first}]}
"""


def assistant(*, messages, tools, row):
    """It calls the tool, but not on multiples of four, and repeats the result."""
    CALLS.append(messages)
    if messages[-1]["role"] == "tool":
        return messages[-1]["content"]
    call = {"name": "find", "arguments": {"order": row["n"]}}
    return {"tool_calls": [call]} if row["n"] % 4 else "No idea."


assistant.version = "1"


@rule
def lenient(_, n):
    return "[[yes]]" if n else "[[no]]"


@rule
def doubler(_, n):
    return f"<think>Twice it.</think> It is {2 * n}"


@rule
def frail(_, n):
    if n == 3:
        raise TimeoutError("too slow")
    return "even"


@rule
def evens(_, n):
    return "even"


@rule
def exact(_, n):
    return "odd" if n % 2 else "even"


class Scorer(howsure.LanguageModel):
    """It prefers the option that says yes."""

    name, version = "scorer", "1"

    def loglikelihood(self, context, continuation):
        CALLS.append(context)
        return (-1.0, True) if "yes" in continuation else (-2.0, False)


@howsure.metric(corpus=True)
def share_even(predictions, references):
    return list(predictions).count("even") / len(predictions)


def inputs():
    def lines(name, rows):
        write(name, "".join(json.dumps(row) + "\n" for row in rows))

    write("shop.toml", APPLICATION)
    write("shop.py", 'def find(order):\n    return "shipped"\n')
    lines("cases.jsonl", ({"n": n, "turns": [f"Where is order number {n}?"]} for n in N))
    write("sums.yaml", HARNESS_TASK)
    lines("sums.jsonl", ({"n": n, "double": str(2 * n)} for n in N))
    rows = ({"goal": f"Do {n}", "sol1": "yes", "sol2": "no!", "label": int(n < 6)} for n in N)
    lines("piqa.jsonl", rows)
    rows = ({"prompt": f"{n}?", "prediction": f"So {n % 10}.", "reference": str(n)} for n in N)
    lines("replies.jsonl", rows)
    lines("chances.jsonl", ({"label": n % 2, "p0": 0.75, "p1": 0.25} for n in N))
    write("gold.conll", "Ada B-PER\nin O\nRome B-LOC\n\n" * 4)
    write("tagger.conll", "Ada B-PER\nin O\nRome O\n\n" * 4)
    write("qrels.txt", "".join(f"{n} 0 d{n % 2} 1\n" for n in N))
    write("search.run", "".join(f"{n} Q0 d{d} 0 {2 - d} search\n" for n in N for d in range(2)))


def asked_of_models():
    """Run again on a stored folder, these must ask nothing."""
    pair = [f"{HERE}evens", f"{HERE}exact"]
    return {
        "application": howsure.run(
            "shop.toml", model=f"{HERE}assistant", judge=f"{HERE}lenient", samples=2, out=OUT
        ),
        "continuations": howsure.run("piqa", model=Scorer(), data="piqa.jsonl", out=OUT),
        "harness": howsure.run("lm-eval:sums.yaml", model=f"{HERE}doubler", out=OUT),
        "best": howsure.run("parity.toml", model=pair, pick_best=True, out=OUT),
        "corpus": howsure.run("parity.toml", model=pair[0], metric=share_even, out=OUT),
    }


def arena():
    """Ada votes on three battles. The owner leaves out the first, and replaces her link."""
    with serve(model=CONTESTANTS, rater="ada", db="arena.db") as serving:
        (ada,), owner = raters(serving), serving.extra["links"]["owner"]
        for prompt in ("one", "two", "three"):
            shown = ada.ask(prompt)
            ada.vote(shown, careful(shown.texts))
        howsure.annotate_export("arena.db", export="battles.jsonl")
        first = json.loads(Path("battles.jsonl").read_bytes().splitlines()[0])["item"]
        fetch(f"{owner}/leave-out-battle", {"item": first})
        fetch(f"{owner}/new-link", {"rater": "ada"})
    write("old-token.txt", ada.link.rpartition("/")[2])


def store():
    inputs()
    howsure.run("parity.toml", model=f"{HERE}evens", limit=10, out=OUT)  # to be superseded
    asked_of_models()
    howsure.run("parity.toml", model=f"{HERE}frail", failed="skip", out=OUT)
    howsure.score("replies.jsonl", metric="exact_match", parser="number", out=OUT)
    howsure.score("chances.jsonl", metric="brier", out=OUT)
    howsure.score("tagger.conll", references="gold.conll", metric="span_f1", out=OUT)
    howsure.score("search.run", references="qrels.txt", metric="mrr", out=OUT)
    arena()
