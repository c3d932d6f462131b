"""The content of a report, shared by HTML, Markdown and LaTeX: verdicts, body and methods."""

import hashlib
import platform
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from howsure.core.call import InputFile
from howsure.core.errors import HowsureError, listing
from howsure.core.notes import Note, merge_notes
from howsure.core.scores import Scores
from howsure.core.version import __version__
from howsure.report import methods, outline
from howsure.report.page import FEW, Page
from howsure.report.parts import Block, Part, Quote, Text, TextTable, say
from howsure.report.privacy import WITHHELD, is_private, without_example
from howsure.report.result import Result

_LARGEST_HASHED, _MOST_ROWS = 256 << 20, 60


@dataclass(frozen=True)
class Document:
    title: str
    headlines: list[str]
    """The answer, which needs no statistics to read."""
    results: list[str]
    """The same for a paper."""
    body: list[Block]
    notes: tuple[Note, ...]
    methods: str
    repeat: Block
    page: Page | None
    """The systems' scores, if the result is about such."""

    @classmethod
    def of(cls, result: Result) -> Self:
        lead = result.lead
        page = lead.page(result)
        blocks = outline.body(result)
        texts = [part for block in blocks for part in block if isinstance(part, Text)]
        notes = _notes(result)
        verdicts = [
            *([] if result.complete else [_unfinished(notes)]),
            *(text for text in texts if text.role == "verdict"),
            *lead.headlines(result, page),
            *(part for part in outline.gate(result) if isinstance(part, Text)),
        ]
        body = [[_for_report(part) for part in block if _is_detail(part)] for block in blocks]
        brackets = [text.text for text in texts if text.role == "method"]
        return cls(
            lead.title(result),
            [verdict.headline or verdict.text for verdict in verdicts],
            [verdict.text for verdict in verdicts],
            [block for block in body if block],
            notes,
            _methods(result, page, brackets),
            _recipe(result),
            page,
        )


def _notes(result: Result) -> tuple[Note, ...]:
    tasks = [e.task for e in result.estimates] + [r["task"] for r in result.extra.get("runs", ())]
    if not any(map(is_private, tasks)):
        return result.notes
    parts = (without_example(part) for note in result.notes for part in note.parts or (note,))
    return merge_notes(parts)


def _unfinished(notes: Sequence[Note]) -> Text:
    """With the first sentence of each such note, which says who has no score, and why."""
    parts = [p for note in notes if note.code == "incomplete" for p in note.parts or (note,)]
    causes = [f"{part.message.partition('. ')[0].removesuffix('.')}." for part in parts[:FEW]]
    if len(parts) > FEW:
        causes.append(f"The notes have {len(parts) - FEW:,} more.")
    warning = "The work is unfinished, and so is this report."
    return Text(warning, headline=" ".join([warning, *causes]))


def _is_detail(part: Part) -> bool:
    """Whether it stands nowhere else in a report."""
    if not isinstance(part, Text) or part.headline:
        return True
    return part.role not in ("verdict", "method", "log", "chart")


def _for_report(part: Part) -> Part:
    if isinstance(part, Quote) and part.private:
        return Quote(part.name, WITHHELD)
    return replace(part, head=part.roomy_head or part.head) if isinstance(part, TextTable) else part


def _methods(result: Result, page: Page | None, brackets: Sequence[str]) -> str:
    """`brackets` is what the result's own blocks say of their intervals."""
    if not (result.estimates or brackets):
        return ""
    sentences = [
        *(methods.scored(page) if page else ()),
        *methods.asked(result),
        *result.lead.procedure(),
        *brackets,
        *result.lead.testing(result, page, result.call.options if result.call else {}),
        f"The figures were computed with howsure {__version__}.",
    ]
    return " ".join(dict.fromkeys(sentences))


def _recipe(result: Result) -> Block:
    """What it takes to get a result again: the call, its files, the data and the models."""
    if not (call := result.call):
        return []
    runs = [scores for scores in result.evidence if isinstance(scores, Scores)]
    rows = [
        *((file.name, _contents(file)) for file in call.files[:_MOST_ROWS]),
        *((name, f"hash {digest}") for name, digest in result.lead.input_hashes().items()),
        *dict.fromkeys(_data_rows(runs)),
        *_model_rows(runs),
        *dict.fromkeys(_software_rows(runs)),
    ]
    software = f"howsure {__version__}, Python {platform.python_version()}, NumPy {np.__version__}"
    shown = [*rows[:_MOST_ROWS], ("Analysed", f"on {call.day} with {software}")]
    rest = "The run folders' run.json files have the rest." if len(rows) > _MOST_ROWS else ""
    return [
        Text(call.text, "literal"),
        TextTable(shown, "<<", ["input", "what it was"]),
        *say(rest),
    ]


def _contents(file: InputFile) -> str:
    size = f"{file.stamp[0]:,} bytes"
    with suppress(HowsureError, OSError):
        if file.stamp[0] <= _LARGEST_HASHED:
            with file.unchanged().open("rb") as stream:
                return f"{size}, SHA-256 {hashlib.file_digest(stream, 'sha256').hexdigest()[:16]}"
    return size


def _data_rows(runs: Sequence[Scores]) -> Iterator[tuple[str, str]]:
    for scores in runs:
        if data := scores.setup.get("data"):
            version = f"task version {scores.setup['task_version']}, data hash {data['hash'][:16]}"
            yield scores.task, ", ".join(filter(None, (data["origin"], version)))


def _model_rows(runs: Sequence[Scores]) -> Iterator[tuple[str, str]]:
    """Local weights have no revision. Their fingerprint also covers settings, which tasks vary."""
    fingerprints: dict[tuple[str, str], list[str]] = {}
    for scores in runs:
        for model in scores.setup.get("models", ()):
            spec = model.get("spec", "")
            details = [f"{k} {model[k]}" for k in ("revision", "version", "dtype") if model.get(k)]
            row = model.get("name", scores.system), ", ".join([spec, *details])
            hashes = fingerprints.setdefault(row, [])
            if spec.startswith("hf:") and not model.get("revision") and model.get("fingerprint"):
                hashes.append(model["fingerprint"][:16])
    for (name, about), hashes in fingerprints.items():
        yield name, f"{about}, fingerprint {listing(dict.fromkeys(hashes))}" if hashes else about


def _software_rows(runs: Sequence[Scores]) -> Iterator[tuple[str, str]]:
    for scores in runs:
        if packages := scores.setup.get("packages"):
            yield "Run with", ", ".join(f"{name} {release}" for name, release in packages.items())
