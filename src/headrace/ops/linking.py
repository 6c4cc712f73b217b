"""Links the calls of a hand-built program to the scalar ops that they name."""

import itertools
from dataclasses import replace

from headrace.ir import nodes, walk
from headrace.ir.nodes import Program
from headrace.ir.validation.limits import Limits
from headrace.lang.lowering import lower_functions
from headrace.lang.source import SourceFunction
from headrace.ops.declaration import ScalarOp, registry


def link(program: Program) -> Program:
    """Adds the scalar ops that the program calls by id, and all that they call.

    An op of several types has its first one under `id`, and each under `id.type`, as in `primitive.math.add.i32`.
    """
    functions = (program.entry, *program.functions)
    defined = {function.name for function in functions}
    # The program is not yet validated, so it may be a tree that no walk would finish.
    statements = (statement for function in functions for statement in walk.statements(function.body))
    called = {
        each.function for each in itertools.islice(statements, 20 * Limits().statements) if isinstance(each, nodes.Call)
    }
    wanted = [source for name in sorted(called - defined) if (source := _source_named(name))]
    return replace(program, functions=(*program.functions, *lower_functions(wanted, defined))) if wanted else program


def _source_named(name: str) -> SourceFunction | None:
    ops, (stem, _, suffix) = registry(), name.rpartition(".")
    if not isinstance(op := ops.get(name) or ops.get(stem), ScalarOp):
        return None
    kind = op.types[0] if name == op.id else next((each for each in op.types if each == suffix), None)
    return op.source.specialized(kind, name) if kind else None
