"""The contract of a model."""

import json
import math
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from howsure.api.run import run
from howsure.core.classes import Classes
from howsure.core.language import Decoding, LanguageModel, Request
from howsure.core.model import Batch, Failure, Model, Output
from howsure.core.task import Dataset, Item, Task
from howsure.models.registry import ModelLike, parse_system
from howsure.testing.contract import Contract

_TEXTS = ("the cat sat on the", "a dog ran to", "the old mill stands by the river and the")
_ITEMS = [Item(str(n), (text,), (str(n % 2),)) for n, text in enumerate(_TEXTS)]
_DECODING = Decoding(max_tokens=8)
Ask = Callable[[Sequence[Any]], Iterable[Batch]]


def check_model(
    model: ModelLike, task: Task | None = None, *, tolerance: float = 1e-3
) -> list[str]:
    """Check a model: a spec such as `"mine:NAME"`, a `LanguageModel`, a `Model` or a function.

    It is sent a few dozen short requests. `task` is a small one that it can do, by default one text
    to continue or classify. `tolerance` is how far a log-probability may move between batches.
    """
    default = Task(
        name="contract", load=lambda _: Dataset(_ITEMS), ability="answer", metrics=("exact_match",)
    )
    first, second = (
        next(iter(parse_system(model, None, {}).models(task or default, prompted=False).values()))
        for _ in range(2)
    )
    contract = Contract(f"the model {first.name}")
    try:
        contract.require("its identity is a JSON object", json.dumps(first.identity())[0] == "{")
    except TypeError as error:
        contract.require("its identity is a JSON object", False, error)
    fingerprint = first.fingerprint()
    contract.require("one spec has one fingerprint", fingerprint == second.fingerprint())
    if isinstance(first, LanguageModel):
        generates = _check_generation(contract, first)
        scores = _check_loglikelihood(contract, first, tolerance)
        contract.require("it generates or scores", generates or scores)
        classify = not generates
    else:
        classify = first.class_names() is not None
    contract.require("answering leaves its fingerprint", first.fingerprint() == fingerprint)
    first.release()
    if task is None and classify:
        names = (first.class_names() if isinstance(first, Model) else None) or ("cat", "dog")
        items = [replace(item, references=(names[n % 2],)) for n, item in enumerate(_ITEMS)]
        task = replace(
            default,
            load=lambda _: Dataset(items, classes=Classes(names)),
            ability="classify",
            metrics=("accuracy",),
        )
    _check_run(contract, model, task or default, reuses=fingerprint is not None)
    return contract.passed


def _outputs(contract: Contract, ask: Ask, requests: Sequence[Request]) -> list[Output]:
    answers = sorted((pair for batch in ask(requests) for pair in batch), key=lambda pair: pair[0])
    positions = [position for position, _ in answers]
    contract.require(
        "each request is answered once", positions == [*range(len(requests))], positions
    )
    outputs = []
    for _, output in answers:
        contract.require("a plain request does not fail", not isinstance(output, Failure), output)
        contract.require(
            "an output has a prediction", isinstance(output, dict) and "prediction" in output
        )
        assert isinstance(output, dict)
        outputs.append(output)
    return outputs


def _check_generation(contract: Contract, model: LanguageModel) -> bool:
    requests = [
        Request(text=_TEXTS[0]),
        Request(question=_TEXTS[1], examples=((_TEXTS[0], "mat"),)),
        Request(messages=[{"role": "user", "content": _TEXTS[2]}]),
    ]

    def replies(asked: Sequence[Request], decoding: Decoding = _DECODING) -> list[str]:
        outputs = _outputs(contract, partial(model.generate, decoding=decoding), asked)
        return [output["prediction"] for output in outputs]

    kind, base = type(model), LanguageModel
    if kind.reply is base.reply and kind.generate is base.generate:
        return False
    texts = replies(requests)
    contract.require("a reply is a text", all(isinstance(text, str) for text in texts), texts)
    alone = [replies([request])[0] for request in reversed(requests)][::-1]
    contract.require("a greedy reply owes nothing to the other requests", alone == texts, alone)
    longest = max(range(len(texts)), key=lambda position: len(texts[position].strip()))
    contract.require("it writes something", texts[longest].strip())
    stop = texts[longest].strip()[-1]
    (cut,) = replies([requests[longest]], replace(_DECODING, stop=(stop,)))
    contract.require("a reply ends before its stop string", stop not in cut, cut)
    return True


def _check_loglikelihood(contract: Contract, model: LanguageModel, tolerance: float) -> bool:
    if not model.gives_loglikelihood():
        return False
    endings = (" cat", " dog", " cat sat")
    requests = [Request(text=text, continuations=endings) for text in _TEXTS]
    outputs = _outputs(contract, model.score, requests)
    for request, output in zip(requests, outputs, strict=True):
        logprobs, greedy = output.get("logprobs", ()), output.get("greedy", ())
        contract.require("each continuation is scored", len(logprobs) == len(greedy) == 3, output)
        contract.require(
            "log-probabilities are at most 0", all(-math.inf < p <= 0 for p in logprobs), logprobs
        )
        (alone,) = _outputs(contract, model.score, [replace(request, continuations=endings[2:])])
        moved = abs(alone["logprobs"][0] - logprobs[2])
        contract.require("a score owes nothing to the rest of its batch", moved <= tolerance, moved)
        contract.require(
            "a longer continuation is no likelier", logprobs[2] <= logprobs[0] + tolerance, logprobs
        )
        contract.require(
            "a greedy continuation starts with a greedy one", greedy[0] >= greedy[2], greedy
        )
        rivals = greedy[0] and greedy[1] and abs(logprobs[0] - logprobs[1]) > tolerance
        contract.require(
            "of two different continuations, at most one is greedy", not rivals, greedy
        )
    return True


def _check_run(contract: Contract, model: ModelLike, task: Task, *, reuses: bool) -> None:
    with tempfile.TemporaryDirectory() as out:
        first, second = (run(task, model=model, out=out) for _ in range(2))
    contract.require("a run finishes", first.complete, [note.message for note in first.notes])
    contract.require("a run repeats", first.estimates == second.estimates)
    if reuses:
        computed = second.extra["runs"][0]["computed"]
        contract.require("a finished run asks nothing again", computed == 0, computed)
