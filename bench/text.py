"""BLEU, chrF and ROUGE, as whole commands."""

import gzip
import json

from bench.measuring import DATA, Row, best_of, command, plain, ratio, timed

KINDS = ["rouge1", "rouge2", "rougeL", "rougeLsum"]
ROUGE_PEER = """
import json, sys
from {package}.rouge_scorer import RougeScorer
scorer = RougeScorer({kinds}, use_stemmer=True)
rows = [json.loads(line) for line in open(sys.argv[1])]
gold, said = [row["reference"] for row in rows], [row["prediction"] for row in rows]
batch = getattr(scorer, "score_batch", None)
scores = batch(gold, said) if batch else list(map(scorer.score, gold, said))
print([sum(each[kind].fmeasure for each in scores) / len(scores) for kind in {kinds}])
"""


def _values(*arguments):
    return [
        estimate["value"] for estimate in json.loads(command(*arguments, "--json")[0])["estimates"]
    ]


def translation(folder):
    """The large set is all the systems' lines and the second reference's, so none repeats."""
    wmt = DATA / "wmt22"
    reference = (wmt / "references/generaltest2022.en-de.ref.A.de").read_bytes().splitlines(True)
    files = [
        *sorted(wmt.glob("system-outputs/*.de"), key=lambda p: "Online-B" not in p.name),
        *wmt.glob("references/*B.de"),
    ]
    lines = [line for path in files for line in path.read_bytes().splitlines(True)]
    said, gold = folder / "hyp.de", folder / "ref.de"
    ours = ("howsure", "score", said, "--references", gold, "--metric", "bleu", "--metric", "chrf")
    peer = ("sacrebleu", gold, "-i", said, "-m", "bleu", "chrf", "--confidence", "-w", "6")
    for size, least, times in ((2037, 3, 5), (20_000, 10, 2)):
        said.write_bytes(b"".join(lines[:size]))
        gold.write_bytes(b"".join((reference * 10)[:size]))
        fast, slow = best_of(times, plain(*ours), plain(*peer))
        yield ratio(
            f"BLEU and chrF with intervals, {size:,} lines",
            fast,
            "`sacrebleu --confidence`",
            slow,
            least,
        )
    printed, theirs = command(*peer)
    for value, expected in zip(_values(*ours), json.loads(printed), strict=True):
        assert abs(100 * value - expected["score"]) < 1e-5
    peak = command(*ours)[1]
    yield Row(
        "The same, memory",
        f"{peak:,.0f} MB",
        f"{theirs:,.0f} MB",
        f"{theirs / peak:.0f}×",
        "400 MB",
        peak < 400,
    )


def summaries(folder):
    """SummEval's summaries against their several references, with a line for each sentence."""
    rows = [
        json.loads(line)
        for path in sorted(DATA.glob("summeval/M*"))
        for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    pairs = [(row["decoded"], row["references"][at]) for at in range(11) for row in rows][:10_000]
    path = folder / "summaries.jsonl"
    with path.open("w") as stream:
        for pair in pairs:
            said, gold = (
                text.encode("ascii", "replace").decode().replace(". ", ".\n") for text in pair
            )
            print(json.dumps({"prediction": said, "reference": gold}), file=stream)
    ours = ("howsure", "score", path, "--stem", *(f"--metric={kind}" for kind in KINDS))
    slow, rust = (
        ("python", "-c", ROUGE_PEER.format(package=name, kinds=KINDS), path)
        for name in ("rouge_score", "rouge_score_rs")
    )
    python_time, (printed, _) = timed(lambda: command(*slow))
    for value, expected in zip(_values(*ours), json.loads(printed), strict=True):
        assert abs(value - expected) < 1e-9
    our_time, rust_time = best_of(5, plain(*ours), plain(*rust))
    yield ratio(
        "Four ROUGE scores, stemmed, 10,000 pairs", our_time, "rouge-score", python_time, 20
    )
    yield ratio("The same", our_time, "rouge-score-rs", rust_time)
