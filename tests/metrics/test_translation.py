import math

import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import howsure
from howsure.metrics import registry, tokens
from howsure.metrics.context import MetricContext
from tests.kit import codes, only

OUTPUTS = ["the old mill stands by the river", "green lamps hum softly tonight"]
REFERENCES = ["the old mill stands by the river", "seven goats crossed a frozen lake"]

PIECES = [
    "a",
    "B",
    "cat",
    "1",
    "23",
    ".",
    ",",
    "-",
    " ",
    " ",
    " ",
    "\n",
    "'",
    "(",
    "&amp;",
    "&lt;",
    "quot;",
    "<skipped>",
    "猫",
    "é",
    "İ",
    "Σ",
    "\u00a0",
    "\u2028",
    "\x1c",
    "😀",
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(max_size=30)


@st.composite
def corpora(draw):
    """Predictions, and for each one to three references that often share text with it."""
    said = draw(st.lists(TEXT, min_size=1, max_size=5))
    near = st.tuples(TEXT, st.integers(0, 8))
    return said, [
        tuple(own[cut:] + other for other, cut in draw(st.lists(near, min_size=1, max_size=3)))
        for own in said
    ]


def both(name, theirs, corpus, **options):
    """Our value and sacreBLEU's."""
    said, references = corpus
    (metric,) = registry.build(
        registry.choose(name), MetricContext(references=options.pop("references", 1), flags=options)
    )
    sets = [[own[at] if at < len(own) else None for own in references] for at in range(3)]
    return metric.statistic(metric.measure(said, references)).value(), theirs.corpus_score(
        said, sets
    ).score / 100


@settings(max_examples=300)
@given(
    corpora(),
    st.sampled_from(["13a", "13a", "13a", "intl", "zh", "char", "none"]),
    st.sampled_from(["exp", "none", "floor", "add-k"]),
    st.integers(1, 5),
    st.booleans(),
)
def test_bleu_is_sacrebleus(corpus, tokenize, smooth, order, lowercase):
    theirs = sacrebleu.BLEU(
        lowercase, tokenize=tokenize, smooth_method=smooth, max_ngram_order=order
    )
    ours, expected = both(
        "bleu",
        theirs,
        corpus,
        tokenize=tokenize,
        smooth=smooth,
        bleu_order=order,
        lowercase=lowercase,
    )
    assert ours == approx(expected, abs=1e-12)


@settings(max_examples=300)
@given(
    corpora(), st.sampled_from([1, 6, 6, 25]), st.integers(0, 2), st.integers(1, 3), st.booleans()
)
def test_chrf_is_sacrebleus(corpus, order, words, beta, lowercase):
    theirs = sacrebleu.CHRF(order, words, beta, lowercase)
    ours, expected = both(
        "chrf" + "+" * words, theirs, corpus, chrf_order=order, chrf_beta=beta, lowercase=lowercase
    )
    assert ours == approx(expected, abs=1e-12)


def test_blocks_change_nothing(monkeypatch):
    monkeypatch.setattr(tokens, "_BLOCK_CHARACTERS", 10)
    found = howsure.score(OUTPUTS, references=REFERENCES, metric=["bleu", "chrf"]).estimates
    assert [e.value for e in found] == approx([0.568556, 0.546902], abs=1e-6)


def test_an_empty_line_counts():
    (found,) = howsure.score([OUTPUTS[0], ""], references=REFERENCES, metric="bleu").estimates
    assert found.value == approx(0.424373, abs=1e-6)
    assert found.details["brevity_penalty"] == approx(math.exp(1 - 13 / 7))


def test_weights_and_the_signature():
    (found,) = howsure.score(
        OUTPUTS, references=REFERENCES, metric="bleu", bleu_weights="0.7,0.3"
    ).estimates
    assert found.details["precisions"] == approx([7 / 12, 6 / 10])
    assert found.value == approx(math.exp(1 - 13 / 12) * (7 / 12) ** 0.7 * 0.6**0.3)
    assert "weights:0.7,0.3" in found.details["signature"]
    for name, theirs in (("bleu", sacrebleu.BLEU()), ("chrf++", sacrebleu.CHRF(word_order=2))):
        theirs.corpus_score(OUTPUTS, [REFERENCES])
        (found,) = howsure.score(OUTPUTS, references=REFERENCES, metric=name).estimates
        assert (
            found.details["signature"].split("|")[:-1]
            == str(theirs.get_signature()).split("|")[:-1]
        )


def test_rounded_weights_have_a_signature_of_their_own():
    rounded, exact = (
        howsure.score(OUTPUTS, references=REFERENCES, metric="bleu", bleu_weights=w).estimates[0]
        for w in ([0.33] * 3, [1 / 3] * 3)
    )
    assert rounded.value == approx(math.exp(1 - 13 / 12) * (7 / 12 * 6 / 10 * 5 / 8) ** 0.33)
    assert "|weights:0.33,0.33,0.33|" in rounded.details["signature"]
    assert "|order:3|" in exact.details["signature"]


@pytest.mark.parametrize("nested", [[REFERENCES], [REFERENCES, REFERENCES], [REFERENCES] * 3])
def test_references_nested_by_set_are_refused(nested):
    outputs = [OUTPUTS[0], "seven goats crossed a lake"]
    with pytest.raises(howsure.HowsureError, match="wrong way round"):
        howsure.score(outputs, references=nested, metric="bleu")
    right = howsure.score(outputs, references=list(zip(*nested, strict=True)), metric="bleu")
    assert right.estimates[0].value == approx(sacrebleu.corpus_bleu(outputs, nested).score / 100)


@pytest.mark.parametrize(
    ("text", "name"), [("猫坐在垫子上。", "zh"), ("猫がマットの上にいます。", "ja-mecab")]
)
def test_unspaced_text_names_its_tokenizer(text, name):
    (note,) = (
        n
        for n in howsure.score([text] * 3, references=[text] * 3, metric="bleu").notes
        if n.code == "tokenizer"
    )
    assert f"bleu(tokenize={name})" in note.message
    assert "tokenizer" not in codes(
        howsure.score([text] * 3, references=[text] * 3, metric="bleu", tokenize="char")
    )


@pytest.mark.parametrize("sets", ["A", "AB"])
@pytest.mark.parametrize("language", ["de", "zh"])
def test_wmt22_as_published(data, language, sets):
    """The organisers computed these with sacreBLEU. `make test-slow` computes them again."""
    folder = data / "wmt22"
    result = howsure.score(
        *sorted(folder.glob(f"system-outputs/*.{language}")),
        references=[
            folder / f"references/generaltest2022.en-{language}.ref.{name}.{language}"
            for name in sets
        ],
        metric=["bleu", "chrf"],
        tokenize="zh" if language == "zh" else None,
    )
    header, *rows = (
        line.split("\t") for line in (folder / "automatic-scores.tsv").read_text().splitlines()
    )
    published = {
        (r["system"], r["metric"]): float(r["score"])
        for r in (dict(zip(header, row, strict=True)) for row in rows)
        if r["pair"] == f"en-{language}"
    }
    assert len(result.estimates) == 2 * {"de": 9, "zh": 13}[language]
    for e in result.estimates:
        older_release = (language, sets, e.metric) == ("zh", "AB", "chrf")
        expected = published[e.system, f"{e.metric}-{'A' if sets == 'A' else 'all'}"]
        assert 100 * e.value == approx(expected, abs=0.01 if older_release else 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("sets", ["A", "AB"])
@pytest.mark.parametrize("language", ["de", "zh"])
def test_wmt22_is_sacrebleus(data, language, sets):
    def lines(path):
        return path.read_text().removesuffix("\n").split("\n")

    files = [
        data / f"wmt22/references/generaltest2022.en-{language}.ref.{name}.{language}"
        for name in sets
    ]
    tokenize, references = "zh" if language == "zh" else "13a", list(map(lines, files))
    theirs = [
        sacrebleu.BLEU(tokenize=tokenize, references=references),
        sacrebleu.CHRF(references=references),
    ]
    for path in data.glob(f"wmt22/system-outputs/*.{language}"):
        ours = howsure.score(
            path, references=files, metric=["bleu", "chrf"], tokenize=tokenize
        ).estimates
        assert [e.value for e in ours] == approx(
            [m.corpus_score(lines(path), None).score / 100 for m in theirs], abs=1e-9
        )


def test_a_leaderboard_over_documents(data):
    folder = data / "wmt22"
    result = howsure.score(
        *sorted(folder.glob("system-outputs/*.de")),
        references=folder / "references/generaltest2022.en-de.ref.A.de",
        metric="bleu",
        meta=folder / "documents.en-de.tsv",
        cluster="doc_id",
        by="domain",
    )
    best = only(result.estimates, system="Online-B")
    assert (best.value, best.clusters) == (approx(0.383685, abs=1e-6), 181)
    assert (
        sum(
            e.n for e in result.estimates if e.system == "Online-B" and "domain=" in (e.slice or "")
        )
        == 2037
    )
    assert "pairs can be told apart" in str(result)
