"""`score RUN...` grades stored outputs again, with no model or data at hand."""

import shutil
from pathlib import Path

import pytest
import sacrebleu
from pytest import approx

import howsure
from howsure import HowsureError
from tests.kit import cli, codes, note, only, write
from tests.servers import echo_task, says

REPLIES = {
    "a": [f"Well.\nAnswer: q{n}" if n % 2 else f"q{n}" for n in range(20)],
    "b": [f"Hmm.\nAnswer: q{n}" for n in range(20)],
}
PATTERN = r"(q\d+)"


@pytest.fixture(autouse=True)
def stored(server):
    server.script = lambda question, body: says(REPLIES[body["model"]][int(question[1:])])
    models = [f"{name}=openai:{name}@{server.url}" for name in REPLIES]
    prompt = {"p": {"template": "{prompt}", "parser": "text"}}
    result = howsure.run(
        echo_task(20), model=models, metric="exact_match", prompt=prompt, by="parity"
    )
    Path("echo.csv").unlink()
    yield result
    assert len(server.bodies) == 40


def test_as_it_was(stored):
    assert howsure.score("runs", by="parity").estimates == stored.estimates


def test_with_another_parser_and_nothing_written():
    before = {path: path.read_bytes() for path in Path("runs").rglob("*.json*")}
    for parser, values in ((PATTERN, [1, 1]), ("Answer: (.+)", [0.5, 1]), (str.strip, [0.5, 0])):
        assert [
            e.value for e in howsure.score("runs/a", "runs/b", parser=parser).estimates
        ] == values
    assert {path: path.read_bytes() for path in Path("runs").rglob("*.json*")} == before


def test_with_another_metric():
    expected = sacrebleu.corpus_chrf(REPLIES["a"], [[f"q{n}" for n in range(20)]]).score / 100
    assert howsure.score("runs/a", metric="chrf").estimates[0].value == approx(expected)
    own = howsure.score("runs/a", metric=lambda said, right: right in said)
    assert own.estimates[0].value == 1


def test_a_saved_one_is_a_whole_run_that_says_how_it_was_read():
    assert cli("score", "lenient=runs/b", "--parser", PATTERN, "--out", "again").returncode == 0
    both = howsure.compare("runs/b", "again")
    assert (only(both.comparisons).value, "parser" in note(both, "different-settings")) == (1, True)
    shutil.rmtree("runs")
    assert howsure.score("again").estimates[0].value == 1
    assert howsure.score("again", parser="text").estimates[0].value == 0


def test_saved_in_place_it_supersedes_the_run():
    assert "superseded" in codes(howsure.score("runs/b", parser=PATTERN, out="runs"))
    both = howsure.score("old=runs/b/echo/superseded/1", "new=runs/b")
    assert [e.value for e in both.estimates] == [0, 1]


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        (["runs/a", "p.txt"], {}, "p is no run"),
        (["runs/a"], {"references": "p.txt"}, "leave out --references"),
        (["runs/a"], {"task": "gsm8k"}, "no run of gsm8k"),
        (["runs/a"], {"failed": "ignore"}, "--failed"),
        (["x=runs"], {}, "several runs would be called x"),
        (["p.txt"], {"references": "p.txt", "metric": "chrf", "failed": "skip"}, "is for runs"),
    ],
)
def test_refusals(sources, options, message):
    write("p.txt", "a\nb\n")
    with pytest.raises(HowsureError, match=message):
        howsure.score(*sources, **options)


def test_a_parser_reads_files_too():
    said, right = write("p.txt", "so 1\nso 3\n"), write("r.txt", "1\n2\n")
    found = howsure.score(said, references=right, metric="exact_match", parser=r"so (\d)")
    assert found.estimates[0].value == 0.5


def test_a_metric_gets_the_output_that_won_the_vote():
    class Wavering(howsure.LanguageModel):
        name, version = "wavering", "1"

        def reply(self, request, _):
            return f"so {request.seed % 3 // 2}"

    def agrees(prediction, reference, *, output):
        return output["prediction"].endswith(prediction)

    rows = [{"prompt": f"q{n}", "reference": "0"} for n in range(30)]
    prompt = {"p": {"template": "{prompt}", "parser": "number"}}
    howsure.run(rows, model=Wavering(), prompt=prompt, samples=5, metric="exact_match", out="own")
    assert any(record.sample for record in howsure.read_run("own").records())
    for verb in (howsure.score, howsure.compare):
        assert verb("own", metric=agrees).estimates[0].value == 1


def test_compare_repeats_a_runs_diagnostics_until_it_is_graded_anew():
    sums = [{"question": f"{n} + {n}", "reference": str(2 * n)} for n in range(20)]
    models = {name: lambda q: f"It is {2 * int(q.split()[0])}" * ("1" in q) for name in "ab"}
    options = {
        "metric": "exact_match",
        "prompt": {"p": {"template": "{question}", "parser": "number"}},
    }
    said = note(howsure.run(sums, model=models, **options), "unparsed")
    assert "a (9 of 20), b (9 of 20)" in said
    assert note(howsure.compare("runs"), "unparsed") == said
    howsure.score("runs", parser="(.*)", out="again")
    assert "unparsed" not in codes(howsure.compare("again"))
