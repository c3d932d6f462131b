"""The stored format of a run: its manifest, its journal, and their reader."""
