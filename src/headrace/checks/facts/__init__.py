"""The relations that a query can read from a C program. Each is computed when it is first asked for."""

from headrace.checks.facts.schema import SCHEMA, facts_of, inputs_of
from headrace.checks.facts.subject import Subject

__all__ = ["SCHEMA", "Subject", "facts_of", "inputs_of"]
