"""Reading the answer out of a language model's reply. A parser gives one whole answer, or none."""

import re
from collections.abc import Mapping

from howsure.core.choice_replies import read_choice
from howsure.core.number_replies import final_number, states_answer
from howsure.core.prompt import Prompt
from howsure.core.thinking import after_thinking

PARSERS = ("text", "line", "number", "choice")

_INVENTED = re.compile(r"\n(\W{0,3}?)(?:(?:Question(?: \d+)?|Q|Problem|Human|User):|\[Question\])")


def read_reply(
    text: str, prompt: Prompt, words: Mapping[str, str], *, cut: bool = False
) -> str | None:
    """The answer, or None. `words` has each class's word; a `cut` reply is unfinished."""
    answer = after_thinking(text)
    if answer is None or prompt.parser == "text":
        return answer and answer.strip()
    if (own := _before_invented(answer.strip(), prompt.parser)) is not None:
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


def _before_invented(reply: str, parser: str) -> str | None:
    """What comes before a next question that the model made up, if it did.

    A question may also be the item's own, which a reply repeats before it answers.
    """
    if not (question := _INVENTED.search(reply)):
        return None
    own = reply[: question.start()]
    restated = "*" in question[1] and not states_answer(own) and states_answer(reply)
    return None if restated or (parser == "number" and not re.search(r"\d", own)) else own
