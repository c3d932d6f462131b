"""`kl` and `top1_agreement` against plain loops, and GGUF files."""

from pathlib import Path

import pytest
import torch
import transformers
from pytest import approx

import howsure
from howsure import HowsureError
from tests import tiny
from tests.bridge.kit import task
from tests.kit import codes, only, write
from tests.models.hf.gguf_files import byte_llama, write_gguf
from tests.models.hf.random_models import (
    DEVICE,
    causal,
    logits_of,
    passes_of,
    saved,
    stored_outputs,
    tokenizer,
)

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = [" ".join(tiny.sentences(count, count)) for count in (1, 2, 3, 5, 9)]
BOTH = ["kl", "top1_agreement"]


def noisy(size):
    model = causal()
    for weight in model.parameters():
        weight += size * torch.randn_like(weight)
    return model


def plain_loop(baseline, system, rows, window):
    """Windows that do not overlap, but for the last, which reaches back to be a full one."""
    kls, agreements = [], []
    for ids in rows:
        for place in range(1, len(ids)):
            end = min(len(ids) - 1, -(-place // window) * window)
            seen = ids[max(0, end - window) : place]
            p, q = (logits_of(model, seen)[-1].double().softmax(-1) for model in (baseline, system))
            kls.append(float((p * (p / q).log()).sum()))
            agreements.append(int(p.argmax()) == int(q.argmax()))
    return sum(kls) / len(kls), sum(agreements) / len(agreements)


def limits(result):
    return {(e.system, e.metric, e.low, e.value, e.high) for e in result.estimates}


def run(models, **options):
    lent = {name: howsure.hf(m, tokenizer(), max_length=16) for name, m in models.items()}
    return howsure.run("perplexity", model=lent, data=TEXTS, **{"metric": BOTH, **options})


def test_they_equal_a_plain_loop_and_are_stored():
    models = {"near": noisy(0.01), "full": causal(), "far": causal("gpt2")}
    result = run(models, baseline="full", stride=16, metric=[*BOTH, "perplexity"])
    rows = [tokenizer()(text)["input_ids"] for text in TEXTS]
    for name in ("near", "far"):
        estimates = [only(result.estimates, system=name, metric=metric) for metric in BOTH]
        expected = plain_loop(models["full"], models[name], rows, 16)
        assert [e.value for e in estimates] == approx(expected, abs=1e-5)
        assert all(e.low < e.value < e.high and e.n == len(TEXTS) for e in estimates)
    gap = only(result.comparisons, system="near", metric="kl")
    own = only(result.estimates, system="near", metric="kl")
    assert (gap.low, gap.high, gap.verdict) == (own.low, own.high, "worse")
    assert limits(howsure.compare("runs", baseline="full")) == limits(result)


def test_a_model_against_itself():
    result = run({"full": causal(), "twin": causal()})
    found = {(e.metric, e.low, e.value, e.high) for e in result.estimates}
    assert found == {("kl", 0, 0, 0), ("top1_agreement", 1, 1, 1)}
    assert {(c.low, c.high, c.p) for c in result.comparisons} == {(0, 0, 1)}
    assert not {"zero-width", "undefined"} & set(codes(result))


def test_the_baseline_is_exact_whatever_the_seeds():
    for seed in (1, 2, 3):
        saved(causal(seed=seed), f"full-{seed}")
        saved(causal("gpt2", seed=seed), f"small-{seed}")
    for baseline in ("hf:full-1", "hf:full-{seed}"):
        models = {"full": baseline, "small": "hf:small-{seed}"}
        result = howsure.run("perplexity", model=models, data=TEXTS, metric="kl", out=None)
        (full, small), (gap,) = result.estimates, result.comparisons
        assert (full.low, full.high, gap.low, gap.high) == approx((0, 0, small.low, small.high))
        assert not {"zero-width", "single-seed"} & set(codes(result))


def test_a_share_of_no_divergence_is_no_margin_and_a_document_is_shown_in_words():
    models = {"full": causal(), "near": noisy(0.01)}
    with pytest.raises(HowsureError, match="share of full's kl, which is 0"):
        run(models, margin="2%")
    assert "tokens, kl 0, top-1 agreement 100.0%" in str(howsure.show("runs/full/perplexity"))


def test_agreeing_on_every_token_is_no_certainty():
    e = only(run({"full": causal(), "near": noisy(1e-5)}).estimates, system="near", metric=BOTH[1])
    assert e.low < e.value == 1


def test_a_pass_does_not_grow_with_the_text():
    sizes = []
    for count in (600, 2400):
        model = causal()
        passes, text = passes_of(model), " ".join(tiny.sentences(count))
        models = {"a": howsure.hf(causal(), tokenizer()), "b": howsure.hf(model, tokenizer())}
        howsure.run("perplexity", model=models, data=[text], metric="kl", out=None)
        sizes.append(max(passes))
    assert sizes[0] == sizes[1]


def test_what_is_refused():
    lent, words = howsure.hf(causal(), tokenizer()), tiny.tokenizer()
    refusals = {
        "needs two models": {"a": lent},
        "need one vocabulary": {"a": lent, "b": howsure.hf(causal(), words)},
        "pass --max-length 64": {"a": lent, "b": howsure.hf(causal(positions=64), tokenizer())},
        "only a causal hf: model": {"a": lent, "b": "openai:m@http://127.0.0.1:9/v1"},
    }
    for message, models in refusals.items():
        with pytest.raises(HowsureError, match=message):
            howsure.run("perplexity", model=models, data=TEXTS, metric="kl")
    howsure.run("perplexity", model=lent, data=TEXTS)
    with pytest.raises(HowsureError, match="beside its baseline"):
        howsure.score("runs", metric="kl")


def test_runs_against_different_baselines_are_not_compared():
    for name, seed in (("a", 1), ("b", 2)):
        models = [saved(causal(seed=seed), f"base{seed}"), f"{name}={saved(causal())}"]
        howsure.run("perplexity", model=models, data=TEXTS, metric="kl")
    with pytest.raises(HowsureError, match="different settings"):
        howsure.compare("runs/a", "runs/b")


def test_a_perplexity_task_of_the_harness():
    whole = {"doc_to_text": "", "doc_to_target": "{{text}}", "generation_kwargs": None}
    rolling = {"output_type": "loglikelihood_rolling", "metric_list": None}
    spec = task("texts", [{"text": text} for text in TEXTS], **whole, **rolling)
    models = {"a": causal(), "b": noisy(0.02)}
    result = howsure.run(
        spec,
        model={name: howsure.hf(model, tokenizer()) for name, model in models.items()},
        metric=[*BOTH, "bits_per_byte"],
    )
    rows = [[1, *tokenizer()(text)["input_ids"]] for text in TEXTS]  # as the harness starts them
    found = [only(result.estimates, system="b", metric=metric).value for metric in BOTH]
    assert found == approx(plain_loop(*models.values(), rows, 128), abs=1e-5)
    assert limits(howsure.compare("runs")) == limits(result)


def test_gguf_files_load_and_fewer_bits_cost_more():
    model, words = byte_llama()
    specs = [write_gguf(f"{kind}.gguf", model, words, kind) for kind in ("F32", "Q8_0", "Q4_0")]
    write("config.json", "{}")  # another model's, which lies beside them
    models = [howsure.hf(model, words), *specs]
    result = howsure.run("perplexity", model=models, data=TEXTS, metric="kl", device=DEVICE)
    _, same, eight, four = result.estimates
    assert same.value < 1e-6 < eight.low < eight.high < four.low
    assert eight.system == "Q8_0.gguf"
    again = howsure.run("perplexity", model=specs[0], data=TEXTS, out="own", device=DEVICE)
    losses = (sorted(o["prediction"] for o in stored_outputs(f)) for f in ("own", "runs/model"))
    assert again.complete
    assert next(losses) == approx(next(losses), rel=1e-5)


def test_a_gguf_file_that_is_missing_damaged_or_not_named():
    write("folder/broken.gguf", "GGUF")
    refusals = {
        "hf:none.gguf": "there is no file",
        "hf:folder/sub/none.gguf": "there is no file",
        "hf:folder": "name one, as hf:folder/broken.gguf",
        "hf:folder/broken.gguf": "cannot load",
        "hf:m-00001-of-00002.gguf": "one part of a model",
    }
    for spec, message in refusals.items():
        with pytest.raises(HowsureError, match=message):
            howsure.run("perplexity", model=spec, data=TEXTS)


@pytest.mark.slow
def test_smollm2_loses_more_at_four_bits_than_at_eight(data):
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    words = transformers.AutoTokenizer.from_pretrained(SMOL)
    lines = Path(data / "wikitext-2/wiki.test.raw").read_text().splitlines()
    texts = [line for line in lines if len(line) > 200][:10]
    specs = [write_gguf(f"{kind}.gguf", model, words, kind) for kind in ("Q8_0", "Q4_0")]
    result = howsure.run("perplexity", model=[f"hf:{SMOL}", *specs], data=texts, metric="kl")
    full, eight, four = result.estimates
    assert full.value == 0 < eight.low < eight.high < four.low
    rounded = transformers.AutoModelForCausalLM.from_pretrained(".", gguf_file="Q8_0.gguf")
    kls = []
    with torch.no_grad():
        for text in texts:
            ids = [words.bos_token_id, *words(text)["input_ids"]][:-1]
            p, q = (logits_of(each, ids).double().log_softmax(-1) for each in (model, rounded))
            kls += (p.exp() * (p - q)).sum(-1).tolist()
    assert eight.value == approx(sum(kls) / len(kls), abs=1e-5)
