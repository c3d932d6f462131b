"""Keys for an experiment tracker that takes few characters, as MLflow does."""

import re
from collections import Counter
from collections.abc import Collection

from howsure.core.values import digest

_WORDS = {"@": "_at_", "^": "_all_", "+": "_plus", "#": "_sharp", "%": "_percent", "=": "/"}
_LONGEST = 230
"""MLflow takes 250, and a key may get a hash and `_high`."""


def plain_keys(keys: Collection[str]) -> dict[str, str]:
    """Each key in letters, digits, `_`, `-`, `.` and `/`. Two that would be one get a hash."""
    plain = {key: _plain(key) for key in keys}
    times = Counter(name.casefold() for name in plain.values())
    return {
        key: name if times[name.casefold()] == 1 else f"{name}_{digest(key)[:8]}"
        for key, name in plain.items()
    }


def _plain(key: str) -> str:
    worded = "".join(_WORDS.get(character, character) for character in key)
    parts = (re.sub(r"[^\w.-]+", "_", part).strip("_.") or "_" for part in worded.split("/"))
    plain = "/".join(parts)
    return plain if len(plain) <= _LONGEST else f"{plain[: _LONGEST - 9]}_{digest(key)[:8]}"
