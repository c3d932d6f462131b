"""Populations of two systems' results. Real ones are read from the shared benchmark data."""

import csv
import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

import howsure

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SIZE = 100_000


def _rng():
    return np.random.default_rng(7)


def _latent(correlation, size=SIZE):
    """Two standard normal columns."""
    return _rng().multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], size).T


@cache
def rare_failures():
    return 1 - np.clip(np.exp(2 * _latent(0.6) - [[4.5], [5]]), 0, 1)


@cache
def mildly_skewed():
    return np.exp(0.3 * _latent(0.6) + [[0], [0.1]])


@cache
def log_normal():
    return np.exp(_latent(0.6) + np.array([[0], [0.1]]))


@cache
def similarities(gap, near=0.88):
    """With an SD of 0.025, which is also that of a difference."""
    return (near + 0.025 * _latent(0.5) + [[0], [gap]]).clip(0, 1)


@cache
def ratings(top, gap):
    """From 1 to `top`, mostly in the upper half. `gap` is in SDs of what the rater feels."""
    felt = 0.7 * top + 0.15 * top * (_latent(0.75) + np.array([[0], [gap]]))
    return felt.round().clip(1, top)


@cache
def sampled_problems(gap):
    """The share of 32 samples that pass, on problems of which many are hopeless or sure."""
    skill = 2.5 * _latent(0.95) - 0.5 + [[0], [gap]]
    return _rng().binomial(32, expit(skill)) / 32


@cache
def small_gains():
    """b gains a little on most items, fails outright on 2%, and is no better on the whole."""
    a = similarities(0)[0]
    b = np.where(_rng().random(SIZE) < 0.02, 0, a + 0.01 * _latent(0)[1])
    return np.array([a, b + (b > 0) * (a - b).mean() / (b > 0).mean()]).clip(0, 1)


@cache
def token_counts():
    """About 300 tokens, but 1% of replies run away to the limit of 8,192."""
    usual = np.exp(5.6 + 0.4 * _latent(0.7) + [[0], [0.05]]).round()
    return np.where(np.random.default_rng(8).random((2, SIZE)) < 0.01, 8192, usual)


@cache
def classes(shares, accuracies):
    """Two systems' predictions, then the gold. Both tend to fail on the same items."""
    rng = _rng()
    gold = rng.choice(len(shares), SIZE, p=shares)
    right = _latent(0.5).argsort().argsort() < SIZE * np.array(accuracies)[:, None]
    wrong = (gold + rng.integers(1, len(shares), (2, SIZE))) % len(shares)
    return np.vstack([np.where(right, gold, wrong), gold])


@cache
def without_outliers():
    gold = np.random.default_rng(8).normal(size=SIZE)
    return np.vstack([gold + _latent(0.5) * [[0.6], [0.45]], gold])


@cache
def with_outliers():
    """One prediction in twenty is unrelated to the gold, and three times as spread."""
    rng = _rng()
    gold = rng.normal(size=SIZE)
    said = gold + _latent(0.5) * [[0.6], [0.45]]
    wild = rng.random((2, SIZE)) < 0.05
    return np.vstack([np.where(wild, rng.normal(0, 3, (2, SIZE)), said), gold])


@cache
def document_losses():
    """Each document's tokens, and two models' loss on it."""
    length = _rng().normal(0, 0.7, 5000)
    tokens = np.exp(8 + length).round()
    return tokens, tokens * (np.array([[3.3], [3.2]]) - 0.05 * length + 0.25 * _latent(0.95, 5000))


@cache
def mmlu():
    """Mixtral's and GPT-4's grades."""
    rows = []
    for path in sorted((DATA / "mmlu" / "routellm_responses").iterdir()):
        with gzip.open(path, "rt", newline="") as stream:
            rows += [[cell == "True" for cell in row[1:]] for row in list(csv.reader(stream))[1:]]
    return np.array(rows, dtype=float).T


@cache
def cruxeval():
    """The share of each problem's samples that passed, for Code Llama 13B and 34B."""
    with gzip.open(DATA / "cruxeval/per_problem_results_output.jsonl.gz") as stream:
        rows = sorted(map(json.loads, stream), key=lambda row: row["example_id"])
    names = "codellama-13b", "codellama-34b"
    return np.array([[row["pass1"] for row in rows if row["model"] == name] for name in names])


@cache
def squad():
    """Match-LSTM's and BERT's token F1, and each question's article."""
    files = [
        DATA / f"squad/predictions-v1.1/{name}-ensemble.json" for name in ("match-lstm", "bert")
    ]
    evidence = howsure.score(
        *files, task="squad/v1", data=DATA / "squad", metric="token_f1"
    ).evidence
    articles = np.unique(evidence[0].labels["article"].tolist(), return_inverse=True)[1]
    return np.array([scores.rows[0, :, 0] for scores in evidence]), articles


@cache
def abstentions():
    """Whether BiDAF and BERT abstain on SQuAD 2.0, and whether they should."""
    with gzip.open(DATA / "squad/dev-v2.0.json.gz") as stream:
        articles = json.load(stream)["data"]
    gold = {q["id"]: not q["answers"] for a in articles for p in a["paragraphs"] for q in p["qas"]}
    folder = DATA / "squad/predictions-v2.0"
    said = [
        json.loads((folder / f"{n}.json").read_bytes())
        for n in ("bidaf-selfattn-elmo", "bert-single")
    ]
    return np.array(
        [*([not own[key] for key in gold] for own in said), list(gold.values())], dtype=int
    )


@cache
def summeval(system, quality):
    with gzip.open(DATA / f"summeval/{system}_outputs_annotations.jsonl.gz") as stream:
        rows = sorted(map(json.loads, stream), key=lambda row: row["id"])
    return [np.mean([rating[quality] for rating in row["expert_annotations"]]) for row in rows]


def consistency():
    """The experts' ratings of two summarisers, from 1 to 5 and mostly 5."""
    return np.array([summeval("M8", "consistency"), summeval("M22", "consistency")])


@cache
def qualities():
    """Fluency and relevance as predictors of coherence, over all of SummEval's summaries."""
    systems = sorted(path.name.split("_")[0] for path in (DATA / "summeval").glob("M*"))
    names = ("fluency", "relevance", "coherence")
    return np.array(
        [np.concatenate([summeval(system, name) for system in systems]) for name in names]
    )


@cache
def translations():
    """The result of scoring two English-German systems, and each line's document."""
    folder = DATA / "wmt22"
    files = [
        folder / f"system-outputs/generaltest2022.en-de.hyp.{n}.de" for n in ("OpenNMT", "Online-B")
    ]
    reference = folder / "references/generaltest2022.en-de.ref.A.de"
    meta = folder / "documents.en-de.tsv"
    result = howsure.score(*files, references=reference, metric=["bleu", "chrf"], meta=meta)
    return result, np.unique(result.evidence[0].labels["doc_id"].tolist(), return_inverse=True)[1]
