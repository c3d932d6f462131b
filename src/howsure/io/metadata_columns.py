"""Detection of metadata columns, whose numbers are no scores: indexes, ids, times and settings."""

import re

import numpy as np

from howsure.core.names import words
from howsure.io.table import Table

_INDEX = re.compile(r"(\w+_)?(unnamed|level|index_level|column|row)_?\d+|row|line|position|no|num")
_ID = re.compile(r"(\w+_)?(id|ids|idx|index|uid|uuid|qid|key|hash|no|nr|number|offset)")
_MOMENT = re.compile(
    r"(\w+_)?(ts|tstamp|timestamp|date|datetime|year|month|day|created|updated|modified"
    r"|\w+ed_at|(start|end|begin|finish|submit|accept|creation|unix)(_time)?)(_utc|_m?s)?"
)
_SETTING = re.compile(
    r"(\w+_)?(temperature|temp|top_[pk]|(max|min)_(\w+_)?(tokens|length|len)|seed|batch_size|lr"
    r"|learning_rate|shots?|num_fewshot|beams|penalty|step|steps|epoch|turn|round|version"
    r"|iteration|checkpoint|threshold|port)|k|max_\w+"
)
_PROMPTING = re.compile(r"(\w+_)?(zero|one|two|three|five|few|\d+)_?shot")
"""It names a system, where `n_shot` is a setting."""
_HOLDS_SETTINGS = re.compile(
    r"(\w+_)?(configs?|configuration|settings|params|parameters|hyperparameters|hparams|options"
    r"|args|kwargs|spec|usage)"
)
_ASIDE = re.compile(
    r"(\w+_)?(tokens?|length|len|chars|words|count|confidence|conf|prob|probability|logprobs?"
    r"|logits?|difficulty|weight|level)|(n|num)_\w+"
)
_UNIX_TIMES = (9e8, 4e9), (9e11, 4e12)


def is_id_name(name: str) -> bool:
    key = "_".join(words(name))
    return bool(_INDEX.fullmatch(key) or _ID.fullmatch(key))


def is_metadata_name(name: str) -> bool:
    """Whether a column's name alone marks it as an index, a time or a setting."""
    *parents, leaf = ("_".join(words(part)) for part in re.split(r"[./](?!\d)", name))
    if _PROMPTING.fullmatch(leaf):
        return False
    patterns = (_INDEX, _MOMENT, _SETTING)
    return any(p.fullmatch(leaf) for p in patterns) or any(map(_HOLDS_SETTINGS.fullmatch, parents))


def is_bookkeeping(table: Table, column: str) -> bool:
    """Whether a column is metadata: by its name, or as it counts the rows or holds Unix times."""
    if is_metadata_name(column):  # but a top_p is never 0, as a system of that name may score
        may_be_system = words(column) in (("top", "p"), ("top", "k"))
        return not (may_be_system and set(table.ids(column).tolist()) == {"0", "1"})
    try:
        cells = table.ids(column)
        values = cells[cells != ""].astype(float)
    except ValueError:
        return is_id_name(column)
    if is_id_name(column):  # and not such as a Jaccard index
        return bool((values == np.floor(values)).all())
    is_counter = len(values) > 10 and bool((np.diff(values) == 1).all())
    return is_counter or any(((low < values) & (values < high)).all() for low, high in _UNIX_TIMES)


def is_covariate(name: str) -> bool:
    """Whether it describes an item or an answer, as a length or a confidence does."""
    return bool(_ASIDE.fullmatch("_".join(words(name))))
