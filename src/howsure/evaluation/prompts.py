"""Choosing the prompt for a task and a language model, with its examples and decoding."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from howsure.core import defaults
from howsure.core.errors import HowsureError, count, unknown
from howsure.core.language import Decoding, LanguageModel
from howsure.core.options import several
from howsure.core.prompt import OWN, Prompt, fill, placeholders
from howsure.core.task import Item
from howsure.core.values import as_text, is_structured
from howsure.evaluation.prepare import PreparedTask
from howsure.io.files import File
from howsure.io.source_names import split_label
from howsure.io.toml_reader import prompt_keys, read_toml
from howsure.models.options import SAMPLING_TEMPERATURE, GenerationOptions
from howsure.models.prompting import Example, PromptBuilder, Prompted

_MOST_CHOICES = 26
"""With more classes than this, the references are taken for free answers."""

PromptChoice = str | Mapping[str, Any]
"""The name of one of a task's own prompts, or keys that replace those of its first."""


def parse_prompts(given: Any) -> dict[str, PromptChoice]:
    """By label. A `.toml` file holds a prompt's keys, and any other file just its template."""
    pairs = given.items() if isinstance(given, Mapping) else map(split_label, several(given))
    prompts: dict[str, PromptChoice] = {}
    for label, entry in pairs:
        choice: PromptChoice
        name = label or "prompt"
        if isinstance(entry, Prompt):
            choice = {k: v for k, v in vars(entry).items() if v or k not in ("template", "parser")}
        elif isinstance(entry, Mapping):
            choice = prompt_keys(dict(entry), f"the prompt {label}")
        elif "{" in str(entry):
            choice = {"template": entry}
        else:
            path = Path(entry)
            name, choice = label or path.stem, str(entry)
            if path.suffix == ".toml":
                choice = prompt_keys(read_toml(path), path)
            elif path.suffix:
                choice = {"template": File.at(path).text().replace("\r\n", "\n").rstrip("\n")}
        if prompts.setdefault(name, choice) is not choice:
            raise HowsureError(f"two prompts are called {name}; name each with LABEL= in front")
    return prompts


def columns_of(prompts: Mapping[str, PromptChoice]) -> list[str]:
    """The inputs that the users' templates name."""
    keyed = [choice for choice in prompts.values() if not isinstance(choice, str)]
    return placeholders(*(keys.get(part, "") for keys in keyed for part in ("header", "template")))


def default_prompt(prepared: PreparedTask, name: str | None = None) -> Prompt:
    """One of the task's own, by default the first.

    What that leaves out is the inputs one after another, and the parser that suits the task.
    """
    prompts = prepared.task.prompts
    prompt = next(iter(prompts.values()), Prompt()) if name is None else prompts[name]
    parser, classes = prepared.task.type.parser, prepared.classes
    # References that seldom repeat are free answers, and must not be offered as choices.
    most = min(_MOST_CHOICES, len(prepared.dataset.items) / 2)
    if classes and not classes.ordered and len(classes.names) > most:
        parser = "line"
    lines = [f"{{{n}}}" for n in prepared.input_names if not (len(n) == 1 and n.isupper())]
    if prepared.has_options:
        lines.append("{choices}")
    if parser != "text":
        lines.append("Answer:")
    return replace(
        prompt, template=prompt.template or "\n".join(lines), parser=prompt.parser or parser
    )


def reading_prompt(prepared: PreparedTask) -> Prompt | None:
    """The prompt that reads outputs which howsure did not prompt for, as it would its own.

    A task that does not expect replies takes a class from one all the same.
    """
    task = prepared.task
    if not (prepared.expects_replies or (prepared.classes and prepared.input_names)):
        return None
    prompt = default_prompt(prepared)
    # A built-in task's stop strings suit its own prompt, which these outputs may not answer.
    return prompt if OWN in task.prompts else replace(prompt, stop=())


def words_of(prepared: PreparedTask, prompt: Prompt) -> dict[str, str]:
    """What a model says for each class."""
    names = prepared.classes.names if prepared.classes else ()
    for name in prompt.words:
        if name not in names:
            raise unknown("class", name, names, place="the prompt's words")
    return {name: str(prompt.words.get(name, name)) for name in names}


def chosen_prompt(
    prepared: PreparedTask,
    choice: PromptChoice | None,
    model: LanguageModel,
    options: GenerationOptions,
) -> Prompt:
    """The task's prompt for this model, as `--prompt`, `--shots` and `--max-tokens` change it."""
    task = prepared.task
    if isinstance(choice, str):
        if choice not in task.prompts:
            raise unknown("prompt", choice, task.prompts or ["a .toml file"], place=task.name)
        prompt = default_prompt(prepared, choice)
    else:
        chatting = task.chat_prompt and model.chats()
        prompt = default_prompt(prepared, task.chat_prompt if chatting else None)
        prompt = replace(prompt, **(choice or {}))
    shots = prompt.shots if options.shots is None else options.shots
    return replace(prompt, shots=shots, max_tokens=options.max_tokens or prompt.max_tokens)


def prompted(
    model: LanguageModel, prepared: PreparedTask, prompt: Prompt, options: GenerationOptions
) -> dict[str, list[Prompted]]:
    """For each repeat, a model for each sample."""
    name, words = prepared.task.name, words_of(prepared, prompt)
    if prompt.parser == "choice" and not words:
        raise HowsureError(f"{name} has no classes to choose from; use another parser")
    decoding = None
    if prompt.parser != "choice" or prompt.max_tokens:
        usual = SAMPLING_TEMPERATURE if options.samples > 1 else 0.0
        decoding = Decoding(
            max_tokens=prompt.max_tokens or defaults.MAX_TOKENS,
            stop=tuple(filter(None, prompt.stop)),
            temperature=usual if options.temperature is None else options.temperature,
            top_p=options.top_p,
        )
    elif options.samples > 1 or options.temperature:
        raise HowsureError(
            f"{name}'s choices are scored, not sampled; pass --max-tokens to generate them"
        )
    whole_texts = prompt.parser == "text" and not prepared.task.type.has_own_parser
    if options.samples > 1 and whole_texts and not prepared.runs_code:
        raise HowsureError(
            "--samples votes on the answers, and whole texts seldom agree; give the prompt a parser"
        )
    pool, models = _examples(prepared, prompt, words), {}
    for repeat, seed in options.seeds.items():
        builder = PromptBuilder(
            prompt=prompt, input_names=prepared.input_names, words=words, pool=pool, seed=seed
        )
        models[repeat] = [
            Prompted(model, builder=builder, decoding=decoding, sample=sample)
            for sample in range(options.samples)
        ]
    return models


def _examples(prepared: PreparedTask, prompt: Prompt, words: Mapping[str, str]) -> list[Example]:
    """The pool that few-shot examples are drawn from."""
    if not prompt.shots:
        return []

    def answer(item: Item) -> str:
        if prompt.worked and item.worked:
            return item.worked
        if prepared.task.may_abstain and not item.references:
            return "unanswerable"
        gold = prepared.task.type.example_answer(item)
        text = as_text(gold) if is_structured(gold) else str(gold)
        return words.get(text, text)

    pool = [Example(example, example["answer"]) for example in prompt.examples]
    if not pool:
        items = prepared.training_items(
            "examples; pass --examples PATH or --shots 0, or give the prompt its own"
        )
        pool = [Example(prepared.named_inputs(item), answer(item)) for item in items]
    sizes = Counter(fill(prompt.header, example.inputs) for example in pool)
    headers = {fill(prompt.header, prepared.named_inputs(item)) for item in prepared.items}
    if (fewest := min(sizes[header] for header in headers)) < prompt.shots:
        raise HowsureError(
            f"{prepared.task.name} has {count(fewest, 'example')} to show, not {prompt.shots}; "
            "lower --shots"
        )
    return pool
