from hypothesis import given
from hypothesis import strategies as st

from howsure.core.language import Request
from howsure.models.hf.shared_prefixes import prefix_groups
from tests import tiny
from tests.models.hf.random_models import causal, local, ordered


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=12)), st.integers(0, 5))
def test_every_row_is_in_one_group_and_in_order(rows, overhead):
    groups = prefix_groups(rows, overhead, 8)
    assert sorted(place for group in groups for place in group) == list(range(len(rows)))
    for group in groups:
        assert [rows[place] for place in group] == sorted(rows[place] for place in group)


def test_subjects_get_a_group_each_and_so_does_a_very_long_row():
    rows = [[0] * 9 + [subject] * 200 + [at] * 20 for at in range(5, 9) for subject in (1, 2)]
    rows += [[0, 3], [0, 4], [7] * 3000]
    assert prefix_groups(rows, 64, 2048) == [[0, 2, 4, 6], [1, 3, 5, 7], [10], [8, 9]]


def test_flat_prompts_of_several_subjects_compute_each_prefix_once():
    model, seen = causal(positions=512), []
    embeddings = model.get_input_embeddings()
    embeddings.register_forward_hook(lambda _, ids, __: seen.append(ids[0].numel()))
    starts = [" ".join([word] * 300) for word in ("cat", "dog")]
    texts = [f"{start} {word} sat" for word in tiny.WORDS[8:] for start in starts]
    requests = [
        Request(text=text, continuations=[" good", " bad"], verbatim=True) for text in texts
    ]
    assert len(ordered(local(model).score(requests))) == len(texts)
    assert sum(seen) == 2 * 301 + 2 * len(texts)
