"""The viewer writes nothing, serves only its sources, and answers only to its own name."""

import json
import signal
from pathlib import Path

import pytest

import howsure
from howsure import HowsureError
from tests.kit import started, write
from tests.viewer.kit import BOTH, run_sums, viewing, words

PAGES = ("/", "/compare", "/items", "/cost", "/items.csv", "/items.jsonl")


def test_nothing_on_disk_changes():
    def state():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in Path().rglob("*")}

    run_sums()
    before = state()
    with viewing() as viewer:
        for path in PAGES:
            viewer.get(path, run=BOTH, search="1")
            assert viewer.http.post(path).status_code == 405
    assert state() == before


def test_it_answers_only_to_its_own_name_and_its_pages_may_load_nothing_else():
    with viewing(run_sums()) as viewer:
        for path in (*PAGES, "/static/keys.js"):
            for host, status in (
                ("localhost:1", 200),
                ("viewer.example", 400),
                ("127.0.0.1.example", 400),
            ):
                reply = viewer.http.get(path, params={"run": BOTH}, headers={"Host": host})
                assert reply.status_code == status
                assert (
                    status == 400
                    or "default-src 'none'" in reply.headers["Content-Security-Policy"]
                )


def test_nothing_outside_its_sources_is_served():
    run_sums()
    run_sums(out="private")
    Path("runs/linked").symlink_to(Path("private/old").absolute())
    Path("runs/new/data/items.jsonl").unlink()
    Path("runs/new/data/items.jsonl").symlink_to(Path("private/new/data/items.jsonl").absolute())
    with viewing("runs") as viewer:
        assert viewer.runs() == ["old/data"]
        assert "a link leads outside the sources" in words(viewer.get())
        for run in ("private/old/data", "../private/old/data", str(Path("private/old").absolute())):
            viewer.get("/items", 400, run=run)
        for path in (
            "/static/..%2Froutes.py",
            "/static/base.html",
            "/runs/old/data/run.json",
            "/items.py",
        ):
            viewer.get(path, 404, run="old/data")
    with viewing("runs", "private") as viewer:
        assert len(viewer.runs()) >= 4


def test_an_export_has_no_formula():
    write("t.csv", 'item,=topic,output,score\n1,+x,"=HYPERLINK(""a"")",-1.5\n2,y,@b,2\n')
    with viewing("t.csv", by="=topic") as viewer:
        first, second = viewer.exported(run="t/scores")
        line = json.loads(viewer.get("/items.jsonl", run="t/scores").splitlines()[0])
    assert (first["output"], first["'=topic"], first["score"]) == (
        '\'=HYPERLINK("a")',
        "'+x",
        "-1.5",
    )
    assert (second["output"], line["output"]) == ("'@b", '=HYPERLINK("a")')


def test_the_command_prints_its_address_and_stops_on_a_signal():
    run_sums()
    with started("view", "--port", "0") as process:
        assert process.stdout.readline() == "The viewer has 2 runs. Open\n"
        assert "Ctrl-C" in process.stderr.readline() + process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
        assert "http://127.0.0.1:" in process.stdout.read()


def test_a_port_that_is_taken_is_refused_unless_it_is_only_the_default(monkeypatch):
    run_sums()
    with howsure.view(port=0) as first:
        port = int(first.extra["url"].rstrip("/").rpartition(":")[2])
        with pytest.raises(HowsureError, match="pass another --port"):
            howsure.view(port=port)
        monkeypatch.setattr("howsure.core.defaults.VIEW_PORT", port)
        with howsure.view() as second:
            assert second.extra["url"] != first.extra["url"]
