"""Guards against two faults by which Mesa's software driver gives wrong results and no error."""

from typing import NamedTuple

from headrace.backends.c_family import LONGEST_ELSE_CHAIN
from headrace.backends.device import Device
from headrace.errors import LimitError
from headrace.ir import nodes, walk
from headrace.ir.nodes import Body, Expression
from headrace.ir.operators import AtomicOperator, BinaryOperator
from headrace.ir.types import Access, Buffer, Scalar
from headrace.ir.validation import ValidatedProgram

DEEPEST_ON_SOFTWARE = 75
"""Mesa ignores conditions past the 80th level, and takes minutes to compile far deeper loops. The other five levels are
for the guards that the printer adds."""
_ITERATIONS = 70_000


def cuts_loops_short(device: Device) -> bool:
    """Mesa 22 ends every loop after 65,535 iterations."""
    zero, one = nodes.Constant(Scalar.U32, 0), nodes.Constant(Scalar.U32, 1)
    # The bound is a uniform and the count an atomic, so no compiler can do away with the loop.
    increment = nodes.Atomic("old", AtomicOperator.ADD, "count", zero, (one,))
    entry = nodes.Function(
        "probe",
        (nodes.Declaration("bound", Scalar.U32), nodes.Declaration("count", Buffer(Scalar.U32, Access.OUT))),
        (nodes.For("step", zero, nodes.Variable("bound"), (increment,)),),
        (nodes.Declaration("step", Scalar.U32), nodes.Declaration("old", Scalar.U32)),
    )
    count = device.zeros(1)
    device.launch(ValidatedProgram(nodes.Program(entry, workgroup_size=1)), [_ITERATIONS, count], 1)
    return int(count.numpy()[0]) != _ITERATIONS


class _Shape(NamedTuple):
    depth: int
    returns: int
    loop_exits: int


def check_nesting(program: ValidatedProgram) -> None:
    """Measures the depth that the driver sees, after it inlines every call and turns every jump into a condition."""
    depth = walk.run(_measure(program.entry.body, program, {})).depth
    if depth > DEEPEST_ON_SOFTWARE:
        raise LimitError(
            f"`{program.entry.name}` nests up to {depth} deep, counting its calls and each `return`, `break` and "
            f"`continue` that code follows, but a software WebGPU adapter is only right up to {DEEPEST_ON_SOFTWARE}. "
            "Split the kernel, or use another device."
        )


def _measure(body: Body, program: ValidatedProgram, callees: dict[str, int]) -> walk.Steps[_Shape]:
    deepest = returns = loop_exits = 0
    for statement in body:
        depth = max(map(_short_circuits, walk.operands(statement)), default=0)
        # Each jump puts all that follows it under one more condition.
        level = returns + loop_exits
        is_loop = isinstance(statement, nodes.For | nodes.Loop)
        if isinstance(statement, nodes.Call):
            if statement.function not in callees:
                callee = yield _measure(program.functions[statement.function].body, program, callees)
                callees[statement.function] = callee.depth
            depth = max(depth, callees[statement.function])
        for position, inner in enumerate(walk.bodies(statement), 1):
            shape = yield _measure(inner, program, callees)
            own = min(position, LONGEST_ELSE_CHAIN) if inner and not isinstance(statement, nodes.Block) else 0
            depth = max(depth, own + shape.depth)
            returns += shape.returns
            loop_exits += 0 if is_loop else shape.loop_exits
        deepest = max(deepest, level + depth)
        returns += isinstance(statement, nodes.Return)
        loop_exits += isinstance(statement, nodes.Break | nodes.Continue)
    return _Shape(deepest, returns, loop_exits)


def _short_circuits(expression: Expression) -> int:
    depths = [_short_circuits(operand) for operand in walk.operands(expression)]
    if isinstance(expression, nodes.Binary) and expression.operator in (BinaryOperator.AND, BinaryOperator.OR):
        depths[1] += 1
    return max(depths, default=0)
