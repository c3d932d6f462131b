"""Run folders, the loop that fills them, and other tools' logs."""
