"""Reading the answer out of a language model's reply. A parser gives one whole answer, or none."""

import re
from collections.abc import Mapping

from howsure.core.choice_replies import read_choice
from howsure.core.number_replies import final_number
from howsure.core.prompt import Prompt
from howsure.core.thinking import after_thinking

PARSERS = ("text", "line", "number", "choice")

_INVENTED = re.compile(r"\n\W{0,3}(?:Question|Q|Problem):")


def read_reply(
    text: str, prompt: Prompt, words: Mapping[str, str], *, cut: bool = False
) -> str | None:
    """The answer, or None. `words` has each class's word; a `cut` reply is unfinished."""
    answer = after_thinking(text)
    if answer is None or prompt.parser == "text":
        return answer and answer.strip()
    own, *invented = _INVENTED.split(answer.strip(), maxsplit=1)
    # With no number before it, a question is the item's own, which the reply repeats.
    if invented and (prompt.parser != "number" or re.search(r"\d", own)):
        answer, cut = own, False
    if prompt.parser == "number":
        return final_number(answer, cut=cut)
    answer = answer.strip()
    if prompt.parser == "line":
        return answer.partition("\n")[0].strip()
    if prompt.parser == "choice":
        return read_choice(answer, words, cut=cut)
    found = list(re.finditer(prompt.parser, answer))
    return (found[-1][min(1, found[-1].re.groups)] or "").strip() if found else None
