"""oneDNN's products give the model's own numbers, and leave a lent model as it was."""

import pytest
import torch
from pytest import approx

import howsure
from howsure.models.hf import working_copy
from tests import tiny
from tests.models.hf.random_models import (
    causal,
    local,
    our_choices,
    our_replies,
    own_choices,
    own_replies,
    stored_outputs,
)

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.fixture
def products(monkeypatch):
    """On any processor and at any size. For each product, whether its weights were packed."""
    seen, multiply = [], torch.ops.mkldnn._linear_pointwise

    def counted(states, weight, *rest):
        seen.append(weight.is_mkldnn)
        return multiply(states, weight, *rest)

    monkeypatch.setattr(working_copy, "onednn_wins", lambda: True)
    monkeypatch.setattr(working_copy, "SMALLEST", 0)
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", counted)
    return seen


def state_of(model):
    parts = [(name, id(part), set(vars(part))) for name, part in model.named_modules()]
    return parts, [(id(weight), weight._version) for weight in model.parameters()]


@pytest.mark.parametrize("kind", ["llama", "gpt2", "qwen2", "bloom"])
def test_the_numbers_are_the_models_own_and_it_is_not_changed(kind, products):
    model = causal(kind).cpu()
    choices, replies = own_choices(model), own_replies(model, max_tokens=32)
    before = state_of(model)
    assert our_choices(local(model)) == approx(choices, abs=1e-4)
    assert set(products) == {False}
    assert our_replies(local(model), max_tokens=32) == replies
    assert products[-1]
    assert state_of(model) == before


def test_weights_that_change_between_runs_are_read_again(products):
    model = causal().cpu()
    ours = local(model)
    first = our_replies(ours, max_tokens=32)
    model.lm_head.weight.data.neg_()
    assert first != our_replies(ours, max_tokens=32) == own_replies(model, max_tokens=32)


def test_a_model_that_records_its_states_gets_no_further_hooks(products):
    model = causal("mixtral", output_hidden_states=True, output_router_logits=True).cpu()
    for _ in range(2):
        our_choices(local(model))
    output = model(torch.tensor([[4, 5]]))
    assert (len(output.hidden_states), len(output.router_logits)) == (3, 2)


def test_a_users_hooks_and_pruning_still_count(products):
    from torch.nn.utils import prune

    model = causal().cpu()
    prune.l1_unstructured(model.model.layers[0].mlp.up_proj, "weight", 0.5)
    model.model.layers[0].mlp.down_proj.register_forward_hook(lambda _, __, output: output + 1)
    assert our_choices(local(model)) == approx(own_choices(model), abs=1e-4)


def test_an_encoder_uses_them_and_half_precision_does_not(products):
    our_choices(local(causal().cpu().bfloat16()))
    assert products == []
    model, words = tiny.model(), tiny.tokenizer()
    howsure.run("glue/sst2", model=howsure.hf(model, words), data=tiny.sst2(1))
    expected = model(**words(tiny.sentences(1), return_tensors="pt")).logits[0].tolist()
    assert products
    assert stored_outputs("runs")[0]["logits"] == approx(expected, abs=1e-5)
