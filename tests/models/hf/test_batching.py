"""Passes, tokens and transfers, which are counted; and replies that owe nothing to their batch."""

import gc
import weakref
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from torch.overrides import TorchFunctionMode

import howsure
from howsure import HowsureError
from howsure.core.language import Decoding, Request
from howsure.core.model import Failure
from howsure.models.hf import devices, sequence_cache
from howsure.models.hf.decoder import Decoder
from howsure.models.options import HfOptions
from tests import tiny
from tests.models.hf.random_models import (
    DEVICE,
    REQUESTS,
    causal,
    local,
    ordered,
    our_choices,
    our_replies,
    own_choices,
    own_replies,
    passes_of,
    stored_outputs,
    tokenizer,
)

SAMPLED = {"temperature": 1.5, "top_p": 0.9}
ERRORS = [
    torch.OutOfMemoryError(),
    RuntimeError("MPS backend out of memory (MPS allocated: 17.02 GB)"),
]


class Transfers(TorchFunctionMode):
    """Counts the calls that wait for a device and read from it."""

    count = 0
    READS = ("tolist", "item", "cpu", "__bool__", "__int__", "__float__", "__index__", "nonzero")

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.count += getattr(function, "__name__", "") in self.READS
        return function(*args, **(kwargs or {}))


def questions(count):
    return [Request(question=text, seed=i) for i, text in enumerate(tiny.sentences(count))]


@pytest.mark.parametrize("decoding", [{}, SAMPLED])
def test_a_pass_has_one_transfer_however_many_rows(decoding):
    model = causal()
    passes = passes_of(model)
    with Transfers() as transfers:
        our_replies(local(model), questions(40), 10, **decoding)
    assert transfers.count == len(passes) == 10
    passes.clear()
    with Transfers() as transfers:
        our_choices(local(model))
    assert transfers.count == len(passes) <= 2


def test_a_finished_replys_place_is_filled_in_the_next_pass():
    model, decoding = causal(), Decoding(max_tokens=40, temperature=3.0)
    passes = passes_of(model)
    outputs = ordered(local(model, batch_size=4).generate(questions(48), decoding))
    lengths = [output["output_tokens"] for output in outputs]
    assert max(lengths) > 10 * min(lengths)
    longest_first = sorted(
        outputs, key=lambda o: (-o["prompt_tokens"], tokenizer()(o["prompt"]).input_ids)
    )
    ends = [0] * 4
    for output in longest_first:
        ends[ends.index(min(ends))] += output["output_tokens"]
    assert len(passes) == max(ends) < sum(lengths) / 4 + 40


@pytest.mark.parametrize("batch_size", [None, 3])
def test_an_items_samples_share_its_prompt(batch_size):
    model = causal()
    passes, texts = passes_of(model), [f"{word} {'cat ' * 12}" for word in tiny.WORDS[:3]]
    howsure.run(
        [{"prompt": text, "reference": "good"} for text in texts],
        model=howsure.hf(model, tokenizer(), batch_size=batch_size),
        prompt={"p": {"template": "{prompt}", "parser": "(good|bad)", "max_tokens": 4}},
        samples=8,
    )
    outputs = stored_outputs("runs")
    written = sum(output["output_tokens"] for output in outputs)
    assert len(outputs) == 24
    assert len({output["prediction"] for output in outputs}) > 6
    assert sum(length for _, length in passes) == 1 + 3 * 12 + written


PROMPTS = st.tuples(st.sampled_from(["", "cat " * 45, "dog " * 50]), st.integers(0, 3))


@settings(max_examples=15)
@given(st.lists(PROMPTS, min_size=1, max_size=14), st.integers(1, 6), st.sampled_from([None, 5]))
def test_a_reply_does_not_depend_on_its_batch(prompts, size, window):
    """Among repeated prompts, prompts that are all prefix, and several prefixes at once."""
    model = causal("mistral", sliding_window=window)
    texts = [start + " ".join(tiny.WORDS[:count]) or "big" for start, count in prompts]
    requests = [Request(question=text, seed=seed) for seed, text in enumerate(texts)]
    alone = our_replies(local(model, sharing=False, batch_size=1), requests, 3, **SAMPLED)
    assert our_replies(local(model, batch_size=size), requests, 3, **SAMPLED) == alone


def test_replies_longer_than_the_cleared_columns_and_several_prefixes_in_a_pass():
    model = causal(positions=1024, eos_token_id=None)
    model.lm_head.weight[2] = 0
    starts = [f"{word} " * 700 for word in ("cat", "dog")]
    requests = [Request(question=start + word) for start in starts for word in tiny.WORDS[:4]]
    passes = passes_of(model)
    ours = our_replies(local(model), requests, 70)
    assert len(passes) == 70
    assert ours == our_replies(local(model, sharing=False), requests, 70)


def test_a_reply_that_is_not_finite_spoils_no_other():
    model = causal()
    model.get_input_embeddings().weight[3] = torch.nan
    model.lm_head.weight[3] = model.lm_head.weight[0]
    requests = [Request(question="? " * 20), *questions(5)]
    batches = local(model, batch_size=1).generate(requests, Decoding(max_tokens=5))
    outputs = dict(pair for batch in batches for pair in batch)
    assert [isinstance(outputs[place], Failure) for place in range(6)] == [True] + [False] * 5


def test_the_batch_follows_the_free_memory(monkeypatch):
    model, largest = causal(), []
    a_token = 2 * 8 * (4 + 4)  # two layers' keys and values, of one head of width 8
    for tokens in (100, 400):
        monkeypatch.setattr(devices, "spare_memory", lambda _, n=tokens: n * a_token)
        batches = local(model).generate(questions(40), Decoding(max_tokens=8))
        largest.append(max(output.get("batch", 1) for batch in batches for _, output in batch))
    assert 2 <= largest[0] <= 100 // 12 < largest[1] <= 400 // 12  # a row is 12 tokens or more


def test_a_cache_is_freed_without_the_garbage_collector(monkeypatch):
    made, start = weakref.WeakSet(), sequence_cache.SequenceCache.__init__

    def noted(cache, *arguments):
        made.add(cache)
        start(cache, *arguments)

    monkeypatch.setattr(sequence_cache.SequenceCache, "__init__", noted)
    gc.disable()
    try:
        sizes = [len(made) for _ in local(causal()).generate(REQUESTS, Decoding(max_tokens=4))]
        assert (max(sizes) <= 1, len(made)) == (True, 0)
    finally:
        gc.enable()


def short_of_memory(model, error, most):
    def check(_, ids):
        if ids[0].numel() > most:
            raise error

    model.get_input_embeddings().register_forward_pre_hook(check)
    return model


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("kind", ["llama", "bloom"])
def test_smaller_batches_after_running_out_of_memory(kind, error):
    requests = [replace(request, examples=()) for request in REQUESTS]
    ours = local(short_of_memory(causal(kind), error, 50))
    assert our_replies(ours, requests) == own_replies(causal(kind), requests)
    assert our_choices(ours, requests) == approx(own_choices(causal(kind), requests), abs=1e-4)
    texts = [request.question for request in requests]
    losses = (
        [o["prediction"] for o in ordered(m.text_loss(texts, None))]
        for m in (ours, local(causal(kind)))
    )
    assert next(losses) == approx(next(losses), abs=1e-4)
    with pytest.raises(HowsureError, match="out of memory on a single item"):
        our_replies(local(short_of_memory(causal(kind), error, 1)))


@pytest.mark.parametrize("batch_size", [None, 1])
def test_one_items_options_may_not_fit_in_memory_together(batch_size):
    requests = [Request(question="the cat", choices=tuple(f"{w} sat" for w in tiny.WORDS))]
    ours = local(short_of_memory(causal("bloom"), ERRORS[0], 8), batch_size=batch_size)
    assert our_choices(ours, requests) == approx(own_choices(causal("bloom"), requests), abs=1e-4)


def test_an_encoder_halves_its_batch_on_mps_and_other_errors_are_raised():
    def accuracy(model):
        return howsure.run("glue/sst2", model=howsure.hf(model, tiny.tokenizer()), data=tiny.sst2())

    short = short_of_memory(tiny.model().to(DEVICE), ERRORS[1], 50)
    assert accuracy(short).estimates == accuracy(tiny.model()).estimates
    with pytest.raises(RuntimeError, match="shapes"):
        our_choices(local(short_of_memory(causal(), RuntimeError("shapes differ"), 1)))


def test_batching_looks_at_each_request_a_bounded_number_of_times():
    decoder, looked = Decoder(causal(), tokenizer(), HfOptions()), []

    def size_for(waiting):
        looked.append(len(waiting))
        return 100

    batches = decoder.in_batches(range(40_000), size_for, list)
    assert [work for done, _ in batches for work, _ in done] == list(range(40_000))
    assert max(looked) <= decoder.budget


def test_only_read_positions_go_through_the_last_layers_mlp():
    model, rows = causal(), []
    for layer in model.model.layers:
        layer.mlp.register_forward_hook(lambda _, states, __: rows.append(states[0].shape[1]))
    requests = [replace(request, choices=("good", "bad")) for request in questions(5)]
    assert our_choices(local(model), requests) == approx(own_choices(causal(), requests), abs=1e-4)
    assert rows[0] > 20 > rows[1] == 5


@pytest.mark.parametrize("stop", ["cat", "the cat", "a"])
def test_a_stop_string_ends_a_reply_at_its_token(stop):
    model, requests = causal(), questions(60)
    free, stopped = (
        ordered(local(model).generate(requests, Decoding(max_tokens=30, stop=s, temperature=3.0)))
        for s in ((), (stop,))
    )
    pairs = [(a, b) for a, b in zip(free, stopped, strict=True) if stop in a["prediction"]]
    assert pairs
    for whole, cut in pairs:
        assert cut["prediction"] == whole["prediction"].partition(stop)[0]
    assert sum(cut["output_tokens"] for _, cut in pairs) < sum(w["output_tokens"] for w, _ in pairs)
