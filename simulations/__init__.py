"""The coverage study: `make coverage-study`."""
