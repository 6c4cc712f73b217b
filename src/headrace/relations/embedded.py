"""Rules that are part of Headrace's own analyses, over columns of 32-bit words."""

import pickle
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from headrace import lang as hr
from headrace.backends.cache import cached, generator_digest
from headrace.ops.arrays import Integers, Words

if TYPE_CHECKING:
    from headrace.relations.rules import RuleProgram


class Rules:
    """Every column is `unsigned`. The text is read, and the engine imported, at the first use."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _program(self) -> "RuleProgram":
        def read() -> bytes:
            from headrace.relations.reading import parse_rules

            return pickle.dumps(parse_rules(self._text))

        # Importing the parser takes longer than most of these rules do.
        program: RuleProgram = pickle.loads(
            cached((self._text, generator_digest("relations", "relations/syntax")), read)
        )
        return program

    def solve(self, device: hr.Device, **inputs: Sequence[Integers] | Words) -> dict[str, list[Words]]:
        """Each input and each output is a sequence of columns. An output's rows are distinct and ascending."""
        from headrace.relations.columns import Tuples
        from headrace.relations.engine import evaluate

        given = {name: Tuples(len(columns[0]), list(columns)) for name, columns in inputs.items()}
        outputs = evaluate(self._program, given, device=device).outputs
        return {name: [np.asarray(column) for column in rows.columns] for name, rows in outputs.items()}
