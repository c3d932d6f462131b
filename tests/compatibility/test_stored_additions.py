"""What versions from 0.2 on stored of the additions opens whole, by the rules in `additions.py`."""

import shutil
from pathlib import Path

import pytest
from pytest import approx

import howsure
from tests.annotation.raters import careful, exported, fetch, raters, serve
from tests.compatibility import additions, rules
from tests.compatibility.additions import OUT
from tests.kit import codes, only

STORED = Path(__file__).with_name("stored")


@pytest.fixture(autouse=True, params=sorted(path.parent.name for path in STORED.glob(f"*/{OUT}")))
def release(request):
    shutil.copytree(STORED / request.param, ".", dirs_exist_ok=True)


def score_of(folder, **wanted):
    return only(howsure.compare(f"{OUT}/{folder}").estimates, **wanted).value


def test_each_kind_of_run_gives_its_score():
    assert score_of("assistant", metric="checks") == 15 / 20
    assert score_of("assistant", metric="checks", slice="check=kind") == 19 / 20
    assert score_of("scorer", metric="accuracy") == 14 / 20
    assert score_of("doubler", metric="exact_match:long") == 15 / 20
    assert score_of("doubler", metric="exact_match:any") == 1
    assert score_of("evens/parity") == 1
    assert score_of("frail", metric="accuracy") == approx(10 / 19)
    assert score_of("replies") == 10 / 20
    assert score_of("chances") == approx((0.25**2 + 0.75**2) / 2)
    assert score_of("tagger.conll") == approx(2 / 3)
    assert score_of("search.run") == (1 + 1 / 2) / 2


def test_a_superseded_result_and_an_early_stop_are_kept():
    earlier = f"{OUT}/evens/parity/superseded/1"
    even = [int(item.id) % 2 == 0 for item in howsure.read_run(earlier).items]
    assert (len(even), howsure.compare(earlier).estimates[0].value) == (10, sum(even) / 10)
    stopped = (f"{OUT}/{name}/parity@until-decided" for name in ("evens", "exact"))
    best = howsure.compare(*stopped, pick_best=True).extra["best"]
    assert ("exact" in best["systems"], best["items_available"]) == (True, 20)


def test_the_items_keep_their_texts_and_reasons():
    def second(folder):
        return list(howsure.read_run(f"{OUT}/{folder}").records())[1]

    assert list(second("replies").replies) == ["So 1."]
    assert "1?" in second("replies").sources.values()
    assert second("doubler").readings["any"] == "2"
    assert list(second("chances").probabilities) == [0.75, 0.25]
    assert "too slow" in howsure.read_run(f"{OUT}/frail").failures["3"]
    failed = howsure.compare(f"{OUT}/assistant").to_dict()["failed_checks"]
    assert {row["item"] for row in failed if row["check"] == "kind"} == {"0"}
    shown = howsure.show(f"{OUT}/assistant", only="right", limit=1).to_text()
    assert ("find" in shown, "shipped" in shown) == (True, True)
    assert len(howsure.show(f"{OUT}/judge-checks/shop", all=True, limit=99).extra["items"]) == 20


def test_no_model_is_asked_again(datasets_at_home):
    rules.CALLS.clear()
    results = additions.asked_of_models().values()
    assert all(result.complete and "superseded" not in codes(result) for result in results)
    assert rules.CALLS == []


def test_an_arena_keeps_its_votes_its_closed_link_and_what_was_left_out():
    def prompts(**options):
        return [row["prompt"] for row in exported(db="arena.db", **options)]

    assert (prompts(), prompts(everything=True)) == (["two", "three"], ["one", "two", "three"])
    with serve(model=additions.CONTESTANTS, db="arena.db") as serving:
        (ada,) = raters(serving)
        old_link = f"{ada.link.rpartition('/')[0]}/{Path('old-token.txt').read_text()}"
        assert "has been replaced" in fetch(old_link).text
        shown = ada.ask("four")
        ada.vote(shown, careful(shown.texts))
    assert prompts() == ["two", "three", "four"]
