"""The `hf:` back end, which is all that knows torch and transformers."""
