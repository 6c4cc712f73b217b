"""Taint findings and their paths, in each format."""
