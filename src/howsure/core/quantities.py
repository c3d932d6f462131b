"""Numbers as they are written in the names of checkpoints and models: `500`, `1e-4`, `1.4B`."""

import re

QUANTITY = r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?[kKmMbBtT]?"
_FACTORS = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}


def quantity(text: str) -> float | None:
    """The number that the whole text stands for, if it is one."""
    if text.count(".") > 1 or not re.fullmatch(rf"-?\.?{QUANTITY}", text):
        return None
    factor = _FACTORS.get(text[-1].lower())
    return float(f"{float(text[:-1]) * factor:.15g}") if factor else float(text)


def as_quantity(value: float) -> str:
    """As short as it can be written without loss: `143,000`, `1.4B`, `0.0003`."""
    for letter in "tbm":
        if abs(value) >= _FACTORS[letter] and float(f"{value:.4g}") == value:
            return f"{value / _FACTORS[letter]:.4g}{letter.upper()}"
    return f"{value:,.0f}" if value == round(value) else f"{value:.12g}"
