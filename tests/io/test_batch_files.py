"""The assignments that a requester rejected in Mechanical Turk do not count."""

import pytest

import howsure
from howsure import HowsureError
from tests.kit import note, write


def batch(**raters):
    rows = [
        f"h{at},{who},{status},{label}\n"
        for who, (status, labels) in raters.items()
        for at, label in enumerate(labels)
    ]
    return write("batch.csv", "HITId,WorkerId,AssignmentStatus,Answer.label\n" + "".join(rows))


def test_rejected_assignments_are_left_out_with_a_note():
    file = batch(w1=("Approved", "aabb"), w2=("Submitted", "abbb"), w3=("Rejected", "bbaa"))
    result = howsure.agree(file)
    assert result.estimates[0].value == pytest.approx((0.75 - 0.5) / (1 - 0.5))
    assert "4 rows whose AssignmentStatus is Rejected" in note(result, "missing-votes")


def test_a_batch_that_is_all_rejected_is_refused():
    with pytest.raises(HowsureError, match="every row's AssignmentStatus is Rejected"):
        howsure.agree(batch(w1=("Rejected", "ab"), w2=("Rejected", "ab")))
