"""Generation in which a finished reply's place goes to a waiting one in the very next pass."""

from collections import deque
from collections.abc import Generator, Sequence

from howsure.core.model import Batch, timed
from howsure.models.hf.attention import Segment
from howsure.models.hf.decoder import Decoder
from howsure.models.hf.failures import halved
from howsure.models.hf.prefix_cache import Prefix
from howsure.models.hf.reply import Reply
from howsure.models.hf.sampling import Sampler
from howsure.models.hf.sequence_cache import SequenceCache
from howsure.models.hf.shared_prefixes import TOKENS_A_GROUP, prefix_groups, shared_start

_TOKENS_A_STEP = 16
"""What a further group costs for each step of a reply, in tokens of a prompt."""
_LONGEST_IN_A_TREE = 8192
"""A longer prompt is its own prefix, as a tree takes memory in the square of its length."""
_MOST_GROUPS = 4
"""At once. Each has an attention of its own in every layer."""


def generate_continuously(
    decoder: Decoder, sampler: Sampler, replies: Sequence[Reply], max_tokens: int
) -> Generator[Batch]:
    """After running out of memory, the unfinished replies start again, half as many at once."""
    most = decoder.most_replies
    while waiting := [reply for reply in replies if reply.output is None]:
        batch = _Batch(decoder, waiting, max_tokens, most)
        try:
            while batch.has_work:
                if done := batch.step(sampler):
                    yield done
        except RuntimeError as error:
            most = halved(batch.largest, error)
        del batch  # before the next one asks what memory is free


class _Group:
    """Replies whose prompts share a prefix."""

    def __init__(self, prefix: list[int], replies: Sequence[Reply], rows: int, width: int) -> None:
        self.cache = SequenceCache(Prefix(prefix), rows, width)
        self.waiting, self.live = deque(replies), list[Reply]()
        self.cache_tokens = len(prefix) + (rows + 1) * width

    def admit(self, places: int, most_tokens: int) -> None:
        """A prompt's last token goes in as a step, so that its samples each get their logits."""
        rows = min(self.cache.rows, len(self.live) + places)
        while self.waiting and len(self.live) < rows and self.cache.prompt_tokens < most_tokens:
            reply = self.waiting.popleft()
            reply.begin()
            self.cache.add(reply.context[len(self.cache.prefix.tokens) : -1])
            self.live.append(reply)

    def drop_finished(self) -> None:
        for row in reversed(range(len(self.live))):
            if self.live[row].output:
                self.cache.drop(row)
                self.live[row] = self.live[-1]
                self.live.pop()


class _Batch:
    def __init__(
        self, decoder: Decoder, replies: Sequence[Reply], max_tokens: int, most: int
    ) -> None:
        self._decoder, self._max_tokens, self._most = decoder, max_tokens, most
        overhead = TOKENS_A_GROUP + _TOKENS_A_STEP * max_tokens
        groups = prefix_groups([reply.context for reply in replies], overhead, _LONGEST_IN_A_TREE)
        # Longest first, so that too little memory shows at once. A prompt's samples stay together.
        self._queue = deque(
            sorted((replies[place] for place in group), key=lambda reply: -len(reply.context))
            for group in groups
        )
        self._groups: list[_Group] = []
        self._room = decoder.cache_room()
        self.largest = 0
        """The most replies that there has been a place for."""

    @property
    def has_work(self) -> bool:
        return bool(self._queue or self._groups)

    def step(self, sampler: Sampler) -> Batch:
        """One pass, with the prompts of new replies and a token for each. Those that it ends."""
        self._fill()
        segments: list[Segment] = []
        for group in filter(lambda group: group.live, self._groups):
            segments += group.cache.step([reply.last_token for reply in group.live])
        live = [reply for group in self._groups for reply in group.live]
        sampler.advance(live, self._decoder.shared_logits(segments))
        for group in self._groups:
            group.drop_finished()
        self._groups = [group for group in self._groups if group.live or group.waiting]
        finished = (timed([(r.place, r.output)], r.start, len(live)) for r in live if r.output)
        return [answer for (answer,) in finished]

    def _fill(self) -> None:
        if not self._groups:
            self._open()
        self._admit()
        has_space = self._free_places() and len(self._groups) < _MOST_GROUPS
        if has_space and self._queue and not self._groups[-1].waiting:
            self._open()
            self._admit()

    def _free_places(self) -> int:
        return self._most - sum(len(group.live) for group in self._groups)

    def _admit(self) -> None:
        self._groups[-1].admit(self._free_places(), self._decoder.most_tokens)
        held = min(self._most, sum(group.cache.rows for group in self._groups))
        self.largest = max(self.largest, held)

    def _open(self) -> None:
        """Start the next group with the rows that memory allows, unless it is better to wait."""
        replies = self._queue[0]
        prefix = shared_start([reply.context for reply in replies])
        widths = [len(reply.context) - len(prefix) + self._max_tokens for reply in replies]
        free = self._room - sum(group.cache_tokens for group in self._groups)
        share = self._room // 2 if len(self._queue) > 1 else self._room
        wanted = min(len(replies), self._most)
        rows = min(wanted, max(1, (share - len(prefix)) // widths[0] - 1))
        if self._groups and len(prefix) + (rows + 1) * widths[0] > free:
            return
        self._queue.popleft()
        # Where memory sets the limit, much shorter prompts go later, and more at once.
        count = sum(rows == wanted or 2 * width > widths[0] for width in widths)
        if count < len(replies):
            self._queue.appendleft(replies[count:])
        self._groups.append(_Group(prefix, replies[:count], min(rows, count), widths[0]))
