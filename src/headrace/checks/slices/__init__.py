"""What a line depends on, or what depends on it."""
