"""Printing in an encoding that lacks howsure's signs, as Windows does into a file or a pipe."""

import codecs

STAND_INS = "howsure"
"""The name of the error handler, for `str.encode` and for streams."""
_SIGNS = (
    {"─": "-", "│": "|", "├": "|", "┤": "|", "└": "+", "●": "o", "░": ".", "▲": "^", "▼": "v"}
    | {"−": "-", "×": "x", "±": "+/-", "·": "|", "…": "...", "²": "^2", "½": "1/2"}
    | {"α": "alpha", "χ": "chi", "“": '"', "”": '"'}
)


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    """Any other character is spelled as its escape, so that two names stay different."""
    if not isinstance(error, UnicodeEncodeError):
        raise error
    character = error.object[error.start]
    return _SIGNS.get(character) or character.encode("unicode_escape").decode(), error.start + 1


codecs.register_error(STAND_INS, _stand_in)


def encodable(text: str, encoding: str) -> str:
    return text.encode(encoding, STAND_INS).decode(encoding)
