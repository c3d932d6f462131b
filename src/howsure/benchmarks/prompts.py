"""`--prompt`: which prompts a language model gets, and what goes into them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from howsure.benchmarks.exam import Exam
from howsure.benchmarks.settings_file import read_toml, settings_for
from howsure.core import defaults
from howsure.core.errors import HowsureError, cause, check_range, count, unknown
from howsure.core.language import Decoding, LanguageModel
from howsure.core.options import several
from howsure.core.prompt import OWN, Prompt, fill, placeholders
from howsure.core.replies import PARSERS
from howsure.core.task import Item, Task
from howsure.models.prompting import Example, Prompted
from howsure.readers.files import File
from howsure.readers.naming import split_label

_MOST_CHOICES = 26
"""With more classes than this, the references are taken for free answers."""

_MOST_REPLIES = 10_000
_RANGES = {
    "shots": (0, 100_000),
    "max_tokens": (1, defaults.MOST_TOKENS),
    "temperature": (0, defaults.HIGHEST_TEMPERATURE),
    "samples": (1, _MOST_REPLIES),
    "repeats": (1, 1000),
    "model_seed": (0, 2**64),
    "stride": (1, defaults.MOST_TOKENS),
}

Given = str | Mapping[str, Any]
"""The name of one of a task's own prompts, or keys that replace those of its first."""


def parse_prompts(given: Any) -> dict[str, Given]:
    """By label. A `.toml` file holds a prompt's keys, and any other file just its template."""
    pairs = given.items() if isinstance(given, Mapping) else map(split_label, several(given))
    prompts: dict[str, Given] = {}
    for label, entry in pairs:
        if isinstance(entry, Mapping):
            found: Given = prompt_keys(dict(entry), f"the prompt {label}")
        elif "{" in str(entry):
            found = {"template": entry}
        elif (path := Path(entry)).suffix == ".toml":
            found = prompt_keys(read_toml(path), path)
        else:
            found = (
                {"template": File.at(path).text().replace("\r\n", "\n").rstrip("\n")}
                if path.suffix
                else str(entry)
            )
        name = label or ("prompt" if "{" in str(entry) else Path(entry).stem)
        if prompts.setdefault(name, found) is not found:
            raise HowsureError(f"two prompts are called {name}; name each with LABEL= in front")
    return prompts


def prompt_keys(given: dict[str, Any], place: object) -> dict[str, Any]:
    keys = settings_for(Prompt, given, place)
    if (parser := keys.get("parser", "text")) not in PARSERS:
        if parser.isalpha():
            raise unknown("parser", parser, PARSERS, place=str(place))
        try:
            re.compile(parser)
        except re.error as error:
            raise HowsureError(
                f"{place}: parser is no regular expression ({cause(error)})"
            ) from None
    if not all(
        isinstance(example, dict) and "answer" in example for example in keys.get("examples", ())
    ):
        raise HowsureError(f"{place}: each of examples must be a table of the inputs and an answer")
    if "examples" in keys:
        keys.setdefault("shots", len(keys["examples"]))
    return keys


def columns_of(prompts: Mapping[str, Given]) -> list[str]:
    """The inputs that the users' templates name."""
    keys = [own for own in prompts.values() if not isinstance(own, str)]
    return placeholders(*(own.get(key, "") for own in keys for key in ("header", "template")))


def default_prompt(exam: Exam, name: str | None = None) -> Prompt:
    """One of the task's own, by default the first.

    What that leaves out is the inputs one after another, and the parser that suits the task.
    """
    first = next(iter(exam.task.prompts.values()), Prompt(template="", parser=""))
    own = first if name is None else exam.task.prompts[name]
    names = exam.input_names
    texts = [f"{{{name}}}" for name in names if not (len(name) == 1 and name.isupper())]
    options = ["{choices}"] * (len(texts) < len(names))
    parser = {"classify": "choice", "regress": "number"}.get(exam.task.ability, "text")
    if exam.classes and not exam.classes.ordered:
        # References that seldom repeat are free answers, and must not be offered as choices.
        distinct = len(exam.classes.names)
        parser = "line" if distinct > min(_MOST_CHOICES, len(exam.dataset.items) / 2) else parser
    ending = ["Answer:"] * (parser != "text")
    return replace(
        own,
        template=own.template or "\n".join([*texts, *options, *ending]),
        parser=own.parser or parser,
    )


def reading_prompt(exam: Exam) -> Prompt | None:
    """The prompt that reads outputs which howsure did not prompt for, as it would its own.

    A task that does not expect replies takes a class from one all the same.
    """
    task = exam.task
    if not (exam.expects_replies or (exam.classes and exam.input_names)):
        return None
    prompt = default_prompt(exam)
    # A built-in task's stop strings suit its own prompt, which these outputs may not answer.
    return prompt if OWN in task.prompts else replace(prompt, stop=())


def words_of(exam: Exam, prompt: Prompt) -> dict[str, str]:
    """What a model says for each class."""
    names = exam.classes.names if exam.classes else ()
    for name in prompt.words:
        if name not in names:
            raise unknown("class", name, names, place="the prompt's words")
    return {name: str(prompt.words.get(name, name)) for name in names}


@dataclass(frozen=True, kw_only=True)
class Asking:
    """The options that say how language models are asked."""

    shots: int | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float = 1.0
    samples: int = 1
    repeats: int = 1
    model_seed: int = 0
    stride: int | None = None

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            check_range(f"--{name.replace('_', '-')}", getattr(self, name), least, most)
        check_range("--samples times --repeats", self.samples * self.repeats, 1, _MOST_REPLIES)
        if not 0 < self.top_p <= 1:
            raise HowsureError(f"--top-p is {self.top_p}; give a fraction above 0")
        if self.samples > 1 and self.temperature == 0:
            raise HowsureError("at --temperature 0 all --samples are the same; raise it")

    @property
    def seeds(self) -> dict[str, int]:
        """By the name of each repeat."""
        seeds = range(self.model_seed, self.model_seed + self.repeats)
        return {str(seed) if self.repeats > 1 else "": seed for seed in seeds}

    def prompt(self, exam: Exam, given: Given | None, model: LanguageModel) -> Prompt:
        chatting = exam.task.chat_prompt and not isinstance(given, str) and model.chats()
        prompt = default_prompt(exam, exam.task.chat_prompt if chatting else None)
        if isinstance(given, str):
            if given not in exam.task.prompts:
                raise unknown(
                    "prompt", given, exam.task.prompts or ["a .toml file"], place=exam.task.name
                )
            prompt = default_prompt(exam, given)
        elif given:
            prompt = replace(prompt, **given)
        shots = prompt.shots if self.shots is None else self.shots
        return replace(prompt, shots=shots, max_tokens=self.max_tokens or prompt.max_tokens)

    def models(self, model: LanguageModel, exam: Exam, prompt: Prompt) -> dict[str, list[Prompted]]:
        """For each repeat, a model for each sample."""
        words = words_of(exam, prompt)
        if prompt.parser == "choice" and not words:
            raise HowsureError(
                f"{exam.task.name} has no classes to choose from; use another parser"
            )
        decoding = None
        if prompt.parser != "choice" or prompt.max_tokens:
            usual = defaults.SAMPLING_TEMPERATURE if self.samples > 1 else 0.0
            decoding = Decoding(
                max_tokens=prompt.max_tokens or defaults.MAX_TOKENS,
                stop=tuple(filter(None, prompt.stop)),
                temperature=usual if self.temperature is None else self.temperature,
                top_p=self.top_p,
            )
        if decoding is None and (self.samples > 1 or self.temperature):
            raise HowsureError(
                f"{exam.task.name}'s choices are scored, not sampled; pass --max-tokens to "
                "generate them"
            )
        code = exam.task.ability == "program"
        if self.samples > 1 and prompt.parser == "text" and not code:
            raise HowsureError(
                "--samples votes on the answers, and whole texts seldom agree; give the prompt a "
                "parser"
            )
        shared: dict[str, Any] = {
            "model": model,
            "prompt": prompt,
            "names": exam.input_names,
            "words": words,
            "trimmed": code,
        }
        pool = _examples(exam, prompt, words)
        return {
            name: [
                Prompted(**shared, pool=pool, decoding=decoding, seed=seed, sample=at)
                for at in range(self.samples)
            ]
            for name, seed in self.seeds.items()
        }


def _examples(exam: Exam, prompt: Prompt, words: Mapping[str, str]) -> list[Example]:
    if not prompt.shots:
        return []
    pool = [Example(example, example["answer"]) for example in prompt.examples]
    for item in (
        ()
        if pool
        else exam.training_items(
            "examples; pass --examples PATH or --shots 0, or give the prompt its own"
        )
    ):
        inputs = dict(zip(exam.input_names, item.inputs, strict=True))
        pool.append(
            Example(inputs, (prompt.worked and item.worked) or _answer(exam.task, item, words))
        )
    headers = [fill(prompt.header, example.inputs) for example in pool]
    wanted = {
        fill(prompt.header, dict(zip(exam.input_names, i.inputs, strict=True))) for i in exam.items
    }
    if (fewest := min(map(headers.count, wanted))) < prompt.shots:
        raise HowsureError(
            f"{exam.task.name} has {count(fewest, 'example')} to show, not {prompt.shots}; lower "
            "--shots"
        )
    return pool


def _answer(task: Task, item: Item, words: Mapping[str, str]) -> str:
    if task.ability == "program":
        raise HowsureError(
            f"{task.name}'s examples have no solutions to show; add a canonical_solution column"
        )
    references: Sequence[Any] = item.references or ("unanswerable" if task.may_abstain else "",)
    return words.get(references[0], str(references[0]))
