"""Grouping token sequences by the prefixes that are worth computing only once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

Tokens = list[int]
TOKENS_A_GROUP = 64
"""What a further group costs, in tokens of a prompt."""


@dataclass
class _Branch:
    depth: int
    """How many tokens its sequences share."""
    members: list[int] = field(default_factory=list)
    """Those that no deeper branch has taken."""


def common_length(rows: Sequence[Tokens]) -> int:
    """How many tokens all rows start with."""
    first, last = min(rows), max(rows)
    differences = (i for i, (a, b) in enumerate(zip(first, last, strict=False)) if a != b)
    return next(differences, len(first))


def shared_start(rows: Sequence[Tokens]) -> Tokens:
    """What all rows start with. Each keeps a token of its own, whose logits are wanted."""
    return rows[0][: min(common_length(rows), min(map(len, rows)) - 1)]


def prefix_groups(rows: Sequence[Tokens], overhead: int, longest: int) -> list[list[int]]:
    """The rows' positions in groups, each in the order of its tokens.

    It walks the rows' trie from the leaves up. A branch becomes a group if that saves more tokens
    than its own prefix and the `overhead` of another group cost, or if it has more than
    `longest` tokens of its own.
    """
    order = sorted(range(len(rows)), key=rows.__getitem__)
    groups, open_branches = [], [_Branch(0)]
    for place, following in zip(order, [*order[1:], None], strict=False):
        shared = 0 if following is None else common_length([rows[place], rows[following]])
        branch = _Branch(len(rows[place]), [place])
        while True:
            above = max(shared, open_branches[-1].depth)
            own = branch.depth - above
            saving = own * (len(branch.members) - 1)
            if branch.members and (saving > branch.depth + overhead or own > longest):
                groups.append(branch.members)
                branch.members = []
            if shared > open_branches[-1].depth:
                open_branches.append(_Branch(shared))
            open_branches[-1].members += branch.members
            if open_branches[-1].depth == shared:
                break
            branch = open_branches.pop()
    return [group for group in (*groups, open_branches[0].members) if group]
