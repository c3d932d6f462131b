"""A language model as a judge: a model whose input is a whole prompt."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from howsure.core import defaults
from howsure.core.errors import HowsureError, check_range, listing
from howsure.core.language import Decoding, LanguageModel, Request, checked_batches
from howsure.core.limiter import Price
from howsure.core.model import Batch, Inputs, Model
from howsure.core.options import several
from howsure.core.task import Dataset, Item, Task
from howsure.evaluation.dry_run import most_cost
from howsure.evaluation.infer import Collector, InferenceOptions
from howsure.io.source_names import split_label
from howsure.judging.prompts import JudgePrompt
from howsure.models.fingerprints import with_setting
from howsure.models.hf.language_model import LocalModel
from howsure.models.majority import Majority
from howsure.models.registry import parse_system
from howsure.runs.output_store import OutputStore

TASK = Task(name="judging", load=lambda _: Dataset([]), ability="answer", metrics=())


@dataclass
class Judge(Model):
    name: str
    model: LanguageModel
    system: str
    verdicts: tuple[str, ...]
    decoding: Decoding | None
    """None to score the verdicts as continuations."""
    price: Price | None = None

    def identity(self) -> dict[str, Any]:
        return {**self.model.identity(), "decoding": self.decoding and asdict(self.decoding)}

    def fingerprint(self) -> str | None:
        settings = [self.system, self.verdicts, self.decoding and asdict(self.decoding)]
        return with_setting(self.model.fingerprint(), settings)

    def _requests(self, requests: Sequence[Inputs]) -> list[Request]:
        if self.decoding:
            return [
                Request(question=text, system=self.system, weighed=self.verdicts)
                for (text,) in requests
            ]
        # Without its stop, "1" would also have the probability of "10".
        choices = tuple(f"{word}." if word.isdigit() else word for word in self.verdicts)
        return [Request(question=text, system=self.system, choices=choices) for (text,) in requests]

    def answer(self, task: Task, requests: Sequence[Inputs]) -> Generator[Batch]:
        return checked_batches(self.model, self._requests(requests), self.decoding)

    def preview(self, requests: Sequence[Inputs]) -> dict[str, Any]:
        return self.model.cost(self._requests(requests), self.decoding)

    def lending_scope(self) -> str | None:
        return self.model.lending_scope()

    def collector(self, options: InferenceOptions, store: OutputStore | None) -> Collector:
        return Collector(
            model=self, task=TASK, options=options, store=store, label=self.name, price=self.price
        )

    def dry_run(self, task: str, items: Sequence[Item], collector: Collector) -> dict[str, Any]:
        waiting, stored = collector.unanswered(items)
        counts = {"system": self.name, "task": task, "requests": len(waiting), "stored": stored}
        estimate = self.preview(list(waiting.values())) if waiting else {}
        return counts | estimate | most_cost(estimate, self.price)

    def release(self) -> None:
        self.model.release()


def judges_of(
    given: Any, prompt: JudgePrompt, flags: Mapping[str, Any], max_tokens: int | None
) -> list[Judge]:
    """A local model's verdicts are scored, unless it is given tokens to reason in."""
    check_range("--max-tokens", max_tokens, 1, defaults.MOST_TOKENS)
    tokens = max_tokens or prompt.max_tokens
    judges: list[Judge] = []
    for name, (model, price) in _priced_models(given, flags, "judge").items():
        decoding: Decoding | None = Decoding(max_tokens=tokens or defaults.JUDGE_TOKENS)
        if isinstance(model, LocalModel):
            model, decoding = replace(model, chat=model.chats()), decoding if tokens else None
        judges.append(Judge(name, model, prompt.system, tuple(prompt.values), decoding, price))
    return judges


def language_models(given: Any, flags: Mapping[str, Any], noun: str) -> dict[str, LanguageModel]:
    """By name, from specs, functions or a mapping of them."""
    return {name: model for name, (model, _) in _priced_models(given, flags, noun).items()}


def _priced_models(
    given: Any, flags: Mapping[str, Any], noun: str
) -> dict[str, tuple[LanguageModel, Price | None]]:
    found: dict[str, tuple[LanguageModel, Price | None]] = {}
    pairs = given.items() if isinstance(given, Mapping) else map(split_label, several(given))
    for label, spec in pairs:
        system = parse_system(spec, label and str(label), flags)
        model, *seeds = system.models(TASK, prompted=True).values()
        if isinstance(model, Majority):
            raise HowsureError("baseline:majority cannot write or judge; name a language model")
        if system.generation:
            raise HowsureError(
                f"a {noun} takes no {listing(system.generation)} in its brackets, as all are asked "
                "alike; see the command's own options"
            )
        if seeds or not isinstance(model, LanguageModel):
            raise HowsureError(f"a {noun} is one language model, and {system.name} is not")
        if found.setdefault(system.name, (model, system.price))[0] is not model:
            raise HowsureError(
                f"two {noun}s are called {system.name}; name each with LABEL= in front"
            )
    return found
