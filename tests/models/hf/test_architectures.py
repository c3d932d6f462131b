"""Every architecture that shares prompts against its own attention, and others in real batches."""

import copy

import numpy as np
import pytest
import torch
import transformers
from pytest import approx

import howsure
from howsure.core.language import Decoding, Request
from howsure.models.hf.architectures import ARCHITECTURES, MULTIMODAL, cache_bytes
from howsure.models.hf.decoder import Decoder
from howsure.models.hf.prefix_cache import Prefix, Tree
from howsure.models.hf.sequence_cache import SequenceCache
from howsure.models.options import HfOptions
from tests import tiny
from tests.models.hf.random_models import (
    DEVICE,
    REQUESTS,
    built,
    causal,
    config_of,
    local,
    logits_of,
    ordered,
    our_choices,
    our_replies,
    own_choices,
    own_replies,
    passes_of,
    saved,
    stored_outputs,
    tokenizer,
)

MIXED = {"layer_types": ["sliding_attention", "full_attention"], "use_sliding_window": True}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}
MROPE = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
SETTINGS = {
    **dict.fromkeys(("cohere2", "gemma3_text", "olmo3", "qwen2", "qwen3", "smollm3"), MIXED),
    "gemma2": {"attn_logit_softcapping": 0.5, "final_logit_softcapping": 3.0},
    "glm4_moe": {**EXPERTS, "n_routed_experts": 4, "head_dim": 8},
    "gpt_oss": {**EXPERTS, "num_local_experts": 4, "head_dim": 8},
    "ministral": {"layer_types": ["full_attention", "sliding_attention"], "head_dim": 8},
    "olmoe": {**EXPERTS, "num_experts": 4},
    "qwen2_moe": {**MIXED, **EXPERTS, "num_experts": 4, "shared_expert_intermediate_size": 16},
    "qwen3_moe": {**EXPERTS, "num_experts": 4, "use_sliding_window": True},
    "qwen2_5_vl_text": {**MIXED, "rope_parameters": MROPE},
    "qwen3_vl_text": {"rope_parameters": MROPE},
}
SIGHT = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
SIGHT |= {"num_attention_heads": 2, "image_size": 28, "patch_size": 14}
QWEN_SIGHT = {"hidden_size": 16, "intermediate_size": 16, "depth": 1, "num_heads": 2}
QWEN_SIGHT |= {"out_hidden_size": 16}
INSIDE = {
    "gemma3": ("gemma3_text", SIGHT | {"model_type": "siglip_vision_model"}),
    "llava": ("llama", SIGHT | {"model_type": "clip_vision_model"}),
    "mistral3": ("mistral", SIGHT | {"model_type": "pixtral"}),
    "qwen2_5_vl": ("qwen2_5_vl_text", QWEN_SIGHT),
    "qwen3_vl": ("qwen3_vl_text", QWEN_SIGHT),
}
SHARED = sorted((ARCHITECTURES - {"qwen2_5_vl_text", "qwen3_vl_text"}) | MULTIMODAL)
STATE = {"mamba_n_heads": 2, "mamba_d_head": 16, "mamba_d_state": 4, "mamba_chunk_size": 8}
OTHERS = {
    "bamba": {**STATE, "attn_layer_indices": [1]},
    "bloom": {},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 6},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 2},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "mamba": {},
    "opt": {"word_embed_proj_dim": 16, "ffn_dim": 16},
    "recurrent_gemma": {"block_types": ["recurrent", "attention"], "lru_width": 16},
    "rwkv": {},
}
FEW = REQUESTS[7:]


def model_of(kind):
    """With a window of 6 in its config, also where the architecture takes no notice of that."""
    inner, sight = INSIDE.get(kind, (kind, None))
    text = config_of(inner, sliding_window=6, **SETTINGS.get(inner, {}))
    if not sight:
        return built(text)
    config = transformers.AutoConfig.for_model(
        kind, text_config=text.to_dict(), vision_config=dict(sight), mm_tokens_per_image=4
    )
    return built(config, transformers.AutoModelForImageTextToText)


def shared_logits(model, prefix, rows):
    """After each row's tokens from its sixth on: by a tree, and then by steps."""
    decoder = Decoder(model, tokenizer(), HfOptions())
    assert decoder.shares
    tree = Tree(Prefix(prefix))
    tree.read = [node for row in rows for node in tree.add(row)[5:]]
    cache, steps = SequenceCache(Prefix(prefix), len(rows), 64), []
    for row in rows:
        cache.add(row[:5])
    for tokens in list(zip(*rows, strict=True))[5:]:
        steps.append(decoder.shared_logits(cache.step(list(tokens))))
    by_steps = torch.stack(steps, dim=1).flatten(0, 1)
    return decoder.shared_logits([tree.prefix, tree]).cpu(), by_steps.cpu()


@pytest.mark.parametrize("kind", SHARED)
def test_shared_attention_is_the_models_own_in_every_dtype(kind):
    """In half precision it is as near to float32 as the model's own attention is."""
    model, rng = model_of(kind), np.random.default_rng(0)
    model.set_attn_implementation("eager")
    prefix = rng.integers(3, len(tokenizer()), 9).tolist()
    rows = [[7, 8, at, *rng.integers(3, len(tokenizer()), 8).tolist()] for at in (4, 5, 6)]
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        rounded = copy.deepcopy(model).to(dtype)
        own, exact = (
            torch.cat([logits_of(each, prefix + row)[len(prefix) + 5 :] for row in rows])
            for each in (rounded, copy.deepcopy(rounded).float())
        )
        for ours in shared_logits(rounded, prefix, rows):
            if dtype == torch.float32:
                assert ours.numpy() == approx(own.numpy(), abs=1e-4)
            else:
                assert (ours - exact).abs().median() < 2 * (own - exact).abs().median()
                assert ours.isfinite().all()


@pytest.mark.parametrize("kind", ["llama", "gemma2", "gpt_oss", "qwen2_moe", *OTHERS])
def test_choices_and_greedy_text_are_the_models_own(kind):
    model = causal(kind, **OTHERS[kind]) if kind in OTHERS else model_of(kind)
    choices, replies = own_choices(model, FEW), own_replies(model, FEW, 5)
    passes, usual = passes_of(model), model.config._attn_implementation
    for size in (None, 3):
        ours = local(model, batch_size=size)
        passes.clear()
        assert our_choices(ours, FEW) == approx(choices, abs=1e-4)
        assert len(passes) <= (4 if size else 2)
        assert our_replies(ours, FEW, 5) == replies
    assert model.config._attn_implementation == usual


@pytest.mark.parametrize("kind", ["gemma3_text", "gpt_oss", "llama"])
def test_prompts_of_several_blocks(kind):
    model = built(config_of(kind, 1024, sliding_window=100, **SETTINGS.get(kind, {})))
    start, *ends = (" ".join(tiny.sentences(25, seed)) for seed in range(4))
    requests = [Request(question=f"{start} {end}", choices=("good", "not bad")) for end in ends]
    assert min(len(text.split()) for text in (start, *ends)) > 128
    assert our_choices(local(model), requests) == approx(own_choices(model, requests), abs=2e-4)
    assert our_replies(local(model), requests, 3) == own_replies(model, requests, 3)


@pytest.mark.parametrize("kind", ["mistral3", "qwen2_5_vl", "gemma3"])
def test_the_text_decoder_of_a_multimodal_checkpoint(kind):
    model = model_of(kind)
    rows = [{"text": text, "label": "good"} for text in tiny.sentences(3)]
    rows[0]["label"] = "bad"
    prompt = {"p": {"template": "{text}", "continuation": " {option}"}}
    howsure.run(rows, model=f"m={saved(model)}", prompt=prompt, dtype="float32")
    outputs = stored_outputs("runs")
    asked = [Request(question=output["prompt"], choices=("bad", "good")) for output in outputs]
    found = [value for output in outputs for value in output["logprobs"]]
    assert found == approx(own_choices(model, asked), abs=1e-4)
    assert our_replies(local(model), FEW, 4) == own_replies(model, FEW, 4)


def test_products_of_queries_and_keys_past_float16s_range():
    """As in Pythia, where they reach 100,000."""
    model = causal("gpt_neox")
    for layer in model.gpt_neox.layers:
        layer.attention.query_key_value.bias.view(2, 3, 8)[:, :2, 4:] = 300
    outputs = ordered(local(model.half()).generate(REQUESTS, Decoding(max_tokens=4)))
    assert all(isinstance(output, dict) for output in outputs)
    assert np.isfinite(our_choices(local(model))).all()
    with torch.autocast(DEVICE, torch.float16):  # as in a training loop
        assert len(our_replies(local(model.float()), max_tokens=4)) == len(REQUESTS)


def test_the_size_of_a_cache_is_known_for_a_config_whose_layers_differ():
    usual, mixed = (transformers.AutoConfig.for_model(kind) for kind in ("llama", "gemma4_text"))
    assert cache_bytes(usual, 2) == 32 * 4096 * (4 + 2)
    assert cache_bytes(mixed, 2) > 1000 * mixed.num_hidden_layers


def test_an_adapter_that_looks_for_its_cue_in_the_row():
    from peft import LoraConfig, get_peft_model

    cue = tokenizer().convert_tokens_to_ids(["cat"])
    lora = {"target_modules": ["v_proj"], "init_lora_weights": False, "task_type": "CAUSAL_LM"}
    model = get_peft_model(causal(), LoraConfig(alora_invocation_tokens=cue, **lora))
    model.eval().requires_grad_(False)
    requests = [Request(question=f"{w} cat {w}", choices=("good", "not bad")) for w in tiny.WORDS]
    assert our_choices(local(model), requests) == approx(own_choices(model, requests), abs=1e-4)


def test_longrope_does_not_depend_on_the_company_of_a_long_prompt():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [9.0] * 4}
    model = causal("phi3", original_max_position_embeddings=24, rope_parameters=rope)
    assert our_choices(local(model)) == approx(own_choices(model), abs=1e-4)
    alone = [our_replies(local(model), [request], 4)[0] for request in REQUESTS]
    assert our_replies(local(model), REQUESTS, 4) == alone


def test_sharing_under_the_hooks_that_spread_a_model_over_devices():
    from accelerate import dispatch_model

    model = model_of("gemma2")
    choices, replies = own_choices(model, FEW), own_replies(model, FEW)
    kept = set()
    model.register_forward_pre_hook(
        lambda _, __, given: kept.add(type(given["logits_to_keep"])), with_kwargs=True
    )
    passes = passes_of(dispatch_model(model, {"": model.device}, force_hooks=True))
    assert our_choices(local(model), FEW) == approx(choices, abs=1e-4)
    assert our_replies(local(model), FEW) == replies
    assert {rows for rows, _ in passes} == {1}
    assert kept == {list}  # a tensor would be on the first device, and the logits on the last


def test_without_sharing_the_models_own_attention_runs():
    model = causal()
    used, passes = set(), passes_of(model)
    model.register_forward_pre_hook(lambda *_: used.add(model.config._attn_implementation))
    assert our_choices(local(model, sharing=False)) == approx(own_choices(model), abs=1e-4)
    assert (used, passes[0][0] > len(REQUESTS)) == ({"sdpa"}, True)
    both = [saved(model), "hf:ck(sharing=false)"]
    result = howsure.run("perplexity", model=both, data=tiny.sentences(3))
    assert [(run["system"], run["computed"]) for run in result.extra["runs"]] == [
        ("ck", 3),
        ("ck(sharing=false)", 3),
    ]
