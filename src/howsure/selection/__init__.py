"""Choosing among many systems: sweeps of settings, and finding the best with little work."""
