"""The traces in lm-evaluation-harness's samples files, which are read a line at a time."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from howsure.core.call import InputFile
from howsure.core.harness import NO_MATCH
from howsure.core.messages import is_conversation
from howsure.core.traces import (
    FileTraces,
    SampleTrace,
    Trace,
    lone_reply,
    scored_options,
)
from howsure.core.values import as_text, strict_json
from howsure.io.files import File
from howsure.io.json_reader import parse

Row = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class SamplesFile:
    file: InputFile

    @cached_property
    def _offsets(self) -> dict[tuple[str, str | None], int]:
        """By id and filter. Early versions name no filter."""
        offsets, offset = {}, 0
        with File(str(self.file.unchanged())).open() as stream:
            for line in stream:
                if line.strip():
                    row = self._parsed(line)
                    offsets[str(row["doc_id"]), row.get("filter")] = offset
                offset += len(line)
        return offsets

    def row(self, doc_id: str, filter_name: str) -> Row | None:
        offset = self._offsets.get((doc_id, filter_name), self._offsets.get((doc_id, None)))
        if offset is None:
            return None
        with File(str(self.file.unchanged())).open() as stream:
            stream.seek(offset)
            return self._parsed(stream.readline())

    def _parsed(self, line: bytes) -> Row:
        return dict(parse(line.decode("utf-8-sig"), self.file.name))


@dataclass(frozen=True, eq=False)
class HarnessTraces(FileTraces):
    files: Mapping[str, SamplesFile]
    """By the start of their items' ids, which in a group is the subtask and a slash."""
    filter_name: str
    by_length: bool

    def read(self, item: str) -> Sequence[Trace]:
        subtask, slash, doc_id = item.rpartition("/")
        file = self.files.get(subtask + slash)
        if not (file and (row := file.row(doc_id, self.filter_name))):
            return []
        trace = _trace(row)
        if self.by_length:
            trace.choose_by_length({})
        return [trace]


def _trace(row: Row) -> Trace:
    given, target = row.get("arguments") or (), row.get("target")
    requests = [list(r.values()) for r in given.values()] if isinstance(given, dict) else given
    trace = Trace(inputs={}, references=None if target in (None, "") else [target])
    if not (requests and row.get("resps")):
        trace.inputs = row.get("doc") or {}
    elif len(requests[0]) == 1:  # a document's loss
        trace.inputs, trace.references, trace.kind = {"text": requests[0][0]}, None, "loss"
    elif isinstance(requests[0][1], str):
        _add_options(trace, requests, row["resps"])
    else:
        prompt, read = _prompt(requests[0][0]), (row.get("filtered_resps") or [None])[0]
        trace.samples = [
            SampleTrace(prompt=prompt, messages=lone_reply(r)) for r in row["resps"][0]
        ]
        trace.unparsed = read in (None, NO_MATCH)
        trace.prediction = None if trace.unparsed else read
    return trace


def _add_options(trace: Trace, requests: Sequence[Any], responses: Sequence[Any]) -> None:
    """With several contexts, the prompt is what they start with, and each option has the rest."""
    asked = [(as_text(context), text) for context, text in requests if context] or requests
    prompt = os.path.commonprefix([context for context, _ in asked])  # noqa: RUF071
    names = [(context[len(prompt) :] + text).strip() for context, text in asked]
    logprobs = [float(response[0][0]) for response in responses[: len(names)]]
    trace.samples = [SampleTrace(prompt=_prompt(prompt), options=scored_options(names, logprobs))]
    if len(names) > 1:
        trace.prediction = names[logprobs.index(max(logprobs))]
        trace.references = trace.references and [_option(trace.references[0], names)]


def _option(target: Any, names: Sequence[str]) -> str:
    """A target is an option's place, unless it could as well be another option's text."""
    text = as_text(target).strip()
    if text not in map(str, range(len(names))):
        return text
    placed = names[int(text)]
    return f"{text} (its text, or its place from 0)" if text in names and text != placed else placed


def _prompt(context: Any) -> Any:
    """For a server, a chat is logged as a list of one text, which is its JSON."""
    context = context[0] if isinstance(context, list) and len(context) == 1 else context
    with suppress(TypeError, ValueError):
        if is_conversation(messages := strict_json(context)):
            return messages
    return context
