import pytest

import howsure
from tests.kit import codes


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_a_reference_of_minus_one_is_noted_unless_it_is_predicted_too(metric):
    gold = [0, 1, -1, 1, -1]
    assert "doubtful-label" in codes(howsure.score([0, 1, 0, 1, 1], references=gold, metric=metric))
    assert "doubtful-label" not in codes(howsure.score(gold, references=gold, metric=metric))
