"""The relations that a query can read from a program. Each is computed when it is first asked for."""

from headrace.checks.facts.schema import SCHEMA, facts_of, inputs_of

__all__ = ["SCHEMA", "facts_of", "inputs_of"]
