"""Served log-likelihoods and perplexity against the same weights run locally."""

from dataclasses import replace
from functools import cache

import pytest
import torch
import transformers
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.core.errors import StoppedError
from howsure.core.language import Request
from howsure.core.limiter import Limiter, Price
from howsure.models.registry import parse_system
from tests import tiny
from tests.bridge.kit import task
from tests.kit import codes, note, only, write
from tests.models.hf import random_models
from tests.models.hf.random_models import local, ordered, stored_outputs
from tests.models.openai.engines import Engine
from tests.servers import error, says

GPT2 = "distilbert/distilgpt2"
BOTH = pytest.mark.parametrize("kind", ["vllm", "sglang"])
REQUESTS = [
    Request(text="The capital of France is", continuations=[" Paris", " a very big city"]),
    Request(text="The capital of France is ", continuations=["Paris", "not 東京 🙂"]),
    Request(text="It was a dark and storm", continuations=["y night", " day"]),
    Request(text="One, two, three, four,", continuations=[" five", " six"]),
    Request(text="One, two, three, four,", continuations=[" five", " aardvarks"]),
]
SCORED = {"p": {"template": "Review: {text}\nIt was", "continuation": " {option}"}}


@cache
def gpt2():
    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(GPT2)


def served(server, settings=""):
    return parse_system(f"{server.model}({settings})", None, {}).source


def reviews(count=4):
    texts = tiny.sentences(count)
    return [{"text": text, "label": ("good", "bad")[i % 2]} for i, text in enumerate(texts)]


def assert_same(ours, theirs):
    assert len(ours) == len(theirs) > 0
    for one, other in zip(ours, theirs, strict=True):
        assert one["logprobs"] == approx(other["logprobs"], abs=1e-4)
        keys = ("prediction", "greedy", "prompt", "dropped_examples")
        assert [one.get(key) for key in keys] == [other.get(key) for key in keys]


@BOTH
@pytest.mark.parametrize("settings", ["", f"tokenizer={GPT2}"])
@pytest.mark.parametrize("verbatim", [False, True])
def test_served_loglikelihoods_equal_local_ones(server, kind, settings, verbatim):
    server.script = Engine(kind, *gpt2())
    requests = [replace(request, verbatim=verbatim) for request in REQUESTS]
    expected = ordered(local(*gpt2()).score(requests))
    assert_same(ordered(served(server, settings).score(requests)), expected)
    assert {tuple(output["greedy"]) for output in expected} >= {(True, False), (False, False)}


@BOTH
def test_perplexity_is_compared_with_a_local_models(server, kind):
    server.script = Engine(kind, *gpt2())
    texts = [" ".join(tiny.sentences(count, count)) for count in (1, 3, 9)]
    models = {
        "here": howsure.hf(*gpt2(), max_length=24),
        "there": f"{server.model}(tokenizer={GPT2})",
    }
    result = howsure.run("perplexity", model=models, data=texts, max_length=24)
    here, there = (
        sorted((o["tokens"], o["prediction"]) for o in stored_outputs(f"runs/{name}"))
        for name in models
    )
    assert there == [(tokens, approx(loss, abs=1e-4, rel=1e-6)) for tokens, loss in here]
    assert only(result.comparisons, metric="perplexity").value == approx(0, abs=0.1)
    assert not {"different-tokenizers", "truncated"} & set(codes(result))


def test_a_window_leaves_room_for_what_a_server_holds_back(server):
    model = random_models.causal(positions=32)
    server.script = Engine("sglang", model, random_models.tokenizer(), limit=32)
    spec = f"{server.model}(tokenizer={random_models.saved(model)[3:]})"
    texts = [" ".join(tiny.sentences(9, seed)) for seed in (0, 1)]
    result = howsure.run("perplexity", model={"here": "hf:ck", "there": spec}, data=texts)
    assert "max_length (here: 32; there: 24)" in note(result, "different-settings")


def test_letters_need_no_echo_and_come_in_the_order_of_their_prefixes(server):
    """Unsorted, neighbours would share nothing; echoed, nothing would be cached."""
    server.script = engine = Engine("vllm", *gpt2())
    subjects = [
        tuple((f"{text}\nAnswer:", "AB"[i % 2]) for i, text in enumerate(tiny.sentences(8, seed)))
        for seed in (1, 2)
    ]
    requests = [
        Request(examples=examples, question=f"{text}\nAnswer:", choices=("A", "B"))
        for text in tiny.sentences(6)
        for examples in subjects
    ]
    ours = ordered(served(server, "echo=true, concurrency=1").choose(requests))
    assert_same(ours, ordered(local(*gpt2()).choose(requests)))
    assert sum(bool(body.get("echo")) for body in server.bodies) == 1
    assert engine.computed < sum(output["prompt_tokens"] for output in ours) / 3


@BOTH
def test_a_prompt_that_is_too_long_loses_examples_or_fails(server, kind):
    server.script = Engine(kind, *gpt2(), limit=32)
    examples = (("cat " * 30, "bad"), ("dog", "good"))
    fits = Request(question="the cat", examples=examples, choices=("good", "very bad"))
    batches = served(server, "echo=true").choose(
        [fits, Request(question="cat " * 40, choices=("a",))]
    )
    outputs = dict(pair for batch in batches for pair in batch)
    assert (outputs[0]["dropped_examples"], outputs[0]["prompt"]) == (1, "dog good\n\nthe cat")
    assert outputs[1].permanent


def test_messages_get_the_template_of_the_checkpoint(server):
    model, words = random_models.causal(), random_models.tokenizer()
    folder = random_models.saved(model)[3:]
    write("ck/chat_template.jinja", "{% for m in messages %}not {{ m.content }} {% endfor %}")
    server.script = Engine("vllm", model, words)
    requests = [Request(messages=[{"role": "user", "content": "the cat"}], continuations=["sat"])]
    ours = ordered(served(server, f"tokenizer={folder}").score(requests))
    assert_same(
        ours,
        ordered(local(model, transformers.AutoTokenizer.from_pretrained("ck")).score(requests)),
    )
    assert ours[0]["prompt"] == "not the cat "


def test_a_run_is_stored_priced_and_reused(server):
    server.script = Engine("vllm", *gpt2())
    options = {"model": f"m={server.model}(price=[1000, 1000])", "prompt": SCORED}
    (planned,) = howsure.run(reviews(), dry_run=True, **options).extra["dry_run"]
    assert server.bodies == []
    first, again = (howsure.run(reviews(), **options).extra["runs"][0] for _ in range(2))
    assert (first["computed"], again["computed"]) == (4, 0)
    assert 0 < first["spent"] <= planned["most_cost"]


ONLY_ITS_OWN = {"tokens": [" a"], "token_logprobs": [-1.0], "top_logprobs": [{" a": -1.0}]}
AS_IN_CHAT = {"content": [{"token": " a", "logprob": -1.0, "top_logprobs": []}]}


@pytest.mark.parametrize(
    "reply",
    [
        says(" a"),
        says(" a", logprobs=ONLY_ITS_OWN),
        says(" a", logprobs=AS_IN_CHAT),
        error(400, "Only no echo is supported"),
    ],
)
def test_a_server_that_ignores_or_refuses_echo_is_noticed_at_once(server, reply):
    server.script = lambda *_: reply
    with pytest.raises(HowsureError, match="cannot score text"):
        howsure.run(reviews(), model=server.spec, prompt=SCORED)
    assert len(server.bodies) == 1


def test_a_server_that_is_down_is_not_said_to_ignore_echo(server):
    server.script = lambda *_: error(503)
    result = howsure.run(reviews(), model=server.spec, prompt=SCORED, retries=0)
    assert "fails a short request" in note(result, "incomplete")


def test_a_server_that_stops_echoing_gives_no_number(server):
    engine = Engine("vllm", *gpt2())
    server.script = lambda *asked: (
        says(" a", logprobs=ONLY_ITS_OWN) if server.bodies[1:] else engine(*asked)
    )
    result = howsure.run(reviews(), model=server.spec, prompt=SCORED)
    assert (result.complete, result.estimates) == (False, ())


def test_a_wrong_or_missing_tokenizer_is_refused(server):
    server.script = Engine("vllm", *gpt2())
    other = random_models.saved(random_models.causal())[3:]
    with pytest.raises(HowsureError, match="as another text"):
        howsure.run("perplexity", model=f"{server.model}(tokenizer={other})", data=["a", "b"])
    with pytest.raises(HowsureError, match="needs its tokenizer"):
        howsure.run("perplexity", model=f"{server.model}(tokenizer=ck/none/here)", data=["a", "b"])


def test_echo_false_and_openai_itself_are_refused_before_any_request(server):
    for spec in (f"{server.model}(echo=false)", "openai:gpt@https://api.openai.com/v1"):
        with pytest.raises(HowsureError, match="cannot give the log-likelihood"):
            howsure.run(reviews(), model=spec, prompt=SCORED, dry_run=True)


def test_a_task_of_the_harness(server):
    server.script = Engine("sglang", *gpt2())
    asked = {"doc_to_text": "{{text}}\nIt was", "doc_to_choice": ["good", "bad", "not so bad"]}
    scored = {"output_type": "multiple_choice", "generation_kwargs": None, "metric_list": None}
    spec = task("reviews", reviews(), doc_to_target="label", **asked, **scored)
    models = {"here": howsure.hf(*gpt2()), "there": server.model}
    howsure.run(spec, model=models)
    here, there = (sorted(stored_outputs(f"runs/{m}"), key=lambda o: o["prompt"]) for m in models)
    assert_same(there, here)


def test_a_cap_stops_a_run_whatever_rounding_left_of_its_reserve():
    limiter = Limiter(max_cost=0, reserved=-1e-19)
    with limiter.asking(Price(1, 1)), pytest.raises(StoppedError, match="leaves no room"):
        limiter.stop_if_due()
