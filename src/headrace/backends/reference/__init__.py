"""The interpreter, whose behaviour defines the IR."""
