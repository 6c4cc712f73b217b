"""Headrace's benchmarks. Run them with `python -m benchmarks [SECTION...]` from the repository's root."""
