"""Span F1, WER and AUROC with their intervals, beside peers that give none, on data in memory."""

import gzip
import json

import numpy as np

import howsure
from bench.measuring import DATA, Row, best_of, ratio

SIZE = 100_000


def _beside(peer, said, gold, metric):
    """The two times, once the values are seen to agree."""

    def ours():
        (estimate, *_) = howsure.score(said, references=gold, metric=metric).estimates
        assert estimate.low < estimate.value < estimate.high
        return estimate.value

    assert abs(ours() - peer(gold, said)) < 1e-9
    return best_of(5, ours, lambda: peer(gold, said))


def _tags(text):
    sentences = text.replace("\r", "").strip().split("\n\n")
    tags = [[line.split("\t")[-1] for line in sentence.split("\n")] for sentence in sentences]
    return [list(tags[at % len(tags)]) for at in range(SIZE)]


def span_f1(folder):
    """WNUT17's test set and its best system, repeated."""
    from seqeval.metrics import f1_score

    gold = _tags((DATA / "wnut17/emerging.test.annotated").read_text())
    said = _tags(
        gzip.decompress((DATA / "wnut17/submissions/uh_ritual.txt.gz").read_bytes()).decode()
    )
    ours, peer = _beside(f1_score, said, gold, "span_f1")
    yield ratio("Span F1 with intervals, 100,000 sentences", ours, "seqeval", peer, 3)


def wer(folder):
    """Utterances of about 15 words from Earnings-21, cut where a service agrees with the truth."""
    import jiwer

    rng, places = np.random.default_rng(0), []
    for line in gzip.decompress((DATA / "earnings21/eval10.jsonl.gz").read_bytes()).splitlines():
        call = json.loads(line)
        aligned = jiwer.process_words(call["reference"], call["google"])
        agreed = [chunk for chunk in aligned.alignments[0] if chunk.type == "equal"]
        cuts = [
            (chunk.ref_start_idx + step, chunk.hyp_start_idx + step)
            for chunk in agreed
            for step in range(chunk.ref_end_idx - chunk.ref_start_idx)
        ]
        places.append((aligned.references[0], aligned.hypotheses[0], cuts))
    gold, said = [], []
    for at in range(SIZE):
        truth, heard, cuts = places[at % len(places)]
        first = rng.integers(len(cuts) - 20)
        start, end = cuts[first], cuts[first + rng.integers(4, 20)]
        gold.append(" ".join(truth[start[0] : end[0]]))
        said.append(" ".join(heard[start[1] : end[1]]))
    ours, peer = _beside(jiwer.wer, said, gold, "wer")
    yield ratio("WER with its interval, 100,000 utterances", ours, "jiwer", peer, 1)


def auroc(folder):
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(0)
    gold = rng.integers(2, size=1_000_000)
    said = 1 / (1 + np.exp(-2 * (rng.normal(size=len(gold)) + 2 * gold - 1)))
    ours, peer = _beside(roc_auc_score, said, gold, "auroc")
    row = ratio("AUROC with its interval, a million items", ours, "scikit-learn", peer)
    result = f"{ours / peer:.2f} times its time"
    yield Row(row.work, row.ours, row.peer, result, "at most 3", ours <= 3 * peer)
