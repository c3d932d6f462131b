"""The scan as anyone would first write it, and text to plant items in."""

import unicodedata

UNSPACED = ("CJK ", "HIRAGANA", "KATAKANA", "THAI")


def plain_words(text):
    found, joining = [], False
    for character in unicodedata.normalize("NFKC", text):
        kind = unicodedata.category(character)[0]
        alone = kind in "LN" and unicodedata.name(character, "").startswith(UNSPACED)
        if joining and (kind == "M" or (kind in "LN" and not alone and joining != "alone")):
            found[-1] += character
        elif kind in "LN":
            found.append(character)
            joining = "alone" if alone else "word"
        else:
            joining = False
    return [word.casefold() for word in found]


def plain_scan(items, documents, n, shortest):
    """Each item's share of covered words, where it has any."""
    shares, documents = {}, list(map(plain_words, documents))
    for at, own in enumerate(map(plain_words, items)):
        size = min(n, len(own))
        seen = {tuple(d[i : i + size]) for d in documents for i in range(len(d) - size + 1)}
        starts = [i for i in range(len(own) - size + 1) if tuple(own[i : i + size]) in seen]
        if starts and len(own) >= shortest:
            shares[str(at)] = len({i + step for i in starts for step in range(size)}) / len(own)
    return shares


def sentence(number, size=20):
    """Words that no other number's sentence has."""
    return " ".join(f"w{number}x{at}" for at in range(size))


def shares(result):
    return {match["item"]: match["overlap"] for match in result.extra["matches"]}
