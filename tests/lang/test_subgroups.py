import numpy as np
import pytest

import headrace as hr
from tests.lang.support import assert_refused_as_marked, define, kernel_source, run


def make_exchange(has_ragged_loop):
    @hr.kernel(workgroup_size=64)
    def exchange(values: hr.In[hr.f32], votes: hr.Out[hr.u32], out: hr.Out[hr.f32]) -> None:
        own = hr.global_id()
        value = values[own]
        if has_ragged_loop:
            for _ in range(own % 3):
                votes[own] = 0
        votes[own] = hr.subgroup_ballot(value > 0)
        out[0, own] = hr.subgroup_shuffle(value, hr.local_id() + 33)
        out[1, own], out[2, own], out[3, own] = hr.subgroup_sum(value), hr.subgroup_min(value), hr.subgroup_max(value)

    return exchange


# With such a loop, `cpu` runs the invocations one at a time.
@pytest.mark.parametrize("has_ragged_loop", [False, True])
def test_each_operation_has_one_meaning_down_to_the_order_of_a_sum(device, has_ragged_loop):
    values = np.random.default_rng(0).normal(size=(4, 32)).astype(np.float32)
    votes, out = np.zeros((4, 32), np.uint32), np.zeros((4, 128), np.float32)
    make_exchange(has_ragged_loop).launch(values, votes, out, threads=128, device=device)
    sums = values
    while (half := sums.shape[1] // 2) > 0:
        sums = sums[:, :half] + sums[:, half:]
    assert (votes == np.packbits(values > 0, axis=1, bitorder="little").view(np.uint32)).all()
    expected = np.roll(values, -1, 1), sums, values.min(1, keepdims=True), values.max(1, keepdims=True)
    assert (out.reshape(4, 4, 32) == np.broadcast_arrays(*expected)).all()


def test_a_subgroup_operation_needs_the_whole_workgroup():
    assert_refused_as_marked(kernel_source("if hr.local_id() < 32:\n    out[0] = hr.subgroup_sum(1)  # V010"))
    source = kernel_source("out[0] = hr.subgroup_sum(1)  # V013")
    assert_refused_as_marked(source.replace("@hr.kernel", "@hr.kernel(workgroup_size=48)"))
    with pytest.raises(hr.InputError, match=r"has a subgroup operation.*multiple of 64"):
        run(define(source), "reference", threads=32)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("out[hr.local_id()] = 1", "seen = out[63 - hr.local_id()]"),
        ("seen = out[0]", "if hr.local_id() == 0: out[0] = 1"),
    ],
)
def test_a_subgroup_operation_orders_no_access(before, after):
    with pytest.raises(hr.KernelError, match="data race"):
        run(define(kernel_source(f"{before}\nhr.subgroup_sum(1)\n{after}")), "reference", size=64, threads=64)
