"""`rank`: Bradley-Terry ratings from votes between two systems."""
