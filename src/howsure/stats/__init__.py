"""Arrays in, estimates out. No text, files or network."""
