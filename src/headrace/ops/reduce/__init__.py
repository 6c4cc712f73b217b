"""The `reduce` family."""
