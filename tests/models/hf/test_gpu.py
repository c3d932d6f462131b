"""What only a real GPU can show. `make test-gpu` runs these."""

import json
from pathlib import Path

import pytest
import torch
from pytest import approx

import howsure
from howsure.core.language import Request
from howsure.models.hf.checkpoint import Checkpoint
from howsure.models.hf.loading import load
from tests import tiny
from tests.models.hf.random_models import (
    DEVICE,
    causal,
    local,
    our_choices,
    our_replies,
    own_choices,
    own_replies,
    saved,
)

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(DEVICE != "cuda", reason="needs CUDA")]
WIDE = {"hidden_size": 512, "intermediate_size": 16_384, "initializer_range": 0.05}


def test_a_checkpoint_keeps_its_dtype():
    assert howsure.run(
        "perplexity", model=saved(causal().bfloat16()), data=tiny.sentences(4)
    ).complete
    (model,) = json.loads(Path("runs/ck/perplexity/run.json").read_text())["models"]
    assert model["dtype"] == "bfloat16"


def test_really_running_out_of_memory_changes_no_answer():
    model = causal(**WIDE)
    texts = tiny.sentences(400)
    requests = [Request(question=text, choices=("good", "not bad")) for text in texts]
    choices, replies = our_choices(local(model), requests), our_replies(local(model), requests, 2)
    torch.cuda.empty_cache()
    before, total = torch.cuda.memory_stats()["num_ooms"], torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 80e6) / total)
    try:
        assert our_choices(local(model), requests) == approx(choices, abs=1e-4)
        assert our_replies(local(model), requests, 2) == replies
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > before


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_model_that_is_larger_than_one_gpu(monkeypatch):
    model = causal("mistral", sliding_window=6, num_hidden_layers=6, **WIDE)
    saved(model)
    size = sum(weight.nbytes for weight in model.parameters())
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "mem_get_info", lambda _: (size, size))
        spread, _ = load(Checkpoint.find("ck"), "generate", None, "float32")
    assert len({weight.device for weight in spread.parameters()}) > 1
    assert our_choices(local(spread)) == approx(own_choices(model), abs=1e-4)
    assert our_replies(local(spread)) == own_replies(model)
