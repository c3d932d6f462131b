"""`howsure view`: runs, their verdicts and their items, in a browser."""
