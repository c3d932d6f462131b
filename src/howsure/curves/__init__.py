"""Scores against steps, size, a setting or cost."""
