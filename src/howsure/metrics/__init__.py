"""Metrics: a row of statistics per item, and a way to reduce weighted rows."""
