"""Rendering of a result for the terminal, HTML, Markdown and LaTeX. Nothing is computed here."""
