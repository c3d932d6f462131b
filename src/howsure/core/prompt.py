"""How a task is put to a language model, and how its reply is read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from howsure.core.errors import unknown

OWN = "own"
"""The name of the prompt in a task's file."""
_PLACEHOLDER = re.compile(r"\{\{(.*?)\}\}|\{([^\W\d][\w .#-]*)\}")


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """The keys of a prompt file. In `template` and `header`, `{name}` is that input of the item."""

    template: str
    header: str = ""
    """Text that comes once, before any examples."""
    system: str = ""
    shots: int = 0
    examples: tuple[Mapping[str, str], ...] = ()
    """Fixed examples, each its inputs and an `answer`. Without them the task's own are used."""
    worked: bool = True
    """Whether the task's examples show their working, where they have any."""
    parser: str = "text"
    """`text`, `line`, `number`, `choice`, or a pattern whose first group is the answer."""
    words: Mapping[str, str] = field(default_factory=dict)
    """For `choice`: what the model says for each class, where that is not its name."""
    max_tokens: int | None = None
    """With `choice` and no limit, the words are scored as continuations, not generated."""
    stop: tuple[str, ...] = ()


def lettered(inputs: Mapping[str, str]) -> dict[str, str]:
    """The options of a multiple-choice item, which are its inputs called A, B, C and so on."""
    return {
        name: text for name, text in inputs.items() if len(name) == 1 and name.isupper() and text
    }


def fill(template: str, inputs: Mapping[str, str]) -> str:
    """One pass, so that braces in an item's own text stay text. `{choices}` lists the options."""
    known = dict(inputs)
    if options := lettered(inputs):
        known.setdefault("choices", "\n".join(f"{name}. {text}" for name, text in options.items()))

    def value(match: re.Match[str]) -> str:
        if match[2] is None:  # doubled braces stand for plain ones
            return f"{{{match[1]}}}"
        if match[2] not in known:
            raise unknown("placeholder", match[2], known, place="the prompt")
        return known[match[2]]

    return _PLACEHOLDER.sub(value, template)


def placeholders(*templates: str) -> list[str]:
    return list(
        dict.fromkeys(name for text in templates for _, name in _PLACEHOLDER.findall(text) if name)
    )
