import numpy as np
import pytest

import headrace as hr
from headrace import ops
from headrace.ops.call import Call
from headrace.ops.scan import exclusive_scan
from tests.ops.routes import native, no_allocation, strict_reference


@pytest.mark.parametrize("is_gpu", [False, True])
@pytest.mark.parametrize("size", [1792, 1793, 65536, 65537, 1792**2 + 1])
def test_carries_cross_tiles_and_levels(is_gpu, size):
    values = np.random.default_rng(0).integers(0, 1 << 32, size, np.uint32)
    sums = ops.prefix_sum(values, device=native(is_gpu=is_gpu))
    np.testing.assert_array_equal(sums, np.cumsum(values, dtype=np.uint32))


@pytest.mark.parametrize("size", [1280, 1281, 5000])
def test_carries_cross_the_shorter_tiles_of_wide_values(size):
    values = np.random.default_rng(0).integers(0, 1 << 64, size, np.uint64)
    np.testing.assert_array_equal(ops.prefix_sum(values, device=native(is_gpu=True)), np.cumsum(values))


@pytest.mark.parametrize("is_gpu", [False, True])
def test_tiles_do_not_race(is_gpu):
    sums = ops.prefix_sum(np.ones(1800, np.float32), device=strict_reference(is_gpu=is_gpu))
    np.testing.assert_array_equal(sums, np.arange(1, 1801))


def test_floats_round_alike_on_every_device(device):
    values = np.random.default_rng(0).normal(size=4000).astype(np.float32)
    np.testing.assert_array_equal(ops.prefix_sum(values, device=device), ops.prefix_sum(values, device="cpu"))


@pytest.mark.parametrize("size", [0, 1, 1792, 1793])
def test_an_exclusive_scan_ends_with_the_total(device, size):
    starts = device.array(np.full(size + 1, 9, np.uint32))
    exclusive_scan(Call(device), device.array(np.full(size, 2, np.uint32)), starts)
    np.testing.assert_array_equal(starts.numpy(), 2 * np.arange(size + 1))


def test_a_repeated_call_allocates_nothing(device):
    values, out = device.array(np.ones(1800, np.float32)), device.empty(1800, np.float32)
    ops.prefix_sum(values, out=out)
    with no_allocation(device):
        assert ops.prefix_sum(values, out=out) is out
    assert out.numpy()[-1] == 1800


def test_out_may_not_be_the_values():
    values = np.ones(3, np.uint32)
    with pytest.raises(hr.InputError, match="shares memory"):
        ops.prefix_sum(values, out=values)
