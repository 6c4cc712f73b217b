"""The optimiser. Each pass takes a valid program or function, and gives one that computes the same."""

from collections.abc import Callable
from dataclasses import replace

from headrace.ir.nodes import Function, Program
from headrace.ir.passes.common_subexpressions import share_subexpressions
from headrace.ir.passes.dead_code import remove_dead_code
from headrace.ir.passes.inlining import inline
from headrace.ir.passes.propagation import propagate
from headrace.ir.passes.unreachable import remove_unreachable_code, remove_unreachable_functions
from headrace.ir.validation import ValidatedProgram
from headrace.ir.validation.program import validate


def _in_each_function(*passes: Callable[[Function], Function]) -> Callable[[Program], Program]:
    def stage(program: Program) -> Program:
        functions = [program.entry, *program.functions]
        for each in passes:
            functions = list(map(each, functions))
        return remove_unreachable_functions(replace(program, entry=functions[0], functions=tuple(functions[1:])))

    return stage


STAGES = (
    inline,
    _in_each_function(propagate, remove_unreachable_code, remove_dead_code),
    _in_each_function(share_subexpressions, propagate, remove_dead_code),
)


def optimize(program: Program) -> Program:
    """A valid program that computes the same, with calls inlined, constants folded, and common and dead code removed.

    Raises `KernelError` if the program is not valid.
    """
    program = remove_unreachable_functions(ValidatedProgram(program).program)
    for stage in STAGES:
        # Even a sound rewrite can push a program past one of the validator's limits. Such a stage is skipped.
        if not validate(rewritten := stage(program)):
            program = rewritten
    return program
