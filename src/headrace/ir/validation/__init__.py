"""The proof of the validator's verdict, which back ends demand.

A warm start launches compiled kernels without looking at their IR, so this module imports that only when it must.
"""

import hashlib
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from headrace.errors import KernelError
from headrace.ir.types import Type

if TYPE_CHECKING:
    from headrace.ir.nodes import Program


class Signature(NamedTuple):
    name: str
    parameters: dict[str, Type]


class ValidatedProgram:
    """A program that passed `validate`."""

    def __init__(self, program: "Program") -> None:
        from headrace.ir import nodes, walk
        from headrace.ir.validation.program import validate

        if errors := validate(program):
            raise KernelError(errors)
        self.program = program
        self.entry = program.entry
        self.signature = Signature(self.entry.name, {each.name: each.type for each in self.entry.parameters})
        self.workgroup_size = program.workgroup_size
        self.functions = walk.called_functions(program)
        kinds = {
            type(each) for function in (self.entry, *self.functions.values()) for each in walk.statements(function.body)
        }
        self.has_barrier = nodes.Barrier in kinds
        self.has_loops = nodes.For in kinds or nodes.Loop in kinds
        self.runs_by_workgroup = self.has_barrier or bool(self.entry.workgroup_arrays)
        """Whether its invocations must be run a whole workgroup at a time."""

    @cached_property
    def digest(self) -> str:
        """Equal for programs that differ only in their locations."""
        from headrace.ir.printer import format_program

        return hashlib.sha256(format_program(self.program).encode()).hexdigest()
