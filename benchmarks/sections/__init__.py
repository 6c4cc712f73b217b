"""One module per section, each with a `run()` that measures and prints."""
