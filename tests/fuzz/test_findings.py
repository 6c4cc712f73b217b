"""Faults that the fuzzer found, reduced. Their seeds would not keep them, since seeds change with the generator."""

import pytest

import headrace as hr
from headrace import ir
from headrace.ir.passes.inlining import inline
from tests.lang.support import run


@pytest.mark.parametrize("device", ["cpu", "emulated-cuda"], indirect=True)
def test_zero_minus_a_converted_zero_is_positive(device):
    @hr.kernel
    def subtract(number: hr.f32, out: hr.Out[hr.u32]) -> None:
        out[0] = hr.bitcast(hr.u32, 0.0 - hr.f32(number > 1.0))

    assert run(subtract, device, 0.0) == [0]


def test_choice_of_constants_shifts_by_a_large_constant_count(device):
    @hr.kernel
    def shift(flag: bool, out: hr.Out[hr.u32]) -> None:
        count = 4294967264
        shifted = (hr.u64(1) if flag else hr.u64(64)) << count
        out[0], out[1] = hr.u32(shifted), hr.u32(shifted >> 32)

    assert run(shift, device, True, size=2) == [0, 1]


def test_inlining_keeps_a_barrier_before_a_divergent_return_valid():
    @hr.func
    def meet(out: hr.Out[hr.u32]) -> None:
        hr.barrier()
        if hr.local_id() == 0:
            return
        out[hr.local_id()] = 1

    @hr.kernel
    def main(out: hr.Out[hr.u32]) -> None:
        meet(out)

    assert not ir.validate(inline(main.program))
