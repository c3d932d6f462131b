"""Chatbot Arena's votes, as rows with counts."""

import json


def arena_votes(data):
    given = json.loads((data / "chatbot-arena/chatbotarena_20240814.json").read_text())
    return [
        {"model_a": given["models"][a], "model_b": given["models"][b], "winner": winner, "count": n}
        for (a, b), counts in zip(given["X"], given["Y"], strict=True)
        for winner, n in zip(("model_a", "model_b", "tie", "tie (bothbad)"), counts, strict=True)
    ]
