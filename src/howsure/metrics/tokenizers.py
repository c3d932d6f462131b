"""BLEU's tokenizers, under sacreBLEU's names."""

import re
import string
from collections.abc import Callable, Sequence

from howsure.core.errors import HowsureError, cause, unknown
from howsure.metrics.tokens import Tokens, Vocabulary

DEFAULT = "13a"

_ENTITIES = (("&quot;", '"'), ("&amp;", "&"), ("&lt;", "<"), ("&gt;", ">"))
_SYMBOL = re.compile("[" + re.escape("".join(sorted(set(string.punctuation) - set("'.,-")))) + "]")
_DASH_AFTER_DIGIT = re.compile(r"(?<=[0-9])-")
_STOP_AFTER, _STOP_BEFORE = re.compile(r"([^0-9])([.,])"), re.compile(r"([.,])([^0-9])")


def encoder(name: str) -> tuple[Callable[[Sequence[str]], Tokens], str]:
    """A function from texts to tokens, and the tokenizer's name in a signature."""
    if name == DEFAULT:
        words = Vocabulary(_split_13a)
        return lambda texts: words.encode(list(map(_one_line, texts))), name
    from sacrebleu import BLEU

    if name not in BLEU.TOKENIZERS:
        raise unknown("--tokenize", name, BLEU.TOKENIZERS)
    try:
        tokenizer = BLEU(tokenize=name).tokenizer
    except (ImportError, OSError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:200] or cause(error)
        raise HowsureError(f"--tokenize {name} cannot be loaded: {reason}") from None
    tokens = Vocabulary()
    return lambda texts: tokens.encode(
        [tokenizer(t.rstrip()) for t in texts]
    ), tokenizer.signature()


def _one_line(text: str) -> str:
    """The two rules of 13a that can reach across white space."""
    if "\n" not in text and "<skipped>" not in text:
        return text
    return text.rstrip().replace("<skipped>", "").replace("-\n", "")


def _split_13a(words: list[str]) -> list[Sequence[str]]:
    """The rules of NIST's mteval-v13a, which never look beyond a word, on all words at once.

    They are written out because importing sacreBLEU takes longer than scoring a test set.
    """
    text = " " + " \n ".join(word for word in words if not word.isalnum()) + " "
    for entity, character in _ENTITIES:
        text = text.replace(entity, character)
    text = _SYMBOL.sub(lambda mark: f" {mark[0]} ", text)
    text = _STOP_AFTER.sub(lambda pair: f"{pair[1]} {pair[2]} ", text)
    text = _STOP_BEFORE.sub(lambda pair: f" {pair[1]} {pair[2]}", text)
    pieces = map(str.split, _DASH_AFTER_DIGIT.sub(" - ", text).split("\n"))
    return [(word,) if word.isalnum() else next(pieces) for word in words]
