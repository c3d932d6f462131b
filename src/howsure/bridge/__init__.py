"""The bridge to lm-evaluation-harness: its tasks, with howsure's models and statistics."""
