"""A Python kernel, with every function that it calls, as a program."""

from headrace.errors import Diagnostic, KernelError
from headrace.ir.nodes import Program
from headrace.ir.validation import validate
from headrace.lang.scope import Scope
from headrace.lang.source import SourceFunction
from headrace.lang.statements import Statements


def lower(entry: SourceFunction, workgroup_size: int) -> Program:
    names = {entry: entry.name}
    pending, taken = [entry], {entry.name}

    def name_of(callee: SourceFunction) -> str:
        if callee not in names:
            # A factory makes many functions of one name.
            names[callee] = f"{callee.name}${len(names)}" if callee.name in taken else callee.name
            taken.add(callee.name)
            pending.append(callee)
        return names[callee]

    errors: list[Diagnostic] = []
    first, *others = [Statements(Scope(source, name_of), errors).function(names[source]) for source in pending]
    program = Program(first, tuple(others), workgroup_size)
    if errors:
        errors += validate(program)
        raise KernelError(sorted(dict.fromkeys(errors), key=lambda error: (error.file, error.line)))
    return program
