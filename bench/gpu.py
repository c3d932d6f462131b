"""Times for `make test-gpu`: shared prompts beside the model's own attention, on random weights."""

import random
import sys

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

import howsure
from bench.measuring import best_of, ratio
from bench.random_weights import random_gemma, random_llama
from howsure.core.language import Decoding, Request
from howsure.models.hf import devices
from howsure.models.hf.language_model import LocalModel

WORDS = [f"w{number}" for number in range(32_000)]


def _tokenizer():
    words = Tokenizer(models.WordLevel({word: place for place, word in enumerate(WORDS)}, "w0"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="w1")


def _requests(count):
    """Questions of 20 to 100 tokens, after 500 that they share."""
    rng = random.Random(0)
    start, *ends = (
        " ".join(rng.choices(WORDS, k=k)) for k in [500, *rng.choices(range(20, 100), k=count)]
    )
    return [
        Request(question=f"{start} {end}", choices=tuple(WORDS[2:6]), seed=i)
        for i, end in enumerate(ends)
    ]


def _rows(name, model, requests):
    # With these 640 tokens as its ends, a sampled reply stops after 50 on average.
    model.generation_config.eos_token_id = list(range(640))
    sampled = Decoding(max_tokens=128, temperature=1.0, top_p=0.95)
    both = [LocalModel(howsure.hf(model, _tokenizer(), sharing=s), False) for s in (True, False)]
    work = {
        "choices": lambda each: list(each.choose(requests)),
        "sampled replies of unequal length": lambda each: list(each.generate(requests, sampled)),
    }
    for what, call in work.items():
        shared, plain = best_of(2, *(lambda e=each, call=call: call(e) for each in both))
        yield ratio(f"{name}, {len(requests)} {what}", shared, "sharing=false", plain)


def main():
    device = devices.device_named(sys.argv[1])
    is_cpu = device.type == "cpu"
    requests = _requests(4 if is_cpu else 512)
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else device.type)
    print("\n| Work | howsure | Peer | Ratio |\n|---|---|---|---|")
    for name, build in (("Llama", random_llama), ("Gemma 3", random_gemma)):
        for dtype in ("float32",) if is_cpu else ("float32", "float16", "bfloat16"):
            model = build(len(WORDS)).to(device, getattr(torch, dtype))
            for row in _rows(f"{name} in {dtype}", model, requests):
                print(f"| {row.work} | {row.ours} | {row.peer} | {row.result} |", flush=True)


if __name__ == "__main__":
    main()
