"""`audit`: whether a benchmark is worth using, from many systems' scores on its items."""
