import itertools
import math

import numpy as np
import pytest

import headrace as hr
from headrace import ops
from tests.ops.routes import native, no_allocation, strict_reference

both_routes = pytest.mark.parametrize("is_gpu", [False, True])


@both_routes
def test_reductions_span_many_tiles(is_gpu):
    device, values = native(is_gpu=is_gpu), np.random.default_rng(0).integers(-50_000, 50_000, 300_001, np.int32)
    for op, expected in [(ops.sum, np.sum), (ops.min, np.min), (ops.max, np.max), (ops.count, np.count_nonzero)]:
        assert op(values, device=device) == expected(values)


@both_routes
@pytest.mark.parametrize("first", [0, 16_383, 16_384, 99_999])
def test_argmax_gives_the_first_of_equals(is_gpu, first):
    values = (np.arange(100_000) >= first).astype(np.uint32)
    assert ops.argmax(values, device=native(is_gpu=is_gpu)) == first


@pytest.mark.parametrize("size", [100_000, 9_000_000])
@pytest.mark.parametrize("place", [0, 32_767, 32_768, -1])
def test_one_odd_truth_is_found_in_any_block(size, place):
    truths = np.zeros(size, bool)
    assert not ops.any(truths, device="cpu")
    truths[place] = True
    assert ops.any(truths, device="cpu")
    assert not ops.all(~truths, device="cpu")
    assert ops.count(truths, device="cpu") == 1


def test_floats_round_alike_on_every_device(device):
    values, starts = np.random.default_rng(0).normal(size=2500).astype(np.float32), [0, 3, 90, 2500]
    assert ops.sum(values, device=device) == ops.sum(values, device="cpu")
    np.testing.assert_array_equal(*(ops.segmented_reduce(values, starts, device=each) for each in (device, "cpu")))


def test_nan_is_the_extreme(device):
    values = np.array([1, np.nan, 3, -np.nan, -2], np.float32)
    assert math.isnan(ops.min(values, device=device))
    assert math.isnan(ops.max(values, device=device))
    assert ops.argmax(values, device=device) == 1
    assert ops.count(values, device=device) == 5
    largest = ops.segmented_reduce(values, [0, 3, 4, 4, 5], "max", device=device)
    np.testing.assert_array_equal(largest, [np.nan, np.nan, -np.inf, -2])


@both_routes
@pytest.mark.parametrize("bin_count", [3, 70_000])
def test_a_histogram_adds_up_its_private_bins(is_gpu, bin_count):
    values = np.random.default_rng(0).zipf(1.2, 200_000) % bin_count
    counts = ops.histogram(values, bin_count, device=native(is_gpu=is_gpu))
    np.testing.assert_array_equal(counts, np.bincount(values, minlength=bin_count))


def test_bins_that_share_a_slot_do_not_race():
    counts = ops.histogram([1, 2049] * 150, 2050, device=strict_reference(is_gpu=True))
    assert (counts[1], counts[2049], counts.sum()) == (150, 150, 300)


@pytest.mark.parametrize("operation", ["sum", "min", "max"])
@pytest.mark.parametrize("size", [64, 2047, 2048, 65_536, 100_003])
def test_segments_of_very_different_lengths(operation, size):
    rng = np.random.default_rng(size)
    values = rng.integers(-1000, 1000, size, np.int32)
    for starts in ([0, size], np.unique([0, size, *(size ** rng.random(30)).astype(int)])):
        expected = [getattr(values[start:end], operation)() for start, end in itertools.pairwise(starts)]
        np.testing.assert_array_equal(ops.segmented_reduce(values, starts, operation, device="cpu"), expected)


def test_the_levels_of_a_pyramid_do_not_race():
    totals = ops.segmented_reduce([1] * 2200, [0, 5, 2200], device=strict_reference(is_gpu=True))
    assert totals.tolist() == [5, 2195]


def test_an_unknown_operation_is_refused():
    with pytest.raises(hr.InputError, match="'sum', 'min' or 'max'"):
        ops.segmented_reduce([1], [0, 1], "mean")


def test_a_repeated_call_allocates_nothing(device):
    values, starts = (device.array(np.array(each, np.uint32)) for each in ([1] * 100, [0, 30, 100]))
    out = device.empty(2)
    for op, second, expected in [(ops.histogram, 2, [0, 100]), (ops.segmented_reduce, starts, [30, 70])]:
        op(values, second, out=out)
        with no_allocation(device):
            assert op(values, second, out=out) is out
        assert out.numpy().tolist() == expected
