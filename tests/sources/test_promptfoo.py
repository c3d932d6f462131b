"""promptfoo 0.121 wrote promptfoo/results.json from the YAML file beside it, with --repeat 2."""

import json
from pathlib import Path

import pytest

import howsure
from howsure import HowsureError
from tests.applications.kit import cases, reasons
from tests.kit import codes, note, only, write

FILE = Path(__file__).with_name("promptfoo") / "results.json"


def changed(name, change):
    whole = json.loads(FILE.read_text())
    whole["results"]["results"] = change(whole["results"]["results"])
    return write(name, json.dumps(whole, indent=2))


def test_each_prompt_has_promptfoos_own_pass_rate_and_repeats_are_no_more_items():
    result = howsure.compare(FILE)
    counts = [prompt["metrics"] for prompt in json.loads(FILE.read_text())["results"]["prompts"]]
    rates = [c["testPassCount"] / (c["testPassCount"] + c["testFailCount"]) for c in counts]
    ours = [only(result.estimates, system=s, metric="checks") for s in ("plain", "prompt2")]
    assert [(e.value, e.n) for e in ours] == [(rate, 3) for rate in rates]
    why = [reason for (item, check), reason in reasons(result).items() if check == "greets"]
    assert why == ['Expected output to contain "Hello"']
    assert only(result.estimates, system="plain", slice="check=contains").n == 1  # not the set's


def test_json_lines_slices_and_latency():
    lines = cases(json.loads(FILE.read_text())["results"]["results"], "results.jsonl")
    assert howsure.compare(lines).estimates == howsure.compare(FILE).estimates
    by_topic = howsure.compare(FILE, by="topic", metric="checks").estimates
    assert only(by_topic, system="plain", slice="topic=b").value == 0.5
    assert all(0 <= e.value < 1 for e in howsure.compare(FILE, metric="latency").estimates)


def test_two_files_pair_by_their_tests_and_not_their_numbers():
    def shifted(rows):
        return [row | {"testIdx": 9 - row["testIdx"]} for row in rows if row["promptIdx"] == 1]

    main = changed("main.json", lambda rows: [row for row in rows if row["promptIdx"] == 0])
    (c,) = howsure.compare(main, changed("branch.json", shifted), metric="checks").comparisons
    assert (c.system, c.details["system_only"], c.details["baseline_only"]) == ("branch", 0, 1)


def first_prompt(rows, **test):
    return [r | {"testCase": r["testCase"] | test} for r in rows if r["promptIdx"] == 0]


def test_new_tests_of_the_same_description_leave_the_others_paired():
    def grown(rows):
        return first_prompt(rows) + [
            r | {"testCase": r["testCase"] | {"vars": {"n": r["testCase"]["vars"]}}}
            for r in first_prompt(rows)
        ]

    files = changed("main.json", first_prompt), changed("branch.json", grown)
    assert howsure.compare(*files, metric="checks").comparisons[0].n == 3


def test_another_grader_makes_another_check():
    other = changed("branch.json", lambda rows: first_prompt(rows, options={"provider": "x"}))
    with pytest.raises(HowsureError, match="what is checked differs"):
        howsure.compare(changed("main.json", first_prompt), other)


def test_a_threshold_is_a_check_of_every_test_that_has_one():
    result = howsure.compare(changed("r.json", lambda rows: first_prompt(rows, threshold=0.5)))
    assert only(result.estimates, slice="check=threshold").n == 3


def test_an_error_counts_as_failed_with_a_note():
    def erring(rows):
        failed = {"success": False, "gradingResult": None, "response": None, "failureReason": 2}
        return [r | failed | {"error": "HTTP 500"} if r["testIdx"] == 4 else r for r in rows]

    result = howsure.compare(changed("r.json", erring), metric="checks")
    assert only(result.estimates, system="plain").value == 0.5
    assert ("1 of 6" in note(result, "failed-requests"), "flaky" in codes(result)) == (True, True)


def test_a_damaged_file_is_refused():
    with pytest.raises(HowsureError, match="not in the layout that its tool writes"):
        howsure.compare(changed("r.json", lambda rows: [{"testCase": {}}]))


def test_the_order_of_keys_changes_nothing():
    whole = json.loads(FILE.read_text())
    resorted = write("results.json", json.dumps(whole, sort_keys=True))
    assert howsure.compare(resorted).estimates == howsure.compare(FILE).estimates


def test_its_csv_is_refused_with_the_command_that_writes_json():
    text = 'city,[echo] Greet {{city}}\nOslo,"[PASS] (1.00)\n\nHello"\nRome,[FAIL] (0.00)\n'
    with pytest.raises(HowsureError, match=r"--output results\.json"):
        howsure.compare(write("output.csv", text))
