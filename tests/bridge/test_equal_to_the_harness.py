"""The harness's own tasks on a tiny model, beside the harness itself.

The model's context is short, so that prompts are cut and texts take several windows.
"""

import json
import random
import warnings

import pytest
import torch
import transformers

import howsure
from bench.bridge_logs import differences
from bench.harness_files import task_writer
from tests import tiny
from tests.bridge.kit import choice_task, harness_log, task
from tests.kit import codes, note

N = 6
TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    "<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
NAMES = [
    *("arc", "arc_5", "winogrande", "lambada", "truthfulqa", "gsm8k", "begun", "wikitext"),
    *("cola", "mrpc", "cb", "wmt", "mutual", "subjects", "languages"),
]


def model_and_tokenizer():
    """Its tokens span spaces, and it puts a start token before a text."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

    words = Tokenizer(models.BPE())
    words.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    words.decoder = decoders.ByteLevel()
    alphabet = [*map(chr, range(33, 127)), "Ġ", "Ċ"]
    trainer = trainers.BpeTrainer(
        vocab_size=160, special_tokens=["<pad>", "<s>", "</s>"], initial_alphabet=alphabet
    )
    words.train_from_iterator([f"Answer: {text}\n" for text in tiny.sentences(200)], trainer)
    words.post_processor = processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", 1)]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, bos_token="<s>", eos_token="</s>", pad_token="<pad>"
    )
    tokenizer.chat_template = TEMPLATE
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=128,
        initializer_range=0.5,
    )
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(config).eval()
    model.generation_config.repetition_penalty = 1.3
    return model, tokenizer


def write_tasks(folder):
    rng, texts = random.Random(0), iter(tiny.sentences(2000, 3))
    task = task_writer(folder)

    def rows(make, size=N):
        return [make(at) for at in range(size)]

    def some(count):
        return [next(texts) for _ in range(count)]

    def arc(at):
        choices = {"text": some(3), "label": list("ABC")}
        return {"question": next(texts), "choices": choices, "answerKey": rng.choice("ABC")}

    def winogrande(at):
        sentence = " _ ".join(some(2))
        return {"sentence": sentence, "option1": "cat", "option2": "dog", "answer": "12"[at % 2]}

    def truthful(at):
        return {"question": next(texts), "mc2_targets": {"choices": some(3), "labels": [1, 1, 0]}}

    def pair(*columns):
        return lambda at: dict(zip(columns, some(len(columns)), strict=True), label=at % 2)

    def translation(at):
        return {"translation": {"de": next(texts), "en": next(texts) if at % 2 else "cat"}}

    def question(at):
        return {"question": next(texts), "choices": some(4), "answer": at % 4}

    def group(name, members, metric, by_size):
        totals = [{"metric": metric, "weight_by_size": by_size}]
        config = {"group": name, "task": members, "aggregate_metric_list": totals}
        (folder / f"{name}.yaml").write_text(json.dumps(config))

    sums = rows(lambda at: {"question": next(texts), "answer": f"so #### {at}"})
    short = {"generation_kwargs": {"until": ["at", "Q"], "max_gen_toks": 12, "do_sample": False}}
    task("arc", "arc/arc_easy", rows(arc))
    task("arc_5", "arc/arc_easy", rows(arc), rows(arc, 12), num_fewshot=5)
    task("winogrande", "winogrande/default", rows(winogrande), num_fewshot=1)
    task("lambada", "lambada/lambada_openai", rows(lambda at: {"text": next(texts)}))
    task("truthfulqa", "truthfulqa/truthfulqa_mc2", rows(truthful))
    task("gsm8k", "gsm8k/gsm8k", sums, **short)
    task("begun", "gsm8k/gsm8k", sums, gen_prefix="So", num_fewshot=1, **short)
    task("wikitext", "wikitext/wikitext", rows(lambda at: {"page": " ".join(some(1 + 9 * at))}))
    task("cola", "glue/cola/default", rows(pair("sentence")))
    task("mrpc", "glue/mrpc/default", rows(pair("sentence1", "sentence2")))
    task("cb", "super_glue/cb/default", rows(pair("premise", "hypothesis")))
    task("mutual", "arc/arc_easy", rows(arc), metric_list=[{"metric": "acc_mutual_info"}])
    for name, size in (("wmt", N), ("de", 3), ("fr", 5)):
        task(name, "translation/wmt16_de-en", rows(translation, size), **short)
    for name, size in (("anatomy", 3), ("astronomy", 7), ("virology", 4)):
        task(name, f"mmlu/default/mmlu_{name}", rows(question, size), num_fewshot=1)
    group("languages", ["de", "fr"], "chrf", True)
    group("science", ["anatomy", "astronomy"], "acc", False)
    group("subjects", ["science", "virology"], "acc", False)


@pytest.fixture(scope="module", params=["plain", "chat"])
def both(request, tmp_path_factory):
    with warnings.catch_warnings(action="ignore"):
        from lm_eval.models.huggingface import HFLM

    folder, chat = tmp_path_factory.mktemp("both"), request.param == "chat"
    (tasks := folder / "tasks").mkdir()
    write_tasks(tasks)
    model, tokenizer = model_and_tokenizer()
    peer = HFLM(model, tokenizer=tokenizer, batch_size=1)
    harness_log(peer, NAMES, folder / "logs", tasks, apply_chat_template=chat)
    local = howsure.hf(model, tokenizer)
    return folder, howsure.run(f"lm-eval:{tasks}", model=local, chat=chat, out=folder / "runs")


def test_every_prompt_reply_value_and_total_is_the_harnesss(both):
    folder, result = both
    assert {e.task for e in result.estimates} == {f"lm-eval:{name}" for name in NAMES}
    assert "truncated" in codes(result)
    for name in NAMES:
        checked, faults = differences(folder / "runs", folder / "logs", name)
        assert faults == [], name
        assert checked > N


def test_the_run_pairs_with_the_log_on_every_metric_that_the_log_can_give(both):
    folder, _ = both
    result = howsure.compare(folder / "logs", folder / "runs", resamples=200)
    whole = [c for c in result.comparisons if c.slice is None]
    assert {c.task for c in whole} == {f"lm-eval:{name}" for name in NAMES}
    assert {"perplexity", "word_perplexity", "bleu", "ter", "mcc", "f1"} < {c.metric for c in whole}
    for comparison in whole:
        size = max(e.value for e in result.estimates if e.place == comparison.place)
        assert comparison.paired
        assert abs(comparison.value) <= 1e-4 * abs(size)
    assert not {"unverified-items", "different-settings", "differs-from-log"} & codes(result)


def test_a_setting_of_the_checkpoint_that_is_not_applied_is_noted():
    model, tokenizer = model_and_tokenizer()
    model.generation_config.num_beams = 3
    result = howsure.run(task(), model=howsure.hf(model, tokenizer), limit=2)
    assert "generation_config" in note(result, "refused-settings")
    assert howsure.read_run("runs").records()[0].outputs[0]["ignored_settings"] == ["num_beams"]


def test_the_empty_context_of_mutual_information_is_no_unused_template():
    spec = choice_task(size=4, metric_list=[{"metric": "acc_mutual_info"}])
    for chat in (True, None):
        result = howsure.run(spec, model=howsure.hf(*model_and_tokenizer()), chat=chat, out=None)
        assert ("no-chat-template" in codes(result)) == (not chat)
