"""The proof of the validator's verdict, which back ends demand.

A warm start launches compiled kernels without looking at their IR, so this module imports that only when it must.
"""

import copy
import hashlib
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from headrace.errors import KernelError
from headrace.ir.types import Type

if TYPE_CHECKING:
    from headrace.ir.additions import Additions
    from headrace.ir.nodes import Program


class Signature(NamedTuple):
    name: str
    parameters: dict[str, Type]


class ValidatedProgram:
    """A program that passed `validate`. `entry` and `functions` are lowered, and are what a back end compiles."""

    def __init__(self, program: "Program", *, checks_bounds: bool = False) -> None:
        from headrace.ir.lowering.program import lower
        from headrace.ir.validation.program import validate

        if errors := validate(program):
            raise KernelError(errors)
        self.program = program
        self.signature = Signature(program.entry.name, {each.name: each.type for each in program.entry.parameters})
        lowered, additions = lower(program, checks_bounds=checks_bounds)
        self.additions: Additions | None = None if additions.is_empty else additions
        self._take(lowered)

    def _take(self, lowered: "Program") -> None:
        from headrace.ir import nodes, walk

        self.lowered, self.entry, self.workgroup_size = lowered, lowered.entry, lowered.workgroup_size
        self.functions = {function.name: function for function in lowered.functions}
        kinds = {type(each) for function in (self.entry, *lowered.functions) for each in walk.statements(function.body)}
        self.has_subgroups = nodes.Subgroup in kinds
        self.has_barrier = nodes.Barrier in kinds or self.has_subgroups
        """Whether its invocations wait for each other, as they also do at a subgroup operation."""
        self.has_loops = nodes.For in kinds or nodes.Loop in kinds
        self.runs_by_workgroup = self.has_barrier or bool(self.entry.workgroup_arrays)
        """Whether its invocations must be run a whole workgroup at a time."""

    def without_subgroups(self) -> "ValidatedProgram":
        """An equal program, with the same digest, for a back end that has no subgroups."""
        from headrace.ir.lowering.subgroups import emulate_subgroups

        if not self.has_subgroups:
            return self
        twin = copy.copy(self)
        twin.digest = self.digest
        twin._take(emulate_subgroups(self.lowered))
        return twin

    @cached_property
    def digest(self) -> str:
        """Equal for programs that compile alike."""
        from headrace.ir.printer import format_program

        return hashlib.sha256(format_program(self.lowered).encode()).hexdigest()
