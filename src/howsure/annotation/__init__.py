"""Collecting people's judgments in a browser."""
