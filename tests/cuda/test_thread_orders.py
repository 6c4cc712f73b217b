"""The emulator can show the faults that it is there to catch."""

import numpy as np
import pytest

from tests.cuda.emulator import emulated_device
from tests.cuda.toolchain import ORDERS, LoadedKernel, build_kernel
from tests.lang.support import define, kernel_source, run

SIZE = 64


def neighbours(step, barrier):
    body = f"""
    tile = hr.workgroup_array(hr.u32, {SIZE})
    tile[hr.local_id()] = 1
    {"hr.barrier()" if barrier else "pass"}
    out[hr.global_id()] = tile[hr.local_id() {step}]
    """
    return define(kernel_source(body))


@pytest.mark.parametrize(("step", "hidden_by"), [("- 1", "ascending"), ("+ 1", "descending")])
@pytest.mark.parametrize("order", ORDERS)
def test_missing_barrier_shows_in_all_orders_but_one(order, step, hidden_by):
    def found(barrier):
        return sum(run(neighbours(step, barrier), emulated_device(order), size=3 * SIZE, threads=3 * SIZE))

    assert found(barrier=True) == 3 * (SIZE - 1)
    assert (found(barrier=False) == 3 * (SIZE - 1)) == (order == hidden_by)


def test_every_thread_of_every_block_takes_one_turn_in_the_order_named():
    kernel = define(kernel_source("out[1 + hr.atomic_add(out, 0, 1)] = hr.global_id()"))
    ids = list(range(10 * SIZE))
    ascending, descending, shuffled = (
        run(kernel, emulated_device(order), size=len(ids) + 1, threads=len(ids))[1:] for order in ORDERS
    )
    assert ascending == descending[::-1] == sorted(shuffled) == ids
    assert shuffled[::SIZE] != sorted(shuffled[::SIZE])


def test_divergent_barrier_is_reported():
    emulated_device()
    text = neighbours("", barrier=True).source("cuda")
    parameter = np.array([SIZE, 0, 0], np.uint64).tobytes()
    divergent = text.replace("__syncthreads();", "if (threadIdx.x) __syncthreads();", 1)
    assert not LoadedKernel(build_kernel(divergent)).run(parameter, 1, SIZE, "ascending")
    assert LoadedKernel(build_kernel(text)).run(parameter, 1, SIZE, "ascending")
