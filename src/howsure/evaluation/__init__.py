"""One pipeline for `run` and `score`: prepare, plan, infer, parse, score."""
