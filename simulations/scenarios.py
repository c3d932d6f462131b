"""What the coverage study simulates, and what each scenario is held to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from simulations import draws, populations
from simulations.draws import means, predictions, rates, seeds

SIZES = (30, 100, 1000)


@dataclass(frozen=True)
class Scenario:
    name: str
    draw: Callable
    method: str | None = None
    """The `--method` that is the textbook's, where an experiment brings no textbook of its own."""
    sizes: tuple[int, ...] = SIZES
    real: bool = False
    floor: float = 0.93
    exempt_up_to: int = 0
    """The largest n at which the docs and a note say that the interval may be too narrow."""
    slice: str | None = None
    mean: bool = True
    """Whether it is a mean, whose width has a target."""
    power_at: int | None = None
    """The n at which its power has a target."""
    quick: int | None = None
    """How many replications the tests run, where the usual number would be slow."""


def _squad():
    return populations.squad()[0]


_IMBALANCED = partial(populations.classes, (0.85, 0.15), (0.88, 0.93))
_FOUR = partial(populations.classes, (0.5, 0.25, 0.15, 0.1), (0.75, 0.85))
SIMILARITIES = partial(populations.similarities, 0.01)
HIGH = partial(populations.similarities, 0.01, 0.95)
FIVE, TEN = partial(populations.ratings, 5, 0.28), partial(populations.ratings, 10, 0.26)
PROBLEMS = partial(populations.sampled_problems, 0.53)
_CLUSTERS = {"method": "normal", "floor": 0.92}
_CORPUS = {"method": "normal", "mean": False}
_TABLE = {"method": "bootstrap", "mean": False}
_FUNCTION = {"method": "bootstrap", "mean": False, "sizes": (30, 100), "quick": 40}
_MACRO = "macro over subject"

SCENARIOS = (
    Scenario("0/1, rates 0.02 to 0.98", rates(0.02, 0.98)),
    Scenario("0/1, rates 0.9 to 0.995", rates(0.9, 0.995)),
    Scenario("0/1, MMLU", means(populations.mmlu), real=True),
    Scenario("0/1, unpaired", rates(0.02, 0.98, unpaired=True)),
    Scenario("similarities near 0.88", means(SIMILARITIES), power_at=100),
    Scenario("similarities, unpaired", means(SIMILARITIES, unpaired=True)),
    Scenario("similarities near 0.95, unpaired", means(HIGH, unpaired=True)),
    Scenario("ratings of 1 to 5", means(FIVE, bounds=(1, 5))),
    Scenario(
        "ratings of 1 to 10", means(TEN, bounds=(1, 10)), sizes=(30, 50, 100, 1000), power_at=50
    ),
    Scenario("ratings of 1 to 10, unpaired", means(TEN, bounds=(1, 10), unpaired=True)),
    Scenario("n problems by 32 samples", means(PROBLEMS), power_at=30),
    Scenario("CRUXEval pass rates", means(populations.cruxeval), real=True),
    Scenario("SQuAD F1", means(_squad, bounds=(0, 1)), real=True),
    Scenario("SummEval ratings", means(populations.consistency, bounds=(1, 5)), real=True),
    Scenario("near 1, with a long tail", means(populations.rare_failures)),
    Scenario("near 1, with a long tail, unpaired", means(populations.rare_failures, unpaired=True)),
    Scenario("total failures on 2%", means(populations.small_gains), exempt_up_to=100),
    Scenario(
        "total failures on 2%, `--method padded`",
        means(populations.small_gains, method="padded"),
        exempt_up_to=100,
    ),
    Scenario("unbounded, mild skew", means(populations.mildly_skewed)),
    Scenario("unbounded, log-normal", means(populations.log_normal), exempt_up_to=100),
    Scenario(
        "token counts, 1% runaways",
        means(populations.token_counts),
        sizes=(30, 200, 1000, 5000),
        exempt_up_to=1000,
    ),
    Scenario("n clusters, SQuAD articles", draws.articles, real=True, **_CLUSTERS),
    Scenario("n clusters, 0/1", draws.clustered_rates(few=False), **_CLUSTERS),
    Scenario("8 unequal clusters", draws.clustered_rates(few=True), "normal", exempt_up_to=1000),
    Scenario("macro average of 5 strata", draws.strata, slice=_MACRO),
    Scenario(
        "macro average of 57 subjects", draws.subjects, sizes=(570,), slice=_MACRO, power_at=570
    ),
    Scenario("macro average of ratings, 10 subjects", draws.rated_subjects, slice=_MACRO),
    Scenario("1 seed each", seeds((1, 1))),
    Scenario("1 seed against 2", seeds((1, 2))),
    Scenario("1 seed against 3", seeds((1, 3))),
    Scenario("2 seeds", seeds((2, 2))),
    Scenario("3 seeds", seeds((3, 3))),
    Scenario("5 seeds", seeds((5, 5))),
    Scenario("2 seeds, one SD 3 times the other", seeds((2, 2), (0.21, 0.07))),
    Scenario("3 seeds, one SD 3 times the other", seeds((3, 3), (0.21, 0.07))),
    Scenario("2 seeds against 5 steadier ones", seeds((2, 5), (0.21, 0.07))),
    Scenario("3 seeds that differ by luck alone", seeds((3, 3), (0, 0))),
    Scenario("3 seeds, even classes", seeds((3, 3), mcc=True), mean=False),
    Scenario("n/10 whole runs", draws.whole_runs),
    Scenario("stopping early, 0/1", rates(0.3, 0.9, until_decided=True), mean=False),
    Scenario("stopping early, SQuAD F1", means(_squad, until_decided=True), real=True, mean=False),
    Scenario("stopping early, similarities", means(SIMILARITIES, until_decided=True), mean=False),
    Scenario(
        "stopping early, near 1 with a long tail",
        means(populations.rare_failures, until_decided=True),
        mean=False,
    ),
    Scenario("15% positives", predictions(_IMBALANCED, "f1", "mcc"), **_TABLE),
    Scenario(
        "SQuAD 2.0 abstentions",
        predictions(populations.abstentions, "f1", "mcc"),
        real=True,
        **_TABLE,
    ),
    Scenario("four unequal classes", predictions(_FOUR, "macro_f1", "mcc"), **_TABLE),
    Scenario(
        "no outliers, values", predictions(populations.without_outliers, "pearson"), **_CORPUS
    ),
    Scenario(
        "SummEval qualities, values",
        predictions(populations.qualities, "pearson"),
        real=True,
        **_CORPUS,
    ),
    Scenario(
        "gross outliers, values", predictions(populations.with_outliers, "pearson"), **_CORPUS
    ),
    Scenario(
        "SummEval qualities, ranks",
        predictions(populations.qualities, "spearman"),
        real=True,
        exempt_up_to=100,
        mean=False,
    ),
    Scenario(
        "gross outliers, ranks",
        predictions(populations.with_outliers, "spearman"),
        exempt_up_to=100,
        mean=False,
    ),
    Scenario("WMT22 lines", draws.translations(documents=False), real=True, **_CORPUS),
    Scenario(
        "n clusters, WMT22 documents",
        draws.translations(documents=True),
        real=True,
        floor=0.92,
        **_CORPUS,
    ),
    Scenario("documents of unequal length", draws.documents, **_CORPUS),
    Scenario("a corpus function, pooled errors", draws.corpus_function("error_rate"), **_FUNCTION),
    Scenario("a corpus function, a median", draws.corpus_function("median"), **_FUNCTION),
    Scenario(
        "n clusters, a corpus function",
        draws.corpus_function("error_rate", clustered=True),
        **{**_FUNCTION, "sizes": (30,), "floor": 0.92},
    ),
)
BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}

KNOWN_WIDE = {
    ("0/1, rates 0.9 to 0.995", 1000, "difference"),
    ("similarities near 0.95, unpaired", 100, "score"),
    ("similarities near 0.95, unpaired", 1000, "score"),
    ("SummEval ratings", 1000, "score"),
    ("near 1, with a long tail", 100, "difference"),
    ("near 1, with a long tail", 1000, "difference"),
    ("near 1, with a long tail, unpaired", 100, "difference"),
    ("total failures on 2%", 1000, "difference"),
    ("total failures on 2%, `--method padded`", 1000, "difference"),
    ("2 seeds, one SD 3 times the other", 100, "score"),
    ("3 seeds that differ by luck alone", 100, "difference"),
    ("3 seeds that differ by luck alone", 1000, "score"),
    ("3 seeds that differ by luck alone", 1000, "difference"),
}
"""These miss the target for width. The table marks them, and docs/coverage.md says why."""
