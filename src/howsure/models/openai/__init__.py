"""The `openai:` back end, for any server that speaks that protocol."""
