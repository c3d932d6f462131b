"""The registry of metrics, and a file for each."""
