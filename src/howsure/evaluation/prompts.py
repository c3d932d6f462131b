"""Choosing and checking the prompt for a task, with its examples and decoding."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from howsure.core import defaults
from howsure.core.errors import HowsureError, count, quoted, require_extra, unknown, users_code
from howsure.core.item_columns import place_of
from howsure.core.language import Decoding, LanguageModel, Request
from howsure.core.options import several
from howsure.core.prompt import (
    OPTION,
    OWN,
    Prompt,
    fill,
    inputs_named,
    lettered,
    placeholders,
    shows_options,
)
from howsure.core.task import Item, Task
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
LETTERED = "lettered"
_OWN_PROMPT = "own prompt"
"""Among such keys, the name of another of the task's prompts that they change instead."""
_FIRST_ITEMS = 20
_SHORT_REPLY, _PROMPT_ROOM = 512, 2048
"""In tokens: a reply that any model has room for, and what is kept for a prompt."""


def parse_prompts(entries: Any) -> dict[str, PromptChoice]:
    """By label. A `.toml` file holds a prompt's keys, and any other file just its template."""
    pairs = entries.items() if isinstance(entries, Mapping) else map(split_label, several(entries))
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


def with_keys(choice: PromptChoice, keys: Mapping[str, Any]) -> PromptChoice:
    return {_OWN_PROMPT: choice, **keys} if isinstance(choice, str) else {**choice, **keys}


def columns_of(prompts: Mapping[str, PromptChoice]) -> list[str]:
    """The inputs that the users' templates name."""
    keyed = [choice for choice in prompts.values() if not isinstance(choice, str)]
    return [name for keys in keyed for name in inputs_named(keys)]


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
    if prepared.has_options and not prompt.continuation:
        lines.append("{choices}")
    if parser != "text":
        lines.append("Answer:")
    return replace(
        prompt, template=prompt.template or "\n".join(lines), parser=prompt.parser or parser
    )


def _generating(task: Task) -> str | None:
    """The name of the task's first prompt that scores no continuations."""
    return next((name for name, prompt in task.prompts.items() if not prompt.continuation), None)


def reading_prompt(prepared: PreparedTask) -> Prompt | None:
    """The prompt that reads outputs which howsure did not prompt for, as it would its own.

    A task that does not expect replies takes a class from one all the same.
    """
    task = prepared.task
    if not (prepared.expects_replies or (prepared.classes and prepared.input_names)):
        return None
    prompt = replace(default_prompt(prepared, _generating(task)), continuation="")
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
    task, changes = prepared.task, dict[str, Any]()
    if isinstance(choice, Mapping) and _OWN_PROMPT in choice:
        changes = dict(choice)
        choice = changes.pop(_OWN_PROMPT)
    if choice == LETTERED and choice not in task.prompts and task.card:
        choice = None  # it scores no continuations, and one --prompt must serve a suite
    if isinstance(choice, str):
        if choice not in task.prompts:
            raise unknown("prompt", choice, task.prompts or ["a .toml file"], place=task.name)
        prompt = default_prompt(prepared, choice)
    else:
        keys = choice or {}
        name = task.chat_prompt if task.chat_prompt and model.chats() else None
        generates = shows_options(keys.get("template", "")) or keys.get("continuation") == ""
        if default_prompt(prepared, name).continuation and not keys.get("continuation"):
            name = _generating(task) if generates or not model.gives_loglikelihood() else name
        prompt = replace(default_prompt(prepared, name), **keys)
    prompt = replace(prompt, **changes)
    prompt = replace(prompt, shots=prompt.shots if options.shots is None else options.shots)
    if prompt.continuation:
        model.check_loglikelihood()
        return replace(prompt, max_tokens=None)
    is_tasks_own = task.card and not (isinstance(choice, Mapping) and choice.get("max_tokens"))
    most = _fitting(prompt.max_tokens, model) if is_tasks_own else prompt.max_tokens
    if task.type.converses and not most:
        most = _fitting(defaults.CONVERSATION_TOKENS, model)
    return replace(prompt, max_tokens=options.max_tokens or most)


def _fitting(max_tokens: int | None, model: LanguageModel) -> int | None:
    """A benchmark's limit on a reply, lowered where it would leave a model's prompt no room."""
    if not max_tokens or max_tokens <= _SHORT_REPLY or not (context := model.context_length()):
        return max_tokens
    return min(max_tokens, max(context // 2, context - _PROMPT_ROOM))


def prompted(
    model: LanguageModel, prepared: PreparedTask, prompt: Prompt, options: GenerationOptions
) -> dict[str, list[Prompted]]:
    """For each repeat, a model for each sample."""
    name, words = prepared.task.name, words_of(prepared, prompt)
    if prompt.parser == "choice" and not words:
        raise HowsureError(f"{name} has no classes to choose from; use another parser")
    decoding = None
    if prompt.continuation:
        _check_continuation(prepared, prompt, options)
        model = model.as_scorer()
    elif prompt.parser != "choice" or prompt.max_tokens:
        default = SAMPLING_TEMPERATURE if options.samples > 1 else 0.0
        decoding = Decoding(
            max_tokens=prompt.max_tokens or defaults.MAX_TOKENS,
            stop=tuple(filter(None, prompt.stop)),
            temperature=default if options.temperature is None else options.temperature,
            top_p=options.top_p,
        )
    elif options.samples > 1 or options.temperature:
        raise HowsureError(
            f"{name}'s choices are scored, not sampled; pass --max-tokens to generate them"
        )
    whole_texts = prompt.parser == "text" and not prepared.task.type.has_own_parser
    if options.samples > 1 and whole_texts and not (prepared.runs_code or prepared.has_checks):
        mend = f"run {name} apart, without it" if prepared.task.card else "give the prompt a parser"
        raise HowsureError(f"--samples votes on the answers, and whole texts seldom agree; {mend}")
    pool, models = _examples(prepared, prompt, words), {}
    for repeat, seed in options.seeds.items():
        builder = PromptBuilder(
            prompt=prompt,
            input_names=prepared.input_names,
            words=words,
            pool=pool,
            seed=seed,
            examples_by=prepared.task.examples_by,
        )
        _check_shots(prepared, builder)
        models[repeat] = [
            Prompted(model, builder=builder, decoding=decoding, sample=sample)
            for sample in range(options.samples)
        ]
    return models


def _not_sampled(task: Task) -> HowsureError:
    return HowsureError(
        f"{task.name}'s continuations are scored, not sampled; leave out --samples and "
        "--temperature"
    )


def _check_continuation(prepared: PreparedTask, prompt: Prompt, options: GenerationOptions) -> None:
    task = prepared.task
    if options.samples > 1 or options.temperature:
        raise _not_sampled(task)
    if not (prepared.classes or any(own.continuation for own in task.prompts.values())):
        raise HowsureError(f"{task.name} has no options to score; leave out the continuation")
    if OPTION not in placeholders(prompt.template, prompt.continuation):
        raise HowsureError(
            f"the prompt of {task.name} would score the same text for every option; write "
            'continuation = "{option}"'
        )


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

    def example(item: Item, names: Sequence[str]) -> Example:
        inputs = dict(zip(names, item.inputs, strict=True))
        if not prompt.continuation:
            return Example(inputs, answer(item))
        gold = str(prepared.task.type.example_answer(item))
        inputs[OPTION] = (lettered(inputs) or words).get(gold, gold)
        return Example(inputs, fill(prompt.continuation, inputs))

    if prompt.examples:
        return [Example(inputs, inputs["answer"]) for inputs in prompt.examples]
    training = prepared.training_set(
        "examples; pass --examples PATH or --shots 0, or give the prompt its own"
    )
    # A benchmark's examples may have other inputs than its items, such as more options.
    is_alike = len(training.items[0].inputs) == len(prepared.input_names)
    names = prepared.input_names if is_alike else training.inputs
    return [example(item, names) for item in training.items]


def _check_shots(prepared: PreparedTask, builder: PromptBuilder) -> None:
    if not (shots := builder.prompt.shots):
        return
    sizes = Counter(builder.group_of(example.inputs) for example in builder.pool)
    groups = {builder.group_of(prepared.named_inputs(item)) for item in prepared.items}
    if (fewest := min(sizes[group] for group in groups)) < shots:
        raise HowsureError(
            f"{prepared.task.name} has {count(fewest, 'example')} to show, not {shots}; "
            "lower --shots"
        )


def check_golds(prepared: PreparedTask, prompt: Prompt | None) -> None:
    """A user's own metric may make more of a reference than the parser can."""
    built_in = any(spec.built_in for spec in prepared.specs)
    if prepared.metrics and prepared.compares_math(prompt):
        require_extra("math", "answers in maths")
    numbers = prompt and prompt.parser == "number" and prepared.task.type.predicts != "number"
    if not (numbers and built_in and prepared.metrics):
        return
    from howsure.core.number_parser import gold_number

    for item in prepared.items:
        golds = [text for text in map(str, item.references or ()) if text.strip()]
        if golds and not any(map(gold_number, golds)):
            raise HowsureError(
                f"{place_of(item)}: the right answer {quoted(golds[0])} is no number, so the "
                "number parser cannot grade it; mend or remove the item, or use another parser"
            )


def check_options_shown(prepared: PreparedTask, prompt: Prompt) -> None:
    """A model cannot know the letter of an option that it has not seen."""
    if not prepared.classes or prompt.words or prompt.continuation:
        return
    for item in prepared.items[:_FIRST_ITEMS]:
        inputs = prepared.named_inputs(item)
        shown = prompt.system + fill(prompt.header, inputs) + fill(prompt.template, inputs)
        options = lettered(inputs)
        marked = {name: f"\0{name}" for name in options}
        placed = fill(prompt.header + prompt.template, inputs | marked)
        for name, text in options.items():
            written_out = str(text) in shown and name in shown
            if name in prepared.classes.names and not (marked[name] in placed or written_out):
                raise HowsureError(
                    f"{prepared.task.name} is graded by the letters of its options, and the prompt "
                    f"never shows option {name}; put {{choices}} in its template"
                )


def check_requests(
    prepared: PreparedTask, model: Prompted, options: GenerationOptions, *, prompt_chosen: bool
) -> None:
    """Refuse options that a task type's own requests would leave without effect."""
    task, item = prepared.task, prepared.items[0]
    if not task.type.has_own_requests or not (first := next(model.requests(task, item), None)):
        return
    if first.continuations and (options.samples > 1 or options.temperature):
        raise _not_sampled(task)
    if prompt_chosen or options.shots:
        with users_code(f"{task.name}: building the requests of item {item.id}"):
            unprompted = next(task.type.requests(item, Request(question="?")))
        if replace(unprompted, seed=first.seed) == first:
            raise HowsureError(
                f"{task.name} writes its own requests, and takes no prompt; leave out --prompt and "
                "--shots"
            )
