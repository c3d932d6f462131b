"""Reading the code out of a completion or a chat reply. A sample is never parsed here."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

_BLOCK = re.compile(
    r"(?:(?<!`)`{3,}+|^[ \t]*+~{3,}+)[ \t]*+(?P<language>[\w+-]*+)"
    r"(?: (?=(?:def|import|from) )|[^`\n]*+\n)"
    r"(?P<code>.*?)(?:(?P<closed>(?:^[ \t]*+(?:```|~~~)|(?<![\"'`])```[ \t]*+$)[`~]*)|\Z)",
    re.DOTALL | re.MULTILINE,
)
_PYTHON = re.compile(r"(?:py(?:thon)?\d*)?", re.IGNORECASE)
_OTHER_FENCES = re.compile(r"\[/?PYTHON\]|</?code>")
_END_TOKEN = re.compile(r"<\|(?:endoftext|im_end|eot_id)\|>|</s>\s*+\Z|(?<=\n)\[DONE\]")
_BODY = re.compile(r"(?:[ \t]*+\n)*+(?:  |\t)[ \t]*+[^\s`~]")
_DEFINITION = re.compile(
    r"^(?:@.*+\n)?(?:(?:import|from|def|async def|class) |\w++ *+= ).*+\n?(?:[ \t)\]}].*+\n?|\n)*+",
    re.MULTILINE,
)
_STUB = re.compile(r"(?:\.\.\.|\bpass)\s*+\Z")
_INDENT = "    "
LONGEST = 200_000
"""Characters in a sample, past which it is run only as it stands."""


@dataclass(frozen=True)
class Program:
    preludes: tuple[str, ...] = ()
    """Imports and helpers that the sample may count on. One that fails is passed over."""
    readings: tuple[str, ...] = ()
    """Ways to read the sample. The first that compiles is run."""
    checks: str = ""


def program_of(prompt: str, reply: str, names: Sequence[str], checks: str) -> Program:
    """The first reading is the prompt and the reply joined: all that OpenAI's scorer tries.

    `names` are what the checks need the sample to define.
    """
    joined = prompt + reply
    if len(reply) > LONGEST:
        return Program((), (joined,), checks)
    name = "|".join(map(re.escape, names)) or r"\w+"
    defines = re.compile(rf"^[ \t]*+(?:async )?(?:def|class) (?:{name})\b", re.MULTILINE)
    text = _END_TOKEN.split(reply.replace("\r\n", "\n"))[0]
    code, others = _code(text if "```" in text else _OTHER_FENCES.sub("\n```\n", text), defines)
    whole = textwrap.dedent(code).lstrip()
    if defines.match(whole) or (defines.search(code) and not _BODY.match(code)):
        readings = [whole, "".join(_DEFINITION.findall(whole))]  # the second, without any prose
    else:
        opening = prompt if prompt.endswith("\n") else prompt + "\n"
        bodies = code, _INDENT + code.lstrip(), textwrap.indent(textwrap.dedent(code), _INDENT)
        readings = [opening + body for body in bodies]
        if not _BODY.match(code):
            readings.append(whole)
    parts = (part for block in others for part in _DEFINITION.findall(textwrap.dedent(block)))
    helpers = (part for part in parts if not re.match(r"[a-z]\w* *= ", part))  # no example's data
    # A prompt that ends in a bare signature compiles only with a body.
    preludes = (f"{prompt}\n{_INDENT}pass" if prompt.rstrip().endswith(":") else prompt, *helpers)
    return Program(preludes, tuple(dict.fromkeys([joined, *readings])), checks)


def _code(reply: str, defines: re.Pattern[str]) -> tuple[str, list[str]]:
    """The last whole block that defines the function, and the blocks that do not."""
    bare = re.split(r"^```", reply, maxsplit=1, flags=re.MULTILINE)[0]
    blocks = [block for block in _BLOCK.finditer(reply) if _PYTHON.fullmatch(block["language"])]
    solutions = [block for block in blocks if defines.search(block["code"])]
    # A fence after bare code closes a block that the prompt opened.
    if not solutions and (not blocks or _BODY.match(reply) or defines.search(bare)):
        return bare, []
    finished = [b for b in solutions if b["closed"] and not _STUB.search(b["code"][-200:])]
    bodies = [block for block in blocks if re.search(r"\breturn\b", block["code"])]
    chosen = (finished or solutions or bodies[:1] or blocks[:1])[-1]
    return chosen["code"], [b["code"] for b in blocks if b is not chosen and b not in solutions]
