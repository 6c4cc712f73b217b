"""The classic analyses of control flow and of data flow, for many functions in one batch."""
