"""Detects drivers that end a loop early without a word, as Mesa 22 does after 65,535 iterations."""

from headrace.backends.device import Device
from headrace.ir import nodes
from headrace.ir.operators import AtomicOperator
from headrace.ir.types import Access, Buffer, Scalar
from headrace.ir.validation import ValidatedProgram

_ITERATIONS = 70_000


def cuts_loops_short(device: Device) -> bool:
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
