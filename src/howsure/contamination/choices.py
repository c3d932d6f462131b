"""Which option of a multiple choice a text gives as the answer, where it may list them all."""

import re
from collections.abc import Sequence

from howsure.contamination.passages import Entry
from howsure.contamination.words import places, words

_CONTEXT = 3
"""The words on each side of a blank, or at a question's end, by which its place is known."""
_LINKS = {"is", "was", "key", "option", "choice", "letter"}
_ALSO_WORDS = ("a", "i")
_RUNS_ON = re.compile(r" +\w")


class Choices:
    """An item's options, and the places where one of them would stand as its answer."""

    def __init__(self, entry: Entry) -> None:
        self.right = entry.letter.lower()
        self._options = {letter.lower(): words(text) for letter, text in entry.options}
        self._openers = {*self._options, *(text[0] for text in self._options.values() if text)}
        slots = [(" ".join(entry.texts), ""), *([entry.blank] if entry.blank else [])]
        self._slots = [(words(a)[-_CONTEXT:], words(b)[:_CONTEXT]) for a, b in slots]

    def stated_in(self, text: str, start: int = 0) -> str | None:
        """The letter of the first answer from the word at `start` on, by its letter or its text."""
        seen = words(text)
        for at in range(start, len(seen)):
            if seen[at] not in self._openers:
                continue
            is_cued, letter = _follows_answer(seen, at), self._option_at(seen, at)
            if letter:
                end = at + len(self._options[letter])
                if (is_cued or self._fills_slot(seen, at, end)) and not self._is_listed(seen, end):
                    return letter
            elif is_cued and seen[at] in self._options and not self._is_word(text, seen, at):
                return seen[at]
        return None

    def marked_by(self, fields: Sequence[list[str]]) -> bool:
        """Whether more of a record's fields are the right letter or text than are any other's."""
        marks = {
            letter: fields.count([letter]) + (fields.count(text) if text else 0)
            for letter, text in self._options.items()
        }
        return marks.pop(self.right) > max(marks.values(), default=0)

    def _option_at(self, seen: list[str], at: int) -> str | None:
        """The longest, as one option may be the start of another."""
        there = [
            k for k, text in self._options.items() if text and seen[at : at + len(text)] == text
        ]
        return max(there, key=lambda letter: len(self._options[letter]), default=None)

    def _fills_slot(self, seen: list[str], at: int, end: int) -> bool:
        starts = [at, at - 1] if at and seen[at - 1] in self._options else [at]
        return any(
            seen[max(0, start - len(before)) : start] == before
            and seen[end : end + len(after)] == after
            for before, after in self._slots
            if before or after
            for start in starts
        )

    def _is_listed(self, seen: list[str], end: int) -> bool:
        """Whether another option comes next, with its letter or without."""
        has_letter = end < len(seen) and seen[end] in self._options
        return bool(self._option_at(seen, end) or (has_letter and self._option_at(seen, end + 1)))

    def _is_word(self, text: str, seen: list[str], at: int) -> bool:
        """Whether it is the "a" of "a cloth", and no option's letter."""
        if seen[at] not in _ALSO_WORDS or self._option_at(seen, at + 1) == seen[at]:
            return False
        plain, spans = places(text)
        return bool(_RUNS_ON.match(plain, spans[at][1])) and seen[at + 1 : at + 2] != ["because"]


def _follows_answer(seen: list[str], at: int) -> bool:
    lead = [word for word in seen[max(0, at - _CONTEXT) : at] if word not in _LINKS]
    return lead[-1:] == ["answer"]
