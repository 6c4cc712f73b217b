"""Chooses the functions that stay functions in native code. Inlining them all can multiply a kernel's size."""

from collections import Counter

from headrace.ir import nodes, walk
from headrace.ir.validation import ValidatedProgram

_LARGE_KERNEL = 2000
"""In statements after inlining. A smaller kernel compiles quickly as one function, and runs best so."""
_LARGE_FUNCTION = 40


def outlined_functions(program: ValidatedProgram) -> set[str]:
    """The large functions that a large kernel calls from several places. A barrier cannot pause a native function."""
    bodies = {name: list(walk.statements(each.body)) for name, each in program.functions.items()}
    entry = list(walk.statements(program.entry.body))
    calls = Counter(
        each.function for body in (entry, *bodies.values()) for each in body if isinstance(each, nodes.Call)
    )
    sizes: dict[str, int] = {}

    def measure(body: list[nodes.Statement]) -> walk.Steps[int]:
        size = len(body)
        for call in (each for each in body if isinstance(each, nodes.Call)):
            if call.function not in sizes:
                sizes[call.function] = yield measure(bodies[call.function])
            size += sizes[call.function]
        return size

    if program.runs_by_workgroup or program.entry.local_arrays or walk.run(measure(entry)) < _LARGE_KERNEL:
        return set()
    return {name for name, size in sizes.items() if size >= _LARGE_FUNCTION and calls[name] > 1}
