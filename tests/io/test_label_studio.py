"""Label Studio's exports, in the shape in which its version 1.23 writes them."""

import json
from pathlib import Path

import krippendorff
import numpy as np
import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from tests.annotation.raters import outputs
from tests.kit import codes, only, write

STARS = np.clip(np.arange(30) % 5 + np.random.default_rng(0).integers(0, 3, (3, 30)), 1, 5)


def result(name, kind, value):
    key = "selected" if kind == "pairwise" else kind
    return {"id": "x", "from_name": name, "to_name": "text", "type": kind, "value": {key: value}}


def export(data, results, count=30):
    """`data(item)` and `results(rater, item)`. A fourth rater skips every task."""

    def annotation(rater, item):
        skipped = rater == 3
        return {
            "id": 4 * item + rater,
            "completed_by": rater + 1,
            "result": results(0 if skipped else rater, item),  # a skip may keep what was clicked
            "was_cancelled": skipped,
            "lead_time": 2.5,
            "prediction": {},
        }

    tasks = [
        {
            "id": item + 1,
            "annotations": [annotation(rater, item) for rater in range(4)],
            "drafts": [],
            "predictions": [{"result": results(0, item)}],
            "data": data(item),
            "meta": {},
            "total_annotations": 3,
        }
        for item in range(count)
    ]
    unlabelled = {"id": 999, "annotations": [], "data": data(count)}
    return write("project.json", json.dumps([*tasks, unlabelled]))


def text(item):
    return {"text": f"review {item}", "label": "from the data"}


def classes(rater, item):
    return [result("label", "choices", [f"class {STARS[rater, item]}"])]


def stars(rater, item):
    return [result("quality", "rating", int(STARS[rater, item]))]


def alpha(scale):
    return approx(krippendorff.alpha(STARS, level_of_measurement=scale))


def test_agree_reads_choices_and_takes_ratings_as_a_scale():
    agreed = howsure.agree(export(text, classes))
    assert (agreed.estimates[0].value, agreed.extra["agreement"]["raters"]) == (alpha("nominal"), 3)
    assert "30 annotations skipped" in agreed.notes[0].message
    assert howsure.agree(export(text, stars)).estimates[0].value == alpha("ordinal")


def test_of_several_questions_one_must_be_named():
    remark = result("why", "textarea", ["Because."])
    name = export(text, lambda *cell: [*classes(*cell), *stars(*cell), remark])
    with pytest.raises(HowsureError, match=r"several questions \(label, quality\)"):
        howsure.agree(name)
    assert howsure.agree(name, column="label=quality").estimates[0].value == alpha("ordinal")
    with pytest.raises(HowsureError, match="did you mean quality"):
        howsure.agree(name, column="label=qualty")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"type": "choices", "value": {"start": 0, "end": 4, "choices": ["x"]}}, "no spans"),
        ({"type": "labels", "value": {"start": 0, "end": 4, "labels": ["PER"]}}, "no spans"),
        ("text", "export it again"),
    ],
)
def test_what_is_no_label_of_a_whole_task_is_refused(entry, message):
    with pytest.raises(HowsureError, match=message):
        howsure.agree(export(text, lambda *_: [entry]))


def pair(item):
    a, b = ("sys-north", "sys-south")[:: -1 if item % 2 else 1]
    return {"id": f"q{item}", "model_a": a, "model_b": b, "votes": 7}


def winner(rater, item):
    north_wins = STARS[rater, item] > 2
    return [result("comparison", "pairwise", "left" if north_wins != item % 2 else "right")]


def test_rank_and_judge_read_pairs():
    name, share = export(pair, winner), (STARS > 2).mean()
    (gap,) = howsure.rank(name).comparisons
    assert (gap.system, gap.clusters) == ("sys-north", 30)
    assert gap.value == approx(400 * np.log10(share / (1 - share)))
    judged = howsure.judge_pairwise(outputs(30), judge=lambda _: "[[A]]", human=name)
    found = only(judged.estimates, system="sys-north", metric="calibrated_win_rate")
    assert found.value == approx(share, abs=0.02)


def test_pairs_need_their_systems_and_a_judge_the_items_ids():
    with pytest.raises(HowsureError, match="does not name the two systems"):
        howsure.rank(name := export(text, winner))
    with pytest.raises(HowsureError, match="no id in their data"):
        howsure.judge_pairwise(outputs(30), judge=lambda _: "[[A]]", human=name)


@pytest.mark.parametrize(("scale", "steps"), [({}, 4), ({"lowest": 1, "highest": 7}, 6)])
def test_a_judge_gets_stars_on_its_own_scale(scale, steps):
    name = export(lambda item: {"id": f"q{item}", **scale}, stars)
    judged = howsure.judge_rate(outputs(30, ["m"]), judge=lambda _: "[[5]]", human=name)
    found = only(judged.estimates, metric="calibrated_rating")
    assert found.value == approx(1 + 9 * (STARS.mean() - 1) / steps, abs=0.1)
    assert ("assumed-scale" in codes(judged)) == (not scale)


def test_the_flat_exports_wrap_a_rating():
    rows = [
        {"id": item, "quality": [{"rating": int(value)}], "annotator": rater}
        | {"annotation_id": 3 * item + rater, "lead_time": 1.5}
        for (rater, item), value in np.ndenumerate(STARS)
    ]
    lines = [
        f'{r["id"]},"[{{""rating"":{r["quality"][0]["rating"]}}}]",{r["annotator"]},1,1'
        for r in rows
    ]
    csv = "\n".join([",".join(rows[0]).title(), *lines])
    for name in (write("min.json", json.dumps(rows)), write("flat.csv", csv)):
        assert howsure.agree(name).estimates[0].value == alpha("ordinal")
    with pytest.raises(HowsureError, match='line 92: "four" in column Quality'):
        howsure.agree(write("edited.csv", f"{csv}\n99,four,1,1,1"))


def test_a_label_that_came_with_the_tasks_is_not_taken_for_the_raters():
    rows = [
        {"id": item, "label": item % 2, "kind": f"class {value}", "annotator": rater}
        | {"annotation_id": 3 * item + rater, "lead_time": 1.5}
        for (rater, item), value in np.ndenumerate(STARS)
    ]
    with pytest.raises(HowsureError, match="column label is the same for all raters"):
        howsure.agree(rows)
    assert howsure.agree(rows, column="label=kind").estimates[0].value == alpha("nominal")


def test_of_one_raters_annotations_of_a_task_the_last_counts():
    tasks = json.loads(Path(export(text, stars)).read_text())
    first = tasks[0]["annotations"][0]
    first["updated_at"] = "2026-02-02T00:00:00Z"
    tasks[0]["annotations"].append({**first, "updated_at": "2026-01-01", "result": stars(0, 4)})
    agreed = howsure.agree(tasks)
    assert agreed.estimates[0].value == alpha("ordinal")
    assert "1 annotation before the same rater's last" in agreed.notes[0].message


def test_choices_may_name_the_sides_as_responses():
    def choice(rater, item):
        is_left = winner(rater, item)[0]["value"]["selected"] == "left"
        return [result("best", "choices", ["Response 1" if is_left else "Response 2"])]

    (gap,) = howsure.rank(export(pair, choice)).comparisons
    assert (gap.system, gap.details["win_rate"]) == ("sys-north", approx((STARS > 2).mean()))


def test_tasks_that_share_an_id_are_not_one_item():
    name = export(lambda item: {"id": f"q{item // 2}", "variant": item % 2}, classes)
    assert howsure.agree(name).estimates[0].value == alpha("nominal")


@pytest.mark.parametrize("pairs_an_id", [1, 2])
def test_a_pair_that_raters_saw_in_either_order_is_one_item(pairs_an_id):
    def task(rater, item, wins):
        a, b = ("north", f"south {item % 2}")[:: -1 if rater else 1]
        vote = result("best", "pairwise", "left" if wins == (a == "north") else "right")
        return {
            "data": {"id": item // pairs_an_id, "model_a": a, "model_b": b, "left": f"by {a}"}
            | {"right": f"by {b}"},
            "annotations": [{"completed_by": rater + 1, "result": [vote]}],
        }

    tasks = [task(*cell, wins) for cell, wins in np.ndenumerate(STARS[:2] > 2)]
    agreed = howsure.agree(tasks)
    assert agreed.estimates[0].n == 30
    same = ((STARS[0] > 2) == (STARS[1] > 2)).mean()
    assert only(agreed.estimates, metric="agreement").value == approx(same)
    both_orders = [
        task(side, item, wins) | {"annotations": [{**done, "completed_by": rater + 1}]}
        for (rater, item), wins in np.ndenumerate(STARS[:2] > 2)
        for side in (0, 1)
        for done in task(side, item, wins)["annotations"]
    ]
    assert howsure.agree(both_orders).estimates[0].n == 60


@pytest.mark.parametrize("words", ["Both are bad", "Both are good"])
def test_both_alike_is_a_tie(words):
    def choice(rater, item):
        return [result("best", "choices", [words if rater else "sys-north"])]

    (gap,) = howsure.rank(export(pair, choice)).comparisons
    assert (gap.system, gap.details["win_rate"]) == ("sys-north", approx(2 / 3))


def test_a_rating_beside_a_column_called_label_does_not_take_its_place():
    rows = [
        {"id": item, "label": f"class {value}", "sure": [{"rating": rater}], "annotator": rater}
        | {"annotation_id": 3 * item + rater, "lead_time": 1.5}
        for (rater, item), value in np.ndenumerate(STARS)
    ]
    assert howsure.agree(rows).estimates[0].value == alpha("nominal")
