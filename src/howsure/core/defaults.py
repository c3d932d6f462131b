"""Defaults and choices, apart from all else so that `--help` imports nothing heavy."""

LEVEL = 0.95
POWER = 0.8
SEED = 0
RESAMPLES = 10_000
CORRECTION = "holm"
OUT = "runs"

METHODS = ("normal", "bootstrap", "bca")
TESTS = ("mcnemar", "mcnemar-chi2", "wilcoxon", "t", "permutation", "bootstrap", "mann-whitney")
CORRECTIONS = ("holm", "bh", "none")
GATES = ("worse", "unproven")

CONCURRENCY = 8
TIMEOUT = 300.0
RETRIES = 4
MAX_TOKENS = 256
SAMPLING_TEMPERATURE = 0.7
"""For `--samples`, which at temperature 0 would all be the same."""
SHOWN = 10
