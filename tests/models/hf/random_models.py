"""Tiny language models with random weights, and plain loops over them.

`make test-gpu` names the device that they are put on.
"""

import json
import os
from functools import cache
from pathlib import Path

import torch
import transformers

import howsure
from howsure.core.language import Decoding, Request
from howsure.models.hf.language_model import LocalModel
from tests import tiny

DEVICE = os.environ.get("HOWSURE_TEST_DEVICE", "cpu")
EXAMPLES = tuple(zip(tiny.sentences(3, 5), tiny.sentences(3, 6), strict=True))
REQUESTS = [
    Request(
        question=text,
        examples=EXAMPLES[: at % 2 * 3],
        choices=("good", "not bad", "not good cat"),
        seed=at,
    )
    for at, text in enumerate([*tiny.sentences(13), "the cat sat", "the cat sat the cat"])
]


@cache
def tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    words = Tokenizer(
        models.WordLevel(
            {w: at for at, w in enumerate(["<pad>", "<s>", "</s>", "?", *tiny.WORDS])}, "?"
        )
    )
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.post_processor = processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", 1)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, bos_token="<s>", eos_token="</s>", pad_token="<pad>"
    )


def config_of(kind="llama", positions=128, **settings):
    usual = {
        "vocab_size": len(tokenizer()),
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 2 if kind in ("gpt2", "gpt_neox") else 1,
        "max_position_embeddings": positions,
        "initializer_range": 0.5,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
        **({"head_dim": 8} if kind.startswith(("gemma", "qwen3")) else {}),
    }
    return transformers.AutoConfig.for_model(kind, **usual | settings)


def built(config, auto=transformers.AutoModelForCausalLM, seed=0):
    torch.manual_seed(seed)
    return auto.from_config(config).eval().requires_grad_(False).to(DEVICE)


def causal(kind="llama", positions=128, seed=0, **settings):
    return built(config_of(kind, positions, **settings), seed=seed)


def saved(model, folder="ck"):
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return f"hf:{folder}"


def local(model, words=None, chat=None, **options):
    return LocalModel(howsure.hf(model, words or tokenizer(), **options), chat)


def ordered(batches):
    found = dict(pair for batch in batches for pair in batch)
    return [tiny.untimed(found[at]) for at in sorted(found)]


def logprobs(model, ids):
    """Of each token after the first."""
    return logits_of(model, ids).log_softmax(-1)[range(len(ids) - 1), ids[1:]]


def logits_of(model, ids):
    return model(input_ids=torch.tensor([ids], device=model.device)).logits[0].float().cpu()


def own_choices(model, requests=REQUESTS):
    def of(request, choice):
        before = len(tokenizer()(request.as_text())["input_ids"])
        whole = tokenizer()(f"{request.as_text()} {choice}")["input_ids"]
        return float(logprobs(model, whole)[before - 1 :].sum())

    return [of(request, choice) for request in requests for choice in request.choices]


def own_replies(model, requests=REQUESTS, max_tokens=8):
    def of(ids):
        said = []
        while len(said) < max_tokens and 2 not in said:
            said.append(int(logits_of(model, ids + said)[-1].argmax()))
        return tokenizer().decode(said, skip_special_tokens=True)

    return [of(tokenizer()(request.as_text())["input_ids"]) for request in requests]


def our_choices(model, requests=REQUESTS):
    return [value for output in ordered(model.choose(requests)) for value in output["logprobs"]]


def our_replies(model, requests=REQUESTS, max_tokens=8, **decoding):
    outputs = ordered(model.generate(requests, Decoding(max_tokens=max_tokens, **decoding)))
    return [output["prediction"].strip() for output in outputs]


def stored_outputs(folder):
    files = sorted(Path(folder).rglob("outputs.jsonl"))
    return [json.loads(line)["output"] for path in files for line in path.read_bytes().splitlines()]


def passes_of(model):
    """A list that gets the shape of the input of each forward pass."""
    shapes = []
    embeddings = model.get_input_embeddings()
    embeddings.register_forward_hook(lambda _, ids, __: shapes.append(tuple(ids[0].shape)))
    return shapes
