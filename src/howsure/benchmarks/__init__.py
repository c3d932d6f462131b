"""Built-in tasks, and users' own."""
