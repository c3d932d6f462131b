"""Sharing out the work, checking the raters, and what the other commands make of the export."""

import json
import random
import re
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import krippendorff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.annotation.assignment import Assigner, Vote
from howsure.annotation.database import Database
from howsure.annotation.items import read_items, with_cases
from howsure.annotation.job import Question, Rules
from howsure.annotation.raters import invite, with_token
from howsure.annotation.votes import stored_votes
from howsure.io.column_roles import Roles
from tests.annotation.raters import Rater, careful, exported, fetch, joined, outputs, raters, serve
from tests.kit import COMMANDS, codes, only, write


def winner(row):
    return {"left": row["a"], "right": row["b"]}.get(row["winner"], row["winner"])


def test_each_item_goes_to_so_many_raters_with_its_sides_recorded():
    with serve(outputs(60), rater=["w", "x", "y", "z"], raters_per_item=2) as serving:
        everyone = raters(serving)
        seen = [
            rater.work(careful, most)
            for rater, most in zip(everyone, (20, 30, 99, 99), strict=True)
        ]
        assert "nothing to rate" not in everyone[3].look().text
        for rater in everyone[:2]:
            rater.work(careful)
    rows = exported()
    assert set(Counter(row["item"] for row in rows).values()) == {2}
    assert len({(row["item"], row["rater"]) for row in rows}) == 120
    assert set(map(winner, rows)) == {"sys-north"}
    assert 30 < sum(row["a"] == "sys-north" for row in rows) < 90
    first = {f"q{page.texts[0].split()[1]}": page.texts[1][:4] for page in seen[2]}
    assert first == {
        row["item"]: "fine" if row["a"] == "sys-north" else "poor"
        for row in rows
        if row["rater"] == "y"
    }


@given(
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from(["vote", "look", "leave"])), max_size=40)
)
def test_whatever_the_order_of_events_every_item_ends_with_its_raters(tmp_path_factory, events):
    question, now = Question.parse("pairwise", None, None, None), [0.0]
    job_items = with_cases(
        read_items([outputs(5)], question, Roles(), None)[0], question, None, None, 0
    )
    with closing(
        Database.create(tmp_path_factory.mktemp("job") / "a.db", question, job_items)
    ) as db:
        db.rules = Rules(raters_per_item=2)
        db.run("PRAGMA synchronous = OFF")
        assigner = Assigner(db, lambda: now[0])
        assigner.recount()
        tokens = [invite(db, None)["token"] for _ in range(4)]
        finish = [(0, "leave"), *[(who, "vote") for who in (0, 1, 2, 3) for _ in range(5)]]
        for who, event in events + finish:
            rater = with_token(db, tokens[who])
            if event == "leave":
                now[0] += 3600
            elif (turn := assigner.next_turn(rater)) and event == "vote":
                assigner.take(rater, Vote(turn["key"], 0, ["a"]))
        votes = stored_votes(db)
    assert Counter(vote.item for vote in votes) == {f"q{at}": 2 for at in range(5)}
    assert len({(vote.item, vote.rater) for vote in votes}) == 10


def test_an_abandoned_item_returns_to_the_pool_and_a_late_vote_is_kept():
    with serve(outputs(1), rater=["x", "y"], raters_per_item=1, hold_minutes=0.02) as serving:
        slow, quick = raters(serving)
        shown = slow.look()
        assert "nothing to rate" in quick.look().text
        time.sleep(1.3)
        assert len(quick.work(careful)) == 1
        assert slow.vote(shown, careful(shown.texts)).status == 303
    rows = exported()
    assert [(row["rater"], winner(row)) for row in rows] == [("y", "sys-north"), ("x", "sys-north")]
    assert float(rows[1]["seconds"]) >= 1.3


def test_going_back_changes_the_last_vote_and_deletes_none():
    with serve(outputs(3), rater="x") as serving:
        (rater,) = raters(serving)
        first = rater.look()
        assert [rater.vote(first, "a", comment="hm").status for _ in range(2)] == [303, 303]
        assert rater.vote(first, "b").status == 409  # the page from the browser's history
        back = rater.look("/back")
        assert (back.texts, "hm</textarea>" in back.text) == (first.texts, True)
        assert 'value="a" data-key="a" class="chosen"' in back.text
        assert rater.vote(back, "both_bad").status == 303
        stale = rater.look("/back")
        rater.work(careful, 1)
        assert rater.vote(stale, "tie").status == 409
    assert [row["winner"] for row in exported()][:1] == ["both_bad"]
    everything = exported(everything=True)
    assert [row["vote_status"] for row in everything] == ["replaced", "counted", "counted"]
    with closing(sqlite3.connect("annotations.db")) as db, pytest.raises(sqlite3.IntegrityError):
        db.execute("DELETE FROM votes")


def test_careless_raters_are_flagged_and_can_be_left_out(monkeypatch):
    monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)
    gold = [
        {"prompt": f"check {at}", "answer_a": "poor check", "answer_b": "fine check", "winner": "b"}
        for at in range(6)
    ]
    ways = {
        "careful": careful,
        "contrary": lambda texts: "ba"["ab".index(careful(texts))],
        "left": lambda _: "a",
        "tie": lambda _: "tie",
    }
    options = {"rater": list(ways), "raters_per_item": 4, "min_seconds": 0}
    with serve(outputs(30), gold=gold, **options) as serving:
        seen = [rater.work(way) for rater, way in zip(raters(serving), ways.values(), strict=True)]
    places = [at for at, page in enumerate(seen[0]) if page.texts[0].startswith("check")]
    assert [place // 6 for place in places] == list(range(len(places)))  # one in each six
    assert len(places) >= 5
    assert not any("gold" in page.text for page in seen[0])
    result = howsure.annotate_export()
    flags = {rater["rater"]: set(rater["flags"]) for rater in result.extra["annotation"]["raters"]}
    assert flags["careful"] == set()
    assert flags["contrary"] == {"fails-gold"}
    assert flags["tie"] == {"fails-gold", "one-answer"}
    assert ("one-sided" in flags["left"], "flagged-raters" in codes(result)) == (True, True)
    assert Counter(row["rater"] for row in exported(exclude_flagged=True)) == {"careful": 30}
    assert len(exported(exclude="left")) == 90
    assert len(exported(everything=True)) == sum(map(len, seen))
    with serve(min_seconds=5):
        pass
    assert "rushed" in howsure.annotate_export().extra["annotation"]["raters"][0]["flags"]


def test_the_owner_leaves_a_rater_out_and_others_get_their_items():
    with serve(outputs(4), rater=["x", "y"], raters_per_item=1) as serving:
        owner, (poor, good) = serving.extra["links"]["owner"], raters(serving)
        poor.work(lambda _: "tie")
        assert good.work(careful) == []
        assert fetch(f"{owner}/leave-out", {"rater": "x"}).status == 303
        assert (poor.look().status, len(good.work(careful))) == (403, 4)
        assert {row["rater"] for row in exported()} == {"y"}
        fetch(f"{owner}/leave-out", {"rater": "x", "restore": 1})
    assert len(exported()) == 8


def test_rank_agree_and_judge_read_pairwise_labels_as_they_are():
    table = np.random.default_rng(0).choice(3, (3, 40), p=[0.5, 0.3, 0.2])
    table[1:, :25] = table[0, :25]

    def by_table(row):
        def choose(texts):
            said = row[int(texts[0].split()[1])]
            return "tie" if said == 2 else "ab"["ab".index(careful(texts)) ^ said]

        return choose

    with serve(outputs(40)) as serving:
        for rater, row in zip(raters(serving), table, strict=True):
            rater.work(by_table(row))
    share = np.choose(table, [1, 0, 0.5]).mean()
    for name in ("votes.csv", "votes.jsonl"):
        standing = howsure.annotate_export(export=name)
        ranked, agreed = howsure.rank(name), howsure.agree(name)
        (gap,) = ranked.comparisons
        assert (gap.value, gap.clusters) == (approx(400 * np.log10(share / (1 - share))), 40)
        both_ways = np.hstack([table, np.choose(table, [1, 0, 2])])
        assert agreed.estimates[0].value == approx(
            krippendorff.alpha(both_ways, level_of_measurement="nominal"), abs=0.005
        )
        assert standing.comparisons[0].low == approx(gap.low)
        assert standing.extra["annotation"]["agreement"]["low"] == approx(agreed.estimates[0].low)
    judged = howsure.judge_pairwise(outputs(40), judge=lambda _: "[[A]]", human="votes.csv")
    calibrated = only(judged.estimates, system="sys-north", metric="calibrated_win_rate")
    assert calibrated.value == approx(share, abs=0.02)
    changed = outputs(40)
    changed["sys-south"]["prediction"][3] = "rewritten"
    with pytest.raises(HowsureError, match="labels on other answers"):
        howsure.judge_pairwise(changed, judge=lambda _: "[[A]]", human="votes.csv")


def test_agreement_on_pairs_does_not_depend_on_the_systems_names():
    luck, found = np.random.default_rng(0).random((30, 3, 3, 2)), []
    for names in ("pqr", "qpr", "rqp"):
        rows = [
            {"item": item, "rater": rater, "a": names[pair[turn]], "b": names[pair[1 - turn]]}
            | {"winner": ("left", "right")[turn ^ (slip < 0.07)]}
            for item in range(30)
            for at, pair in enumerate([(0, 1), (0, 2), (1, 2)])
            for rater, (side, slip) in enumerate(luck[item, at].tolist())
            for turn in [int(side < 0.5)]
        ]
        found.append(howsure.agree(rows).estimates[0].value)
    assert found == approx([found[0]] * 3)
    assert found[0] == approx((1 - 2 * 0.07) ** 2, abs=0.1)


def test_no_kept_column_guard_or_uncounted_vote_moves_a_figure():
    sources = outputs(12, ("-north", "@south"))
    for own in sources.values():
        own |= {
            "item": [f"-{item}" for item in own["item"]],
            "label": [1, 2] * 6,
            "count": [9] * 12,
        }
    gold = [{"prompt": "check", "answer_a": "fine", "answer_b": "poor", "winner": "a"}]
    with serve(sources, by=["label", "count"], gold=gold) as serving:
        for rater, way in zip(raters(serving), (careful, careful, lambda _: "tie"), strict=True):
            rater.work(way)
    assert exported("all.csv", everything=True, exclude="rater-3")[0].keys() >= {"kept_label"}
    assert [(e.system, e.n) for e in howsure.rank("all.csv").estimates] == [
        ("-north", 24),
        ("@south", 24),
    ]
    assert howsure.agree("all.csv").estimates[0].value == 1
    judged = howsure.judge_pairwise(sources, judge=lambda _: "[[A]]", human="all.csv")
    assert "extra-labels" not in codes(judged)


def test_ratings_keep_their_scale_and_a_judge_gets_them_on_its_own():
    with serve(outputs(20), mode="rate", raters_per_item=2) as serving:
        for rater, marks in zip(raters(serving), ("51", "32"), strict=True):
            assert rater.vote(rater.look(), "6").status == 422
            rater.work(lambda texts, marks=marks: marks[texts[1].startswith("poor")])
    result = howsure.annotate_export(export="r.csv")
    assert [(e.value, e.n) for e in result.estimates] == [(4, 20), (1.5, 20)]
    assert howsure.agree("r.csv").estimates[0].value == approx(
        krippendorff.alpha([[5, 1] * 20, [3, 2] * 20], level_of_measurement="ordinal")
    )
    judged = howsure.judge_rate(outputs(20), judge=lambda _: "[[5]]", human="r.csv")
    found = only(judged.estimates, system="sys-north", metric="calibrated_rating")
    assert (found.value, "rescaled" in codes(judged)) == (approx(1 + 9 * 3 / 4, abs=0.3), True)


def test_a_checklist_gives_a_row_for_each_point():
    points = [{"criterion": "Is it true?", "weight": 3}, {"criterion": "Is it short?", "weight": 1}]
    gold = {
        "item": ["q0"],
        "system": ["sys-north"],
        "criterion": ["is it true?"],
        "passed": ["yes"],
    }
    with serve(outputs(15), checklist=points, gold=gold, raters_per_item=2) as serving:
        for rater in raters(serving):
            assert rater.vote(rater.look(), "1").status == 422
            rater.work(lambda texts: "1|0" if texts[1].startswith("fine") else "0|1")
    result = howsure.annotate_export(export="c.csv")
    assert [(e.value, e.n) for e in result.estimates] == [(0.75, 14), (0.25, 15)]
    assert {rater["gold"]["hits"] for rater in result.extra["annotation"]["raters"]} == {1}
    agreed = howsure.agree("c.csv").estimates[0]
    assert (agreed.value, agreed.n) == (1, 58)
    judged = howsure.judge_checklist(
        outputs(15), judge=lambda _: "[[yes]]", checklist=points, human="c.csv"
    )
    assert only(judged.estimates, system="sys-south", metric="calibrated_pass_rate").high < 0.6


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "id,text,label,topic\n1,lovely,secret,x\n2,awful,secret,y\n"),
        ("t.txt", "lovely\nawful\n"),
    ],
)
def test_bare_texts_get_class_labels(name, content):
    by = ["topic"] * name.endswith("csv")
    with serve(write(name, content), labels="good,bad", rater="x", by=by) as serving:
        seen = raters(serving)[0].work(lambda texts: "good" if texts == ["lovely"] else "bad")
    assert not any("secret" in page.text for page in seen)
    rows = exported()
    assert {row["prompt"]: row["label"] for row in rows} == {"lovely": "good", "awful": "bad"}
    assert all(column in rows[0] for column in by)
    assert "Share" in str(howsure.annotate_export())


def test_a_restart_keeps_the_links_the_rules_and_the_place():
    with serve(outputs(5), items_per_rater=4, guidelines=write("g.md", "Be *fair*.")) as first:
        assert "Be <em>fair</em>." in fetch(first.extra["links"]["raters"]["rater-1"]).text
        rater = raters(first)[0]
        rater.work(careful, 2)
        held = rater.look()
    for sources in ((), (outputs(5),)):
        with howsure.annotate_serve(*sources) as again:
            assert (again.extra["links"], rater.look().text) == (first.extra["links"], held.text)
    assert "Item 3 of about 4" in held.text
    assert [path.name for path in Path().glob("*annotations*")] == ["annotations.db"]
    with howsure.annotate_serve(rater="new"):
        assert len(rater.work(careful)) == 2
        code = howsure.annotate_export().extra["annotation"]["raters"][0]["code"]
        assert (code in rater.look().text, code in held.text) == (True, False)
    for sources, options in (([outputs(6)], {}), ([], {"mode": "rate"}), ([], {"criterion": "?"})):
        with pytest.raises(HowsureError, match="another --db"):
            serve(*sources, **options)


def test_a_run_folder_can_be_labelled():
    write("t.csv", "id,question,answer\n1,Two and two?,4\n")
    howsure.run(
        "t.csv", model={"old": lambda _: "five", "new": lambda _: "four"}, metric="token_f1"
    )
    with serve("runs") as serving:
        assert sorted(Rater(serving.extra["links"]["raters"]["rater-1"]).look().texts) == sorted(
            ["Two and two?", "4", "five", "four"]
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "pairwize"}, "did you mean pairwise"),
        ({"mode": "label"}, "--labels"),
        ({"mode": "checklist"}, "--checklist"),
        ({"mode": "arena"}, "no OUTPUTS"),
        ({"bounds": "0,100"}, "2 to 11 whole steps"),
        ({"raters_per_item": 0}, "--raters-per-item is 0"),
        ({"url": "example.org/x"}, "with no path"),
        ({"baseline": "sys-nroth"}, "did you mean sys-north"),
        ({"gold": {"item": ["q9"], "winner": ["tie"]}}, 'no item "q9"'),
        ({"gold": {"item": ["q1"], "winner": ["a"]}}, "not clear which answer"),
        (
            {"mode": "rate", "gold": [{"item": "q1", "system": "sys-north", "rating": 9}]},
            "not one of",
        ),
    ],
)
def test_a_faulty_job_is_refused_before_a_file_is_made(options, message):
    with pytest.raises(HowsureError, match=message):
        serve(outputs(3), **options)
    assert list(Path().iterdir()) == []


def test_files_that_are_not_this_jobs_are_left_alone():
    with pytest.raises(HowsureError, match="as a database"):
        serve(outputs(2), db=write("notes.db", "my notes, which are long enough " * 9))
    with serve(outputs(2)) as serving:
        with pytest.raises(HowsureError, match="another --port"):
            howsure.annotate_serve()
        with pytest.raises(HowsureError, match="nothing to export"):
            exported()
        raters(serving)[0].work(careful)
    with pytest.raises(HowsureError, match="is there already"):
        exported(write("old.csv", "item,rater,label,seconds\n"))
    with pytest.raises(HowsureError, match="which columns"):
        serve(write("t.csv", "id,review,source\n1,A long review,yelp\n"), labels="x,y", db="b.db")
    howsure.annotate_export(export="a.jsonl")
    json.loads(howsure.annotate_export(export="a.jsonl").to_json())
    with closing(sqlite3.connect("annotations.db")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(HowsureError, match="schema version 2"):
        howsure.annotate_export()


def test_raters_see_no_thinking_in_outputs_or_in_gold():
    said = {"item": ["1"], "prompt": ["Why?"], "prediction": ["[THINK]secret[/THINK]Because."]}
    gold = {"prompt": ["How?"], "answer": ["<thinking>secret</thinking>So."], "rating": [3]}
    with serve({"m": said}, mode="rate", gold=gold, rater=["x"]):
        pass
    with closing(sqlite3.connect("annotations.db")) as database:
        stored = "".join(database.iterdump())
    assert [word in stored for word in ("Because.", "So.", "secret")] == [True, True, False]


@pytest.mark.parametrize(
    ("items", "options"), [(1, {}), (2, {"gold_every": 50}), (9, {"items_per_rater": 3})]
)
def test_gold_comes_however_short_the_work(items, options):
    gold = [{"prompt": "check", "answer_a": "fine", "answer_b": "poor", "winner": "a"}]
    names = [f"r{at}" for at in range(12)]
    with serve(outputs(items), gold=gold, rater=names, raters_per_item=12, **options) as serving:
        seen = [[page.texts[0] for page in rater.work(careful)] for rater in raters(serving)]
    assert [prompts.count("check") for prompts in seen] == [1] * 12


def test_a_share_that_is_larger_than_the_job_ends_with_the_job():
    with serve(outputs(2), items_per_rater=9) as serving:
        for rater in raters(serving):
            assert "Item 1 of about 2" in rater.look().text
            assert (len(rater.work(careful)), "completion code, it" in rater.look().text) == (2, 1)


def test_shares_count_towards_the_raters_that_are_needed():
    with serve(outputs(10), items_per_rater=4) as serving:
        raters(serving)[0].work(careful)
    assert howsure.annotate_export().extra["annotation"]["raters_needed"] == 5  # (30 − 12) / 4


@pytest.mark.parametrize(("items", "share", "golds"), [(12, 5, 1), (20, 8, 4), (10, 2, 5)])
def test_the_raters_that_are_needed_allow_for_the_gold_in_their_shares(items, share, golds):
    gold = [
        {"prompt": f"check {at}", "answer_a": "fine", "answer_b": "poor", "winner": "a"}
        for at in range(golds)
    ]
    with serve(outputs(items), gold=gold, items_per_rater=share, open_link=True) as serving:
        told = []
        while needed := howsure.annotate_export().extra["annotation"]["raters_needed"]:
            told.append(needed)
            joined(serving.extra["links"]["open"]).work(careful)
    assert told == list(range(len(told), 0, -1))
    assert howsure.annotate_export().extra["annotation"]["lacking"] == 0


def test_the_export_says_why_the_agreement_has_no_interval():
    with serve(outputs(1, ["only"]), mode="rate", rater=["x", "y"]) as serving:
        for rater, rating in zip(raters(serving), "24", strict=True):
            rater.work(lambda _, rating=rating: rating)
    told = " ".join(note.message for note in howsure.annotate_export().notes)
    assert "are undefined or have no interval" in told


@pytest.mark.parametrize(("mode", "systems"), [("pairwise", 2), ("pairwise", 6), ("rate", 2)])
def test_the_export_advises_no_option_that_it_lacks(mode, systems):
    with serve(outputs(4, [f"m{at}" for at in range(systems)]), mode=mode, rater="x") as serving:
        raters(serving)[0].work(lambda _: "3" if mode == "rate" else "tie")
    result = howsure.annotate_export(verbose=True, report="job.md")
    advised = set(re.findall(r" (--[a-z-]+)", f"{result} {Path('job.md').read_text()}"))
    own = {flag for option in COMMANDS["annotate export"].params for flag in option.opts}
    assert ("inconclusive" in str(result), advised - own) == (True, set())


@pytest.mark.parametrize(("items", "share", "workers"), [(25, 20, 4), (8, 6, 4), (47, 10, 15)])
def test_a_job_takes_no_more_shares_than_its_votes_fill(items, share, workers):
    with serve(outputs(items), items_per_rater=share, rater=list(map(str, range(20)))) as serving:
        done = [len(rater.work(careful)) for rater in raters(serving)]
    assert done == [share] * workers + [0] * (20 - workers)
    assert howsure.annotate_export().extra["annotation"]["lacking"] == 0


def test_guests_who_have_left_are_not_counted_on():
    with serve(outputs(3), open_link=True, hold_minutes=0.001) as serving:
        assert fetch(serving.extra["links"]["open"], {}).status == 303
    time.sleep(0.1)
    assert howsure.annotate_export().extra["annotation"]["raters_needed"] == 3


def test_a_job_that_was_stored_without_its_indents_resumes_and_its_labels_still_match():
    stripped, indented = outputs(2), outputs(2)
    for own in (*stripped.values(), *indented.values()):
        own["reference"] = ["return 1"] * 2
    for own in indented.values():
        for column in ("prompt", "prediction", "reference"):
            own[column] = [f"    {text}" for text in own[column]]
    with serve(stripped) as serving:
        raters(serving)[0].work(careful, 1)
    with serve(indented) as serving:
        assert len(raters(serving)[0].work(careful)) == 1
    exported()
    judged = howsure.judge_pairwise(indented, judge=lambda _: "[[A]]", human="labels.csv")
    assert "extra-labels" not in codes(judged)
