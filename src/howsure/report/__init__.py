"""A result as text. Nothing is computed here."""
