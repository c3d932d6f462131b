import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import howsure
from howsure import HowsureError
from tests.kit import codes, note, write
from tests.servers import echo_task

N = 300
LUCK = np.random.default_rng(0).random(N)
RATES = {100: 0.3, 200: 0.5, 300: 0.7, 400: 0.705, 500: 0.7}
BY_STEP = {step: (rate > LUCK).astype(int) for step, rate in RATES.items()}
LONG = pd.concat(
    pd.DataFrame({"step": step, "item": range(N), "score": own}) for step, own in BY_STEP.items()
).reset_index(drop=True)


def points(result, key="value"):
    return [{point["x"]: point[key] for point in c["points"]} for c in result.extra["curves"]]


def test_the_plateau_is_the_first_point_that_no_later_one_beats():
    result = howsure.compare(LONG.sample(frac=1, random_state=0), x="step")
    (curve,) = result.extra["curves"]
    assert points(result) == [{step: own.mean() for step, own in BY_STEP.items()}]
    assert (curve["plateau"]["x"], curve["plateau"]["falls"], curve["paired"]) == (300, False, True)
    later = [howsure.compare({"a": BY_STEP[300], "b": BY_STEP[step]}) for step in (400, 500)]
    assert curve["plateau"]["most_gain"] == max(each.comparisons[0].high for each in later)
    (last_gain,) = (c for c in result.comparisons if "200" in c.baseline and "400" in c.system)
    flips = int((BY_STEP[400] - BY_STEP[200]).sum())
    assert last_gain.p_adjusted == approx(3 * stats.binomtest(flips, flips).pvalue)
    text = " ".join(str(result).split())
    assert "No further gain is shown from step 300 on, by paired tests." in text
    assert text.count("●") == 5
    assert "░" in text


def test_a_curve_that_still_gains_one_that_falls_and_one_of_losses():
    rising = howsure.compare(LONG[LONG["step"] <= 300], x="step")
    assert rising.extra["curves"][0]["plateau"] is None
    assert "gain is shown up to the last point" in str(rising)
    (falling,) = howsure.compare(LONG, x="step", lower_is_better=True).extra["curves"]
    assert (falling["plateau"]["x"], falling["plateau"]["falls"]) == (100, True)


def test_a_gain_within_the_margin_does_not_count():
    scores = {f"step={step}": 0.5 + LUCK / 10 + step / 1000 for step in range(4)}
    assert howsure.compare(scores, x="step").extra["curves"][0]["plateau"] is None
    assert howsure.compare(scores, x="step", margin=0.01).extra["curves"][0]["plateau"]["x"] == 0


@pytest.mark.parametrize(
    "source",
    [
        LONG.assign(step="checkpoint-" + LONG["step"].astype(str)),
        LONG.rename(columns={"step": "Step"}).assign(model="m"),
        LONG.drop(columns="item"),
        {f"run/checkpoint-{step}": own for step, own in BY_STEP.items()},
        {f"global_step{step}_lr1e-4": own for step, own in BY_STEP.items()},
        {f"m(shots=5,step={step / 1000}k)": own for step, own in BY_STEP.items()},
        {str(step): own for step, own in BY_STEP.items()},
    ],
)
def test_every_way_of_saying_the_step_gives_one_curve(source):
    assert points(howsure.compare(source, x="step")) == points(howsure.compare(LONG, x="step"))


@pytest.mark.parametrize("name", ["epoch", "size"])
def test_a_column_whose_name_has_another_role(name):
    found = howsure.compare(LONG.rename(columns={"step": name}), x=name)
    assert points(found) == points(howsure.compare(LONG, x="step"))


def test_wide_tables_and_a_file_for_each_model_give_a_curve_each():
    wide = LONG.rename(columns={"score": "small"}).assign(
        large=lambda rows: rows["small"] | (rows["item"] > 0)
    )
    files = [
        write(f"{name}.csv", wide[["step", "item", name]].to_csv(index=False))
        for name in ("small", "large")
    ]
    for result in (howsure.compare(wide, x="step"), howsure.compare(*files, x="step")):
        assert [curve["series"] for curve in result.extra["curves"]] == ["small", "large"]
        assert points(result)[1] == wide.groupby("step")["large"].mean().to_dict()


def test_sizes_are_read_from_names_and_a_system_with_none_stands_beside():
    names = ["llama-7b-chat", "llama-70B-chat", "qwen2.5-500M", "qwen2.5-1.5b", "gpt-4"]
    result = howsure.compare(dict(zip(names, BY_STEP.values(), strict=True)), x="size")
    assert [curve["series"] for curve in result.extra["curves"]] == ["llama-chat", "qwen2.5"]
    assert list(map(list, points(result))) == [[7e9, 7e10], [5e8, 1.5e9]]
    assert "gpt-4" in note(result, "not-on-curve")
    with pytest.raises(HowsureError, match="more than one size"):
        howsure.compare({"q-7b-1m": [0, 1], "q-1b": [1, 1]}, x="size")


def test_a_gate_and_a_baseline_work_as_without_it():
    options = {"baseline": "step=500", "fail_on": "worse"}
    named = {f"step={step}": own for step, own in BY_STEP.items()}
    drawn, usual = howsure.compare(named, x="step", **options), howsure.compare(named, **options)
    assert (drawn.comparisons, drawn.gate) == (usual.comparisons, usual.gate)
    assert drawn.extra["curves"][0]["plateau"]["x"] == 300


def priced(**costs):
    """Each system's step in `BY_STEP`, and its cost."""
    rng = np.random.default_rng(1)
    return pd.concat(
        pd.DataFrame(
            {"system": name, "item": range(N), "score": BY_STEP[step]}
            | {"cost": cost * (1 + rng.random(N)) if cost % 1 else cost}
        )
        for name, (step, cost) in costs.items()
    ).reset_index(drop=True)


@pytest.mark.parametrize("part", [0, 0.5], ids=["stated", "measured"])
def test_the_frontier_keeps_all_that_is_not_shown_to_be_beaten_on_both(part):
    table = priced(
        cheap=(100, 1 + part), wasteful=(200, 9 + part), good=(400, 4 + part), close=(300, 6 + part)
    )
    result = howsure.compare(table, x="cost", bounds=(0, 1))
    (curve,) = result.extra["curves"]
    found = {point["system"]: point["frontier"] for point in curve["points"]}
    assert found == {"cheap": True, "good": True, "close": True, "wasteful": False}
    assert [p["x"] for p in curve["points"]] == approx(sorted(table.groupby("system").cost.mean()))
    assert (curve["points"][0]["x_low"] is not None) == bool(part)
    assert "cheap, good, close" in " ".join(str(result).split())
    assert "beaten on both" in result.to_html()


def test_a_papers_table_with_prices():
    rows = "system,accuracy,n,price\nbig,90,1000,10\nsmall,70,1000,1\nold,60,1000,5\n"
    (frontier,) = points(howsure.compare(write("paper.csv", rows), x="price"), "frontier")
    assert frontier == {1: True, 5: False, 10: True}


def test_runs_against_a_setting_and_against_cost(server):
    task, spec = echo_task(), server.model
    models = {"cold": f"{spec}(price=[1, 1])", "hot": f"{spec}(temperature=1, price=[5, 5])"}
    ran = howsure.run(task, model=models, x="temperature")
    assert list(points(ran)[0]) == [0, 1]
    assert points(howsure.compare("runs", x="temperature")) == points(ran)
    for result in (
        howsure.run(task, model=models, x="cost"),
        howsure.compare("runs", x="cost"),
        howsure.score("runs", x="cost"),
    ):
        cheap, dear = points(result)[0]
        assert dear == approx(5 * cheap)


def test_an_x_that_no_system_has_is_refused_before_any_model_is_asked(server):
    with pytest.raises(HowsureError, match="--x stepp needs systems that differ"):
        howsure.run(echo_task(), model=server.spec, vary="temperature=0,1", x="stepp")
    assert not server.bodies


def test_pythia_has_a_curve_with_bands_for_each_size(data):
    path = data / "pythia/zero_shot_by_checkpoint.csv"
    result = howsure.compare(path, x="step", task="arc_easy", metric="acc")
    rows = pd.read_csv(path).query("task == 'arc_easy' and metric == 'acc'")
    assert {curve["series"] for curve in result.extra["curves"]} == set(rows["model"])
    for curve in result.extra["curves"]:
        own = rows[rows["model"] == curve["series"]].sort_values("step")
        assert [p["x"] for p in curve["points"]] == own["step"].tolist()
        assert [p["high"] for p in curve["points"]] == approx(
            (own["value"] + 1.959964 * own["stderr"]).tolist()
        )
    text, page = str(result), result.to_html()
    assert text.count("log scale") == " ".join(text.split()).count("by unpaired tests") == 7
    assert max(map(len, text.splitlines())) <= 80
    assert page.count("<polygon") == 7
    assert "░" not in page + result.to_markdown()
    assert "not-on-curve" not in codes(result)


@pytest.mark.parametrize(
    ("cells", "read"),
    [
        (["$.50", "$2.00"], [0.5, 2]),
        (["4bit", "8bit"], [4, 8]),
        (["bias=-2", "bias=1"], [-2, 1]),
        (["700M", "1.4B"], [7e8, 1.4e9]),
        (["900ms", "1.5s"], None),
        (["700MB", "1.4GB"], None),
    ],
)
def test_a_column_of_words_is_read_only_if_all_are_worded_alike(cells, read):
    table = pd.DataFrame({"level": cells, "accuracy": [0.5, 0.6], "n": 100})
    if read:
        assert list(points(howsure.compare(table, x="level"))[0]) == read
    else:
        with pytest.raises(HowsureError, match="is not a number"):
            howsure.compare(table, x="level")


@pytest.mark.parametrize(
    ("name", "x"),
    [("Qwen-1_8B", "size"), ("temperature0_7", "temperature"), ("step=1,000", "step")],
)
def test_a_name_that_reads_two_ways_is_refused(name, x):
    with pytest.raises(HowsureError, match="more than one"):
        howsure.compare({name: [0, 1], f"m({x}=2)": [1, 1]}, x=x)


def test_other_marks_of_progress_do_not_split_a_curve():
    olmo = [f"{model}-step{at}000-tokens{4 * at}B" for model in "ab" for at in (1, 2)]
    lightning = ["epoch=0-step=500", "epoch=0-step=1000", "epoch=1-step=1500"]
    for names, series in ((olmo, ["a", "b"]), (lightning, [""])):
        result = howsure.compare(dict(zip(names, BY_STEP.values(), strict=False)), x="step")
        assert [curve["series"] for curve in result.extra["curves"]] == series
        assert "one-curve" not in codes(result)
    assert "one-curve" in codes(howsure.compare({"a-1b": [0, 1], "b-2b": [1, 1]}, x="size"))


def test_steps_with_items_of_their_own_are_no_metric():
    own_ids = LONG.assign(item=range(len(LONG)))
    (curve,) = howsure.compare(own_ids, x="step", unpaired=True).extra["curves"]
    assert (len(curve["points"]), curve["paired"]) == (5, False)


def test_with_no_intervals_there_is_no_plateau():
    table = pd.DataFrame({"step": [1, 2, 3], "perplexity": [1e6, 50, 9], "stderr": 0})
    result = howsure.compare(table, x="step")
    assert [result.extra["curves"][0][key] for key in ("plateau", "tested")] == [None, False]
    assert "cannot be tested" in str(result)
    assert "log │" in str(result)
    assert "perplexity, lower is better, log scale" in result.to_html()


def test_a_noisy_curve_says_so_first_and_promises_no_more_than_full_marks():
    rows = [
        {"step": step, "seed": seed, "item": item, "score": int(item < right)}
        for step, by_seed in {25: (19, 20, 21), 50: (20, 38, 39)}.items()
        for seed, right in enumerate(by_seed)
        for item in range(40)
    ]
    text = " ".join(str(howsure.compare(rows, x="step")).split())
    assert "The data are too noisy to tell where the gains end. None is shown from step 25" in text
    assert "up to 50.0 points better" in text
