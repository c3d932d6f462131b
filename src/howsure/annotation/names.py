"""Systems' names within their answers: hiding them from raters, and telling who names itself."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from howsure.annotation.database import Database
from howsure.annotation.items import is_check
from howsure.core.errors import count, listing, quoted
from howsure.core.notes import Note

HIDDEN = "[name hidden]"

_GENERIC = """
    after agent ai answer answers api assistant awq base baseline before best bf bfloat bot
    candidate chain chat checkpoint ckpt context control current default dev epoch exp experiment
    few final fine finetuned first flash float fp gguf gold gptq hf human instruct int large last
    latest left llm long lora main medium meta mini model my new no of old one option our ours
    output outputs pre preview pro prod prompt rag reference response right round run sample second
    seed shot short small step system temp test the thought top trained tuned two variant version
    with without zero
"""
_GENERIC_WORD = re.compile(rf"(?:{'|'.join(_GENERIC.split())})\d*|[a-z]|v?\d+(?:[bkm]|bit)?|bit")
"""What owners call their systems. No model knows itself by these, and any answer may hold them."""
_FAMILIES = {
    "claude": ("Anthropic",),
    "command": ("Cohere",),
    "deepseek": (),
    "gemini": ("by Google", "DeepMind"),
    "gemma": ("by Google", "DeepMind"),
    "glm": ("ChatGLM", "Zhipu"),
    "gpt": ("ChatGPT", "OpenAI"),
    "granite": ("by IBM",),
    "grok": ("xAI",),
    "kimi": ("Moonshot AI",),
    "llama": ("by Meta", "Meta AI"),
    "mistral": (),
    "mixtral": ("Mistral",),
    "phi": ("by Microsoft",),
    "qwen": ("Alibaba", "通义千问"),
    "smollm": ("by Hugging Face",),
}
"""With the other words by which its models introduce themselves."""
_WHOLE = r"(?<![a-zA-Z\d_\\])(?:{})(?![a-zA-Z\d_])"
"""Not a word boundary, as Chinese sets a name between its letters with no space."""


class Names:
    def __init__(self, db: Database) -> None:
        self.db, self._is_arena = db, db.question.mode == "arena"
        systems = (name for (name,) in db.run("SELECT DISTINCT system FROM outputs"))
        self._known_as = {name: name for name in systems if not is_check(name)}
        self._known_as |= db.setting("known_as", {})
        names = _with_short_forms([*self._known_as, *self._known_as.values()])
        telling = sorted(filter(_is_telling, names), key=len, reverse=True)
        self._pattern = re.compile(_WHOLE.format("|".join(map(_spellings, telling))))
        self._cues = {max(_pieces(name), key=len) for name in telling}

    def _hidden_in(self, text: str, prompt: str) -> list[re.Match[str]]:
        """A name that the prompt has is a topic. In the arena it may be bait, so it goes too."""
        folded = text.lower() if self._cues else ""
        if not any(cue in folded for cue in self._cues):  # many times quicker than the pattern
            return []
        topics = "" if self._is_arena else prompt.lower()
        return [found for found in self._pattern.finditer(text) if found[0].lower() not in topics]

    def blinded(self, text: str, prompt: str) -> str:
        for found in reversed(self._hidden_in(text, prompt)):
            text = text[: found.start()] + HIDDEN + text[found.end() :]
        return text

    def notes(self) -> Iterator[Note]:
        """For the owner: what raters do not see."""
        answers = "SELECT item, text, prompt FROM outputs JOIN items USING (item)"
        tally, items = Counter[str](), dict[str, str]()
        for item, text, prompt in self.db.run(answers) if self._cues else ():
            for name in {found[0] for found in self._hidden_in(text, prompt)}:
                tally[name] += 1
                items.setdefault(name, item.strip())
        if tally:
            each = (
                f"{quoted(name)} in {count(answers, 'answer')} (as to item {quoted(items[name])})"
                for name, answers in tally.most_common()
            )
            yield Note(
                "hidden-names",
                f"Raters see {HIDDEN} in place of {listing(each)}. If that is no system's name "
                "there, start a new job with another LABEL= in front of the system.",
            )

    def self_named(self) -> set[str]:
        """The arena's items on which a model gave its own name, or its maker's."""
        if not self._is_arena:
            return set()
        return {
            item
            for item, system, text in self.db.run("SELECT item, system, text FROM outputs")
            if _introductions(system, self._known_as[system]).search(text)
        }


def _with_short_forms(names: Iterable[str]) -> set[str]:
    return {form for name in names for form in (name, name.rpartition("/")[2])}


def _pieces(name: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", name.lower())


def _is_telling(name: str) -> bool:
    """Whether it is no ordinary word or phrase, such as `new`, `claude` or `model_a`."""
    is_phrase = name.replace(" ", "").isalpha() and name[1:] == name[1:].lower()
    is_generic = all(map(_GENERIC_WORD.fullmatch, re.findall(r"[^\W_]+", name.lower())))
    return len(name) > 3 and not (is_phrase or is_generic)


def _spellings(name: str) -> str:
    """A model writes Llama 3 for llama3, but `long_context` must not hide "long context"."""
    pieces = _pieces(name)
    if any(piece.isdigit() or piece in _FAMILIES for piece in pieces):
        return f"(?i:{'[-_.: /]?'.join(pieces)})" + r"(?:\.\d+)*"
    return re.escape(name) if name.replace(" ", "").isalpha() else f"(?i:{re.escape(name)})"


@cache
def _introductions(*names: str) -> re.Pattern[str]:
    """A family's name counts only with a capital, so Llama does and llama does not."""
    patterns = [_spellings(name) for name in _with_short_forms(names) if _is_telling(name)]
    pieces = [piece for name in names for piece in _pieces(name.rpartition("/")[2])]
    own = [piece for piece in pieces if len(piece) > 2 and not _GENERIC_WORD.fullmatch(piece)]
    for family in [piece for piece in own if piece in _FAMILIES] or own[:1]:
        patterns += [rf"(?!{family})(?i:{family})[\d.]*", *_FAMILIES.get(family, ())]
    return re.compile(_WHOLE.format("|".join(patterns) or "(?!)"))
