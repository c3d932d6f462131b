"""Studies: a plan of hypotheses, its checklist, its record, and the commands that it sets going."""
