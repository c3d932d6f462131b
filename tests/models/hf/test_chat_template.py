"""Tools through a local model's chat template. The model's tokens are scripted."""

import json

import pytest
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import howsure
from howsure.models.hf.sampling import Sampler
from tests.applications.kit import ADD, task
from tests.kit import codes, write
from tests.models.hf.random_models import causal

TURNS = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}"
    "{% for c in m.tool_calls or [] %}CALL{% endfor %}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
OFFER = "{% if tools %}TOOLS {{ tools | tojson }}{% endif %}"
TAGGED = "<tool_call>{{ c.function | tojson }}</tool_call>"
ODD = "<|call|>{{ c.function.name }}!{{ c.function.arguments | tojson }}<|done|>"
READER = {
    "start_anchor": "<|start|>assistant\n",
    "fields": {
        "tool_calls": {
            "open_pattern": r"<\|call\|>(?P<name>\w+)!",
            "close": "<|done|>",
            "repeats": True,
            "content": "json",
            "transform": {
                "type": "function",
                "function": {"name": "{name}", "arguments": "{content}"},
            },
        },
        "content": {"close": "<|end|>", "content": "text"},
    },
}
ARGUMENTS = '{"a": 2, "b": 5}'
IN_TAGS = f'<tool_call>{{"name": "add", "arguments": {ARGUMENTS}}}</tool_call>'


def by_bytes(template, reader):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    inner = Tokenizer(models.BPE({byte: at for at, byte in enumerate(alphabet)}, []))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    inner.add_special_tokens(["<|start|>", "<|end|>", "<|call|>", "<|done|>", "<|calls|>"])
    words = transformers.PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<|end|>")
    words.chat_template, words.response_template = template, reader
    return words


@pytest.mark.parametrize(
    ("template", "reader", "call", "is_native"),
    [
        (OFFER + TURNS.replace("CALL", TAGGED), None, IN_TAGS, True),
        (
            OFFER + TURNS.replace("CALL", "<|calls|>[{{ c.function | tojson }}]"),
            None,
            f'<|calls|>[{{"name": "add", "arguments": {ARGUMENTS}}}]',
            True,
        ),
        (OFFER + TURNS.replace("CALL", ODD), READER, f"<|call|>add!{ARGUMENTS}<|done|>", True),
        (OFFER + TURNS.replace("CALL", ODD), None, IN_TAGS, False),
        (TURNS.replace("CALL", ""), None, IN_TAGS, False),
    ],
    ids=["tags", "special token", "response template", "unreadable", "no tools"],
)
def test_a_loop_on_a_local_model(monkeypatch, template, reader, call, is_native):
    words = by_bytes(template, reader)

    def advance(_, replies, logits):
        for reply in replies:
            said = "done" if "seven" in words.decode(reply.context) else call
            reply.take(words.encode(f"{said}<|end|>")[len(reply.tokens)])

    monkeypatch.setattr(Sampler, "advance", advance)
    write("local_sums.py", "def add(a, b):\n    return 'seven' if a + b == 7 else '?'")
    write("tools.json", json.dumps([ADD]))
    checks = 'checks = [{tool = "add", arguments = {a = 2, b = 5}}, {equals = "done"}]'
    file = task([{"prompt": "?"}], f'tools = "tools.json"\nfunctions = "local_sums"\n{checks}')
    model = causal(positions=2048, vocab_size=len(words), eos_token_id=words.eos_token_id)
    result = howsure.run(file, model=howsure.hf(model, words), max_tokens=100)
    assert (result.estimates[0].value, "prompted-tools" not in codes(result)) == (1, is_native)
    last = howsure.read_run("runs").records()[0].outputs[0]["prompt"]
    assert ("Add two numbers." in last, call in last) == (True, True)
    assert ("<|start|>tool\nseven" in last) == is_native


def test_a_schema_is_shown_to_a_local_model():
    words = by_bytes(TURNS.replace("CALL", ""), None)
    model = howsure.hf(causal(positions=512, vocab_size=len(words)), words)
    file = task([{"turns": ["a"]}], 'schema = {type = "array"}\nchecks = {schema = true}')
    assert "prompted-schema" in codes(howsure.run(file, model=model, max_tokens=2))
    prompt = howsure.read_run("runs").records()[0].outputs[0]["prompt"]
    assert prompt.startswith("<|start|>system\n")
    assert '{"type": "array"}<|end|><|start|>user\na' in prompt
