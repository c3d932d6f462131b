"""Padding stays near what was seen: for Pearson, kappa and a judge's calibrated ratings."""

import numpy as np
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import howsure
from howsure.judging.calibration import calibrate


def width(figure):
    return figure.high - figure.low


def test_pearson_on_clean_data_is_near_fishers_interval():
    gold, noise = np.random.default_rng(0).normal(size=(2, 300))
    said = gold + 0.15 * noise
    ours, padded = (
        howsure.score(said, references=gold, metric="pearson", method=method).estimates[0]
        for method in (None, "padded")
    )
    fisher = width(stats.pearsonr(said, gold).confidence_interval())
    assert 0.9 < width(ours) / fisher < 1.4
    assert width(padded) > 10 * fisher


def test_raters_who_stay_close_get_an_interval_like_the_bootstraps():
    rng = np.random.default_rng(0)
    felt = (rng.normal(6, 1.6, (300, 1)) + rng.normal(0, 0.4, (300, 2))).round().clip(1, 10)
    drawn = [
        cohen_kappa_score(*felt[rng.integers(300, size=300)].T, weights="quadratic")
        for _ in range(200)
    ]
    item, rater = np.indices(felt.shape).reshape(2, -1)
    table = {"item": item, "rater": rater, "label": felt.ravel().astype(int)}
    found = howsure.agree(table, metric="cohen_kappa_quadratic").estimates[0]
    assert 0.85 < width(found) / (2 * 1.96 * np.std(drawn)) < 1.25


def test_a_calibrated_difference_of_ratings_is_as_sure_as_the_judges_errors_allow():
    rng = np.random.default_rng(0)
    human = rng.normal(0.4, 1.5, 2000).round()
    judge = human + rng.normal(0, 0.7, 2000).round()
    labels = np.where(np.arange(2000) < 50, human, np.nan)
    ours, padded = (calibrate(judge, labels, (-9, 9), 0.95, whole=w).found for w in (False, True))
    plain = 2 * 1.96 * stats.sem((human - judge)[:50])
    assert 0.8 < width(ours) / plain < 1.25
    assert width(padded) > 2 * plain
