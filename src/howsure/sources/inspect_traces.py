"""The traces in Inspect AI's logs: each sample's messages, answer and explanations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase
from typing import Any

from howsure.core.call import InputFile
from howsure.core.messages import THINKING, Message, text_of
from howsure.core.traces import FileTraces, Reason, SampleTrace, Trace
from howsure.core.values import as_text
from howsure.io.spool import SpooledDict
from howsure.sources.inspect_files import Sample, load

_KEPT = ("id", "epoch", "input", "choices", "target", "messages", "scores", "error")
_PASSED = {"C": True, "I": False, "N": False}
_CUT = ("max_tokens", "model_length")
_ATTACHED = "attachment://"


@dataclass(frozen=True, eq=False)
class InspectTraces(FileTraces):
    """An item's epochs are its samples."""

    file: InputFile

    @cached_property
    def _epochs(self) -> Mapping[str, list[Sample]]:
        by_id = SpooledDict[list[Sample]]()

        def keep(sample: Sample) -> None:
            name = str(sample["id"])
            by_id[name] = [*by_id.get(name, ()), _trimmed(sample)]

        load(self.file.unchanged(), keep)
        return by_id

    def read(self, item: str) -> Sequence[Trace]:
        if not (epochs := sorted(self._epochs.get(item, ()), key=lambda e: e["epoch"] or 0)):
            return []
        first, samples = epochs[0], list(map(_sample, epochs))
        targets = first["target"] if isinstance(first["target"], list) else [first["target"]]
        options = zip(ascii_uppercase, first["choices"] or (), strict=False)
        errors = (epoch["error"].get("message", "") for epoch in epochs if epoch["error"])
        trace = Trace(
            inputs={"input": first["input"], **dict(options)},
            references=list(filter(None, targets)) or None,
            prediction=samples[0].answer if len(samples) == 1 else None,
            samples=samples,
            failure=next(errors, ""),
            usage=_usage(epochs),
        )
        return [trace]


def _trimmed(sample: Sample) -> dict[str, Any]:
    """Without its events, which are most of it."""
    output = sample.get("output") or {}
    kept = {key: _attached(sample.get(key), sample.get("attachments") or {}) for key in _KEPT}
    return kept | {
        "cut": any(choice.get("stop_reason") in _CUT for choice in output.get("choices") or ()),
        "usage": list((sample.get("model_usage") or {}).values()),
        "time": sample.get("working_time"),
    }


def _attached(value: Any, attachments: Mapping[str, str]) -> Any:
    """A log keeps a long text once, and elsewhere its hash."""
    if isinstance(value, str) and value.startswith(_ATTACHED):
        return attachments.get(value.removeprefix(_ATTACHED), value)
    if isinstance(value, list):
        return [_attached(each, attachments) for each in value]
    if isinstance(value, dict):
        return {key: _attached(each, attachments) for key, each in value.items()}
    return value


def _sample(epoch: Sample) -> SampleTrace:
    messages, scores = epoch["messages"] or [], epoch["scores"] or {}
    written = (m["role"] == "assistant" and m.get("source") != "input" for m in messages)
    start = next((place for place, is_written in enumerate(written) if is_written), len(messages))
    replies = [part for message in messages[start:] for part in _messages(message)]
    said = {text_of(message).strip() for message in replies}
    reasons = []
    for name, score in scores.items():
        value, explanation = as_text(score.get("value")), as_text(score.get("explanation"))
        explanation = "" if explanation.strip() in said else explanation  # as most scorers give it
        reasons.append(Reason(f"{name}: {value}", explanation, _PASSED.get(value)))
    return SampleTrace(
        prompt=[part for message in messages[:start] for part in _messages(message)] or None,
        messages=replies,
        answer=next((score["answer"] for score in scores.values() if score.get("answer")), None),
        reasons=reasons,
        cut=epoch["cut"],
    )


def _messages(message: Message) -> Iterator[Message]:
    """In the form of OpenAI's protocol, after any thinking."""
    content = message.get("content")
    if isinstance(content, list):
        for part in (part for part in content if part.get("type") == "reasoning"):
            text = part.get("summary") if part.get("redacted") else part.get("reasoning")
            yield {"role": THINKING, "content": text or "(the provider withheld it)"}
        content = text_of({"content": [p for p in content if p.get("type") != "reasoning"]})
    if error := message.get("error"):
        content = f"{content or ''}\n{error.get('type')}: {error.get('message')}".strip()
    calls = [
        {"name": call["function"], "arguments": call.get("arguments")}
        for call in message.get("tool_calls") or ()
    ]
    yield {"role": message["role"], "content": content, "tool_calls": calls}


def _usage(epochs: Sequence[Sample]) -> dict[str, float]:
    """As a run's: tokens add up, and latency is the mean. A grader's tokens are among them."""
    usage = {}
    if all(epoch["time"] is not None for epoch in epochs):
        usage["latency"] = sum(epoch["time"] for epoch in epochs) / len(epochs)
    if counts := [tokens for epoch in epochs for tokens in epoch["usage"]]:
        usage["prompt_tokens"] = sum(tokens.get("input_tokens", 0) for tokens in counts)
        usage["output_tokens"] = sum(tokens.get("output_tokens", 0) for tokens in counts)
    return usage
