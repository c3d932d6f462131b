"""Local language models against plain loops."""

import copy
import csv
import json
import math
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.core.language import Decoding, Request
from howsure.core.thinking import after_thinking
from howsure.metrics import registry
from howsure.metrics.context import MetricContext
from howsure.models.hf.tokenization import PromptTokenizer
from howsure.testing import check_model
from tests import tiny
from tests.kit import codes, only, write
from tests.models.hf.random_models import (
    REQUESTS,
    causal,
    local,
    logprobs,
    ordered,
    saved,
    tokenizer,
)

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_a_continuation_keeps_its_indentation():
    """SentencePiece drops a text's first space, which would leave a body three spaces deep."""
    pieces = ["<unk>", "<s>", "</s>", "▁", "a", "x", "▁a", "▁x"]
    words = transformers.LlamaTokenizer(vocab={p: at for at, p in enumerate(pieces)}, merges=[])
    assert words.decode([3, 3, 3, 7]) == "   x"
    assert (
        PromptTokenizer(words, chat=False, limit=64, seq2seq=False).reply([3, 3, 3, 7], chat=False)
        == "    x"
    )


def test_an_encoder_decoder():
    torch.manual_seed(0)
    config = transformers.T5Config(
        vocab_size=len(tokenizer()),
        d_model=16,
        d_kv=8,
        d_ff=16,
        num_layers=1,
        num_heads=2,
        decoder_start_token_id=0,
        eos_token_id=2,
    )
    model = transformers.T5ForConditionalGeneration(config).eval().requires_grad_(False)
    chosen, said = (
        ordered(batches)
        for batches in (
            local(model).choose(REQUESTS),
            local(model).generate(REQUESTS, Decoding(max_tokens=5)),
        )
    )
    for request, choice, reply in zip(REQUESTS, chosen, said, strict=True):
        ids = tokenizer()(request.as_text(), return_tensors="pt")["input_ids"]
        labels = tokenizer()("not bad", add_special_tokens=False, return_tensors="pt")["input_ids"]
        assert choice["logprobs"][1] == approx(-2 * float(model(ids, labels=labels).loss), abs=1e-4)
        assert reply["prediction"] == tokenizer().decode(
            model.generate(ids, max_new_tokens=5)[0], skip_special_tokens=True
        )
    with pytest.raises(HowsureError, match="needs a causal"):
        howsure.run("perplexity", model=howsure.hf(model, tokenizer()), data=["good film"])


def test_samples_follow_the_model_whatever_the_batch():
    model, requests = causal(), [Request(question="the cat", seed=seed) for seed in range(600)]
    decoding = Decoding(max_tokens=1, temperature=2.0)
    said = [o["prediction"] for o in ordered(local(model).generate(requests, decoding))]
    assert said[:20] == [
        o["prediction"]
        for o in ordered(local(model, batch_size=3).generate(requests[:20], decoding))
    ]
    chances = (
        model(torch.tensor([tokenizer()("the cat")["input_ids"]])).logits[0, -1] / 2
    ).softmax(-1)[4:]
    assert [said.count(f" {word}") / 600 for word in tiny.WORDS] == approx(
        chances.tolist(), abs=0.05
    )
    narrow = Decoding(max_tokens=1, temperature=2.0, top_p=0.01)
    assert (
        len({o["prediction"] for o in ordered(local(model).generate(requests[:30], narrow))}) == 1
    )


def test_a_long_prompt_loses_whole_examples_and_has_one_start_token():
    request = Request(
        question="the cat",
        examples=(("good " * 10, "bad"), ("big " * 10, "small")),
        choices=("red", "blue"),
    )
    (output,) = ordered(local(causal(positions=20)).choose([request]))
    assert (output["dropped_examples"], output["prompt"]) == (1, "big " * 10 + "small\n\nthe cat")
    plain, started = ordered(
        local(causal()).choose(
            [Request(question=text, choices=("red",)) for text in ("the cat", "<s> the cat")]
        )
    )
    assert plain["prompt_tokens"] == started["prompt_tokens"] == 3


@pytest.mark.parametrize(("window", "stride"), [(16, None), (16, 16), (16, 1), (128, 5)])
def test_every_token_is_scored_once(window, stride):
    model, text = causal(positions=window), " ".join(tiny.sentences(6))
    ids, loss = tokenizer()(text)["input_ids"], 0
    for at in range(1, len(ids)):
        step = stride or window // 2
        end = min(len(ids) - 1, window + step * math.ceil(max(0, at - window) / step))
        logits = model(torch.tensor([ids[max(0, end - window) : at]])).logits[0, -1]
        loss -= float(logits.log_softmax(-1)[ids[at]])
    (output,) = ordered(local(model).text_loss([text], stride))
    assert (output["tokens"], output["prediction"]) == (len(ids) - 1, approx(loss, rel=1e-5))


def test_perplexity_pools_tokens():
    metrics = registry.build(
        registry.choose(["perplexity", "bits_per_byte", "word_perplexity", "loss"]), MetricContext()
    )
    losses = [[math.log(64), 1], [5 * math.log(4), 5]]
    found = [m.statistic(m.measure(losses, [(1, 3), (3, 5)])).value() for m in metrics]
    assert found == approx([6.3496, 16 / 8, 16, 16 * math.log(2) / 6], abs=1e-4)


def test_gpt2_on_wikitext_is_a_plain_loop(data):
    text = (data / "wikitext-2/wiki.test.raw").read_text()[:1500]
    words = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained(
        "openai-community/gpt2"
    ).requires_grad_(False)
    ids = [words.bos_token_id, *words(text)["input_ids"]]
    loss = -sum(
        float(logprobs(model, ids[at : at + 129]).sum()) for at in range(0, len(ids) - 1, 128)
    )
    ours = howsure.run(
        "wikitext2",
        model=howsure.hf(model, words, max_length=128),
        data=write("part.raw", text),
        stride=128,
    )
    tail = (len(ids) - 1) % 128  # the last window reaches back to be a full one
    loss += float(
        logprobs(model, ids[-tail - 1 :]).sum() - logprobs(model, ids[-129:])[-tail:].sum()
    )
    assert only(ours.estimates, metric="perplexity").value == approx(
        math.exp(loss / (len(ids) - 1)), rel=1e-4
    )
    assert only(ours.estimates, metric="bits_per_byte").value == approx(
        loss / math.log(2) / len(text.encode()), rel=1e-4
    )


def test_other_tokenizers_meet_on_bits_per_byte_alone():
    small = howsure.hf(causal(), tokenizer())
    models = {
        "a": small,
        "b": howsure.hf(causal("gpt2"), tokenizer()),
        "c": "hf:distilbert/distilgpt2",
    }
    result = howsure.run(
        "perplexity", model=models, data=write("text.txt", "\n\n".join(tiny.sentences(8)))
    )
    assert {(c.metric, c.main) for c in result.comparisons if c.system == "c"} == {
        ("bits_per_byte", True)
    }
    assert len([c for c in result.comparisons if c.system == "b"]) == 4
    assert ("different-tokenizers" in codes(result), result.estimates[0].n) == (True, 8)
    assert howsure.compare("runs").comparisons == result.comparisons


def test_a_token_across_the_join_favours_no_option():
    words = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained(
        "distilbert/distilgpt2"
    ).requires_grad_(False)
    request = Request(question="The capital of France is ", choices=("Paris", "a very big city"))
    (output,) = ordered(local(model, words).choose([request]))
    before = len(words("The capital of France is")["input_ids"])
    wholes = [words(request.question + choice)["input_ids"] for choice in request.choices]
    assert output["logprobs"] == approx(
        [float(logprobs(model, ids)[before - 1 :].sum()) for ids in wholes], abs=1e-4
    )


def rows(path):
    return list(map(json.loads, Path(path).read_bytes().splitlines()))


@pytest.mark.parametrize(
    "subject",
    ["management", *(pytest.param(s, marks=pytest.mark.slow) for s in ("anatomy", "global_facts"))],
)
def test_distilgpt2_on_mmlu_is_the_harness(data, subject):
    howsure.run(f"mmlu/{subject}", model="m=hf:distilbert/distilgpt2", data=data / "mmlu", shots=0)
    theirs = rows(next(data.glob(f"lm-eval-logs/distil*/samples_mmlu_{subject}*")))
    theirs.sort(key=lambda row: row["doc_id"])
    assert [row["scores"]["accuracy"] for row in rows(f"runs/m/mmlu/{subject}/scores.jsonl")] == [
        row["acc"] for row in theirs
    ]
    outputs = {
        row["output"]["prompt"]: row["output"]
        for row in rows(f"runs/m/mmlu/{subject}/outputs.jsonl")
    }
    for row in theirs:
        expected = [float(value) for value, _ in row["filtered_resps"]]
        assert outputs[row["arguments"]["gen_args_0"]["arg_0"]]["logprobs"] == approx(
            expected, abs=2e-4
        )


def test_smollm2_on_five_shot_management(data):
    result = howsure.run("mmlu/management", model=f"hf:{SMOL}", data=data / "mmlu")
    assert (result.estimates[0].value, "no-chat-template" in codes(result)) == (23 / 103, True)
    folder = Path(result.extra["runs"][0]["folder"])
    assert json.loads((folder / "run.json").read_text())["models"][0]["dtype"] == "float32"
    with (data / "mmlu/dev/management_dev.csv").open() as stream:
        assert all(
            row[0] in rows(folder / "outputs.jsonl")[0]["output"]["prompt"]
            for row in csv.reader(stream)
        )


def test_a_chat_model_answers_a_spreadsheet():
    table = write("quiz.csv", "country,answer\nFrance,Paris\nJapan,Tokyo\n")
    prompt = {
        "ask": {
            "template": "What is the capital of {country}?",
            "parser": "(Paris|Tokyo)",
            "max_tokens": 12,
        }
    }
    options = {"model": f"hf:{SMOL}", "prompt": prompt, "metric": "exact_match"}
    (planned,) = howsure.run(table, dry_run=True, **options).extra["dry_run"]
    result = howsure.run(table, **options)
    assert (result.estimates[0].value, planned["prompt_tokens"]) == (
        1,
        result.extra["runs"][0]["prompt_tokens"],
    )
    assert planned["prompt"].endswith("France?<|im_end|>\n<|im_start|>assistant\n")


@pytest.mark.parametrize(
    "reply",
    [
        "<|channel|>analysis<|message|>30?<|end|><|start|>assistant<|channel|>final<|message|>31",
        "[THINK]30?[/THINK]31<|end|>",
    ],
)
def test_special_tokens_that_mark_thinking_stay_in_a_reply(reply):
    words = transformers.AutoTokenizer.from_pretrained(SMOL)
    marks = ["<|channel|>", "<|message|>", "<|start|>", "<|end|>", "[THINK]", "[/THINK]"]
    words.add_tokens(marks, special_tokens=True)
    tokens = words(reply, add_special_tokens=False)["input_ids"]
    said = PromptTokenizer(words, chat=True, limit=100, seq2seq=False).reply(tokens, chat=True)
    assert (after_thinking(said), "<|end|>" in said) == ("31", False)


@pytest.mark.parametrize("kind", ["llama", "bloom"])
def test_continuations_have_the_models_own_loglikelihood_and_greediness(kind):
    model, requests, expected = causal(kind), [], []
    for text in tiny.sentences(8):
        ids = tokenizer()(text)["input_ids"]
        path = list(ids)
        for _ in range(2):
            path.append(int(model(torch.tensor([path])).logits[0, -1].argmax()))
        likeliest = tokenizer().convert_ids_to_tokens(path[len(ids) :])
        endings = [likeliest, [likeliest[0], "cat", "dog"], ["not", "good"]]
        requests.append(Request(text=text, continuations=[" " + " ".join(e) for e in endings]))
        wholes = [ids + tokenizer().convert_tokens_to_ids(ending) for ending in endings]
        best = [model(torch.tensor([w])).logits[0].argmax(-1)[len(ids) - 1 : -1] for w in wholes]
        expected.append(
            {
                "logprobs": approx(
                    [float(logprobs(model, w)[len(ids) - 1 :].sum()) for w in wholes], abs=1e-4
                ),
                "greedy": [b.tolist() == w[len(ids) :] for b, w in zip(best, wholes, strict=True)],
            }
        )
    outputs = ordered(local(model).score(requests))
    assert [{key: output[key] for key in ("logprobs", "greedy")} for output in outputs] == expected
    assert {tuple(output["greedy"]) for output in outputs} >= {(True, False, False)}
    one = local(model).loglikelihood(requests[0].text, requests[0].continuations[0])
    assert one == (approx(outputs[0]["logprobs"][0], abs=1e-4), True)


def test_verbatim_text_gets_no_chat_template_and_messages_do():
    words = copy.deepcopy(tokenizer())
    words.chat_template = "{% for m in messages %}not {{ m.content }} {% endfor %}"
    messages = [{"role": "user", "content": "the cat"}]
    requests = [Request(text="the cat"), Request(messages=messages)]
    model = local(causal(), words)
    generated = ordered(model.generate(requests, Decoding(max_tokens=1)))
    scored = ordered(model.score([replace(r, continuations=[" sat"]) for r in requests]))
    for outputs in (generated, scored):
        assert [output["prompt"] for output in outputs] == ["the cat", "not the cat "]
        assert not any("unused_template" in output for output in outputs)


@pytest.mark.parametrize("kind", ["llama", "bloom"])
def test_a_local_model_keeps_the_contract(kind):
    assert len(check_model(saved(causal(kind, positions=512)))) == 20
