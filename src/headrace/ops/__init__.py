"""The standard operations, over plain arrays."""
