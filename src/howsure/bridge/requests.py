"""The harness's requests for some items, as calls to a language model and back again."""

import json
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal

from howsure.bridge.documents import has_random_prompts, place_of
from howsure.bridge.harness_code import harness_code
from howsure.bridge.loading import Loaded
from howsure.bridge.refusals import unusable_settings
from howsure.bridge.selection import HarnessOptions
from howsure.core.errors import HowsureError
from howsure.core.grouping import grouped
from howsure.core.harness import FEWSHOT_SEED, PREFIX, decoding_of
from howsure.core.language import Decoding, Request, before_stops
from howsure.core.model import Output
from howsure.core.task import Item
from howsure.core.values import digest
from howsure.models.options import GenerationOptions

_CHAT = "\0chat\0"
"""It starts a prompt that stands for messages, so that each back end applies its own template."""
Kind = Literal["loglikelihood", "generate_until", "loglikelihood_rolling"]


@dataclass(frozen=True)
class Call:
    """What is stored as one output: a reply, a text's loss, or all of an item's continuations."""

    kind: Kind
    requests: tuple[Request, ...]
    decoding: Decoding | None = None


@dataclass(frozen=True, kw_only=True)
class Prompting:
    """All that changes a task's requests."""

    harness: HarnessOptions
    generation: GenerationOptions
    chat: bool
    seed: int


@dataclass(frozen=True)
class ItemCalls:
    doc: Any
    instances: list[Any]
    """The harness's own requests, which its filters and metrics take."""
    calls: list[Call]
    """The one that scores continuations, if any does, and then the others in order."""

    def responses(self, outputs: Sequence[Output], think_end: str | None) -> Iterator[list[Any]]:
        """For each instance, as the harness's own models give them."""
        others = iter(outputs)
        scored: Iterator[Any] = iter(())
        if self.calls[0].kind == "loglikelihood":
            first = next(others)
            scored = zip(first["logprobs"], first["greedy"], strict=True)
        for instance in self.instances:
            repeats = instance.repeats or 1
            if instance.request_type == "loglikelihood":
                yield [next(scored)] * repeats
            elif instance.request_type == "loglikelihood_rolling":
                yield [-next(others)["prediction"]] * repeats
            else:
                replies = (next(others)["prediction"] or "" for _ in range(repeats))
                if think_end:
                    replies = (reply.rpartition(think_end)[2].lstrip() for reply in replies)
                yield [before_stops(reply, decoding_of(instance.args[1]).stop) for reply in replies]


def shots_of(task: Any, asked: int | None) -> int:
    """As in the harness, a task whose file says 0 keeps that."""
    own = task.config.num_fewshot
    return int(own or 0) if asked is None or own == 0 else asked


def calls_of(
    loaded: Loaded, all_items: Sequence[Item], items: Sequence[Item], prompting: Prompting
) -> dict[str, ItemCalls]:
    """By item id. Each of `items` gets the prompt that it has in a run of `all_items`."""
    wanted, by_id = {item.id for item in items}, {}
    by_subtask = grouped(all_items, lambda item: place_of(loaded, item)[0])
    for name, own_items in by_subtask.items():
        with harness_code(f"making the prompts of {PREFIX}{name}"):
            for item, instances in _instances(loaded.subtasks[name], own_items, wanted, prompting):
                by_id[item.id] = ItemCalls(
                    item.fields, instances, list(_calls(instances, prompting))
                )
    return by_id


def _instances(
    task: Any, items: Sequence[Item], wanted: set[str], prompting: Prompting
) -> Iterator[tuple[Item, list[Any]]]:
    shots, chat = shots_of(task, prompting.generation.shots), prompting.chat
    templating = {"apply_chat_template": chat, "chat_template": _as_messages if chat else None}
    sampler = getattr(task, "sampler", None)
    if sampler is not None and shots > (pool := len(sampler.df)):
        raise HowsureError(
            f"{PREFIX}{task.task_name} has {pool:,} examples, not {shots}; lower --shots"
        )
    task.set_fewshot_seed(FEWSHOT_SEED + prompting.seed)
    # One stream of random numbers serves the documents in turn, so none can be passed over.
    draws = shots and type(sampler).__name__ != "FirstNSampler"
    is_random = has_random_prompts(task, items[0].fields)
    last = max((place for place, item in enumerate(items) if item.id in wanted), default=-1)
    for position, item in enumerate(items[: last + 1]):
        if not (draws or is_random or item.id in wanted):
            continue
        doc = deepcopy(item.fields)
        context = task.fewshot_context(
            doc,
            num_fewshot=shots,
            system_instruction=prompting.harness.system_instruction,
            fewshot_as_multiturn=chat and prompting.harness.fewshot_as_multiturn,
            gen_prefix=task.doc_to_prefix(doc),
            **templating,
        )
        if is_random or item.id in wanted:
            metadata = task.config.task, position, task.config.repeats
            made = task.construct_requests(doc=doc, ctx=context, metadata=metadata, **templating)
        if item.id in wanted:
            yield item, sorted(made if isinstance(made, list) else [made], key=lambda i: i.idx)


def _as_messages(messages: Any, add_generation_prompt: bool = True) -> str:
    """There is none to add just where the last turn is the assistant's, as a back end can see."""
    return _CHAT + json.dumps(messages) + _CHAT


def _request(prompt: Any) -> Request:
    if not isinstance(prompt, str):
        raise HowsureError(f"the task's prompt is a {type(prompt).__name__}; make it a text")
    if _CHAT not in prompt:
        return Request(text=prompt, verbatim=True)
    before, messages, *after = prompt.split(_CHAT)
    if before or after != [""]:
        raise HowsureError("the task's code adds to its prompt after the template; use --no-chat")
    return Request(messages=json.loads(messages), verbatim=True)


def _calls(instances: Sequence[Any], prompting: Prompting) -> Iterator[Call]:
    requests: list[Request] = []
    previous = None
    for context, ending in (i.args for i in instances if i.request_type == "loglikelihood"):
        if not isinstance(ending, str):
            raise HowsureError(f"the task would score {ending!r}; make its doc_to_target a text")
        request = requests.pop() if context == previous else _request(context)
        requests.append(replace(request, continuations=[*request.continuations, ending]))
        previous = context
    if requests:
        yield Call("loglikelihood", tuple(requests))
    for instance in instances:
        if instance.request_type == "loglikelihood_rolling":
            yield Call("loglikelihood_rolling", (_request(instance.args[0]),))
        elif instance.request_type == "generate_until":
            request, decoding = _request(instance.args[0]), _decoding(instance, prompting)
            for repeat in range(instance.repeats or 1):
                drawn = [prompting.seed, instance.doc_id, repeat, instance.args[0]]
                seed = int(digest(drawn)[:7], 16) if decoding.temperature else 0
                yield Call("generate_until", (replace(request, seed=seed),), decoding)


def _decoding(instance: Any, prompting: Prompting) -> Decoding:
    """The task's, as the command's options change it."""
    settings, asked = instance.args[1], prompting.generation
    if reason := unusable_settings(settings):
        raise HowsureError(f"{PREFIX}{instance.task_name} {reason}")
    own = decoding_of(settings)
    temperature = own.temperature if asked.temperature is None else asked.temperature
    top_p = asked.top_p if asked.top_p < 1 else own.top_p
    return Decoding(
        max_tokens=asked.max_tokens or own.max_tokens,
        stop=() if prompting.harness.think_end_token else own.stop,
        temperature=temperature,
        top_p=top_p if temperature else 1.0,
    )
