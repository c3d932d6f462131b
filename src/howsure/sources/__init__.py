"""Scores that exist already: runs, other tools' logs and tables, and merging them."""
