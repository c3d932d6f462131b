"""The registry of tasks: a file for each benchmark, and users' own from TOML or a table."""
