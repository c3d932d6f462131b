"""BERTScore against a plain calculation of its authors' definition, and its cache."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.models.hf.token_matching import TokenMatcher
from howsure.testing import check_metric
from tests import tiny
from tests.kit import note, only

PARTS = ("bertscore_precision", "bertscore_recall", "bertscore")
TEXTS = st.lists(st.sampled_from(tiny.WORDS), min_size=1, max_size=12).map(" ".join)


def plain(name, layer, pairs, **settings):
    """Precision, recall and F of each pair. Special tokens may be matched, and have no weight."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **settings)
    model = transformers.AutoModel.from_pretrained(name).eval()

    def states(text):
        with torch.no_grad():
            hidden = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        return torch.nn.functional.normalize(hidden.hidden_states[layer][0], dim=1)

    for said, gold in pairs:
        cosines = states(said.strip()) @ states(gold.strip()).T
        p, r = (cosines.amax(dim=axis)[1:-1].mean().item() for axis in (1, 0))
        yield p, r, 2 * p * r / (p + r)


def by_item(said, gold, options):
    metrics = [f"{name}({options})" for name in PARTS]
    frame = howsure.score(said, references=gold, metric=metrics).to_frame("scores")
    return list(zip(*(frame.score[frame.metric == name] for name in PARTS), strict=True))


@pytest.fixture
def encoder(request):
    return tiny.save("encoder", tiny.model(seed=len(request.node.name)))


@pytest.mark.parametrize("layer", [0, 1])
def test_it_is_the_definition_at_each_items_best_reference(encoder, layer):
    said, first, second = (tiny.sentences(12, seed) for seed in range(3))
    each = [plain(encoder, layer, zip(said, gold, strict=True)) for gold in (first, second)]
    best = [approx(list(map(max, a, b)), abs=1e-5) for a, b in zip(*each, strict=True)]
    gold = list(map(list, zip(first, second, strict=True)))
    assert list(map(list, by_item(said, gold, f"model=hf:{encoder}, layer={layer}"))) == best


@settings(max_examples=15)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=5), st.integers(0, 1))
def test_it_is_the_definition_however_texts_are_batched(encoder, pairs, layer):
    expected = [approx(own, abs=1e-5) for own in plain(encoder, layer, pairs)]
    said, gold = map(list, zip(*pairs, strict=True))
    assert by_item(said, gold, f"model=hf:{encoder}, layer={layer}") == expected


def test_it_works_in_run_compare_and_power_with_clusters_and_slices(encoder):
    texts = tiny.sentences(60)
    table = {"text": texts, "reference": texts, "doc": [at // 2 for at in range(60)]}
    table["side"] = list("xy") * 30
    systems = {"a": lambda text: text.split()[0], "b": lambda text: text}
    options = {"cluster": "doc", "by": "side"}
    ran = howsure.run(table, model=systems, metric=f"bertscore(model=hf:{encoder})", **options)
    c = only(ran.comparisons)
    assert (c.verdict, c.clusters) == ("better", 30)
    assert only(ran.estimates, system="b", slice="side=x").value == approx(1)
    assert howsure.compare("runs", **options).comparisons == ran.comparisons
    assert howsure.power("runs", effect=c.se).extra["power"]["n"] > 60
    assert "BERTScore F" in ran.to_html()


@pytest.mark.parametrize("size", [6, pytest.param(100, marks=pytest.mark.slow)])
def test_summeval_with_roberta_base(data, size):
    lines = gzip.decompress((data / "summeval/M22_outputs_annotations.jsonl.gz").read_bytes())
    pairs = [(r["decoded"], r["references"][0]) for r in map(json.loads, lines.splitlines()[:size])]
    name = "FacebookAI/roberta-base"
    expected = [approx(own, abs=1e-4) for own in plain(name, 10, pairs, add_prefix_space=True)]
    assert by_item(*map(list, zip(*pairs, strict=True)), f"model=hf:{name}") == expected


def test_a_pair_is_computed_once(encoder, monkeypatch):
    match, seen = TokenMatcher.match, []
    monkeypatch.setattr(
        TokenMatcher, "match", lambda self, pairs: seen.extend(pairs) or match(self, pairs)
    )
    said, gold, metric = tiny.sentences(10), tiny.sentences(10, 1), f"bertscore(model={encoder})"
    first = howsure.score({"a": said, "b": ["dog", *said[1:]]}, references=gold, metric=metric)
    again = howsure.score({"a": said}, references=gold, metric=metric, out="runs")
    assert len(seen) == 11
    assert howsure.compare("runs").estimates == again.estimates == first.estimates[:1]
    tiny.save(encoder, tiny.model(seed=999))
    retrained = howsure.score({"b": said}, references=gold, metric=metric, out="runs")
    assert (len(seen), retrained.estimates[0].value != again.estimates[0].value) == (21, True)
    with pytest.raises(HowsureError, match="different settings"):
        howsure.compare("runs")


def test_empty_and_long_texts(encoder):
    metric = f"bertscore(model=hf:{encoder})"
    result = howsure.score(["", None, "cat " * 99], references=["cat"] * 3, metric=metric)
    assert result.to_frame("scores").score.tolist()[:2] == [0, 0]
    assert "(1 of 3)" in note(result, "truncated")
    assert len(check_metric(metric)) == 9
    with pytest.raises(HowsureError, match="no layer 5"):
        howsure.score(["a"], references=["a"], metric=f"bertscore(model={encoder}, layer=5)")
