"""The validator's entry point, and its checks of a program as a whole."""

from collections import Counter
from collections.abc import Iterator

from headrace.errors import Diagnostic, InputError
from headrace.ir.codes import Code
from headrace.ir.fields import describe
from headrace.ir.nodes import Program
from headrace.ir.validation.limits import Limits, Measurement
from headrace.ir.validation.shapes import check_shapes
from headrace.ir.validation.typecheck import TypeChecker
from headrace.ir.validation.uniformity import check_barriers

MAX_WORKGROUP_SIZE = 256
"""WebGPU guarantees no more."""


def validate(program: Program, *, limits: Limits | None = None) -> list[Diagnostic]:
    """Every independent error of a program; none if it is valid. Calls to registered ops are not linked here."""
    require_program(program)
    functions = {function.name: function for function in (*program.functions, program.entry)}
    measured = Measurement(program.entry, functions, limits or Limits())
    errors = [*_check_layout(program), *measured.errors]
    for function in measured.callees_first:
        errors += TypeChecker(function, functions).check()
    if measured.has_barrier:
        errors += check_barriers(measured.callees_first)
    errors += check_shapes(program, measured.callees_first)
    return list(dict.fromkeys(errors))


def require_program(program: object) -> None:
    if not isinstance(program, Program):
        raise InputError(f"The program is {describe(program)}. Give an `ir.Program`, such as a kernel's `.program`.")


def _check_layout(program: Program) -> Iterator[Diagnostic]:
    entry = program.entry
    for name, count in Counter(function.name for function in (entry, *program.functions)).items():
        if count > 1:
            yield Code.DUPLICATE_NAME.at(entry.location, f"{count} functions are named `{name}`", "rename them.")
    if entry.results:
        yield Code.BAD_DECLARATION.at(entry.location, "a kernel returns nothing", "store results in an `Out` buffer.")
    if not 1 <= program.workgroup_size <= MAX_WORKGROUP_SIZE:
        message = f"the workgroup size is {program.workgroup_size}"
        yield Code.BAD_WORKGROUP.at(entry.location, message, f"use a size from 1 to {MAX_WORKGROUP_SIZE}.")
    for function in program.functions:
        for array in function.workgroup_arrays:
            message = f"`{function.name}` declares a workgroup array, but is not the kernel"
            yield Code.BAD_WORKGROUP.at(array.location, message, "declare it in the kernel and pass it as an `Out`.")
