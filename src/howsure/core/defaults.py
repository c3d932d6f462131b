"""Default values and choices of options, kept apart so that `--help` imports nothing heavy."""

LEVEL = 0.95
POWER = 0.8
SEED = 0
RESAMPLES = 10_000
FUNCTION_RESAMPLES = 1000
"""For a user's corpus metric, whose function is called once for each."""
MOST_RESAMPLES, HIGHEST_LEVEL = 10_000_000, 0.999999
NO_RESAMPLING = MOST_RESAMPLES
"""In place of a number of resamples where none is drawn, so that no level is refused for it."""
LARGEST_SCORE = 1e50
CORRECTION = "holm"
OUT = "runs"
FAILED = ("retry", "wrong", "skip")
"""What may become of items whose requests failed. The first is the default."""

PADDED = "padded"
METHODS = ("normal", "bootstrap", "bca", PADDED)
TESTS = ("mcnemar", "mcnemar-chi2", "wilcoxon", "t", "permutation", "bootstrap", "mann-whitney")
CORRECTIONS = ("holm", "bh", "none")
GATES = ("worse", "unproven")
GATE_BY = ("interval", "score")
"""What must clear a floor. The first is the default."""

RANK_METHODS = ("sandwich", "bootstrap")
RANK_RESAMPLES, MOST_RANK_RESAMPLES = 1000, 100_000
SCALES = ("nominal", "ordinal", "interval", "ratio")
AGREEMENT_BAR = 0.6
RELIABILITY_BAR, VALIDITY_BAR = 0.8, 0.5
NEGLIGIBLE_SHARE = 0.01
"""Of items that are contaminated, or duplicates."""
TOP = 10

MAX_TOKENS, CONVERSATION_TOKENS = 256, 1024
MAX_STEPS = 10
MOST_TOKENS, HIGHEST_TEMPERATURE = 10_000_000, 100
SHOWN = 10
KINDS_SHOWN = ("wrong", "right", "unparsed", "cut", "failed", "fixed", "broken", "flaky")
JUDGE_TOKENS = 1024
CRITERIA = 6

ANNOTATION_MODES = ("pairwise", "rate", "checklist", "label", "arena")
ANNOTATIONS = "annotations.db"
HOST, PORT = "127.0.0.1", 8765
VIEW_PORT = 8766
RATING_STEPS = 5
RATERS_PER_ITEM = 3
HOLD_MINUTES = 30.0
MAX_PROMPT = 4000
PROMPTS_PER_HOUR = 60
ARENA_TOKENS = 512
ARENA_SECONDS = 100.0

NGRAM, MIN_WORDS = 13, 8
EMBEDDER, SIMILARITY = "sentence-transformers/all-MiniLM-L6-v2", 0.75
