import pytest

import headrace as hr
from headrace import ops
from headrace.ops.declaration import ArrayOp, all_ops

STANDARD = [op for op in all_ops() if op.function.__module__.startswith("headrace.ops.")]


@pytest.mark.parametrize("op", STANDARD, ids=lambda op: op.id)
def test_op_conforms(device, op):
    (outcome,) = ops.check(op.id, device=device)
    assert outcome.failures == []
    assert outcome.skipped == []
    assert outcome.samples > 0
    assert outcome.vectors > 0


@pytest.mark.parametrize("op", [op for op in STANDARD if isinstance(op, ArrayOp)], ids=lambda op: op.id)
def test_an_op_declares_its_doc_its_limits_and_the_kernels_that_it_launches(op):
    assert op.doc
    assert op.limits
    assert all(op.kernels(kind) for kind in op.types)
    assert op.function in [getattr(ops, name) for name in ops.__all__]
    assert all(isinstance(kernel, hr.Kernel) for kernel in op.kernels(op.types[0]))
