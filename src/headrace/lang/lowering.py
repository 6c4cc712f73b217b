"""Python functions, with every function that they call, as IR."""

import math
from collections.abc import Collection, Sequence

from headrace.errors import Diagnostic, KernelError
from headrace.ir.nodes import Function, Program
from headrace.ir.validation.program import validate
from headrace.lang.scope import Scope
from headrace.lang.source import SourceFunction
from headrace.lang.statements import Statements


def lower(entry: SourceFunction, workgroup_size: int | tuple[int, ...]) -> Program:
    (first, *others), errors = _lower([entry], ())
    shape = workgroup_size if isinstance(workgroup_size, tuple) else (workgroup_size,)
    program = Program(first, tuple(others), math.prod(shape), shape if len(shape) > 1 else ())
    if errors:
        errors += validate(program)
        raise KernelError(sorted(dict.fromkeys(errors), key=lambda error: (error.file, error.line)))
    return program


def lower_functions(roots: Sequence[SourceFunction], reserved: Collection[str]) -> list[Function]:
    """The roots keep their names, and what they call takes none of the reserved ones."""
    functions, errors = _lower(roots, reserved)
    if errors:
        raise KernelError(errors)
    return functions


def _lower(roots: Sequence[SourceFunction], reserved: Collection[str]) -> tuple[list[Function], list[Diagnostic]]:
    names = {root: root.name for root in roots}
    pending, taken = list(roots), {*reserved, *names.values()}

    def name_of(callee: SourceFunction) -> str:
        if callee not in names:
            # A factory makes many functions of one name.
            names[callee] = f"{callee.name}${len(taken)}" if callee.name in taken else callee.name
            taken.add(names[callee])
            pending.append(callee)
        return names[callee]

    errors: list[Diagnostic] = []
    return [Statements(Scope(source, name_of), errors).function(names[source]) for source in pending], errors
