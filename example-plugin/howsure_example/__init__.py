"""An example plug-in. pyproject.toml registers each of its parts."""
