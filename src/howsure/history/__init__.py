"""A whole benchmark's score from a sample of its items, helped by other systems' scores."""
