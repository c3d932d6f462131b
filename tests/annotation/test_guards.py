"""Links, forms, blindness, and votes that outlast a killed server."""

import json
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path

from tests.annotation.raters import Rater, careful, exported, fetch, outputs, raters, running, serve
from tests.kit import codes, write


def test_a_raters_link_opens_nothing_else():
    with serve(outputs(3)) as serving:
        links, (one, other, _) = serving.extra["links"], raters(serving)
        site, token = one.link.split("/r/")
        assert (site.startswith("http://127.0.0.1:"), codes(serving)) == (True, {"local-only"})
        assert len({token, *(link[-32:] for link in (links["owner"], other.link))}) == 3
        for path in ("", "owner/", f"owner/{token}", f"join/{token}", "r/%C3%A9", "owner/%C3%A9"):
            assert fetch(f"{site}/{path}").status == 404
        for path in ("invite", "leave-out"):
            assert fetch(f"{site}/owner/{token}/{path}", {"rater": "rater-2"}).status == 404
        assert fetch(f"{site}/static/schema.sql").status == 404
        theirs = other.look()
        assert one.vote(theirs, "a").status == 403
        assert other.vote(theirs, "a").status == 303
        assert links["owner"][-32:] not in theirs.text
        assert other.link in fetch(links["owner"]).text
    assert [row["rater"] for row in exported()] == ["rater-2"]
    assert Path("annotations.db").stat().st_mode & 0o077 == 0


def test_a_form_from_another_site_or_too_large_is_refused():
    with serve(outputs(3)) as serving:
        rater, owner = raters(serving)[0], serving.extra["links"]["owner"]
        shown = rater.look()
        for headers in (
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec_Fetch_Site": "cross-site"},
            {"Sec_Fetch_Site": "same-site"},
        ):
            assert rater.vote(shown, "a", **headers).status == 403
            assert fetch(f"{owner}/invite", {"name": "z"}, **headers).status == 403
        assert rater.vote(shown, "a", comment="x" * 2001).status == 422
        assert rater.vote(shown, "a", comment="x" * 140_000).status == 413
        assert rater.vote(shown, "a", Origin=rater.link.partition("/r/")[0]).status == 303
        assert "default-src 'none'" in shown.headers["content-security-policy"]
    assert len(exported(everything=True)) == 1


def test_no_name_reaches_a_rater():
    sources = outputs(4, ("acme/Falcon-7B", "zephyr_v2"))
    sources["acme/Falcon-7B"]["prediction"][0] = "fine, as falcon-7b I say so"
    with serve(sources) as serving:
        rater = raters(serving)[0]
        seen = [*rater.work(careful), rater.look(), rater.look("/back")]
    everything = json.dumps([(page.text, page.headers) for page in seen] + [rater.link])
    assert re.findall(r"(?i)acme|falcon|zephyr|\bq\d\b", everything) == []
    assert "as [name hidden] I say" in everything


def test_the_open_link_is_a_choice_and_leads_each_browser_back():
    with serve(outputs(3), open_link=True) as serving:
        link, site = serving.extra["links"]["open"], serving.extra["links"]["owner"][:-39]
        assert "Before you start" in fetch(link).text
        joined = [fetch(f"{link}{query}", {}) for query in ("", "?name=W1", "?name=W2")]
        homes = [reply.headers["location"] for reply in joined]
        cookie = f"rater={homes[1][3:]}"
        assert (len(set(homes)), fetch(link, Cookie=cookie).headers["location"]) == (3, homes[1])
        for home in homes:
            Rater(site + home).work(careful, 1)
    assert [row["rater"] for row in exported()] == ["guest-1", "W1", "W2"]
    with serve(open_link=False, port=None):
        assert fetch(link).status == 404


def test_every_acknowledged_vote_outlasts_a_kill_and_counts_once():
    for name, columns in outputs(200).items():
        rows = (",".join(cells) for cells in (columns, *zip(*columns.values(), strict=True)))
        write(f"{name}.csv", "\n".join(rows))
    acknowledged, interrupted, midway = [], set(), threading.Event()

    def until_answered(request, name):
        for _ in range(1200):
            try:
                return request()
            except (OSError, HTTPException):
                interrupted.add(name)
                time.sleep(0.05)
        raise AssertionError("the server did not come back")

    def work(name, link):
        rater, luck = until_answered(lambda: Rater(link), name), random.Random(name)
        while (shown := until_answered(rater.look, name)).form:
            choice = luck.choice(["tie", "both_bad"])
            for _ in range(luck.choice([1, 2])):  # a double click
                reply = until_answered(lambda: rater.vote(shown, choice), name)  # noqa: B023
                assert reply.status == 303
            acknowledged.append((name, f"q{shown.texts[0].split()[1]}", choice))
            if len(acknowledged) >= 400:
                midway.set()

    names = [f"--rater=r{at}" for at in range(50)]
    with ThreadPoolExecutor(50) as pool:
        start = "sys-north.csv", "sys-south.csv", "--port=0", "--raters-per-item=5", *names
        with running(*start) as (_, links):
            working = [pool.submit(work, *each) for each in links["raters"].items()]
            assert midway.wait(120)
        with running() as (process, _):
            for each in working:
                each.result()
            process.terminate()
            assert process.wait(20) == 0
    stored = [(row["rater"], row["item"], row["winner"]) for row in exported(everything=True)]
    assert (Counter(stored), len(stored)) == (Counter(set(acknowledged)), 1000)
    assert len(interrupted) > 25


def test_two_clicks_at_the_same_moment_count_once():
    with serve(outputs(20), rater="x") as serving, ThreadPoolExecutor(4) as pool:
        (rater,) = raters(serving)
        while (shown := rater.look()).form:
            assert {reply.status for reply in pool.map(rater.vote, [shown] * 4, "aaaa")} == {303}
    assert len(exported(everything=True)) == 20
