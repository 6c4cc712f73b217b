"""Andersen's points-to analysis, field-sensitive by byte offset, with the call graph built on the fly."""
