"""Parity tests and timings on an NVIDIA GPU."""
