"""Bitcode in, and one linked program out, with named columns, types and source names. It knows no analysis."""
