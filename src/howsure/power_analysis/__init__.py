"""`power`: the items, effect or power of an experiment, given the other two."""
