"""A quick, seeded slice of the coverage study. `make coverage-study` runs all of it."""

from dataclasses import replace
from functools import partial

import pytest

from simulations import (
    answer_losses,
    choosing,
    clustered_groups,
    divergences,
    flags,
    floors,
    gates,
    groups,
    judges,
    latencies,
    plans,
    raters,
    structured,
)
from simulations.parts import PARTS
from simulations.scenarios import BY_NAME, SCENARIOS
from simulations.study import broken_promises, simulate

REPLICATIONS = 200
SLACK = 0.04
"""About two standard errors of so short a run."""


def faults(scenario, n, replications=REPLICATIONS, slack=SLACK):
    cells = simulate(replace(scenario, method=None), n, replications)
    return [fault for cell in cells for fault in broken_promises(cell, scenario, slack)]


def by_method(name, method):
    def draw(rng, n, null):
        experiment = BY_NAME[name].draw(rng, n, null)
        return replace(experiment, call=partial(experiment.call, method=method))

    return replace(BY_NAME[name], draw=draw)


@pytest.mark.parametrize(
    "scenario", [s for s in SCENARIOS if not s.exempt_up_to], ids=lambda s: s.name
)
def test_defaults_keep_their_promises(scenario, request):
    if scenario.real:
        request.getfixturevalue("data")
    n = scenario.power_at or 30
    few = scenario.quick or (50 if n >= 500 else None)
    assert (faults(scenario, n, few, 2 * SLACK) if few else faults(scenario, n)) == []


def test_the_study_catches_an_interval_that_is_too_narrow():
    found = faults(by_method("0/1, rates 0.9 to 0.995", "normal"), 30)
    assert any("score interval covers" in fault for fault in found)


def test_the_study_catches_an_interval_that_is_too_wide():
    found = " ".join(faults(by_method("similarities near 0.88", "padded"), 100))
    assert ("times as wide" in found, "power is 0%" in found) == (True, True)


@pytest.mark.parametrize("name", [name for name in gates.SCENARIOS if "57" not in name])
def test_gates_seldom_err(name):
    assert gates.broken_promises(name, gates.simulate(name, 50), 2 * SLACK) == []


@pytest.mark.parametrize(
    "name", [*plans.SCENARIOS, "log_loss, 20 Newsgroups", "macro_f1, 50 labels"]
)
def test_power_delivers(name, request):
    if plans.PLANS[name].real:
        request.getfixturevalue("data")
    _, delivered = plans.simulate(name, REPLICATIONS, pilots=10)
    assert plans.broken_promises(name, delivered, 1.5 * SLACK) == []


@pytest.mark.parametrize("name", judges.JUDGES)
def test_calibrated_scores_are_covered(name, request):
    if name in judges.REAL:
        request.getfixturevalue("data")
    assert judges.calibration(name, 30, REPLICATIONS)[0, 0] >= judges.FLOOR - SLACK


@pytest.mark.parametrize("scenario", raters.SCENARIOS, ids=lambda s: s.name)
def test_ratings_ranks_and_agreement_keep_their_promises(scenario, request):
    if scenario.real:
        request.getfixturevalue("data")
    shares = raters.simulate(scenario, 30, REPLICATIONS)
    assert raters.broken_promises(scenario.name, 30, shares, SLACK) == []


def test_a_guessing_rater_is_flagged():
    name = next(iter(flags.JOBS))
    assert flags.broken_promises(name, flags.simulate(name, 20), SLACK) == []


def test_the_table_marks_a_width_that_misses_its_target():
    cells = simulate(by_method("similarities near 0.88", "padded"), 100, 40)
    text, broken = PARTS["Scores and differences"].report({"any": cells}, whole=False)
    assert (f"**{cells[0].difference_width:.2f}**" in text, bool(broken)) == (True, True)


@pytest.mark.parametrize("name", latencies.SCENARIOS)
def test_latency(name):
    assert latencies.broken_promises(name, 100, latencies.simulate(name, 100, 120), 0.05) == []


@pytest.mark.parametrize("name", ["accuracy, equal weights", "TER, by size"])
def test_a_group_of_subtasks(name):
    assert groups.broken_promises(name, 100, groups.simulate(name, 100, 100), 0.06) == []


@pytest.mark.parametrize("name", ["0/1 at 0.9", "5 samples, some items flaky"])
def test_a_system_at_its_floor(name):
    assert floors.broken_promises(name, 60, floors.simulate(name, 60, 100), 0.03) == []


def test_all_of_k_tries():
    name = next(iter(floors.ALL_OF_K))
    assert groups.broken_promises(name, 100, floors.simulate_all_of_k(name, 100, 100), 0.07) == []


def test_subtasks_as_clusters():
    name = clustered_groups.SUBTASKS
    assert groups.broken_promises(name, 10, clustered_groups.simulate(name, 10, 60), 0.08) == []


@pytest.mark.parametrize("name", answer_losses.SCENARIOS)
def test_the_perplexity_of_an_answer(name):
    shares = answer_losses.simulate(name, 100, 150)
    assert answer_losses.broken_promises(name, 100, shares, 0.05) == []


@pytest.mark.parametrize("name", divergences.SCENARIOS)
def test_divergence_from_a_baseline(name):
    assert groups.broken_promises(name, 100, divergences.simulate(name, 100, 150), 0.06) == []


@pytest.mark.parametrize(
    "name",
    [
        "span_f1, near 0.9",
        "wer, near 3%",
        "auroc, in clusters",
        "log_loss, calibrated",
        "ece, both calibrated",
        "macro_f1, 12 labels",
    ],
)
def test_the_padded_jackknife(name):
    assert structured.broken_promises(name, 100, structured.simulate(name, 100, 100), 0.07) == []


@pytest.mark.parametrize(
    ("cell", "replications"),
    [
        (("pick-best", choosing.HAIR), 20),
        (("winner", "20 equal"), 60),
        (("winner", choosing.FAR_AHEAD), 30),
        *((("stopping", name), 40) for name in choosing.TIES),
        (("sampled", 0.6, 400), 60),
        (("plateau",), 40),
    ],
    ids=str,
)
def test_choosing_among_many(cell, replications):
    assert choosing.broken_promises(cell, choosing.simulate(*cell, replications), 0.06) == []


@pytest.mark.parametrize("name", choosing.REAL)
def test_the_work_of_picking_the_best_on_real_benchmarks(name, data):
    cell = "pick-best", name
    assert choosing.broken_promises(cell, choosing.simulate(*cell, 15), 0.02) == []
