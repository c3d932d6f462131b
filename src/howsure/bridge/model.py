"""A language model that is asked a task's calls."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

from howsure.bridge.requests import Call
from howsure.core.errors import HowsureError
from howsure.core.grouping import grouped
from howsure.core.language import Request, before_stops, checked_batches
from howsure.core.model import Batch, Model, Output, gathered, joined_scores
from howsure.core.task import Item, Task
from howsure.models.fingerprints import with_setting
from howsure.models.prompting import OnLanguageModel, cost_of_texts


@dataclass(kw_only=True)
class Bridged(OnLanguageModel):
    calls: Mapping[str, Sequence[Call]]
    """By item id."""
    described: Mapping[str, Any]
    """What run.json records of how they were made."""
    reads_task = False

    def identity(self) -> dict[str, Any]:
        return {**self.model.identity(), **self.described}

    def fingerprint(self) -> str | None:
        """The calls hold all else, so one task's outputs serve any other that asks the same."""
        return with_setting(self.model.fingerprint(), "verbatim")

    def without_engine(self) -> Model | None:
        bare = super().without_engine()
        vars(bare)["calls"] = {}
        return bare

    def requests(self, task: Task, item: Item) -> Generator[Call, Output]:
        for call in self.calls[item.id]:  # noqa: UP028  a list's iterator cannot be sent outputs
            yield call

    def content(self, request: Call) -> Any:
        asked = [[r.text, r.messages, r.continuations, r.seed] for r in request.requests]
        return [request.kind, asked, request.decoding and asdict(request.decoding)]

    def check(self, task: Task, item: Item) -> None:
        kinds = {call.kind for calls in self.calls.values() for call in calls}
        if "loglikelihood" in kinds and not self.model.gives_loglikelihood():
            raise HowsureError(
                f"{task.name} scores continuations, and {self.name} cannot give their "
                "log-likelihood; use an hf: model, vLLM or SGLang, or a version of the task that "
                "generates"
            )
        if "loglikelihood_rolling" in kinds:
            self.model.check_text_loss()

    def answer(self, task: Task, requests: Sequence[Call]) -> Generator[Batch]:
        for positions in _alike(requests):
            with closing(self._answer([requests[position] for position in positions])) as batches:
                for batch in batches:
                    yield [(positions[place], output) for place, output in batch]

    def _answer(self, calls: Sequence[Call]) -> Generator[Batch]:
        """For calls of one kind and decoding."""
        requests = [request for call in calls for request in call.requests]
        if calls[0].kind == "loglikelihood_rolling":
            return self.model.rolling_loss([request.as_text() for request in requests])

        def join(place: int, outputs: list[Output]) -> Output:
            call = calls[place]
            return _reply(call, outputs[0]) if call.decoding else _scored(call.requests, outputs)

        batches = checked_batches(self.model, requests, calls[0].decoding)
        return gathered(batches, [len(call.requests) for call in calls], join)

    def preview(self, requests: Sequence[Call]) -> dict[str, Any]:
        totals: dict[str, Any] = {}
        for positions in _alike(requests):
            asked = [request for position in positions for request in requests[position].requests]
            first = requests[positions[0]]
            if first.kind == "loglikelihood_rolling":
                cost = cost_of_texts(self.model, [r.as_text() for r in asked], None)
            else:
                cost = self.model.cost(asked, first.decoding)
            summed = {k: totals.get(k, 0) + v for k, v in cost.items() if k.endswith("tokens")}
            totals = cost | totals | summed
        return totals


def _alike(calls: Sequence[Call]) -> list[list[int]]:
    return list(grouped(range(len(calls)), lambda i: (calls[i].kind, calls[i].decoding)).values())


def _reply(call: Call, output: Output) -> Output:
    """A back end may pass over a stop string that the harness would stop at."""
    assert call.decoding is not None
    written = output["prediction"]
    if (
        not isinstance(written, str)
        or (text := before_stops(written, call.decoding.stop)) == written
    ):
        return output
    return {key: value for key, value in output.items() if key != "cut"} | {"prediction": text}


def _scored(requests: Sequence[Request], outputs: Sequence[Output]) -> Output:
    """With several contexts, the `prompt` is what they start with, and `options` have the rest.

    For mutual information the options are scored again, last and after no context. Those scores
    are only in `logprobs` and `greedy`.
    """
    in_context = outputs[:-1] if outputs[1:] and requests[-1].text == "" else outputs
    prompts = [str(output["prompt"]) for output in in_context]
    shared = os.path.commonprefix(prompts) if prompts[1:] else prompts[0]  # noqa: RUF071
    pairs = zip(prompts, requests, strict=False)
    options = [prompt[len(shared) :] + text for prompt, r in pairs for text in r.continuations]
    output = joined_scores(in_context, options) | {"prompt": shared, "options": options}
    for name in ("logprobs", "greedy"):
        output[name] = [score for each in outputs for score in each[name]]
    for name in ("prompt_tokens", "latency"):
        if name in output and (name != "latency" or "batch" not in output):
            output[name] = sum(each.get(name, 0) for each in outputs)
    return output
