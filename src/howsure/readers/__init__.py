"""Users' files and in-memory data, read as they were saved."""
