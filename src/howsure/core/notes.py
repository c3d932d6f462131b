"""Notes: the warnings that go with a result, and the merging of those with one code."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from howsure.core.errors import listing
from howsure.core.grouping import grouped
from howsure.core.task_names import is_named, on_task

_MOST_NAMES = 8
_SEEDED = re.compile(r"(.*) \(seed ([^()]+)\)")
_FINDINGS = ("position-bias", "length-bias", "self-preference", "unreliable-judge")
"""Each note of these kinds gives one judge's own figures, so they stay apart."""


@dataclass(frozen=True)
class Subject:
    """Whom a note is about. Notes with one `gist` become that, with all of them at its `{}`."""

    gist: str
    system: str = ""
    """With its seed, as `old (seed 2)`, if the note is about one of several."""
    task: str = ""
    count: int = 0
    total: int = 0

    @property
    def run(self) -> "RunName":
        seeded = _SEEDED.fullmatch(self.system)
        system, seed = seeded.groups() if seeded else (self.system, "")
        return RunName(system, self.task, seed)


@dataclass(frozen=True)
class RunName:
    """A run, as a note names it."""

    system: str
    task: str = ""
    repeat: str = ""

    @property
    def _with_seed(self) -> str:
        return f"{self.system} (seed {self.repeat})" if self.repeat else self.system

    def __str__(self) -> str:
        return f"{self._with_seed}{on_task(self.task)}" if self.task else self.system

    def about(self, gist: str, count: int = 0, total: int = 0) -> Subject:
        return Subject(gist, self._with_seed, self.task, count, total)

    def note(self, code: str, gist: str, count: int = 0, total: int = 0) -> "Note":
        """One that says the same of this run as of several, with its name at the `{}`.

        With a `total`, it is about `count` of so many items.
        """
        whom = f"{self} ({count:,} of {total:,})" if total else str(self)
        return Note(code, gist.replace("{}", whom), self.about(gist, count, total))


@dataclass(frozen=True)
class Note:
    """Something a reader must know before trusting the numbers. Codes are stable."""

    code: str
    message: str
    subject: Subject | None = field(default=None, repr=False, compare=False)
    parts: tuple["Note", ...] = field(default=(), repr=False, compare=False)
    """The notes that this one sums up, if it does."""


def merge_notes(notes: Iterable[Note]) -> tuple[Note, ...]:
    """One note for each code."""
    distinct = dict.fromkeys(part for note in notes for part in note.parts or (note,))
    kinds = grouped(distinct, lambda note: note if note.code in _FINDINGS else note.code)
    return tuple(
        group[0] if len(group) == 1 else Note(group[0].code, _summary(group), parts=tuple(group))
        for group in kinds.values()
    )


def _summary(notes: Sequence[Note]) -> str:
    messages = []
    for gist, group in grouped(notes, lambda n: n.subject.gist if n.subject else None).items():
        if gist and len(group) > 1:
            messages.append(gist.replace("{}", _whom([n.subject for n in group if n.subject]), 1))
        else:
            messages += [note.message for note in group]
    for index, (message, following) in enumerate(pairwise(list(messages))):
        start, _, last = message.rpartition(". ")
        if start and following.endswith(f". {last}"):  # such as how to mend it
            messages[index] = f"{start}."
    return " ".join(messages)


def _whom(subjects: Sequence[Subject]) -> str:
    """The subjects as text, such as `old (3 of 80), new (seed 2: 5 of 80) on rte, gsm8k`."""
    seeds_of = {
        place: tuple(dict.fromkeys(s.run.repeat for s in group if s.run.repeat))
        for place, group in grouped(subjects, lambda s: (s.run.system, s.task)).items()
    }
    by_seeds = grouped(subjects, lambda s: (s.run.system, seeds_of[s.run.system, s.task]))
    by_tasks: dict[tuple[str, ...], list[str]] = {}
    for (system, seeds), group in by_seeds.items():
        count, total = sum(s.count for s in group), sum(s.total for s in group)
        tasks = tuple(dict.fromkeys(s.task for s in group if s.task))
        tasks = () if system and len(tasks) == 1 and not is_named(tasks[0]) else tasks
        details = [f"{'seeds' if len(seeds) > 1 else 'seed'} {listing(seeds)}"] if seeds else []
        if total:
            details.append(f"{count:,} of {total:,}")
        name = f"{system} ({': '.join(details)})" if details else system
        by_tasks.setdefault(tasks, []).append(name)
    return "; ".join(
        " on ".join(filter(None, (listing(systems, _MOST_NAMES), listing(tasks, _MOST_NAMES))))
        for tasks, systems in by_tasks.items()
    )
